package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/certs/certstest"
)

func (s *site) createToken(arguments string) string {
	return strings.TrimSpace(s.run(0, "token create "+arguments))
}

func TestEachRouteAdmitsOnlyItsRoles(t *testing.T) {
	const anyone, read, register, release, admin = 0, 1, 2, 3, 4
	needs := map[string]int{
		"GET /healthz": anyone, "GET /readyz": anyone, "GET /openapi.json": anyone, "GET /config/schema.json": anyone,
		"GET /config": read, "GET /route": read, "POST /config/diff": read, "GET /releases": read, "GET /releases/{release}": read, "GET /releases/{release}/nodes": read,
		"GET /status": read, "GET /services": read, "GET /service": read, "GET /nodes": read, "GET /nodes/{id}/diff": read, "GET /events": read, "GET /metrics": read, "GET /replicas": read,
		"GET /services/{name}/endpoints": read, "GET /instances/{address}": read,
		"GET /releases/{release}/actions": read,
		"GET /caller":                     read, "GET /checkup": read, "GET /nodes/{id}": read, "GET /releases/{release}/progress": read, "GET /rollouts/{rollout}/series": read,
		"GET /rollouts/{rollout}/progress": read, "GET /services/{name}/details": read,
		"PUT /registry/{name}/{instance}": register, "DELETE /registry/{name}/{instance}": register,
		"GET /rollouts": read, "GET /rollouts/{rollout}": read, "GET /services/{name}/drain": read, "GET /services/{name}/traffic": read,
		"POST /maintenance/on": release, "POST /maintenance/off": release,
		"POST /switch": release, "POST /rollback": release, "POST /rollouts": release, "POST /rollouts/{rollout}/pause": release,
		"POST /rollouts/{rollout}/resume": release, "POST /rollouts/{rollout}/promote": release, "POST /rollouts/{rollout}/abort": release,
		"GET /notify": read, "POST /notify/test": admin,
		"PUT /config": admin, "DELETE /nodes/{id}": admin, "POST /nodes/{id}/retire": admin, "POST /nodes/adopt": admin, "POST /acme/retry": admin, "POST /freeze": admin, "POST /unfreeze": admin, "GET /backup": admin,
		"GET /tokens": admin, "POST /tokens": admin, "DELETE /tokens/{name}": admin, "GET /debug/pprof/{profile}": admin,
	}
	s := newSite(t)
	s.serve(book)
	var description struct{ Paths map[string]map[string]any }
	require.NoError(t, json.Unmarshal([]byte(s.ok("GET /openapi.json").body), &description))
	var routes []string
	for path, methods := range description.Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(needs)), routes, "the table has every route")

	s.token = s.createToken("ops --role admin")
	callers := []struct {
		name, token   string
		rank, refusal int
	}{
		{"no token", "", anyone, 401}, {"an unknown token", "cp_UNKNOWN", anyone, 401}, {"a revoked token", s.createToken("former --role admin"), anyone, 401},
		{"proxy", s.createToken("edge --role proxy --group edge"), anyone, 403}, {"read", s.createToken("viewer --role read"), read, 403},
		{"register", s.createToken("app --role register"), register, 403}, {"release", s.createToken("ci --role release"), release, 403}, {"admin", s.token, admin, 403},
	}
	s.run(0, "token revoke former")
	for _, caller := range callers {
		for route, rank := range needs {
			method, path, _ := strings.Cut(strings.NewReplacer("{release}", "v1", "{rollout}", "latest", "{profile}", "heap", "{id}", "a", "{instance}", "a", "{address}", "a", "{name}", "nobody").Replace(route), " ")
			request, err := http.NewRequest(method, s.url("http://$api"+path), nil)
			require.NoError(t, err)
			request.Header.Set("Authorization", "Bearer "+caller.token)
			response, err := s.client.Do(request)
			require.NoError(t, err)
			_ = response.Body.Close()
			if caller.rank < rank {
				assert.Equal(t, caller.refusal, response.StatusCode, "%s with %s", route, caller.name)
			} else {
				assert.Contains(t, []int{200, 400, 404, 409}, response.StatusCode, "%s with %s", route, caller.name)
			}
		}
	}
}

