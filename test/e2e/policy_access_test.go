package e2e

import (
	"crypto/sha1" //nolint:gosec // The hash of an htpasswd file.
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// trustingOneHop is a service on a listener that believes the last entry of X-Forwarded-For. Keys that are added belong to the service.
func trustingOneHop(edge bool) string {
	return strings.Replace(book, "address: $main", fmt.Sprintf("address: $main, trusted_hops: 1, edge: %t", edge), 1)
}

func withAndWithoutEdge(t *testing.T, test func(t *testing.T, edge bool)) {
	t.Parallel()
	t.Run("edge", func(t *testing.T) { test(t, true) })
	t.Run("plain", func(t *testing.T) { test(t, false) })
}

// ask makes a call like "POST /path" on a new connection, and returns the reply with its body.
func (s *site) ask(call, body string, headers ...string) (http.Header, int, string) {
	s.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequest(method, s.url("http://$main"+path), strings.NewReader(body))
	require.NoError(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")

	v := s.visitor(nil)
	defer v.CloseIdleConnections()
	response, err := v.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.Header, response.StatusCode, string(text)
}

// statusFor returns the status of a client's GET, which the balancer has forwarded.
func (s *site) statusFor(client, path string, headers ...string) int {
	s.t.Helper()
	_, status, _ := s.ask("GET "+path, "", append(headers, "X-Forwarded-For", client)...)
	return status
}

var webSocketOffer = []string{
	"Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25jZQ==",
}

func TestAllowAndDenyJudgeTheClientsIP(t *testing.T) {
	withAndWithoutEdge(t, func(t *testing.T, edge bool) {
		s, envoys := running(t, trustingOneHop(edge)+`    allow: [10.0.0.0/8, "2001:db8::/32"]
    deny: 10.0.0.66
    routes:
      - {match: {prefix: /public}, allow: all}
      - {match: {prefix: /open}, allow: all, deny: none}
`, "a")

		for client, want := range map[string]int{
			"10.1.2.3": 200, "::ffff:10.1.2.3": 200, "2001:db8::1": 200, "192.0.2.1, 10.1.2.3": 200,
			"192.0.2.1": 403, "2001:db9::1": 403, "10.0.0.66": 403, "::ffff:10.0.0.66": 403, "10.1.2.3, 192.0.2.1": 403, "nonsense": 403,
		} {
			assert.Equal(t, want, s.statusFor(client, "/"), client)
		}
		for _, header := range []string{"X-Forwarded-For", "X-Real-IP", "X-Envoy-External-Address", "Forwarded"} {
			assert.Equal(t, 403, s.statusFor("192.0.2.1", "/", header, "10.1.2.3"), header)
		}
		assert.Equal(t, 200, s.statusFor("192.0.2.1", "/public/a"))
		assert.Equal(t, 403, s.statusFor("::ffff:10.0.0.66", "/public/a"))
		assert.Equal(t, 200, s.statusFor("10.0.0.66", "/open"))
		assert.Positive(t, envoys[0].stat("rbac.denied$"))

		s.apply(http.StatusOK, strings.Replace(trustingOneHop(edge), "trusted_hops: 1, ", "", 1)+"    allow: 10.0.0.0/8\n")
		assert.Equal(t, 403, s.statusFor("10.1.2.3", "/"), "with no trusted hop, the header counts for nothing")
	})
}

func TestPoliciesThatRefuseHoldOnEveryKindOfRouteButTheProbes(t *testing.T) {
	const routes = `    sticky: true
    preview: {header: x-preview, host: preview.test}
    routes:
      - {match: {path: /moved}, redirect: {path: /}}
      - {match: {path: /fixed}, respond: {body: text}}
`
	for policy, refusal := range map[string]int{
		"allow: 10.0.0.0/8":                      403,
		"deny: [192.0.2.0/24, 127.0.0.1]":        403,
		"rate_limit: {requests: 1, per: 24h}":    429,
		"basic_auth: {file: users}":              401,
		"forward_auth: {url: 'http://$checker'}": 401,
	} {
		key, _, _ := strings.Cut(policy, ":")
		t.Run(key, func(t *testing.T) {
			s := newSite(t)
			s.write("users", passwordLine("ann", "secret"))
			s.handle("checker", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
			s.serve(trustingOneHop(true) + routes + "edition: 2\n")
			a := s.fleet("a")[0]
			socket := s.socket("ws://$main/", nil)

			s.apply(http.StatusOK, trustingOneHop(true)+routes+"    "+policy+"\nedition: 2\n")
			s.ok(switchTo("green", "wait=verified")) // The trial and the probes pass.
			s.run(0, "rollout start book blue --steps 50 --bake 1h --no-wait")
			eventually(t, "the traffic is split", func() bool { return strings.Contains(a.routes(), "weighted_clusters") })
			s.statusFor("192.0.2.1", "/") // This uses up a rate limit.

			for kind, headers := range map[string][]string{
				"a newcomer":       nil,
				"a sticky user":    {"Cookie", "controlplane_user=1"},
				"a preview header": {"X-Preview", "1"},
				"a preview host":   {"Host", "preview.test"},
				"a WebSocket":      webSocketOffer,
				"a false probe":    {"X-Controlplane-Probe", "guess"},
			} {
				assert.Equal(t, refusal, s.statusFor("192.0.2.1", "/", headers...), kind)
			}
			assert.Equal(t, refusal, s.statusFor("192.0.2.1", "/moved"))
			assert.Equal(t, refusal, s.statusFor("192.0.2.1", "/fixed"))
			assert.Equal(t, "blue", socket())
			assert.Zero(t, a.stat("^listener_manager.listener_(modified|in_place_updated)$"))
		})
	}
}

func TestAConnectionFromBeforeTheFirstAccessRuleCannotUseAGuardedRoute(t *testing.T) {
	withAndWithoutEdge(t, func(t *testing.T, edge bool) {
		s, _ := running(t, trustingOneHop(false), "a")
		old := s.visitor(nil)
		require.Equal(t, "blue", old.visit("http://$main/admin"))

		s.apply(http.StatusOK, trustingOneHop(edge)+"    routes: [{match: {prefix: /admin}, allow: 10.0.0.0/8}]\n")
		assert.Regexp(t, "^error: (421|403)", old.visit("http://$main/admin"))
		assert.Equal(t, "blue", old.visit("http://$main/"))
		assert.Equal(t, 200, s.statusFor("10.0.0.1", "/admin"))
	})
}

func TestARateLimitCountsEachClientOnceOverAllItsRoutes(t *testing.T) {
	withAndWithoutEdge(t, func(t *testing.T, edge bool) {
		s, envoys := running(t, trustingOneHop(edge)+`    hosts: [a.test, b.test, 127.0.0.1]
    rate_limit: {requests: 2, per: 24h}
    routes:
      - {match: {prefix: /slow}, timeout: 1m}
      - {match: {prefix: /free}, rate_limit: false}
      - {match: [{path: /login}, {path: /reset}], rate_limit: {requests: 1, per: 24h, burst: 3}}
      - {match: {prefix: /api}, rate_limit: {requests: 1, per: 24h, header: X-Key}}
      - {match: {prefix: /quick}, rate_limit: {requests: 1, per: 1s}}
`, "a")
		s.ok(switchTo("green"))
		statuses := func(client string, paths ...string) (all []int) {
			for _, path := range paths {
				all = append(all, s.statusFor(client, path))
			}
			return all
		}

		assert.Equal(t, []int{200, 200, 429}, statuses("127.0.0.1", "/", "/slow", "/"), "the probes came from this IP, and used nothing")
		assert.Equal(t, 429, s.statusFor("127.0.0.1", "/", "Host", "b.test"))
		assert.Equal(t, 404, s.statusFor("127.0.0.1", "/", "Host", "other.test"))
		assert.Equal(t, []int{200, 200, 200, 200, 429}, statuses("127.0.0.1", "/free", "/login", "/reset", "/login", "/reset"))
		for i := range 30 { // More than Envoy remembers by default.
			assert.Equal(t, 200, s.statusFor(fmt.Sprintf("192.0.2.%d", i), "/"))
		}
		assert.Equal(t, 429, s.statusFor("192.0.2.200, 127.0.0.1", "/"))

		assert.Equal(t, 200, s.statusFor("192.0.2.1", "/api", "X-Key", "one"))
		assert.Equal(t, 429, s.statusFor("192.0.2.2", "/api", "X-Key", "one"))
		assert.Equal(t, 200, s.statusFor("192.0.2.1", "/api", "X-Key", "two"))
		assert.Equal(t, []int{200, 429}, statuses("192.0.2.1", "/api", "/api"), "with no header, by IP")
		assert.Equal(t, 200, s.statusFor("192.0.2.2", "/api"))
		s.statusFor("192.0.2.3", "/api", "X-Key", "")
		assert.Equal(t, 429, s.statusFor("192.0.2.3", "/api", "X-Key", ""), "an empty header is no way round")

		eventually(t, "the bucket is empty", func() bool { return s.statusFor("192.0.2.1", "/quick") == 429 })
		eventually(t, "the bucket has filled", func() bool { return s.statusFor("192.0.2.1", "/quick") == 200 })
		assert.Positive(t, envoys[0].stat("http_local_rate_limit.rate_limited$"))
	})
}

func passwordHash(password string) string {
	sum := sha1.Sum([]byte(password)) //nolint:gosec // As above.
	return base64.StdEncoding.EncodeToString(sum[:])
}

func passwordLine(user, password string) string {
	return user + ":{SHA}" + passwordHash(password) + "\n"
}

func TestBasicAuthFollowsItsFileAndShowsItNowhere(t *testing.T) {
	withAndWithoutEdge(t, func(t *testing.T, edge bool) {
		s := newSite(t)
		s.write("users", "\ufeff# The team\r\n\r\n"+strings.ReplaceAll(passwordLine("annabel", "secret"), "\n", " \r\n"))
		s.serve(trustingOneHop(edge))
		a := s.fleet("a")[0]
		s.write("guarded.yaml", s.expand(trustingOneHop(edge)+"    routes: [{match: {prefix: /admin}, basic_auth: {file: users}}]\n"))
		shown := s.run(0, "diff -f guarded.yaml") + s.run(0, "apply -f guarded.yaml")
		as := func(credentials string) int {
			return s.statusFor("192.0.2.1", "/admin", "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(credentials)))
		}

		headers, status, _ := s.ask("GET /admin", "")
		assert.Equal(t, 401, status)
		assert.Contains(t, headers.Get("WWW-Authenticate"), "Basic realm=")
		assert.Equal(t, []int{200, 401, 401}, []int{as("annabel:secret"), as("annabel:wrong"), as("bob:secret")})
		assert.Equal(t, "blue", s.live())
		assert.Positive(t, a.stat("basic_auth.denied$"))

		s.write("users", passwordLine("bob", "secret"))
		eventually(t, "the new user is let in", func() bool { return as("bob:secret") == 200 })
		assert.Equal(t, 401, as("annabel:secret"))
		assert.EqualValues(t, 2, s.ok("GET /releases/latest").Generation, "that was no release")

		s.write("users", "annabel:$2y$05$abcdefghijklmnopqrstuv\n")
		shown += s.run(2, "validate -f guarded.yaml")
		assert.Regexp(t, `guarded.yaml:9:\d+: services.book.routes\[0\].basic_auth.file: .*line 1 has a bcrypt hash.*htpasswd -s`, shown)
		s.server.awaitOutput(t, "bcrypt")
		assert.Equal(t, 200, as("bob:secret"), "the last good file stays in service")

		for _, path := range []string{"/config", "/status", "/releases", "/releases/v2/nodes", "/nodes/a", "/nodes/a/diff"} {
			shown += s.ok("GET " + path).body
		}
		for _, secret := range []string{passwordHash("secret"), "abcdefghijklmnopqrstuv", "annabel"} {
			assert.NotContains(t, shown+s.server.output(), secret)
		}

		s.write("users", "")
		eventually(t, "the last user is kept out", func() bool { return as("bob:secret") == 401 })
	})
}
