package e2e

import (
	"crypto/tls"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/certs/certstest"
)

const day = 24 * time.Hour

// outOfDate gives, by what the status says of it, when a certificate starts. It lasts a day.
var outOfDate = map[string]time.Duration{"expired on": -2 * day, "is not valid until": day}

func issueFrom(t *testing.T, ca certstest.Pair, start time.Duration) certstest.Pair {
	return ca.IssueFor(t, "www.test", time.Now().Add(start), time.Now().Add(start+day))
}

func TestFieldAValidCertificateOutlastsAnInvalidOneOnDisk(t *testing.T) {
	for why, start := range outOfDate {
		t.Run(why, func(t *testing.T) {
			s, ca := newSite(t), certstest.NewCA(t)
			valid := s.install("www", ca.Issue(t, "www.test"))
			s.serve(secure)
			e := s.fleet("a")[0]

			invalid := s.install("www", issueFrom(t, ca, start))
			eventually(t, "the server has read the pair", func() bool {
				return s.serves("www.test", invalid) || strings.Contains(s.run(0, "status"), why)
			})
			require.True(t, s.serves("www.test", valid))
			assert.Contains(t, s.ok("GET /checkup").body, why)

			s.apply(200, secure+"    retries: 1\n")
			assert.True(t, s.serves("www.test", valid), "after an apply")

			e.kill()
			s.server.kill()
			s.serve(secure)
			s.envoy("a")
			eventually(t, "a new proxy gets the valid pair", func() bool { return s.serves("www.test", valid) })
			assert.Contains(t, s.run(0, "status"), why)
		})
	}
}

func TestACertificateIsTakenOnceItsTimeHasCome(t *testing.T) {
	s, ca := newSite(t), certstest.NewCA(t)
	s.install("www", ca.Issue(t, "www.test"))
	s.serve(secure)
	s.fleet("a")

	next := s.install("www", issueFrom(t, ca, 5*time.Second))
	eventually(t, "it is served", func() bool { return s.serves("www.test", next) })
	assert.True(t, time.Now().After(next.Leaf.NotBefore), "it is served too early")
	assert.Empty(t, get[api.Status](s, "/status").Certificates[0].Problem)
}

func TestAServerStartsWithAnInvalidCertificateIfItHasNoOther(t *testing.T) {
	for why, start := range outOfDate {
		t.Run(why, func(t *testing.T) {
			s, ca := newSite(t), certstest.NewCA(t)
			only := s.install("www", issueFrom(t, ca, start))
			s.serve(secure, "--xds-cert www.crt --xds-key www.key")
			assert.Equal(t, only.Leaf.NotAfter, *get[api.Status](s, "/status").Certificates[0].Expires)
			assert.Contains(t, s.ok("GET /checkup").body, why)
		})
	}
}

func TestTheServersOwnPortKeepsItsValidCertificate(t *testing.T) {
	for why, start := range outOfDate {
		t.Run(why, func(t *testing.T) {
			s, ca := newSite(t), certstest.NewCA(t)
			valid := s.install("own", ca.Issue(t, "www.test"))
			s.serve(book, "--xds-cert own.crt --xds-key own.key")
			serves := func(pair certstest.Pair) bool {
				conn, err := tls.Dial("tcp", s.address("xds"), &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"h2"}})
				require.NoError(t, err)
				defer conn.Close()
				return conn.ConnectionState().PeerCertificates[0].Equal(pair.Leaf)
			}

			s.install("own", issueFrom(t, ca, start))
			never(t, func() bool { return !serves(valid) }, 2500*time.Millisecond, 100*time.Millisecond, "the valid one is gone")
			assert.Contains(t, s.ok("GET /checkup").body, why)
			assert.Contains(t, s.run(0, "status"), why)

			renewed := s.install("own", ca.Issue(t, "www.test"))
			eventually(t, "a valid renewal is served", func() bool { return serves(renewed) })
			assert.NotContains(t, s.run(0, "status"), why)
		})
	}
}
