package spec_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
)

// everything uses each section of a config.
const everything = `x-common: &common {initial: blue, backends: {blue: {static: "10.0.0.1:80"}, green: {dns: "green.test:80"}}}
default_service: site
proxies: {admin: "http://{peer}:9901", traffic: "http://{peer}", min: 2, lost_after: 1m, nodes: {one: {admin: "http://[::1]:1"}}}
listeners:
  - {name: http, address: ":80", redirect_to_https: true, access_log: stdout}
  - {name: https, address: ":443", groups: edge, tls: {cert: c, key: k}, envoy: {http: {server_name: x}}}
services:
  site: {<<: *common, sticky: true, guard: {max_error_rate: 2%}, verify: {body: ok}, preview: {header: p, value: v}, retries: 1}
  api:
    hosts: [api.test]
    protocol: grpc
    initial: a
    hash_on: {query: q}
    health: {by: proxy, interval: 1s}
    min_capacity: 0
    websocket: no
    upstream_tls: {sni: api.test, ca: ca}
    backends: {a: {kubernetes: {service: a}}, b: {nacos: {server: "n:8848", service: b}}, c: {srv: _a._tcp.test}, d: {registry: d}}
`

func FuzzParse(f *testing.F) {
	f.Add([]byte(""))
	f.Add([]byte(clean))
	f.Add([]byte(everything))
	f.Add([]byte(clean + "---\n[a, {b: &c [*c]}]\n"))
	for _, raw := range []string{
		`[1, 1.5, 0.0000001, 1e15, 1e300, .inf, .nan, -0.0, 0x10, 2001-01-01, !!binary aGk=]`,
		`[true, True, "yes", ~, "", "null", "<<", " a ", "a\nb", "\n a", "\t", {}, []]`,
		`{"<<": {a: 1}}`,
		`{"": 1, "a.b": 2, "1": 3, "null": 4}`,
		`{"` + strings.Repeat("&", 200) + `": 1}`,
		`"a\x7fb"`,
		`"a\u0085b"`,
		`"a\u2028b\ufeff\uffff\U0001F600\0"`,
	} {
		f.Add([]byte(clean + "    envoy: {cluster: {x: " + raw + "}}\n"))
	}

	f.Fuzz(func(t *testing.T, data []byte) {
		config, err := spec.Parse("f", data)
		if err != nil {
			requirePositions(t, err)
			return
		}

		exported, err := spec.YAML(config)
		require.NoError(t, err)
		again, err := spec.Parse("export", exported)
		require.NoError(t, err, "the export:\n%s", exported)
		require.JSONEq(t, storedForm(t, config), storedForm(t, again), "the export:\n%s", exported)
	})
}

func requirePositions(t *testing.T, err error) {
	var problems spec.Problems
	require.ErrorAs(t, err, &problems)
	require.NotEmpty(t, problems)
	for _, problem := range problems {
		require.Regexp(t, `^f:[1-9]\d*:[1-9]\d*: `, problem.String())
	}
}

func storedForm(t require.TestingT, value any) string {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}