func TestATokenNamesTheActorAndCanBeLimitedToServices(t *testing.T) {
	s := newSite(t)
	s.serve(book + service("shop", "prefix: /shop"))
	assert.Contains(t, s.run(3, "token create ci --role release"), "lock you out")
	ops := s.createToken("ops --role admin")
	assert.Contains(t, s.run(3, "status"), "this server needs a token")
	s.token = ops
	s.ok(switchTo("green", "service=book"))
	s.apply(200, book+service("shop", "prefix: /shop, retries: 1"), noWait)
	s.run(3, "token revoke ops")
	ci := s.createToken("shop-ci --role release --services shop")

	s.server.kill()
	s.serve("")
	s.token = ci
	assert.Equal(t, "shop-ci", s.ok(switchTo("green", "service=shop")).Actor)
	for _, call := range []string{switchTo("blue", "service=book"), "POST /rollback?service=book", "POST /rollback?of=v2", "POST /rollback?of=v3"} {
		s.call(403, call)
	}
	s.token = ops
	assert.NotContains(t, s.ok("GET /tokens").body+s.server.output(), ci)
}

func TestAWebPageCannotCallTheAPI(t *testing.T) {
	s := newSite(t)
	s.serve(book, "--allowed-hosts cp.corp.test")
	for _, header := range [][]string{{"Origin", "https://evil.test"}, {"Sec-Fetch-Site", "cross-site"}, {"Host", "rebound.evil.test"}} {
		assert.Equal(t, api.CrossSite, s.send(403, "POST /switch?backend=green", "", header...).problem.Code)
		s.send(403, "GET /config", "", header...)
	}
	assert.Equal(t, "v1", s.send(200, "GET /releases/latest", "", "Host", "cp.corp.test").Version)
}

func TestAPortBeyondLoopbackNeedsCredentials(t *testing.T) {
	s := newSite(t)
	// The check comes before the port is taken, so nothing here listens on these.
	assert.Contains(t, s.run(2, "serve --http 0.0.0.0:1 --xds $xds"), "--insecure")
	assert.Contains(t, s.run(2, "serve --http $api --xds :1"), "--xds-client-ca")
	assert.Contains(t, s.run(2, "serve --admin-token short"), "at least 16")
	assert.Contains(t, s.run(2, "standby --dir copy --listen 0.0.0.0:1"), "loopback")
}

func TestAProxyGetsOnlyTheKeysOfTheGroupThatItsCredentialsName(t *testing.T) {
	s, ca := newSite(t), certstest.NewCA(t)
	s.write("ca.crt", ca.CertPEM)
	s.install("server", ca.Issue(t, "cp.test"))
	s.install("www", ca.Issue(t, "www.test"))
	s.install("edge", ca.Issue(t, "edge"))
	s.install("core", ca.Issue(t, "core"))
	s.install("forged", certstest.NewCA(t).Issue(t, "edge"))
	s.scheme, s.token, s.client = "https", "0123456789abcdef", s.visitor(ca.Trusted()).Client
	s.serve(strings.Replace(book, "name: main,", "name: main, groups: [edge], tls: {cert: www.crt, key: www.key},", 1), "--admin-token", s.token,
		"--http-cert server.crt --http-key server.key --xds-cert server.crt --xds-key server.key --xds-client-ca ca.crt")
	assert.Contains(t, s.run(1, "status"), "name its CA with --ca")
	s.write("edge.token", s.createToken("edge --role proxy --group edge --ca ca.crt")+"\r\n")
	coreToken := s.createToken("core --role proxy --group core --ca ca.crt")

	for i, intruder := range []struct{ flags, refusal string }{
		{"", "needs a proxy token or a client certificate"},
		{"--token " + coreToken, "is for the group core"},
		{"--token " + s.token, "not of the role proxy"},
		{"--cert core.crt --key core.key", "which is not the group"},
		{"--cert forged.crt --key forged.key", "gRPC config stream to controlplane_xds closed"},
	} {
		e := s.envoy(fmt.Sprint("intruder", i), "--group edge --ca ca.crt", intruder.flags)
		if strings.Contains(intruder.flags, "forged") {
			eventually(t, "it has tried", func() bool { return e.stat("cluster.controlplane_xds.upstream_cx_destroy$") > 0 })
		} else {
			s.server.awaitOutput(t, intruder.refusal)
		}
		assert.Zero(t, e.stat("update_success$")-e.stat("cluster.controlplane_xds.update_success$"))
		e.kill()
	}
	assert.Empty(t, get[api.Nodes](s, "/nodes").Nodes)

	s.envoy("a", "--group edge --ca ca.crt --token-file edge.token")
	s.envoy("b", "--group edge --ca ca.crt --server-name cp.test --cert edge.crt --key edge.key")
	core := s.envoy("c", "--group core --ca ca.crt --token", coreToken)
	s.awaitSync("a", "b")
	assert.Contains(t, s.run(0, "switch green --ca ca.crt"), "2/2 verified")
	assert.NotContains(t, core.admin("/config_dump"), "listener:main")

	s.run(0, "token revoke edge --ca ca.crt")
	s.awaitLost("a")
	assert.True(t, s.node("b").Connected)
}
