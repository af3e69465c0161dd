package snapshot

import (
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	grpcstatsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/grpc_stats/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"github.com/envoyproxy/go-control-plane/pkg/wellknown"
	"google.golang.org/protobuf/types/known/anypb"

	"example.com/controlplane/internal/spec"
)

// grpcStatsFilter counts the gRPC statuses that guards read.
// It costs every request that it sees, so on an edge listener it is off until a route switches it on.
func (b *builder) grpcStatsFilter(l spec.Listener) *hcmv3.HttpFilter {
	filter := b.httpFilter(wellknown.HTTPGRPCStats, &grpcstatsv3.FilterConfig{})
	filter.Disabled = l.IsEdge()
	return filter
}

// countGRPCStatuses switches the filter on where gRPC can pass, which is also to backends that are declared as http2.
func (r ruleRoutes) countGRPCStatuses(route *ruleRoute) {
	if r.listener.IsEdge() && r.service().Protocol != spec.HTTP {
		// The filter has no config for a route. Envoy takes an empty one to mean "on".
		route.configureFilter(wellknown.HTTPGRPCStats, r.pack(&routev3.FilterConfig{Config: &anypb.Any{}}))
	}
}
