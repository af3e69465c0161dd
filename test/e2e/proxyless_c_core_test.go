//go:build integrations

package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/certs/certstest"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// cCore is a client on gRPC's C core, which Python, C++, Ruby and PHP share.
type cCore struct {
	t       testing.TB
	calls   *os.File
	replies *os.File
	reader  *bufio.Reader
}

func (s *site) cCore(id string, flags ...string) *cCore {
	script, err := filepath.Abs("testdata/c_core_client.py")
	require.NoError(s.t, err)
	s.write(id+".json", s.run(0, "bootstrap --grpc --xds $xds --node "+id+" "+strings.Join(flags, " ")))

	input, calls, err := os.Pipe()
	require.NoError(s.t, err)
	replies, output, err := os.Pipe()
	require.NoError(s.t, err)
	cmd := command(s.dir, []string{"GRPC_XDS_BOOTSTRAP=" + id + ".json", "PYTHONUTF8=1"}, s.find("grpcio-python"), script)
	cmd.Stdin = input
	cmd.Stdout = output
	require.NoError(s.t, cmd.Start())
	s.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		for _, file := range []*os.File{input, calls, replies, output} {
			_ = file.Close()
		}
	})
	return &cCore{t: s.t, calls: calls, replies: replies, reader: bufio.NewReader(replies)}
}

// call says who answered a health check.
func (c *cCore) call(service string, headers ...string) string {
	return c.invoke(service, spec.GRPCHealthCheck, headers...)
}

func (c *cCore) invoke(service, method string, headers ...string) string {
	_, err := fmt.Fprintln(c.calls, url.PathEscape(service), method, strings.Join(headers, " "))
	require.NoError(c.t, err)
	require.NoError(c.t, c.replies.SetReadDeadline(time.Now().Add(patience)))
	reply, err := c.reader.ReadString('\n')
	require.NoError(c.t, err)
	return strings.TrimSpace(reply)
}

// Each service has one of the settings that reach a client, or one that must be kept from it.
func TestIntegrationTheCCoreAcceptsEverySetting(t *testing.T) {
	settings := map[string]string{
		"plain":     "",
		"least":     "balance: least_request",
		"channel":   "balance: hash",
		"header":    "hash_on: {header: User}",
		"cookie":    "hash_on: {cookie: user}",
		"query":     "hash_on: {query: user}",
		"timeout":   "timeout: 30500ms",
		"retries":   "retries: 10",
		"retry_on":  "retries: 1, retry_on: [5xx, cancelled, deadline-exceeded, internal, resource-exhausted, unavailable]",
		"preview":   "preview: {header: Next, value: 'yes'}",
		"sticky":    "sticky: {header: user}",
		"checked":   "health: {grpc: true}",
		"by_proxy":  "health: {grpc: true, by: proxy}",
		"policies":  "response_headers: {set: {a: b}}, rate_limit: {requests: 1000, per: 1s}",
		"raw":       "envoy: {cluster: {lb_policy: RANDOM}}",
		"routes":    "routes: [{match: {regex: '/x[a-z]{200}'}}, {match: {path: /a}}, {match: {prefix: /a/b/c}}, {match: {prefix: /q, query: {a: b}}}]",
		"bücher.v1": "",
	}
	config := book
	for i, name := range spec.Names(settings) {
		config += service(name, fmt.Sprintf("hosts: [s%d.test], protocol: grpc, %s", i, settings[name]))
	}
	s, _ := running(t, config, "a")
	client := s.cCore("client")

	names := spec.Names(settings)
	for _, name := range names {
		require.Equal(t, "blue", client.call(name), name)
	}
	s.awaitSync("client")
	for _, name := range names {
		eventually(t, "green is ready in "+name, func() bool {
			return get[api.Service](s, "/service?service="+url.QueryEscape(name)).Backends["green"].Ready == 1
		})
		r := s.ok(switchTo("green", "wait=last&service="+url.QueryEscape(name)))
		assert.Equal(t, 1, r.Counts.Clients, name)
		eventually(t, name+" has moved", func() bool { return client.call(name) == "green" })
	}
	assert.NotContains(t, s.server.output(), "NACK")
}

func TestIntegrationTheCCoreFollowsRoutesRetriesTimeoutsAndPreviews(t *testing.T) {
	const keys = `hosts: [api.test], protocol: grpc, timeout: 0s, retry_on: [unavailable], preview: {header: Next}, routes: [
      {match: {path: /p.Path/Get}, retries: 1}, {match: {prefix: /p.Prefix}, retries: 1}, {match: {prefix: /p.Method/Get}, retries: 1},
      {match: {regex: '/p\.Regex/[A-Z].*'}, retries: 1}, {match: {prefix: /p.Header, headers: {Tier: gold}}, retries: 1},
      {match: {prefix: /p.Slow}, timeout: 100ms}]`
	s, _ := running(t, book+service("api", keys), "a")
	client := s.cCore("client")
	assert.Equal(t, "blue green", client.call("api")+" "+client.call("api", "next", "1"))

	var tries atomic.Int32
	s.blue.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/p.Slow/") {
			<-r.Context().Done()
			return
		}
		tries.Add(1)
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Grpc-Status", "14")
	})))
	for call, expected := range map[string]int32{ // A call is tried twice if it matches a route.
		"/p.Path/Get": 2, "/p.Path/GetAll": 1,
		"/p.Prefix/Get": 2, "/p.Prefixed/Get": 1,
		"/p.Method/Get": 2, "/p.Method/GetAll": 1,
		"/p.Regex/Get": 2, "/p.Regex/get": 1,
		"/p.Header/Get tier gold": 2, "/p.Header/Get tier tin": 1,
	} {
		assert.Contains(t, client.invoke("api", call, "from", "user"), "UNAVAILABLE", call)
		assert.Equal(t, expected, tries.Swap(0), call)
	}
	assert.Contains(t, client.invoke("api", "/p.Slow/Get", "from", "user"), "DEADLINE_EXCEEDED")
}

func TestIntegrationTheCCoreFollowsInstancesHashesAndWeightsOverMutualTLS(t *testing.T) {
	s, ca := newSite(t), certstest.NewCA(t)
	s.write("ca.crt", ca.CertPEM)
	s.install("server", ca.Issue(t))
	s.install("client", ca.Issue(t, "default"))
	s.instances(2)
	config := strings.Replace(registered, "$proxies", "", 1) + "    protocol: grpc\n    hash_on: {header: User}\n"
	s.serve(config, "--xds-cert server.crt --xds-key server.key --xds-client-ca ca.crt")
	s.register("web", "i0", "")
	client := s.cCore("client", "--ca ca.crt --cert client.crt --key client.key")
	require.Equal(t, "i0", client.call("book"))

	s.register("web", "i1", "wait=acked")
	eventually(t, "the new instance answers", func() bool { return client.call("book") == "i1" })
	home := client.call("book", "user", "ada")
	for range 20 {
		require.Equal(t, home, client.call("book", "user", "ada"))
	}

	s.send(200, "POST /rollouts", `{"backend": "green", "steps": [50], "bake": "1h"}`)
	eventually(t, "the canary answers", func() bool { return client.call("book") == "green" })
	eventually(t, "the old side still answers", func() bool { return strings.HasPrefix(client.call("book"), "i") })
	assert.Equal(t, release.Converged, s.ok("GET /releases/latest?wait=last").Status)
}
