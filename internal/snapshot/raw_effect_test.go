package snapshot

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
)

// rawCase is raw fields of a listener or a service, and the end of the field that its problem names.
type rawCase struct{ listener, service, keys, field string }

func (c rawCase) config() string {
	return `listeners: {name: main, address: ":80", tls: {cert: c, key: k}, envoy: {` + c.listener + `}}
services:
  s: {initial: a, backends: {a: {static: "[::1]:1"}, b: {static: "[::1]:2"}}, ` + c.keys + ` envoy: {` + c.service + "}}\n"
}

const (
	typedStruct = `'@type': type.googleapis.com/xds.type.v3.TypedStruct`
	tcpProxy    = `{filters: [{name: tcp, typed_config: {` + typedStruct +
		`, type_url: type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy, value: {stat_prefix: t, cluster: s_a}}}]}`
	rawCORSFilter = `http: {http_filters: [{name: cors, typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors}}]}`
	rawCORSPolicy = `{cors: {'@type': type.googleapis.com/envoy.extensions.filters.http.cors.v3.CorsPolicy}}`
)

func discoveredFilter(source string) string {
	return `http: {http_filters: [{name: f, config_discovery: {type_urls: [a], config_source: ` + source + `}}]}`
}

func clientCertificate(name string) string {
	return `cluster: {transport_socket: {name: tls, typed_config: {` +
		`'@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext, ` +
		`common_tls_context: {tls_certificate_sds_secret_configs: [{name: '` + name + `', sds_config: {ads: {}}}]}}}}`
}

func apiSource(cluster string) string {
	return `{api_config_source: {api_type: GRPC, grpc_services: [{envoy_grpc: {cluster_name: ` + cluster + `}}]}}`
}

func assertUnsound(t *testing.T, cases []rawCase) {
	for _, c := range cases {
		_, warnings, err := spec.ParseWithWarnings("f", []byte(c.config()), Check)
		require.NoError(t, err, "a config without an edition still starts: %+v", c)
		if !assert.Len(t, warnings, 1, "%+v", c) {
			continue
		}
		assert.True(t, strings.HasSuffix(warnings[0].Field, "."+c.field), warnings[0].Field)

		line := strings.Split(c.config(), "\n")[warnings[0].Line-1]
		key := c.field[strings.LastIndex(c.field, ".")+1:]
		assert.True(t, strings.HasPrefix(line[warnings[0].Column-1:], key), "the position is the key's: %s", warnings[0])

		_, err = spec.Parse("f", []byte(c.config()+"edition: 2\n"), Check)
		assert.EqualError(t, err, warnings[0].String())
	}
}

func TestRawFieldsThatCannotWorkAreRefusedFromEdition2On(t *testing.T) {
	assertUnsound(t, []rawCase{
		{listener: "listener: {filter_chains: null}", field: "filter_chains"},
		{listener: "listener: {filterChains: [" + tcpProxy + "]}", field: "filterChains"},
		{listener: "listener: {default_filter_chain: " + tcpProxy + "}", field: "default_filter_chain"},
		{listener: "listener: {filter_chain_matcher: {}}", field: "filter_chain_matcher"},
		{listener: "listener: {use_original_dst: true}", field: "use_original_dst"},
		{listener: "listener: {listener_filters: null}", field: "listener_filters"},
		{listener: "http: {http_filters: null}", field: "http_filters"},
		{service: "virtual_host: {routes: [{match: {prefix: /x}, route: {cluster: s_b}}]}", field: "virtual_host.routes"},
		{service: "virtual_host: {routes: null}", field: "virtual_host.routes"},
		{service: "virtual_host: {matcher: {}}", field: "matcher"},
		{service: "virtual_host: {domains: [a.test]}", field: "domains"},
		{service: "virtual_host: {retry_policy: {retry_on: 5xx}}", keys: "retries: 1,", field: "retry_policy"},
		{service: "route: {direct_response: {status: 200}}", field: "direct_response"},
		{service: "route: {redirect: {host_redirect: a.test}}", field: "redirect"},
		{service: "route: {route: {cluster: s_a}}", field: "route.cluster"},
		{service: "route: {route: {clusterHeader: x-side}}", field: "clusterHeader"},
		{service: "route: {route: {weighted_clusters: {clusters: [{name: s_a, weight: 1}]}}}", field: "weighted_clusters"},
		{service: "route: {route: {hash_policy: [{header: {header_name: x}}]}}", keys: "sticky: true,", field: "hash_policy"},
		{service: "route: {match: {runtime_fraction: {default_value: {numerator: 50}}}}", field: "runtime_fraction"},
		{service: "route: {match: {prefix: /}}", keys: "prefix: /api,", field: "match.prefix"},
		{service: "route: {typed_per_filter_config: " + rawCORSPolicy + "}", field: "typed_per_filter_config"},
		{service: "route: {typed_per_filter_config: {controlplane.probe: {" + typedStruct + "}}}", field: "typed_per_filter_config"},
		{service: "cluster: {type: ORIGINAL_DST}", field: "type"},
		{service: "cluster: {load_assignment: {cluster_name: x}}", field: "load_assignment"},
		{service: "cluster: {eds_cluster_config: {eds_config: {path_config_source: {path: /x}}}}", field: "eds_config"},
		{service: "cluster: {alt_stat_name: x}", field: "alt_stat_name"},
	})
}

