package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

func TestMaintenanceAnswersUsersWithAPageAndLetsASideBeSwitchedBehindIt(t *testing.T) {
	withAndWithoutEdge(t, func(t *testing.T, edge bool) {
		config := trustingOneHop(edge) + `    preview: {header: next}
    compress: true
    cors: {origins: ["https://app.test"]}
    response_headers: {set: {cache-control: max-age=600}}
    routes:
      - {match: {prefix: /admin}, allow: [10.0.0.0/8]}
      - {match: {path: /robots.txt}, respond: {body: robots}}
`
		s, proxies := running(t, config, "a")
		listeners := proxies[0].admin("/config_dump?resource=dynamic_listeners")
		s.blue.stop()

		assert.Contains(t, s.run(0, "maintenance on --message <b>%REQ(cookie)% --retry-after 90s"), "v2 verified: maintenance on for book")
		assert.Contains(t, s.rows("v2")["a"].Detail, "and so did the same request with no secret")
		header, status, body := s.ask("POST /cart", "", "Origin", "https://app.test")
		assert.Equal(t, 503, status)
		assert.Contains(t, body, "<p>&lt;b&gt;%REQ(cookie)%</p>")
		for name, want := range map[string]string{
			"Retry-After": "90", "Cache-Control": "no-store", "Content-Type": "text/html; charset=utf-8",
			"Access-Control-Allow-Origin": "https://app.test", spec.NodeHeader: "",
		} {
			assert.Equal(t, want, strings.Join(header.Values(name), ","), name)
		}
		assert.Equal(t, 403, s.statusFor("192.0.2.1", "/admin"))
		assert.Equal(t, 503, s.statusFor("10.0.0.1", "/admin"))
		assert.Equal(t, "robots", s.visit("http://$main/robots.txt"))
		assert.Equal(t, "green", s.visit("http://$main/", "next", "1"))
		assert.Contains(t, s.run(0, "route http://$main/cart"), "the service is in maintenance")
		assert.Contains(t, s.run(0, "route http://$main/cart -H next:1"), "green, the idle one")
		assert.Contains(t, s.run(3, "drain --backend blue"), "live behind the maintenance page")

		const lines = 2200
		page := strings.Repeat("<p>100% %START_TIME% é</p>\n", lines)
		s.write("down.html", page)
		s.run(0, "maintenance on --page down.html")
		header, _, body = s.ask("GET /", "")
		assert.Equal(t, "text/html; charset=utf-8", header.Get("Content-Type"))
		assert.True(t, strings.TrimSpace(page) == body, "got %.100q", body)
		if edge {
			assert.Equal(t, lines, strings.Count(proxies[0].routes(), "START_TIME"), "the host holds one copy")
		}

		assert.Regexp(t, `(?s)v4 verified.*warning: book is in maintenance`, s.run(0, "switch green"))
		secret := s.probeSecret(proxies[0])
		assert.Equal(t, "green", s.visit("http://$main/", spec.ProbeHeader, secret))
		assert.Equal(t, 503, s.statusFor("10.0.0.1", "/cart", spec.ProbeHeader, secret))
		assert.Equal(t, 503, s.statusFor("10.0.0.1", "/"))
		assert.Contains(t, s.run(0, "status"), "book is in maintenance, by anonymous")
		assert.Contains(t, s.run(0, "doctor"), "anonymous has put book in maintenance")
		assert.Contains(t, s.ok("GET /ui/").body, "book: in maintenance")

		assert.Contains(t, s.run(0, "maintenance off"), "v5 verified: maintenance off for book")
		assert.Equal(t, "green", s.live())
		assert.Equal(t, listeners, proxies[0].admin("/config_dump?resource=dynamic_listeners"))
	})
}

// probeSecret reads it from a proxy's routes.
func (s *site) probeSecret(proxy *envoy) string {
	match := regexp.MustCompile(`"name": "` + spec.ProbeHeader + `",\s*"string_match": \{\s*"exact": "([A-Z2-7]+)"`).FindStringSubmatch(proxy.routes())
	require.NotNil(s.t, match)
	return match[1]
}

func TestMaintenanceIsNotVerifiedWhileUsersGetSomethingElse(t *testing.T) {
	// The listener rewrites the proxy's own replies, so that users see no page.
	raw := `address: $main, envoy: {http: {local_reply_config: {body_format: {text_format_source: {inline_string: oops}}}}}`
	s, _ := running(t, strings.Replace(book, "address: $main", raw, 1), "a")
	s.run(5, "maintenance on --timeout 0s")
	eventually(t, "the receipt says why", func() bool {
		return strings.Contains(s.ok("GET /releases/v2").Hint, "with another body than the maintenance page")
	})
	assert.Equal(t, "error: 503 oops", s.live())
	assert.Contains(t, s.run(0, "status"), "book: v2 is not proven, so users may")
}

func TestMaintenanceIsProvenBehindAccessRulesAndSurvivesARestore(t *testing.T) {
	s, _ := running(t, book+"    allow: [10.0.0.0/8]\n"+service("open", "hosts: [open.test]"), "a")
	s.run(0, "maintenance on book,open --message soon")
	assert.Equal(t, 403, s.statusFor("", "/"))

	s.run(2, "maintenance on open --retry-after 0s")
	s.run(0, "backup state.backup")
	s.server.kill()
	s.run(0, "restore state.backup --data restored")
	s.serve(book+"    allow: [10.0.0.0/8]\n"+service("open", "hosts: [open.test]"), "--data restored")
	assert.NotNil(t, get[api.Service](s, "/service?service=open").Maintenance)
	assert.Contains(t, s.run(0, "maintenance on book --message soon"), "verified: maintenance on for book (no change)")
	assert.Contains(t, s.rows("latest")["a"].Detail, "past the access rules")
	_, _, body := s.ask("GET /", "", "Host", "open.test")
	assert.Contains(t, body, "<p>soon</p>")
}

func TestGRPCCallsGetUnavailableDuringMaintenance(t *testing.T) {
	s, _ := running(t, book+service("api", "hosts: [api.test], protocol: grpc, preview: {header: next}, envoy: {route: {route: {idle_timeout: 100s}}}"), "a")
	call := s.caller("client", "api")
	require.Equal(t, "blue", call())

	assert.Contains(t, s.run(0, "maintenance on api --message soon"), "2/2 acked")
	header, _, _ := s.ask("POST /a.B/C", "", "Host", "api.test", "Content-Type", "application/grpc")
	assert.Equal(t, "14 soon", header.Get("Grpc-Status")+" "+header.Get("Grpc-Message"))
	eventually(t, "the client's calls fail", func() bool { return strings.Contains(call(), "code = Unavailable") })
	assert.Equal(t, "green", call("next", "1"))

	s.run(0, "maintenance off api")
	eventually(t, "the client's calls pass", func() bool { return call() == "blue" })
}
