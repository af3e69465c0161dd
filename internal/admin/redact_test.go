package admin

import (
	"bufio"
	"cmp"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

const secretKeys = `    preview: {header: x-preview, value: SECRET-preview}
    verify: {headers: {authorization: SECRET-verify}}
    envoy:
      cluster: {connect_timeout: 7s}
      route: {request_headers_to_add: [{header: {key: x-key, value: SECRET-header}}]}
`

func TestOnlyAdminsSeeTheSecretsOfAConfig(t *testing.T) {
	a := startAPI(t)
	a.applyShop()
	admin := a.createToken(api.Admin)
	applied := a.send("PUT /config", shopConfig+secretKeys, "Authorization", "Bearer "+admin)
	require.Equal(t, http.StatusOK, applied.status, applied.body)

	calls := []string{
		"GET /config", "GET /releases", "GET /releases/v2", "GET /status", "POST /config/diff",
		"GET /releases/v2?wait=acked&timeout=1ms", // A problem that holds the release.
	}
	replies := func(token string) map[string]string {
		bodies := map[string]string{}
		for _, call := range calls {
			body := ""
			if call == "POST /config/diff" {
				body = shopConfig
			}
			bodies[call] = a.send(call, body, "Authorization", "Bearer "+token).body
		}
		return bodies
	}

	for _, role := range []api.Role{api.Reader, api.Registrar, api.Releaser} {
		for call, body := range replies(a.createToken(role)) {
			assert.NotContains(t, body, "SECRET", "%s: %s", role, call)
			assert.Contains(t, body, "(hidden", "%s: %s", role, call)
			assert.Contains(t, body, "7s", "what is no secret stays: %s", call)
		}
	}
	for call, body := range replies(admin) {
		for _, secret := range []string{"SECRET-preview", "SECRET-verify", "SECRET-header"} {
			assert.Contains(t, body, secret, call)
		}
	}
}

func TestAnExportWithHiddenValuesCannotBeApplied(t *testing.T) {
	a := startAPI(t)
	require.Equal(t, http.StatusOK, a.send("PUT /config", shopConfig+secretKeys).status)
	admin := a.createToken(api.Admin)
	export := a.sendAs(a.createToken(api.Reader), "GET /config").body

	refusal := a.send("PUT /config", export, "Authorization", "Bearer "+admin).problem
	assert.Equal(t, api.InvalidConfig, refusal.Code)
	assert.Len(t, refusal.Problems, 3)
	assert.Contains(t, refusal.Detail, "services.shop.preview.value: was hidden")
	assert.Contains(t, a.sendAs(admin, "GET /config").body, "SECRET-preview")
}

func TestEventsHideSecretsFromAllButAdmins(t *testing.T) {
	a := startAPI(t)
	a.applyShop()
	admin := a.createToken(api.Admin)
	releaser := a.createToken(api.Releaser)

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, a.url+"/events", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+releaser)
	stream, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer stream.Body.Close()

	a.send("PUT /config", shopConfig+secretKeys, "Authorization", "Bearer "+admin)
	events := bufio.NewScanner(stream.Body)
	for !strings.Contains(events.Text(), "x-preview") {
		require.True(t, events.Scan())
	}
	assert.NotContains(t, events.Text(), "SECRET")
}

