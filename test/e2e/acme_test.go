package e2e

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/certs/certstest"
)

const ninetyDays = 90 * 24 * time.Hour

// automatic is book behind certificates from Pebble, with a redirect.
const automatic = "edition: 2" + acmeSettings + `
listeners:
  - {name: plain, address: $plain, redirect_to_https: true}
  - {name: main, address: $main, tls: [{hosts: [www.test], acme: true}]}
proxies: {traffic: "https://$main"}
services:
  book:
    hosts: [www.test]
    initial: blue
    backends: {blue: {static: [$blue]}, green: {static: [$green]}}
    verify: {path: /}
`

func (s *site) certificate(host string) api.Certificate {
	for _, cert := range get[api.Status](s, "/status").Certificates {
		if cert.File == "acme:"+host {
			return cert
		}
	}
	require.Fail(s.t, "the status lacks the certificate of "+host)
	return api.Certificate{}
}

// The CA reaches only the proxy whose link is slow, and its listener lets no user of loopback in.
func TestTheCAIsToldOnlyOnceEveryProxyHasTheAnswer(t *testing.T) {
	const withoutTLS = "edition: 2" + acmeSettings + `
listeners:
  - {name: plain, address: $plain, groups: [far]}
  - {name: other, address: $other, groups: [near]}
services:
  book: {hosts: ["*.test"], backends: {blue: {static: [$blue]}}, allow: [10.0.0.0/8]}
`
	s := newSite(t)
	ca := s.pebble(ninetyDays, 0)
	link := s.relay()
	s.serve(withoutTLS)
	s.envoy("a", "--group", "near")
	s.envoy("b", "--group", "far", "--xds", "$relay")
	s.awaitSync("a", "b")

	link.delay.Store(int64(time.Second))
	added := s.apply(200, strings.Replace(withoutTLS, "services:", "  - {name: main, address: $main, tls: [{hosts: [www.test], acme: true}]}\nservices:", 1), noWait)
	assert.Contains(t, strings.Join(added.Warnings, "\n"), "no certificate yet for www.test")
	eventually(t, "the status names the slow proxy", func() bool {
		return strings.HasSuffix(s.certificate("www.test").Problem, "the answer to the CA's challenge: b")
	})

	ca.awaitTrusted("www.test")
	assert.Equal(t, 1, ca.orders())
	assert.Zero(t, ca.count("set INVALID"), "the first validation has failed")
	assert.Contains(t, s.visit("http://www.test@$plain/"), "error: 403")
	assert.Equal(t, added.Version, s.ok("GET /releases/latest").Version)
}

func TestAHostThatTheCACannotReachHoldsUpNothing(t *testing.T) {
	s := newSite(t)
	ca := s.pebble(ninetyDays, 0)
	ca.elsewhere.Store("lost.test", true)
	s.serve(strings.ReplaceAll(automatic, "[www.test]", "[lost.test, www.test]"))
	eventually(t, "the status says what is missing", func() bool { return strings.Contains(s.certificate("www.test").Problem, "no proxy is connected") })
	assert.Zero(t, ca.orders())

	e := s.fleet("a")[0]
	ca.awaitTrusted("www.test")
	eventually(t, "the order has failed", func() bool { return s.certificate("lost.test").ACME.Failing })
	assert.Nil(t, s.certificate("lost.test").Expires)
	assert.Regexp(t, `acme:lost.test .*no certificate yet: the CA says: .*127\.0\.0\.2.*connection refused`, s.run(0, "status"))
	assert.Contains(t, s.run(1, "doctor"), "lost.test: no certificate yet")
	assert.Contains(t, s.ok("GET /metrics").body, "controlplane_acme_hosts{state=\"missing\"} 1\n")
	assert.Contains(t, s.run(0, "switch book green"), "no certificate yet for lost.test,")
	eventually(t, "the answers are withdrawn", func() bool { return !strings.Contains(e.routes(), "acme-challenge") })

	retryAt := s.certificate("lost.test").ACME.NextOrder
	s.server.kill()
	s.serve("")
	assert.Equal(t, retryAt, s.certificate("lost.test").ACME.NextOrder, "the back-off outlasts a restart")

	ca.elsewhere.Clear()
	assert.Contains(t, s.run(0, "acme retry"), "lost.test")
	ca.awaitTrusted("lost.test")
	assert.Equal(t, 2, ca.issued())
	assert.Equal(t, 1, ca.count("accounts in memory"))
	assert.Contains(t, s.ok("GET /metrics").body, "controlplane_acme_hosts{state=\"valid\"} 2\n")
	assert.Zero(t, e.stat("listener_manager.listener_modified"))
}

