package snapshot

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

const testUsers = "ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=\n"

var accessPolicies = map[string]string{
	"allow":        "allow: [10.0.0.0/8, '2001:db8::/32']",
	"deny":         "deny: 10.0.0.66",
	"rate_limit":   "rate_limit: {requests: 10, per: 1m, burst: 20, header: x-key}",
	"basic_auth":   "basic_auth: {file: users}",
	"forward_auth": "forward_auth: {url: 'https://auth.test/check?a=1', copy_headers: remote-user}",
}

// adminState has a service with a policy on /admin, where its probes go too.
func adminState(t *testing.T, edge bool, policy string) spec.State {
	state, err := spec.State{}.Apply(spectest.Parse(t, fmt.Sprintf(`
listeners: [{name: main, address: ':80', edge: %t}]
services:
  shop:
    backends: {main: {static: '10.0.0.1:80'}}
    verify: {path: /admin/up}
    routes: [{match: {prefix: /admin}, %s}]
`, edge, policy)))
	require.NoError(t, err)
	return state
}

func buildWithUsers(t *testing.T, state spec.State) *View {
	file := spec.Files{Plain: spec.PlainFile{Kind: spec.PasswordFile, Path: "users"}}
	secrets := map[spec.Files]spec.PEM{file: {Plain: []byte(testUsers)}}
	set, err := Build(Input{State: state, Generation: 1, ProbeToken: "TOKEN", Secrets: secrets}, Resume(nil))
	require.NoError(t, err)
	return set.View(spec.AnyGroup)
}

func TestEachAccessPolicyMatchesItsGoldenFile(t *testing.T) {
	defer func(script string) { forwardAuthScript = script }(forwardAuthScript)
	forwardAuthScript = "-- policy_forward_auth.lua"

	for name, policy := range accessPolicies {
		view := buildWithUsers(t, adminState(t, false, policy))
		resources := map[Type][]json.RawMessage{RDS: decodeResources(t, view, RDS)}
		if name == "forward_auth" {
			resources[CDS] = decodeResources(t, view, CDS)
			resources[LDS] = decodeResources(t, view, LDS)
		}
		assertGoldenYAML(t, name, resources)
	}
}

func TestNoAccessPolicyChangesAnEdgeListenerOrOneThatHasAnAccessRule(t *testing.T) {
	listeners := func(edge bool, policy string) []Resource {
		return buildWithUsers(t, adminState(t, edge, policy)).Types[LDS].Items
	}
	for name, policy := range accessPolicies {
		assert.Equal(t, listeners(true, "timeout: 1m"), listeners(true, policy), name)
		if name != "rate_limit" {
			assert.Equal(t, listeners(false, accessPolicies["allow"]), listeners(false, policy), name)
		}
	}
}

func TestAMissingPasswordFileLetsNoOneIn(t *testing.T) {
	view := build(t, adminState(t, true, accessPolicies["basic_auth"]), 1, Resume(nil)).View(spec.AnyGroup)
	table, err := json.Marshal(decodeResources(t, view, RDS))
	require.NoError(t, err)
	assert.Contains(t, string(table), `BasicAuthPerRoute","users":{"inline_string":"#\n"}`)
}

func TestAProxysErrorCannotQuoteAPasswordFile(t *testing.T) {
	view := buildWithUsers(t, adminState(t, true, accessPolicies["basic_auth"]))
	hider := view.Types[RDS].SecretHider(&routev3.RouteConfiguration{})
	assert.Equal(t, "bad: [redacted]", hider.Replace("bad: "+strings.TrimSpace(testUsers)))
}

func TestRoutesWaitForTheirCheckerAndItOutlivesThem(t *testing.T) {
	const cluster = "controlplane_auth_https_auth.test_443"
	with := build(t, adminState(t, true, accessPolicies["forward_auth"]), 1, Resume(nil))
	assert.Contains(t, with.View(spec.AnyGroup).Types[RDS].Items[0].Uses, cluster)

	without := build(t, adminState(t, true, "timeout: 1m"), 2, with).View(spec.AnyGroup)
	require.Len(t, without.Retired, 1)
	assert.Equal(t, cluster, without.Retired[0].Cluster.Name)
}