// The lines are as the history has them, from any version.
func TestStoredChangesHideTheirSecrets(t *testing.T) {
	const hidden = `"` + spec.Hidden + `"`
	for line, want := range map[string]string{
		`change preview.value from "a to b" to "c"`:                             `change preview.value from ` + hidden + ` to ` + hidden,
		`remove preview, which was {"header":"h","value":"a"}`:                  `remove preview, which was {"header":"h","value":` + hidden + `}`,
		`set health to {"headers":{"k":"a"},"path":"/"}`:                        `set health to {"headers":{"k":` + hidden + `},"path":"/"}`,
		`set verify.headers.x.y to "a"`:                                         `set verify.headers.x.y to ` + hidden,
		`set envoy.http.http_filters to [{"inlineCode":"a"}]`:                   `set envoy.http.http_filters to [{"inlineCode":` + hidden + `}]`,
		`set envoy.http.f to [{"password":{"filename":"a"}}]`:                   `set envoy.http.f to [{"password":` + hidden + `}]`,
		`set envoy.route.f.value.pin to 1234`:                                   `set envoy.route.f.value.pin to ` + hidden,
		`set envoy.route.match to {"headers":[{"string_match":{"exact":"a"}}]}`: `set envoy.route.match to {"headers":[{"string_match":` + hidden + `}]}`,
		`set envoy to {"route":{"value":"cut sho…`:                              `set envoy to ` + spec.Hidden,
		`change envoy.route.f from [1] to [{"value":"cut…`:                      `change envoy.route.f from ` + spec.Hidden,
		`set envoy.route.a to b.value to "a"`:                                   `set envoy.route.a to ` + spec.Hidden,

		`set envoy.cluster.threshold.value to 50`:    "",
		`change preview.header from "a" to "b"`:      "",
		`set backends.value to {"registry":"value"}`: "",
		`move the traffic from blue to green`:        "",
	} {
		assert.Equal(t, "service s: "+cmp.Or(want, line), hideInChange("service s: "+line))
	}
}

func TestErrorsFromAProxysAdminAreHidden(t *testing.T) {
	diff := api.NodeDiff{Differences: []api.Difference{{Detail: "a NACK"}, {Name: "main", Detail: "SECRET"}}}
	want := api.NodeDiff{Differences: []api.Difference{{Detail: "a NACK"}, {Name: "main", Detail: spec.Hidden}}}
	assert.Equal(t, want, withoutSecrets(diff))
	assert.Equal(t, "SECRET", diff.Differences[1].Detail, "the original stays")
}

// A new reply that holds a release or a config needs a case in withoutSecrets.
func TestEveryReplyThatCanHoldASecretIsKnown(t *testing.T) {
	handled := []reflect.Type{
		reflect.TypeFor[*spec.Config](), reflect.TypeFor[release.Release](), reflect.TypeFor[api.Releases](), reflect.TypeFor[api.Status](),
	}
	for _, op := range routes().operations() {
		if op.reply != nil && canHoldSecret(op.reply, map[reflect.Type]bool{}) {
			assert.Contains(t, handled, op.reply, op.path)
		}
	}
}

func canHoldSecret(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true

	switch t {
	case reflect.TypeFor[release.Release](), reflect.TypeFor[spec.Service](), reflect.TypeFor[spec.Listener]():
		return true
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return canHoldSecret(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if canHoldSecret(field.Type, seen) {
				return true
			}
		}
	}
	return false
}

func TestHeaderValuesOfPoliciesAndMatchesAreHidden(t *testing.T) {
	const keys = `    match: [{prefix: /}, {path: /a, headers: {k: SECRET1}}]
    request_headers: {set: {k: SECRET1}, remove: [x-shown]}
    envoy: {route: {metadata: {filter_metadata: {a: {code: "a\nSECRET1\n"}}}}}
    routes:
      - match: {regex: '/b": set a to \d', headers: {k: SECRET1}, query: {q: SECRET1}}
        request_headers: {add: {k: SECRET1}}
`
	a := startAPI(t)
	a.applyShop()
	admin := a.createToken(api.Admin)
	reader := a.createToken(api.Reader)

	for _, next := range []string{keys, strings.ReplaceAll(keys, "SECRET1", "SECRET2"), ""} {
		applied := a.send("PUT /config", shopConfig+next, "Authorization", "Bearer "+admin)
		require.Equal(t, http.StatusOK, applied.status, applied.body)
		assert.Contains(t, applied.body, "SECRET")

		for _, call := range []string{"GET /config", "GET /releases"} {
			assert.NotContains(t, a.sendAs(reader, call).body, "SECRET", call)
		}
	}
	assert.Contains(t, a.sendAs(reader, "GET /releases").body, "x-shown")
}

