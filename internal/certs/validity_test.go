package certs

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/certs/certstest"
	"example.com/controlplane/internal/spec"
)

func TestOnlyValidContentReplacesValidContent(t *testing.T) {
	ca, now := certstest.NewCA(t), time.Now()
	valid := ca.Issue(t, "a.test").CertPEM
	renewed := ca.Issue(t, "a.test").CertPEM
	expired := ca.IssueFor(t, "a.test", now.Add(-2*time.Hour), now.Add(-time.Hour)).CertPEM
	early := ca.IssueFor(t, "a.test", now.Add(time.Hour), now.Add(2*time.Hour)).CertPEM
	expiredCA := certstest.NewCAFor(t, now.Add(-2*time.Hour), now.Add(-time.Hour))

	pair, bundle := spec.Files{Cert: "f", Key: "k"}, spec.Files{Cert: "f"}
	for name, c := range map[string]struct {
		files                   spec.Files
		inService, onDisk, want string
	}{
		"a renewal":            {files: pair, inService: valid, onDisk: renewed + ca.CertPEM},
		"expired":              {files: pair, inService: valid, onDisk: expired + ca.CertPEM, want: "f expired on"},
		"early":                {files: pair, inService: valid, onDisk: early, want: "f is not valid until"},
		"nothing to lose":      {files: pair, inService: expired, onDisk: early},
		"an old extra":         {files: pair, inService: valid, onDisk: renewed + ca.CertPEM + expiredCA.CertPEM},
		"one root is valid":    {files: bundle, inService: ca.CertPEM, onDisk: expiredCA.CertPEM + ca.CertPEM},
		"every root is old":    {files: bundle, inService: ca.CertPEM, onDisk: expiredCA.CertPEM, want: "f expired on"},
		"the issuer is old":    {files: pair, inService: valid, onDisk: expiredCA.Issue(t).CertPEM + expiredCA.CertPEM, want: "the issuer's"},
		"the first of its use": {files: pair, onDisk: expired},
	} {
		err := CheckRenewal(c.files, spec.PEM{Cert: []byte(c.inService)}, spec.PEM{Cert: []byte(c.onDisk)})
		if c.want == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.want, name)
		}
	}
}
