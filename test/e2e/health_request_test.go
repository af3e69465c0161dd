package e2e

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
)

// picky starts a backend that redirects each request but those that it accepts. It has no HTTP/2.
func (s *site) picky(name string, accepts func(*http.Request) bool) {
	listener, err := net.Listen("tcp", s.address(name))
	require.NoError(s.t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !accepts(r) {
			http.Redirect(w, r, "/elsewhere", http.StatusMovedPermanently)
			return
		}
		fmt.Fprint(w, name)
	})}
	go func() { _ = server.Serve(listener) }()
	s.t.Cleanup(func() { _ = server.Close() })
}

// awaitVerdict waits until an instance's first check is in, and returns why it is not ready, or "".
func (s *site) awaitVerdict(name string) (reason string) {
	s.t.Helper()
	eventually(s.t, name+" is checked", func() bool {
		reason = s.endpoint(name).Reason
		return !strings.Contains(reason, "under way") && !strings.Contains(reason, "has shown a check")
	})
	return reason
}

func TestFieldACheckLooksLikeAUsersRequest(t *testing.T) {
	for _, by := range []string{"controlplane", "proxy"} {
		t.Run(by, func(t *testing.T) {
			s, ca := newSite(t), certstest.NewCA(t)
			s.install("www", ca.Issue(t, "www.test"))
			s.picky("app", func(r *http.Request) bool {
				forwarded := r.Header.Get("X-Forwarded-Proto") == "https" && r.Header.Get("X-Forwarded-For") != ""
				return forwarded && strings.HasPrefix(r.Host, "www.test")
			})
			config := "edition: 2\n" + strings.Replace(secure, "$green", "$app", 1) + "    hosts: ['*.www.test', www.test]\n"
			s.serve(strings.Replace(config, "{path: /}", "{host: www.test}", 1) + checked("path: /ready, by: "+by))
			s.fleet("a")

			require.Empty(t, s.awaitVerdict("app"))
			s.ok(switchTo("green"))
			assert.Equal(t, "app", s.visitor(ca.Trusted()).visit("https://www.test@$main/"))
		})
	}
}

func TestACheckSendsItsHostAndHeadersAsText(t *testing.T) {
	const text = "100% %REQ(:path)% %%"
	for _, by := range []string{"controlplane", "proxy"} {
		t.Run(by, func(t *testing.T) {
			s := newSite(t)
			s.picky("app", func(r *http.Request) bool {
				if r.URL.Path == "/" && r.Header.Get("X-Verify") != "yes" {
					return false
				}
				return r.Host == "inner.test:81" && r.Header.Get("X-Key") == text && r.UserAgent() == "mine"
			})
			config := strings.Replace(from("static: [$blue]", "static: [$app]"), "{path: /}", "{headers: {x-verify: 'yes'}}", 1)
			s.serve(config + checked("path: /ready, host: 'Inner.test:81', headers: {X-Key: '"+text+"', user-agent: mine}, by: "+by))
			s.fleet("a")

			assert.Empty(t, s.awaitVerdict("app"), "it passes the check, and the verify request that is sent straight to it")
			assert.Equal(t, 1, s.side("green").Ready)
		})
	}
}

func TestFieldAPlainHealthPortBesideUpstreamTLS(t *testing.T) {
	s, ca := newSite(t), certstest.NewCA(t)
	s.backend("app", &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "app.test").Certificate}})
	keys := checked("path: /ready, tls: false, port: "+port(s.address("green"))) + "    upstream_tls: {insecure_skip_verify: true}\n"
	s.serve(from("static: [$app]", "static: [$app]") + keys)
	s.fleet("a")

	assert.Empty(t, s.awaitVerdict("app"))
	assert.True(t, *s.endpoint("app").Answering, "the verify request still uses TLS")
	assert.Equal(t, "app", s.live())
}

func TestACheckChoosesTLSApartFromTheTraffic(t *testing.T) {
	const upstreamTLS = "    upstream_tls: {insecure_skip_verify: true}\n"
	for _, by := range []string{"controlplane", "proxy"} {
		for name, c := range map[string]struct{ tls, upstream, ready, unready string }{
			"on":      {tls: ", tls: true", ready: "secure", unready: "green"},
			"off":     {tls: ", tls: false", upstream: upstreamTLS, ready: "green", unready: "secure"},
			"default": {upstream: upstreamTLS, ready: "secure", unready: "green"},
		} {
			t.Run(by+"/"+name, func(t *testing.T) {
				s, ca := newSite(t), certstest.NewCA(t)
				s.backend("secure", &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "app.test").Certificate}})
				s.serve(from("static: [$green, $secure]", "static: [$blue]") + checked("path: /ready, by: "+by+c.tls) + c.upstream)
				s.envoy("a")

				s.awaitVerdict("secure")
				s.awaitVerdict("green")
				assert.True(t, s.endpoint(c.ready).Ready)
				assert.False(t, s.endpoint(c.unready).Ready)
			})
		}
	}
}
