package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"time"

	"example.com/controlplane/internal/spec"
)

// NewKey makes a private key that Envoy and every CA accept, and returns it with its PEM form.
func NewKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

// StandIn makes a self-signed certificate for a host that has no real one yet.
// Envoy opens none of its listeners until each filter chain has a certificate.
func StandIn(host string) (spec.PEM, error) {
	key, keyPEM, err := NewKey()
	if err != nil {
		return spec.PEM{}, err
	}

	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "controlplane: no certificate has been issued yet"},
		DNSNames:  []string{host},
		NotBefore: time.Now().Add(-time.Hour),
		NotAfter:  time.Now().AddDate(10, 0, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return spec.PEM{}, err
	}
	return spec.PEM{Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), Key: keyPEM, StandIn: true}, nil
}

// Covers reports whether a key pair is valid for a host now.
func Covers(pair spec.PEM, host string) bool {
	chain, err := parseChain(pair.Cert)
	return err == nil && chain[0].VerifyHostname(host) == nil && checkPeriod(chain[0], time.Now()) == nil
}