func TestAConfigThatNeedsAnUnservedTypeIsRefusedFromEdition2On(t *testing.T) {
	extension := func(url, value string) string {
		return "http: {http_filters: [{name: f, typed_config: {" + typedStruct + ", type_url: " + url + ", value: " + value + "}}]}"
	}
	const scopes = `{name: s, scope_key_builder: {fragments: [{header_value_extractor: {name: x}}]}, ` +
		`rds_config_source: {ads: {}}, scoped_rds: {scoped_rds_config_source: {ads: {}}}}`

	assertUnsound(t, []rawCase{
		{listener: discoveredFilter("{ads: {}}"), field: "config_source"},
		{listener: discoveredFilter("{self: {}}"), field: "config_source"},
		{listener: discoveredFilter(apiSource("controlplane_xds")), field: "config_source"},
		{listener: "listener: {listener_filters: [{name: f, configDiscovery: {typeUrls: [a], configSource: {ads: {}}}}]}", field: "configSource"},
		{listener: "http: {scoped_routes: " + scopes + "}", field: "scoped_routes"},
		{listener: extension("a/unknown.OnDemand", "{odcds: {source: {ads: {}}}}"), field: "source"},
		{listener: extension("a/envoy.config.route.v3.RouteConfiguration", "{vhds: {config_source: {ads: {}}}}"), field: "vhds.config_source"},
		{service: clientCertificate("mine"), field: "sds_config"},
	})
}

func TestRawFieldsThatWorkGetNoWarning(t *testing.T) {
	for _, c := range []rawCase{
		{listener: "listener: {use_original_dst: false, filter_chains: [], default_filter_chain: null}"},
		{listener: "listener: {metadata: {filter_metadata: {team: {cluster: a, routes: [b]}}}}"},
		{listener: discoveredFilter("{path_config_source: {path: /etc/f.yaml}}")},
		{listener: discoveredFilter(apiSource("mine"))},
		{listener: rawCORSFilter, service: "virtual_host: {typed_per_filter_config: " + rawCORSPolicy + "}"},
		{service: "route: {route: {prefix_rewrite: /, request_mirror_policies: [{cluster: s_b}]}}"},
		{service: "route: {match: {prefix: /api/v1}}", keys: "prefix: /api,"},
		{service: "virtual_host: {retry_policy: {retry_on: 5xx}}"},
		{service: "cluster: {type: EDS, eds_cluster_config: {eds_config: {ads: {}, initial_fetch_timeout: 1s}}}"},
		{service: clientCertificate("listener:main")},
	} {
		_, warnings, err := spec.ParseWithWarnings("f", []byte(c.config()), Check)
		assert.NoError(t, err, "%+v", c)
		assert.Empty(t, warnings, "%+v", c)
	}
}

func TestFieldsThatEnvoyMarksAreSensitive(t *testing.T) {
	for _, key := range []string{"password", "privateKey", "keys", "secret", "context_extensions", "private_key_provider"} {
		assert.True(t, IsSensitive(key, "text"), key)
	}
	for _, key := range []string{"name", "key", "connect_timeout", "typed_config", "route", "prefix"} {
		assert.False(t, IsSensitive(key, "text"), key)
	}
}
