package routing_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/routing"
	"example.com/controlplane/internal/spec"
)

const site = `
listeners:
  - {name: http, address: ":8080", redirect_to_https: true}
  - {name: https, address: ":8443", tls: [{hosts: ["*.test"], cert: c, key: k}]}
  - {name: balanced, address: ":8081", redirect_to_https: true, edge: true, trusted_hops: 1}
  - {name: inner, address: ":9000", groups: [office]}
services:
  shop:
    hosts: [shop.test]
    prefix: /shop
    initial: blue
    backends: {blue: {static: ["10.0.0.1:80"]}, green: {static: ["10.0.0.2:80"]}}
    preview: {host: next.test}
`

func TestARequestIsFollowedFromItsListener(t *testing.T) {
	config, err := spec.Parse("", []byte(site))
	require.NoError(t, err)
	state, err := spec.State{}.Apply(config)
	require.NoError(t, err)
	state = state.Shift("shop", "blue", spec.Split{Backend: "green", Groups: map[string]uint32{"office": 10}}, 2)

	for url, want := range map[string]string{
		"https://shop.test:8443/shop?a#b": "https backend map[blue:100] 0",
		"https://shop.test/x/../shop":     "https backend map[blue:100] 1",
		"https://next.test:8443/shop":     "https backend map[green:100] 0",
		"https://shop.test:8443":          "https not_found map[] 0",
		"https://other.test:8443/shop":    "https not_found map[] 0",
		"https://shop.example:8443/shop":  "https refused map[] 0",
		"shop.test:8080/shop":             "http redirect_to_https map[] 0",
		"http://shop.test:9000/shop":      "inner backend map[blue:90 green:10] 0",
	} {
		got, err := routing.Explain(state, api.Route{URL: url})
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprint(got.Listener, " ", got.Outcome, " ", got.Backends, " ", len(got.Notes)), url)
	}

	balanced := api.Route{URL: "https://shop.test/shop", Listener: "balanced"}
	got, err := routing.Explain(state, balanced)
	require.NoError(t, err)
	assert.Equal(t, api.ToBackend, got.Outcome, "the balancer has ended TLS")

	for message, p := range map[string]api.Route{
		"is not a URL":         {URL: "/shop"},
		"is not a method":      {URL: "shop.test", Method: "GET /"},
		"there is no listener": {URL: "shop.test", Listener: "inner", Group: "edge"},
	} {
		_, err := routing.Explain(state, p)
		assert.ErrorContains(t, err, message)
	}
}

func TestAnotherSpellingOfAGuardedPathIsSaidToBeRefused(t *testing.T) {
	config, err := spec.Parse("", []byte(site+"    routes: [{match: {prefix: /shop/admin}, allow: 10.0.0.0/8}]\n"))
	require.NoError(t, err)
	state, err := spec.State{}.Apply(config)
	require.NoError(t, err)

	got, err := routing.Explain(state, api.Route{URL: "https://shop.test:8443/shop/ADMIN"})
	require.NoError(t, err)
	assert.Equal(t, api.Refused, got.Outcome)
	assert.Equal(t, "its path gets 400: a backend may read it as the prefix /shop/admin, which has an access rule", got.Detail)
}

func TestHeadersAreMatchedAsTheListenerLeavesThem(t *testing.T) {
	config, err := spec.Parse("", []byte(site+`    routes:
      - {match: {prefix: /shop, headers: {x_a: "1"}}}
      - {match: {prefix: /shop, headers: {x-envoy-internal: "true"}}}
      - {match: {prefix: /shop/tls, headers: {x-forwarded-proto: https}}}
`))
	require.NoError(t, err)
	state, err := spec.State{}.Apply(config)
	require.NoError(t, err)

	for _, test := range []struct {
		listener, url, header, value string
		takesRoute                   bool
	}{
		{"inner", "http://shop.test/shop", "X_A", "1", true},
		{"balanced", "https://shop.test/shop", "X_A", "1", false},
		{"inner", "http://shop.test/shop", "x-envoy-internal", "true", false},
		{"https", "https://shop.test/shop/tls", "accept", "*/*", true},
		{"balanced", "https://shop.test/shop/tls", "accept", "*/*", true},
		{"inner", "http://shop.test/shop/tls", "x-forwarded-proto", "https", false},
	} {
		got, err := routing.Explain(state, api.Route{URL: test.url, Listener: test.listener, Headers: map[string]string{test.header: test.value}})
		require.NoError(t, err)
		assert.Equal(t, api.ToBackend, got.Outcome, test)
		assert.Equal(t, test.takesRoute, got.Route != nil, test)
	}
}
