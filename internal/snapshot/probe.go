package snapshot

import (
	"slices"
	"time"

	rulesv3 "github.com/envoyproxy/go-control-plane/envoy/config/common/mutation_rules/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	mutationv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/header_mutation/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"

	"example.com/controlplane/internal/spec"
)

// probeFilter is in every listener, with no config. Only the probes' routes configure it.
const probeFilter = "controlplane.probe"

// nodeID is Envoy's format string for its own id.
const nodeID = "%CEL(xds.node.id)%"

// probedOn returns the services of a listener that a probe can reach: those with a verify,
// and those that take another's probe, or may because of a raw match.
func (b *builder) probedOn(l spec.Listener, services []string) map[string]bool {
	hasVerify := func(name string) bool { return b.config.Services[name].Verify != nil }
	if !slices.ContainsFunc(services, hasVerify) {
		return nil
	}

	probed := map[string]bool{}
	takers := b.config.TakersOfProbes(l)
	for _, name := range services {
		if hasVerify(name) {
			probed[name] = true
			probed[takers[name]] = true
		}
		if b.config.Services[name].Envoy.Route["match"] != nil {
			probed[name] = true
		}
	}
	return probed
}

// probeRoutes returns twins of a service's route, which only a request with the secret matches.
// A twin has the route's own rewrites, headers and raw fields, and costs users no more than a failed match.
func (b *builder) probeRoutes(name, group string) []*routev3.Route {
	service := b.config.Services[name]
	weights := b.State.Traffic[name].In(group)

	var routes []*routev3.Route
	if service.Verify != nil {
		routes = append(routes, b.trialRoute(name))
	}
	if len(weights) == 1 {
		return append(routes, b.twin(name, weights.Live()))
	}

	// By chance, probes could miss a small canary for a long time. So a probe names the cluster that it wants.
	for _, backend := range spec.Names(weights) {
		wantsBackend := matchHeader(spec.ClusterHeader, matchExact(service.Backends[backend].Cluster))
		routes = append(routes, b.twin(name, backend, wantsBackend))
	}
	return append(routes, b.twin(name, b.State.Live(name)))
}

// trialRoute leads to the cluster that the probe names, so that a backend can be tried without a release.
func (b *builder) trialRoute(name string) *routev3.Route {
	route := b.twin(name, b.State.Live(name), matchHeader(spec.TrialHeader, matchExact(name)))
	if action := route.GetRoute(); action != nil {
		action.ClusterSpecifier = &routev3.RouteAction_ClusterHeader{ClusterHeader: spec.ClusterHeader}
	}
	return route
}

// twin is a service's route to one backend, for probes. Its reply says who answered.
func (b *builder) twin(name, backend string, headers ...*routev3.HeaderMatcher) *routev3.Route {
	route := b.route(name, spec.Weights{backend: 100}, append(headers, b.matchSecret())...)
	route.RequestHeadersToRemove = append(route.RequestHeadersToRemove, spec.TrialHeader, spec.ClusterHeader)
	route.ResponseHeadersToAdd = append(route.ResponseHeadersToAdd,
		setHeader(spec.NodeHeader, nodeID),
		setHeader(spec.ClusterHeader, "%UPSTREAM_CLUSTER_RAW%"),
		setHeader(spec.InstanceHeader, "%UPSTREAM_HOST%"),
		setHeader(spec.DetailsHeader, "%RESPONSE_CODE_DETAILS%"),
	)

	if route.TypedPerFilterConfig == nil {
		route.TypedPerFilterConfig = map[string]*anypb.Any{}
	}
	route.TypedPerFilterConfig[probeFilter] = b.countApart()

	if action := route.GetRoute(); action != nil {
		action.RetryPolicy = &routev3.RetryPolicy{} // A retry would hide a bad instance behind a good one.
		action.Timeout = durationpb.New(probeTimeout(action.GetTimeout().AsDuration()))
	}
	return route
}

// probeTimeout is the route's own timeout, but no longer than [spec.ProbeTimeout].
// Only a reply can name the proxy, and a backend that hangs sends none.
func probeTimeout(own time.Duration) time.Duration {
	if own == 0 {
		return spec.ProbeTimeout
	}
	return min(own, spec.ProbeTimeout)
}

// countApart makes Envoy count a request under [spec.ProbeStatName] too.
// It takes a filter, because the router reads that header before it adds a route's own.
func (b *builder) countApart() *anypb.Any {
	header := setHeader("x-envoy-upstream-alt-stat-name", spec.ProbeStatName)
	return b.pack(&mutationv3.HeaderMutationPerRoute{Mutations: &mutationv3.Mutations{
		RequestMutations: []*rulesv3.HeaderMutation{{Action: &rulesv3.HeaderMutation_Append{Append: header}}},
	}})
}

// guardProbeHeaders keeps the secret from the backends, and the choice of an instance from users.
// Envoy removes headers after it has matched a route, and before it chooses an instance.
func guardProbeHeaders(table *routev3.RouteConfiguration) {
	table.RequestHeadersToRemove = []string{spec.ProbeHeader}
	for _, host := range table.GetVirtualHosts() {
		for _, route := range host.GetRoutes() {
			if !isTwin(route) {
				route.RequestHeadersToRemove = append(route.RequestHeadersToRemove, spec.InstanceHeader)
			}
		}
	}
}

func isTwin(route *routev3.Route) bool {
	return slices.ContainsFunc(route.GetMatch().GetHeaders(), func(header *routev3.HeaderMatcher) bool {
		return header.GetName() == spec.ProbeHeader
	})
}

// pingHost answers with the proxy's id and the stamp of its route table, and asks no backend.
func (b *builder) pingHost(stamp string) *routev3.VirtualHost {
	match := matchPath("/")
	match.Headers = []*routev3.HeaderMatcher{matchHeader(spec.ProbeHeader, matchExact(spec.PingToken(b.ProbeToken)))}
	return &routev3.VirtualHost{Name: spec.PingHost, Domains: []string{spec.PingHost}, Routes: []*routev3.Route{{
		Match:                match,
		Action:               &routev3.Route_DirectResponse{DirectResponse: &routev3.DirectResponseAction{Status: 200}},
		ResponseHeadersToAdd: []*corev3.HeaderValueOption{setHeader(spec.NodeHeader, nodeID), setHeader(spec.TableHeader, stamp)},
	}}}
}

func (b *builder) matchSecret() *routev3.HeaderMatcher {
	return matchHeader(spec.ProbeHeader, matchExact(b.ProbeToken))
}

func setHeader(name, format string) *corev3.HeaderValueOption {
	return &corev3.HeaderValueOption{
		AppendAction: corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
		Header:       &corev3.HeaderValue{Key: name, Value: format},
	}
}