func TestACertificateIsNeverOrderedTwice(t *testing.T) {
	s := newSite(t)
	ca := s.pebble(ninetyDays, 3*time.Second)
	s.serve(automatic)
	s.envoy("a")

	for _, step := range []string{"POST /authZ/", "Issued certificate"} {
		ca.awaitOutput(t, step)
		s.server.kill()
		s.serve("")
	}
	serial := ca.awaitTrusted("www.test")

	// The host leaves the config for two releases, and comes back.
	s.install("www", certstest.NewCA(t).Issue(t, "www.test"))
	fromFile := strings.Replace(automatic, "acme: true", "cert: www.crt, key: www.key", 1)
	s.apply(200, fromFile)
	s.apply(200, fromFile+"    retries: 1\n")
	assert.Empty(t, s.apply(200, automatic).Warnings)
	assert.Equal(t, serial, ca.awaitTrusted("www.test"))
	assert.Equal(t, 1, ca.orders())
	assert.Equal(t, 1, ca.issued())
}

func TestAValidCertificateStaysUntilTheCAHasIssuedAnother(t *testing.T) {
	s := newSite(t)
	ca := s.pebble(ninetyDays, 0)
	ca.elsewhere.Store("www.test", true)
	awaitFailure := func() {
		eventually(t, "the order has failed", func() bool { return s.certificate("www.test").ACME.Failing })
		s.awaitSync("a")
	}

	own := s.install("www", certstest.NewCA(t).Issue(t, "www.test"))
	s.serve(strings.Replace(automatic, "acme: true", "cert: www.crt, key: www.key", 1))
	s.fleet("a")
	s.apply(200, automatic)
	awaitFailure()
	assert.True(t, s.serves("www.test", own), "the file's certificate bridges the change")
	assert.Equal(t, api.CertificateNotRenewed, s.certificate("www.test").State())

	ca.elsewhere.Clear()
	s.run(0, "acme retry")
	serial := ca.awaitTrusted("www.test")

	// A backup has no key, so the restored server has only a stand-in.
	s.run(0, "backup state.backup")
	zipped, err := gzip.NewReader(strings.NewReader(s.read("state.backup")))
	require.NoError(t, err)
	backup, err := io.ReadAll(zipped)
	require.NoError(t, err)
	assert.NotContains(t, string(backup), "acme/host")
	assert.NotContains(t, string(backup), "acme/account")

	ca.elsewhere.Store("www.test", true)
	s.server.kill()
	s.run(0, "restore state.backup --data restored")
	s.serve("", "--data restored")
	awaitFailure()
	kept, err := ca.handshake("www.test")
	require.NoError(t, err, "a running proxy was sent the stand-in")
	assert.Equal(t, serial, kept)

	ca.elsewhere.Clear()
	s.run(0, "acme retry")
	eventually(t, "a new certificate is served", func() bool { return ca.awaitTrusted("www.test") != serial })
}

// A proxy stays lost throughout, so each order also has to give up waiting for it.
func TestACertificateIsRenewedUnderLoadAcrossAChangeOfLeader(t *testing.T) {
	c := newCluster(t, 1)
	ca := c.pebble(30*time.Second, 0)
	c.write("controlplane.yaml", c.expand(automatic))
	c.add("--config controlplane.yaml")
	c.add("--config controlplane.yaml")
	c.roam(2)
	envoys := c.fleet("a", "b")
	ca.awaitTrusted("www.test")
	c.awaitSync("a", "b")
	envoys[1].kill()

	check := c.load("https://www.test@$main/", &tls.Config{RootCAs: ca.roots})
	serials, stop := handshakeWithoutEnd(t, ca)

	c.replicas[0].kill()
	eventually(t, "the first renewal is served", func() bool { return serials() == 2 })
	c.replicas[0].launch()
	assert.Equal(t, "r1", c.replicas[1].awaitReplicas(2))
	c.replicas[1].kill()
	eventually(t, "the second renewal is served", func() bool { return serials() == 3 })

	stop()
	check()
	assert.Equal(t, 3, ca.orders())
	assert.Equal(t, 2, ca.count("is a replacement of"))
	assert.Equal(t, 1, ca.count("accounts in memory"))
	assert.Equal(t, "v1", c.ok("GET /releases/latest").Version)
	assert.Zero(t, envoys[0].stat("listener_manager.listener_modified"))
}

// handshakeWithoutEnd fails the test at the first handshake that fails. The function serials counts the certificates seen.
func handshakeWithoutEnd(t *testing.T, ca *pebble) (serials func() int, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	var mu sync.Mutex
	seen := map[string]bool{}

	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			serial, err := ca.handshake("www.test")
			if !assert.NoError(t, err) {
				return
			}
			mu.Lock()
			seen[serial] = true
			mu.Unlock()
		}
	})

	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(seen)
	}, stop
}
