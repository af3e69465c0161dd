package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/certs/certstest"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
)

// The places in the manual's bootstrap where the tests add something.
const (
	beforeHTTP        = "            - name: http\n"
	beforeHTTPFilters = "                http_filters:\n"
	beforeProbeFilter = "                  - name: controlplane.probe"
	staticRoutes      = "rds: {route_config_name: main_routes, config_source: {ads: {}, initial_fetch_timeout: 0s}}"
	inlineRoutes      = "route_config: {virtual_hosts: [{name: all, domains: ['*'], routes: [{match: {prefix: /}, route: {cluster: book_blue}}]}]," +
		" validate_clusters: false}"
)

// staticEnvoy starts the proxy "a" from the bootstrap in docs/adopting.md. The edits are old and new texts in turn.
func (s *site) staticEnvoy(edits ...string) *envoy {
	page, err := os.ReadFile("../../docs/adopting.md")
	require.NoError(s.t, err)
	bootstrap := strings.NewReplacer("web-1", "a", "http_routes", "main_routes",
		"19901", port(s.address("admin_a")), "18080", port(s.address("main")), "18000", port(s.address("xds")),
	).Replace(string(regexp.MustCompile(`(?s)<<'END'\n(.*?)END\n`).FindSubmatch(page)[1]))

	for i := 0; i < len(edits); i += 2 {
		require.Contains(s.t, bootstrap, edits[i])
		bootstrap = strings.Replace(bootstrap, edits[i], edits[i+1], 1)
	}
	s.write("a.yaml", bootstrap)
	return s.startEnvoy("a")
}

// secondListener is the edit that adds a static listener with the route table, and no filter but the router.
func (s *site) secondListener() []string {
	const types = "type.googleapis.com/envoy.extensions.filters."
	return []string{"  listeners:\n", `  listeners:
    - name: side
      address: {socket_address: {address: 127.0.0.1, port_value: ` + port(s.address("side")) + `}}
      filter_chains: [{filters: [{name: http, typed_config: {stat_prefix: side, ` + staticRoutes + `,
        "@type": ` + types + `network.http_connection_manager.v3.HttpConnectionManager,
        http_filters: [{name: router, typed_config: {"@type": ` + types + `http.router.v3.Router}}]}}]}]
`}
}

// pasteFromDiff returns the edits that add to the bootstrap what "nodes diff" prints.
func (s *site) pasteFromDiff() (edits []string) {
	for _, difference := range get[api.NodeDiff](s, "/nodes/a/diff").Differences {
		problem, part, _ := strings.Cut(difference.Detail, "; write ")
		require.True(s.t, json.Valid([]byte(part)), difference.Detail)
		switch _, field, isField := strings.Cut(problem, "another value of "); {
		case isField:
			edits = append(edits, beforeHTTPFilters, "                "+field+": "+part+"\n"+beforeHTTPFilters)
		case strings.Contains(problem, "network filter"):
			edits = append(edits, beforeHTTP, "            - "+part+"\n"+beforeHTTP)
		default:
			edits = append(edits, beforeProbeFilter, "                  - "+part+"\n"+beforeProbeFilter)
		}
	}
	return edits
}

func TestFieldAnEnvoyWithAStaticListenerIsProven(t *testing.T) {
	for name, edits := range map[string][]string{
		"it asks for no listeners": nil,
		"it ignores ours":          {"name: web\n", "name: main\n", "  cds_config:", "  lds_config: {ads: {}}\n  cds_config:"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			config := strings.Replace(book, "{path: /}", "{path: /, before: true}", 1)
			s.serve(config)
			e := s.staticEnvoy(edits...)
			assert.Equal(t, 1, s.ok("GET /releases/latest?wait=verified&timeout=20s").Counts.Active)
			s.awaitSync("a")
			assert.NotRegexp(t, "(?m)^(fault|warning)", s.run(0, "doctor"))
			s.run(0, "nodes diff a")

			s.green.status.Store(500)
			assert.NotNil(t, s.call(409, switchTo("green")).problem.Trial)
			s.green.status.Store(0)
			assert.Equal(t, release.Counts{Targets: 1, Sent: 1, Acked: 1, Active: 1, Verified: 1}, s.ok(switchTo("green")).Counts)
			s.run(0, "drain book --backend blue")

			check := s.load("http://$main/", nil)
			s.send(200, "POST /rollouts", `{"backend": "blue", "steps": [50], "bake": "1s", "guard": {"min_requests": 5}}`)
			s.awaitPhase(rollout.Done)
			check()

			s.apply(200, strings.Replace(config, ", green: {static: [$green]}", "", 1))
			eventually(t, "the removed cluster has gone", func() bool { return !strings.Contains(e.admin("/clusters"), "book_green") })
		})
	}
}

