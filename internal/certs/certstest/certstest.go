// Package certstest issues certificates for tests.
package certstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Pair is a certificate and its key.
type Pair struct {
	tls.Certificate
	CertPEM, KeyPEM string
}

// NewCA returns a root.
func NewCA(t testing.TB) Pair {
	return NewCAFor(t, time.Time{}, time.Time{})
}

// NewCAFor returns a root that is valid between two times. With zero times it lasts as long as what [Pair.Issue] signs.
func NewCAFor(t testing.TB, notBefore, notAfter time.Time) Pair {
	return create(t, &x509.Certificate{
		Subject:               pkix.Name{CommonName: rand.Text()},
		NotBefore:             notBefore,
		NotAfter:              notAfter,
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
}

// Issue signs a certificate for 127.0.0.1 and the names, which are also its OU. It lasts 30 days and an hour.
func (ca Pair) Issue(t testing.TB, names ...string) Pair {
	return create(t, &x509.Certificate{Subject: pkix.Name{OrganizationalUnit: names}, DNSNames: names, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, &ca)
}

// IssueFor signs a certificate for 127.0.0.1 and the name, which is valid between two times.
func (ca Pair) IssueFor(t testing.TB, name string, notBefore, notAfter time.Time) Pair {
	template := &x509.Certificate{DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	template.NotBefore = notBefore
	template.NotAfter = notAfter
	return create(t, template, &ca)
}

// Trusted returns a client's config that trusts this root alone.
func (ca Pair) Trusted() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(ca.Leaf)
	return &tls.Config{RootCAs: roots}
}

func create(t testing.TB, template *x509.Certificate, ca *Pair) (pair Pair) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	if template.NotAfter.IsZero() {
		template.NotBefore = time.Now().Add(-time.Hour)
		template.NotAfter = time.Now().Add((30*24 + 1) * time.Hour)
	}
	parent, signer := template, any(key)
	if ca != nil {
		parent, signer = ca.Leaf, ca.PrivateKey
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	pair.CertPEM = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))
	pair.KeyPEM = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	pair.Certificate, err = tls.X509KeyPair([]byte(pair.CertPEM), []byte(pair.KeyPEM))
	require.NoError(t, err)
	return pair
}
