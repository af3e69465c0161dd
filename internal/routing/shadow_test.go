package routing_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/routing"
	"example.com/controlplane/internal/spec"
)

func TestARouteSaysWhetherAShadowGetsACopy(t *testing.T) {
	config, err := spec.Parse("", []byte(site+"    shadow: {methods: [put]}\n"))
	require.NoError(t, err)
	state, err := spec.State{}.Apply(config)
	require.NoError(t, err)
	state = state.Shift("shop", "blue", spec.Split{Backend: "green", Mirror: &spec.Mirror{Group: "office"}}, 2)

	const inOffice = "http://shop.test:9000/shop"
	for _, c := range []struct {
		route api.Route
		want  string
	}{
		{api.Route{URL: inOffice}, "green"},
		{api.Route{URL: inOffice, Method: "PUT", Headers: map[string]string{"Content-Length": "16384"}}, "green"},
		{api.Route{URL: inOffice, Method: "PUT", Headers: map[string]string{"Content-Length": "16385"}}, ""},
		{api.Route{URL: inOffice, Method: "POST"}, ""},
		{api.Route{URL: inOffice, Headers: map[string]string{"Upgrade": "websocket"}}, ""},
		{api.Route{URL: inOffice, Headers: map[string]string{"Accept": "text/event-stream"}}, ""},
		{api.Route{URL: "http://next.test:9000/shop"}, ""},
		{api.Route{URL: "https://shop.test:8443/shop"}, ""},
	} {
		got, err := routing.Explain(state, c.route)
		require.NoError(t, err)
		assert.Equal(t, c.want, got.Shadow, c.route)
	}

	for _, method := range []string{"connect", `"GET']"`, `""`} {
		_, err := spec.Parse("", []byte(site+"    shadow: {methods: ["+method+"]}\n"))
		assert.ErrorContains(t, err, "is not a method that can be copied")
	}
}