func TestPromiseNoClaimWithoutEvidence_AStaticListenerWithItsOwnRoutes(t *testing.T) {
	s := newSite(t)
	s.serve(strings.Replace(book, "    verify: {path: /}\n", "", 1))
	s.staticEnvoy(append([]string{staticRoutes, inlineRoutes}, s.secondListener()...)...)
	s.awaitSync("a")

	const problem = `static listener "web" does not take the route table main_routes`
	s.ok(switchTo("green", "wait=acked"))
	eventually(t, "the release names the listener", func() bool { return strings.Contains(s.ok("GET /releases/latest").Hint, problem) })
	assert.Zero(t, s.ok("GET /releases/latest").Counts.Active)
	assert.Equal(t, "blue", s.live())
	assert.Regexp(t, `fault +proxies +a: its `+problem, s.run(1, "doctor"))
	s.run(5, "drain book --backend blue --timeout 3s")
}

func TestPromiseNoClaimWithoutEvidence_AStaticListenerWithoutThePoliciesFilters(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	e := s.staticEnvoy()
	s.ok("GET /releases/latest?wait=last")

	s.write("users", "ada:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=\n")
	s.write("page.html", "sorry")
	guarded := book + `    allow: [10.0.0.0/8]
    compress: true
    error_page: ` + s.dir + `/page.html
    rate_limit: {requests: 1000, per: 1s}
    routes: [{match: {prefix: /staff}, basic_auth: {file: ` + s.dir + `/users}}]
`
	refused := s.apply(422, guarded)
	assert.Equal(t, release.Active, *refused.FirstMissing)
	assert.Contains(t, refused.Hint, "lacks the network filter controlplane.access")
	s.awaitLive("blue")
	s.ok("GET /releases/latest?wait=last")

	s.apply(422, guarded, "wait=last&on_failure=hold")
	edits := s.pasteFromDiff()
	restart := func(edits ...string) {
		e.kill()
		s.awaitLost("a")
		e = s.staticEnvoy(edits...)
		s.awaitSync("a")
	}

	for problem, mistake := range map[string][]string{
		"lacks the HTTP filter controlplane.allow":        {`"controlplane.allow"`, `"rbac"`},
		"needs another value of use_remote_address":       {"use_remote_address: true", "use_remote_address: false"},
		"must not set xff_num_trusted_hops":               {beforeHTTPFilters, "                xff_num_trusted_hops: 1\n" + beforeHTTPFilters},
		"has other settings in the HTTP filter":           {`"clear_route_cache":false`, `"clear_route_cache":true`},
		`"side" lacks the HTTP filter controlplane.allow`: s.secondListener(),
	} {
		restart(append(edits[:len(edits):len(edits)], mistake...)...)
		assert.Contains(t, s.run(1, "doctor"), problem)
	}
	assert.Zero(t, s.call(424, switchTo("green", "wait=active&timeout=1s")).Counts.Active)

	restart(edits...)
	s.ok("GET /releases/latest?wait=verified")
	assert.Contains(t, s.live(), "error: 403")
	s.run(0, "nodes diff a")
}

func TestAStaticListenerTakesItsCertificateBySDS(t *testing.T) {
	s, ca := newSite(t), certstest.NewCA(t)
	s.install("www", ca.Issue(t, "www.test"))
	config := strings.Replace(book, "address: $main}", "address: $main, tls: [{cert: www.crt, key: www.key}]}", 1)
	s.serve(config)
	s.staticEnvoy("        - filters:\n", `        - transport_socket: {name: tls, typed_config: {
            "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext,
            common_tls_context: {tls_certificate_sds_secret_configs: [{name: "listener:main", sds_config: {ads: {}}}]}}}
          filters:
`)
	s.ok("GET /releases/latest?wait=verified")
	s.ok(switchTo("green"))
	assert.Equal(t, "green", s.visitor(ca.Trusted()).visit("https://www.test@$main/"))

	stricter := strings.NewReplacer("tls: [", `tls_min_version: "1.3", tls: [`, "www.", s.dir+"/www.").Replace(config)
	assert.Contains(t, s.apply(422, stricter).Hint, "allows versions of TLS before 1.3")
}

func TestAStaticListenerOutlivesItsRemovalAndSaysSo(t *testing.T) {
	s := newSite(t)
	two := strings.Replace(book, "[{name: main,", "[{name: side, address: $side}, {name: main,", 1)
	s.serve(two)
	second := s.secondListener()
	s.staticEnvoy(second[0], strings.Replace(second[1], "main_routes", "side_routes", 1))
	s.ok("GET /releases/latest?wait=last")

	assert.Contains(t, s.apply(422, book).Hint, `"side" still serves the route table "side_routes"`)
	s.ok("GET /releases/latest?wait=last")
}

func TestWithNoAdminAStaticListenerProvesSwitchesAndNoPolicy(t *testing.T) {
	s := newSite(t)
	config := "edition: 2\n" + strings.Replace(book, "$proxies", `traffic: "http://$main"`, 1)
	s.serve(config)
	s.staticEnvoy()
	s.awaitSync("a")
	s.ok(switchTo("green"))

	s.apply(200, config+"    routes: [{match: {prefix: /a}, max_body: 1KiB}]\n", noWait)
	s.awaitSync("a")
	assert.Contains(t, s.call(424, "GET /releases/latest?wait=acked&timeout=100ms").Hint, "Set proxies.admin")
	assert.Regexp(t, `fault +proxies +a keeps static listeners`, s.run(1, "doctor"))
}
