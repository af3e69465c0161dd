package e2e

import (
	"crypto/tls"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
)

func TestFieldAnIPAsTheNameOfUpstreamTLS(t *testing.T) {
	for _, by := range []string{"controlplane", "proxy"} {
		t.Run(by, func(t *testing.T) {
			s, ca := newSite(t), certstest.NewCA(t)
			s.write("ca.crt", ca.CertPEM)
			s.backend("app", &tls.Config{
				Certificates: []tls.Certificate{ca.Issue(t).Certificate},
				GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
					assert.Empty(t, hello.ServerName, "TLS allows no IP there")
					return nil, nil
				},
			})
			config := from("static: [$app]", "static: [$app]") + checked("path: /ready, by: "+by) + "    upstream_tls: {ca: ca.crt, sni: 127.0.0.1}\n"
			s.serve(config)
			s.envoy("a")
			require.Empty(t, s.awaitVerdict("app"))
			s.ok("GET /releases/latest?wait=last")
			assert.Equal(t, "app", s.live())

			for _, other := range []string{"127.0.0.2", "'::1'"} {
				s.apply(200, strings.Replace(config, "sni: 127.0.0.1", "sni: "+other, 1), "wait=active&on_failure=hold")
				eventually(t, "a certificate for another IP is refused", func() bool { return strings.HasPrefix(s.live(), "error: 503") })
				s.apply(200, config, "wait=active&on_failure=hold")
				s.awaitLive("app")
			}
		})
	}
}
