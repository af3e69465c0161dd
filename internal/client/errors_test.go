package client

import (
	"crypto/tls"
	"crypto/x509"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheAdviceOnACertificateFitsItsFault(t *testing.T) {
	for advice, cause := range map[string]error{
		"name its CA with --ca":          x509.UnknownAuthorityError{},
		"use a name in --server":         x509.HostnameError{Certificate: &x509.Certificate{}, Host: "cp.test"},
		"renew the server's --http-cert": x509.CertificateInvalidError{Reason: x509.Expired},
	} {
		err := newConnectionError("https://cp.test", &tls.CertificateVerificationError{Err: cause}, false)
		assert.ErrorContains(t, err, advice)
	}
}
