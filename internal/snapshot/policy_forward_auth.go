package snapshot

import (
	"cmp"
	_ "embed" // For the script.
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	luav3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/lua/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

const forwardAuthFilter = "controlplane.forward_auth"

// forwardAuthScript does the work, because Envoy's own ext_authz does not fit the usual checkers: it takes only 200 for a yes,
// where oauth2-proxy says 202, and it asks with the client's method and path. The route table holds the script, so a new one drains nothing.
//
//go:embed policy_forward_auth.lua
var forwardAuthScript string

func forwardAuthPolicy() policy {
	return policy{
		used:   func(rule *spec.Rule) bool { return rule.ForwardAuth != nil },
		guards: true,
		filters: func(b *builder) []*hcmv3.HttpFilter {
			// A copied header must not lead the request to another route, whose access rules have not seen it.
			return []*hcmv3.HttpFilter{b.httpFilter(forwardAuthFilter, &luav3.Lua{ClearRouteCache: wrapperspb.Bool(false)})}
		},
		shared: func(spec.Listener, []*spec.Rule) (string, message) {
			return forwardAuthFilter, &luav3.LuaPerRoute{Override: &luav3.LuaPerRoute_SourceCode{SourceCode: inlineText(forwardAuthScript)}}
		},
		apply: func(b *builder, route *ruleRoute) {
			if route.forTrial {
				return // A trial is about the backend alone, and a dead checker must not keep a rollback from it.
			}
			settings := scriptSettings(route.rule.ForwardAuth)
			if route.forProbe {
				settings["for_probe"] = structpb.NewBoolValue(true)
			}
			b.useSharedFilter(route, forwardAuthFilter, settings)
		},
	}
}

func scriptSettings(auth *spec.ForwardAuth) map[string]*structpb.Value {
	checker, _ := auth.ParseURL()
	copied := &structpb.ListValue{}
	for _, name := range auth.CopyHeaders {
		copied.Values = append(copied.Values, structpb.NewStringValue(name))
	}
	return map[string]*structpb.Value{
		"cluster":      structpb.NewStringValue(checkerClusterName(checker)),
		"authority":    structpb.NewStringValue(checker.Authority),
		"target":       structpb.NewStringValue(checker.Target),
		"copy_headers": structpb.NewListValue(copied),
	}
}

// checkerHeadersPolicy drops a client's own copy of a checker's header on the service's other routes, which lead to the same backends.
func checkerHeadersPolicy() policy {
	return policy{
		used: func(rule *spec.Rule) bool { return len(rule.CheckerHeaders) > 0 },
		apply: func(_ *builder, route *ruleRoute) {
			if route.forProbe {
				return // verify.headers may stand in for the checker.
			}
			for _, name := range route.rule.CheckerHeaders {
				if auth := route.rule.ForwardAuth; auth == nil || !slices.Contains(auth.CopyHeaders, name) {
					spellings := slices.Compact([]string{name, strings.ReplaceAll(name, "-", "_")})
					route.RequestHeadersToRemove = append(route.RequestHeadersToRemove, spellings...)
				}
			}
		},
	}
}

// checkerClusterName changes with the checker's address, so that routes move to a new cluster only once that is ready.
func checkerClusterName(checker spec.CheckerURL) string {
	scheme := "http"
	if checker.TLS {
		scheme = "https"
	}
	return fmt.Sprintf("%sauth_%s_%s_%d", spec.ReservedPrefix, scheme, strings.ReplaceAll(checker.Host, ":", "-"), checker.Port)
}

// checkersOn returns the checkers that the rules of some listeners ask, by the names of their clusters.
func (b *builder) checkersOn(listeners ...spec.Listener) map[string]spec.CheckerURL {
	checkers := map[string]spec.CheckerURL{}
	for _, l := range listeners {
		for _, rule := range b.rulesOn(l) {
			if rule.ForwardAuth != nil {
				checker, _ := rule.ForwardAuth.ParseURL()
				checkers[checkerClusterName(checker)] = checker
			}
		}
	}
	return checkers
}

// checkerCluster has its address in itself. Each proxy resolves a name, since it may be the proxy's own localhost.
func (b *builder) checkerCluster(name string, checker spec.CheckerURL) Resource {
	cluster := &clusterv3.Cluster{
		Name:                 name,
		ClusterDiscoveryType: &clusterv3.Cluster_Type{Type: clusterv3.Cluster_STATIC},
		LoadAssignment:       staticAssignment(name, socketAddress(checker.Host, checker.Port)),
		ConnectTimeout:       durationpb.New(2 * time.Second),
		CircuitBreakers:      noCircuitBreakers(),
	}
	context := &tlsv3.UpstreamTlsContext{CommonTlsContext: clientTLS("http/1.1")}
	nameKind := tlsv3.SubjectAltNameMatcher_IP_ADDRESS
	if net.ParseIP(checker.Host) == nil {
		cluster.ClusterDiscoveryType = &clusterv3.Cluster_Type{Type: clusterv3.Cluster_STRICT_DNS}
		cluster.DnsLookupFamily = clusterv3.Cluster_V4_PREFERRED
		context.Sni = strings.TrimSuffix(checker.Host, ".")
		nameKind = tlsv3.SubjectAltNameMatcher_DNS
	}
	if checker.TLS {
		context.CommonTlsContext.ValidationContextType = trustFile(systemRoots, nameKind, cmp.Or(context.Sni, checker.Host))
		cluster.TransportSocket = b.tlsSocket(context)
	}

	stamp := b.stamp(cluster, &cluster.Metadata)
	return Resource{Name: name, Stamp: stamp, Encoded: b.encode(cluster)}
}