func TestTheURLOfACheckerIsHidden(t *testing.T) {
	const keys = `    forward_auth: {url: "http://checker/auth?token=SECRET1", copy_headers: [x-shown]}
    routes:
      - {match: {prefix: /a}, forward_auth: {url: "http://checker/SECRET1/auth"}}
      - {match: {prefix: /b}, forward_auth: false}
`
	a := startAPI(t)
	a.applyShop()
	admin := a.createToken(api.Admin)
	reader := a.createToken(api.Reader)

	switchedOff := "    forward_auth: false\n"
	for _, next := range []string{keys, strings.ReplaceAll(keys, "SECRET1", "SECRET2"), switchedOff, keys} {
		diff := a.send("POST /config/diff", shopConfig+next, "Authorization", "Bearer "+reader)
		require.Equal(t, http.StatusOK, diff.status, diff.body)
		assert.NotContains(t, diff.body, "SECRET")

		applied := a.send("PUT /config", shopConfig+next, "Authorization", "Bearer "+admin)
		require.Equal(t, http.StatusOK, applied.status, applied.body)
		assert.Contains(t, applied.body, "SECRET")
	}

	for _, call := range []string{"GET /config", "GET /releases", "GET /route?url=http://shop.example.com/"} {
		body := a.sendAs(reader, call).body
		assert.NotContains(t, body, "SECRET", call)
		assert.Contains(t, body, "x-shown", call)
		assert.Contains(t, a.sendAs(admin, call).body, "SECRET", call)
	}
}

func TestTheURLsOfAGuardsChecksAreHidden_AndNoCallSetsACheck(t *testing.T) {
	const keys = `    guard:
      checks:
        - {name: shown, prometheus: "http://user:SECRET1@127.0.0.1:1", query: up, min: 1}
        - {name: other, url: "http://127.0.0.1:1/SECRET1"}
`
	a := startAPI(t)
	a.applyShop()
	admin := a.createToken(api.Admin)
	reader := a.createToken(api.Reader)

	for _, next := range []string{keys, strings.ReplaceAll(keys, "SECRET1", "SECRET2"), "    guard: {}\n", keys} {
		diff := a.send("POST /config/diff", shopConfig+next, "Authorization", "Bearer "+reader)
		require.Equal(t, http.StatusOK, diff.status, diff.body)
		assert.NotContains(t, diff.body, "SECRET")
		require.Equal(t, http.StatusOK, a.send("PUT /config", shopConfig+next, "Authorization", "Bearer "+admin).status)
	}
	assert.NotContains(t, a.sendAs(reader, "GET /releases").body, "SECRET")
	assert.NotContains(t, a.sendAs(reader, "GET /config").body, "SECRET")
	assert.Contains(t, a.sendAs(reader, "GET /config").body, "shown")

	refused := a.send("POST /rollouts", `{"backend": "green", "guard": {"checks": [{"name": "mine"}]}}`, "Authorization", "Bearer "+admin)
	assert.Equal(t, http.StatusBadRequest, refused.status)
	assert.Contains(t, refused.body, "guard.checks")
}

func TestTheURLOfAReceiverIsInNoReplyButAnAdminsConfig(t *testing.T) {
	const receiver = `notify: [{url: "http://127.0.0.1:1/SECRET1", on: certificate}]` + "\n"
	a := startAPI(t)
	a.applyShop()
	admin := a.createToken(api.Admin)
	reader := a.createToken(api.Reader)

	for _, next := range []string{receiver, strings.ReplaceAll(receiver, "SECRET1", "SECRET2"), "", receiver} {
		for _, call := range []string{"POST /config/diff", "PUT /config"} {
			reply := a.send(call, next+shopConfig, "Authorization", "Bearer "+admin)
			assert.Contains(t, reply.body, "notify[0].url", call)
			assert.NotContains(t, reply.body, "SECRET", call)
		}
	}
	for _, call := range []string{"GET /config", "GET /releases", "GET /status", "GET /notify", "GET /metrics"} {
		reply := a.sendAs(reader, call)
		assert.Equal(t, http.StatusOK, reply.status, call)
		assert.NotContains(t, reply.body, "SECRET", call)
	}
	assert.Contains(t, a.sendAs(admin, "GET /config").body, "SECRET1")
}
