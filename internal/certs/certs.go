// Package certs reads certificates, keys and the files of policies from disk, and refuses the ones
// that Envoy would refuse. No error of this package quotes a file's content.
package certs

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/controlplane/internal/spec"
)

const (
	maxFileSize   = 2 << 20
	byteOrderMark = "\ufeff"
)

// Dir is the folder that relative paths start from.
type Dir string

// Load reads one secret. The result holds nothing but the certificates and the
// key, each in one form, however the files were saved.
func (d Dir) Load(secret spec.Secret) (spec.PEM, error) {
	if secret.IsPlain() {
		return d.loadPlain(secret.Plain)
	}

	text, err := d.Read(secret.Cert)
	if err != nil {
		return spec.PEM{}, err
	}
	chain, err := parseChain(text)
	if err != nil {
		return spec.PEM{}, fmt.Errorf("%s: %w", secret.Cert, err)
	}

	var loaded spec.PEM
	for _, cert := range chain {
		loaded.Cert = append(loaded.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}

	leaf := chain[0]
	for _, host := range secret.Hosts {
		exampleName := strings.Replace(host, "*", "any", 1) // VerifyHostname takes no wildcard.
		if leaf.VerifyHostname(exampleName) != nil {
			return spec.PEM{}, fmt.Errorf("%s is not valid for %s; it names %q", secret.Cert, host, leaf.DNSNames)
		}
	}

	if secret.Key != "" {
		loaded.Key, err = d.loadKey(secret.Files, loaded.Cert)
	}
	return loaded, err
}

// loadKey reads the private key of a chain, and returns the key as PKCS #8.
func (d Dir) loadKey(files spec.Files, chain []byte) ([]byte, error) {
	text, err := d.Read(files.Key)
	if err != nil {
		return nil, err
	}

	pair, err := tls.X509KeyPair(chain, text)
	if err != nil {
		return nil, fmt.Errorf("%s is not the unencrypted key of %s: %w", files.Key, files.Cert, err)
	}
	if !envoyAccepts(pair.PrivateKey) {
		return nil, fmt.Errorf("%s: Envoy takes only RSA keys of 2048 bits or more, and ECDSA keys on P-256, P-384 or P-521", files.Key)
	}

	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func envoyAccepts(key any) bool {
	switch key := key.(type) {
	case *rsa.PrivateKey:
		return key.N.BitLen() >= 2048
	case *ecdsa.PrivateKey:
		return key.Curve != elliptic.P224()
	}
	return false
}

// Read returns a text file that the config names.
func (d Dir) Read(path string) ([]byte, error) {
	text, err := d.readUpTo(path, maxFileSize)
	return bytes.TrimPrefix(text, []byte(byteOrderMark)), err
}

func (d Dir) readUpTo(path string, limit int64) ([]byte, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(string(d), path)
	}

	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is not a plain file of at most %s", path, spec.Size(limit))
	}

	content, err := os.ReadFile(path)
	if int64(len(content)) > limit { // It has grown meanwhile.
		return nil, fmt.Errorf("%s is larger than %s", path, spec.Size(limit))
	}
	return content, err
}

// parseChain returns the certificates in a PEM file, and ignores its other blocks.
func parseChain(text []byte) ([]*x509.Certificate, error) {
	var chain []*x509.Certificate
	var afterLastCert []byte
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		chain = append(chain, cert)
		afterLastCert = rest
	}

	if len(chain) == 0 {
		return nil, errors.New("holds no PEM certificate")
	}
	if bytes.Contains(afterLastCert, []byte("BEGIN CERTIFICATE")) {
		return nil, errors.New("its last certificate is cut short")
	}
	return chain, nil
}

// Expiry returns when a loaded secret stops working. A chain expires when its
// leaf does, and a CA bundle when the last of its roots does.
func Expiry(loaded spec.PEM) time.Time {
	chain, err := parseChain(loaded.Cert)
	if err != nil {
		return time.Time{}
	}
	if len(loaded.Key) > 0 {
		return chain[0].NotAfter
	}

	last := slices.MaxFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	return last.NotAfter
}

// Pool reads a CA bundle.
func Pool(path string) (*x509.CertPool, error) {
	loaded, err := Dir("").Load(spec.Secret{Files: spec.Files{Cert: path}})
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(loaded.Cert)
	return pool, err
}
