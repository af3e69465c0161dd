package snapshot

import (
	"slices"
	"time"

	rulesv3 "github.com/envoyproxy/go-control-plane/envoy/config/common/mutation_rules/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	mutationv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/header_mutation/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"

	"example.com/controlplane/internal/spec"
)

// probeFilter is in every listener, with no config. Only the probes' routes configure it.
const probeFilter = "controlplane.probe"

// probeHTTPFilter costs every request that it sees, so on an edge listener it is off until a route configures it.
func (b *builder) probeHTTPFilter(l spec.Listener) *hcmv3.HttpFilter {
	filter := b.httpFilter(probeFilter, &mutationv3.HeaderMutation{})
	filter.Disabled = l.IsEdge()
	return filter
}

// nodeID is Envoy's format string for its own id.
const nodeID = "%CEL(xds.node.id)%"

// probeUse says which probes a rule takes.
type probeUse int

const (
	noProbes     probeUse = iota
	othersProbes          // Those of another service, which should not come here. The reply must show that they did.
	ownProbes
)

// probedOn returns the rules of a listener that a probe can reach.
func (b *builder) probedOn(l spec.Listener, services []string) map[spec.RuleID]probeUse {
	hasVerify := func(name string) bool { return b.config.Services[name].Verify != nil }
	if !slices.ContainsFunc(services, hasVerify) {
		return nil
	}

	takers := b.config.RulesThatTakeProbes(l)
	probed := map[spec.RuleID]probeUse{}
	mark := func(rule *spec.Rule, use probeUse) {
		if rule != nil {
			probed[rule.RuleID] = max(probed[rule.RuleID], use)
		}
	}
	for _, name := range services {
		if hasVerify(name) {
			mark(b.config.ProbeRule(name, l), ownProbes)
			mark(takers[name], othersProbes)
		} else if b.config.Services[name].Envoy.Route["match"] != nil {
			mark(b.config.ProbeRule(name, l), othersProbes)
		}
	}
	return probed
}

// probeRoutes returns twins of a rule's route, which only a request with the secret matches.
// A twin has the route's own rewrites, headers and raw fields, and costs users no more than a failed match.
func (r ruleRoutes) probeRoutes(use probeUse, group string) []*routev3.Route {
	if use == noProbes || (use == othersProbes && r.rule.Guarded()) {
		return nil
	}
	name := r.rule.Service
	weights := r.State.Traffic[name].Reached(group)

	var routes []*routev3.Route
	if use == ownProbes && r.service().CanSwitch() {
		routes = append(routes, r.trialRoute())
	}
	if len(weights) <= 1 {
		return append(routes, r.twin(weights.Live()))
	}

	// By chance, probes could miss a small canary for a long time. So a probe names the cluster that it wants.
	for _, backend := range spec.Names(weights) {
		wantsBackend := matchHeader(spec.ClusterHeader, matchExact(r.service().Backends[backend].Cluster))
		routes = append(routes, r.twin(backend, wantsBackend))
	}
	return append(routes, r.twin(r.State.Live(name)))
}

// trialRoute leads to the cluster that the probe names, so that a backend can be tried without a release.
func (r ruleRoutes) trialRoute() *routev3.Route {
	name := r.rule.Service
	r.forTrial = true
	route := r.twin(r.State.Live(name), matchHeader(spec.TrialHeader, matchExact(name)))
	if action := route.GetRoute(); action != nil {
		action.ClusterSpecifier = &routev3.RouteAction_ClusterHeader{ClusterHeader: spec.ClusterHeader}
	}
	return route
}

// matchVerify matches the service's verify request alone.
func (r ruleRoutes) matchVerify() []*routev3.HeaderMatcher {
	request := r.service().ProbeRequest(r.listener)
	return []*routev3.HeaderMatcher{matchHeader(":method", matchExact(request.Method)), matchHeader(":path", matchExact(request.Target()))}
}

// twin is a rule's route to one backend, for probes. Its reply says who answered.
func (r ruleRoutes) twin(backend string, headers ...*routev3.HeaderMatcher) *routev3.Route {
	headers = append(headers, r.matchSecret())
	if r.rule.Guarded() { // The secret opens nothing else that an access rule guards.
		headers = append(headers, r.matchVerify()...)
	}
	route := r.newRoute(true, spec.Weights{backend: 100}, headers)
	route.RequestHeadersToRemove = append(route.RequestHeadersToRemove, spec.TrialHeader, spec.ClusterHeader)
	route.ResponseHeadersToRemove = slices.DeleteFunc(route.ResponseHeadersToRemove, func(name string) bool {
		return name == r.service().RevisionHeader() // It may be hidden from users.
	})
	route.ResponseHeadersToAdd = append(route.ResponseHeadersToAdd,
		setHeader(spec.NodeHeader, nodeID),
		setHeader(spec.ClusterHeader, "%UPSTREAM_CLUSTER_RAW%"),
		setHeader(spec.InstanceHeader, "%UPSTREAM_HOST%"),
		setHeader(spec.DetailsHeader, "%RESPONSE_CODE_DETAILS%"),
	)

	route.configureFilter(probeFilter, r.countApart())

	if action := route.GetRoute(); action != nil {
		action.RetryPolicy = &routev3.RetryPolicy{} // A retry would hide a bad instance behind a good one.
		action.Timeout = durationpb.New(probeTimeout(action.GetTimeout().AsDuration()))
	}
	return route.Route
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
	table.RequestHeadersToRemove = append(table.RequestHeadersToRemove, spec.ProbeHeader)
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
