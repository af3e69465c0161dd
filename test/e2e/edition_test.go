package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

func TestWhatEdition2RefusesStillStartsWithoutItAndWarnsEverywhere(t *testing.T) {
	const (
		text    = book + "    envoy: {virtual_host: {routes: [{match: {prefix: /old}, direct_response: {status: 410}}]}}\n"
		warning = "9:28: services.book.envoy.virtual_host.routes: "
	)
	s, _ := running(t, text, "a")
	s.server.awaitOutput(t, "controlplane.yaml:"+warning)
	assert.Contains(t, s.run(0, "validate"), "warning: controlplane.yaml:"+warning)
	assert.Contains(t, s.run(0, "diff"), "warning: controlplane.yaml:"+warning)
	assert.Contains(t, s.run(0, "apply"), "warning: controlplane.yaml:"+warning, "also when nothing changes")

	var report struct {
		Valid    bool
		Warnings spec.Problems
	}
	require.NoError(t, json.Unmarshal([]byte(s.run(0, "validate --json")), &report))
	assert.True(t, report.Valid)
	require.Len(t, report.Warnings, 1)
	assert.Equal(t, 9, report.Warnings[0].Line)

	s.write("changed.yaml", s.expand(text+"    timeout: 9s\n"))
	assert.Contains(t, s.run(0, "diff -f changed.yaml"), "warning: changed.yaml:"+warning)
	assert.Contains(t, s.run(0, "apply -f changed.yaml"), "warning: changed.yaml:"+warning)
	assert.Contains(t, s.run(0, "explain v2"), "warning: changed.yaml:"+warning)

	s.write("strict.yaml", s.expand(text+"edition: 2\n"))
	assert.Contains(t, s.run(2, "validate -f strict.yaml"), "strict.yaml:"+warning)
	assert.Contains(t, s.run(2, "apply -f strict.yaml"), "strict.yaml:"+warning)

	s.server.stop(t)
	s.serve("")
	s.server.awaitOutput(t, "services.book.envoy.virtual_host.routes: ")
}

func TestTheStarterUsesEdition2AndDoctorMentionsItToOthers(t *testing.T) {
	s, _ := running(t, book, "a")
	assert.Regexp(t, `(?m)^edition: 2\b`, s.run(0, "init -f -"))
	s.run(0, "init -f starter.yaml")
	assert.Equal(t, "The config is valid.\n", s.run(0, "validate -f starter.yaml"))

	report := s.run(0, "doctor")
	assert.Equal(t, 1, strings.Count(report, "edition"), report)
	assert.Regexp(t, `(?m)^ok .*edition: 2`, report)

	s.apply(http.StatusOK, book+"edition: 2\n", "wait=verified")
	assert.NotContains(t, s.run(0, "doctor"), "edition")
}

func TestAProxyWithAnRTDSLayerIsServedAndSwitches(t *testing.T) {
	const runtime = `layered_runtime: {layers: [{name: rtds, rtds_layer: ` +
		`{name: flags, rtds_config: {ads: {}, resource_api_version: V3, initial_fetch_timeout: 1s}}}]}`
	s := newSite(t)
	s.serve(book)
	s.write("a.yaml", s.run(0, "bootstrap --node a --admin $admin_a --xds "+s.xds))
	spawn(t, command(s.dir, nil, envoyBinary, "--config-path", "a.yaml", "--config-yaml", runtime,
		"--concurrency", "1", "--disable-hot-restart", "--log-level", "warn"))

	s.ok("GET /releases/v1?wait=verified&timeout=20s")
	s.ok(switchTo("green"))
	assert.Equal(t, "green", s.live())

	s.server.awaitOutput(t, "envoy.service.runtime.v3.Runtime")
	a := envoy{site: s, id: "a"}
	assert.Zero(t, a.stat("^cluster.controlplane_.*upstream_rq_total$")-a.stat("^cluster.controlplane_.*upstream_rq_active$"), "no stream has ended")
}

func TestANackQuotesNoSecretOfTheConfig(t *testing.T) {
	s, _ := running(t, book, "a")
	a := s.apply(http.StatusUnprocessableEntity,
		book+"    envoy: {route: {request_headers_to_add: [{header: {key: x-key, value: 'hunter2%hunter2'}}]}}\n")
	require.Equal(t, release.Rejected, a.Status, a.body)
	assert.Contains(t, a.Hint, "Incorrect configuration")
	assert.NotContains(t, a.Hint, "hunter2")
	assert.NotContains(t, s.ok("GET /releases/v2/nodes").body, "hunter2")
	assert.NotContains(t, s.ok("GET /nodes/a").body, "hunter2")
}
