package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
)

// redirectOf sends a request like "GET shop.test" to the plain listener, and returns the reply's status and location.
func (s *site) redirectOf(request string, headers ...string) string {
	method, host, _ := strings.Cut(request, " ")
	lines := append([]string{method + " /a%2Fb?c=d HTTP/1.1", "Host: " + host}, headers...)
	got := exchange(s.t, s.dial(s.t, "plain"), strings.Join(lines, "\r\n")+"\r\n\r\n")
	return strings.TrimSpace(fmt.Sprint(got.status, " ", strings.Replace(got.header.Get("Location"), "/a%2Fb?c=d", "/PATH", 1)))
}

func TestTheRedirectToHTTPSIsRightForEveryClient(t *testing.T) {
	for name, c := range map[string]struct {
		plain, tls, edition string
		want                map[string]string
	}{
		"the usual ports": {plain: ":80", tls: ":443", want: map[string]string{
			"GET shop.test":      "301 https://shop.test/PATH",
			"HEAD shop.test":     "301 https://shop.test/PATH",
			"POST shop.test":     "308 https://shop.test/PATH",
			"DELETE shop.test":   "308 https://shop.test/PATH",
			"GET shop.test:80":   "301 https://shop.test/PATH",
			"GET shop.test:8080": "301 https://shop.test:443/PATH",
			"GET [::1]":          "301 https://[::1]/PATH",
			"PUT [::1]:80":       "308 https://[::1]/PATH",
			"GET [::1]:8080":     "301 https://[::1]:443/PATH",
		}},
		"other ports": {plain: ":8080", tls: ":8443", edition: "edition: 2", want: map[string]string{
			"GET shop.test":       "301 https://shop.test/PATH",
			"GET shop.test.":      "301 https://shop.test/PATH",
			"GET shop.test:80":    "301 https://shop.test/PATH",
			"GET shop.test:8080":  "301 https://shop.test:8443/PATH",
			"POST shop.test:8080": "308 https://shop.test:8443/PATH",
			"GET shop.test:18080": "301 https://shop.test:443/PATH",
			"GET [::1]:8080":      "301 https://[::1]:8443/PATH",
			"GET [::8080]":        "301 https://[::8080]/PATH",
		}},
		"only TLS on another port": {plain: ":80", tls: ":8443", edition: "edition: 2", want: map[string]string{
			"GET shop.test":    "301 https://shop.test:8443/PATH",
			"GET shop.test:80": "301 https://shop.test:8443/PATH",
			"GET [::1]":        "301 https://[::1]:8443/PATH",
		}},
		"only TLS on another port, with no edition": {plain: ":80", tls: ":8443", want: map[string]string{
			"GET shop.test":    "301 https://shop.test/PATH",
			"GET shop.test:80": "301 https://shop.test:8443/PATH",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.install("www", certstest.NewCA(t).Issue(t, "shop.test"))
			boundTo := func(port, name string) string { // The config names a fixed port, and Envoy binds a free one.
				_, free, _ := net.SplitHostPort(s.address(name))
				return fmt.Sprintf("address: '127.0.0.1%s', envoy: {listener: {address: {socket_address: {port_value: %s}}}}", port, free)
			}
			config := strings.NewReplacer("address: $plain", boundTo(c.plain, "plain"), "address: $main", boundTo(c.tls, "main"),
				"    verify: {path: /}\n", "").Replace(secure)
			s.serve(config + c.edition)
			s.fleet("a")

			for request, want := range c.want {
				assert.Equal(t, want, s.redirectOf(request), request)
				assert.Equal(t, want, s.redirectOf(request, "X-Forwarded-Proto: https", "X-Forwarded-For: 10.0.0.1"), "%s, forged", request)
			}
		})
	}
}

const behindBalancer = `
edition: 2
listeners:
  - {name: plain, address: $plain, redirect_to_https: true, trusted_hops: 1}
  - {name: main, address: $main, tls: [{cert: www.crt, key: www.key}]}
  - {name: inner, address: $inner}
proxies: {$proxies}
default_service: book
services:
  book:
    hosts: [shop.test]
    listeners: [main]
    initial: blue
    backends: {blue: {static: [$blue]}, green: {static: [$green]}}
    verify: {path: /}
  private:
    hosts: [private.test]
    listeners: [inner]
    backends: {main: {static: [$other]}}
`

func TestARedirectingListenerServesWhatABalancerGotOverHTTPS(t *testing.T) {
	s, _ := runningEdge(t, behindBalancer)
	for proto, want := range map[string]string{
		"https": "200", "HTTPS": "200", "https, http": "200", "wss": "200",
		"http": "308 https://shop.test/PATH", "http, https": "308 https://shop.test/PATH",
	} {
		assert.Equal(t, want, s.redirectOf("POST shop.test", "X-Forwarded-Proto: "+proto), proto)
	}
	assert.Equal(t, "301 https://shop.test/PATH", s.redirectOf("GET shop.test"))
	assert.Equal(t, "301 https://unknown.test/PATH", s.redirectOf("GET unknown.test"))
	assert.Equal(t, "404", s.redirectOf("GET private.test", "X-Forwarded-Proto: https"))

	held := s.dial(t, "plain")
	_, err := fmt.Fprint(held, "GET /?on=blue HTTP/1.1\r\nHost: shop.test\r\nX-Forwarded-Proto: https\r\n\r\n")
	require.NoError(t, err)
	eventually(t, "blue has the request", func() bool { return s.blue.holding.Load() == 1 })

	s.run(0, "switch green")
	assert.Equal(t, "green", s.visit("http://shop.test@$plain/", "X-Forwarded-Proto", "https"))
	s.awaitHolder("has requests or streams open: 1")
	require.NoError(t, held.Close())
	s.run(0, "drain")
}

func TestProbesPassAListenerThatOnlyABalancerMakesSecure(t *testing.T) {
	s, _ := running(t, strings.Replace(book, "address: $main", "address: $main, redirect_to_https: true, trusted_hops: 1", 1)+"edition: 2", "a")
	assert.Equal(t, 1, s.ok(switchTo("green")).Counts.Verified)
	assert.Contains(t, s.live(), "error: 301 https://")

	s.blue.status.Store(500)
	assert.Contains(t, s.run(3, "switch blue"), "the backend answered 500")
}
