package snapshot

import (
	"slices"
	"strings"
	"time"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	previousv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/retry/host/previous_hosts/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

// ruleRoutes builds Envoy's routes for one rule on one listener.
type ruleRoutes struct {
	*builder
	rule     *spec.Rule
	listener spec.Listener
	forTrial bool
	forPage  bool // The routes answer with a maintenance page.
}

func (r ruleRoutes) service() spec.Service { return r.config.Services[r.rule.Service] }

// all returns the rule's routes.
func (r ruleRoutes) all(probes probeUse, group string) []*routev3.Route {
	switch {
	case r.rule.Refusal != nil:
		return []*routev3.Route{r.refusalRoute()}
	case r.rule.Guarded():
		return r.onMarkedConnections(r.serving(probes, group))
	}
	return r.serving(probes, group)
}

// serving returns the routes that serve the rule's requests, in order: the preview's, the probes' and the users'.
func (r ruleRoutes) serving(probes probeUse, group string) []*routev3.Route {
	idle := r.idleWeights(r.rule.Service)
	var routes []*routev3.Route
	if r.rule.CORS != nil && !r.rule.ReachesBackend() {
		routes = append(routes, r.preflightRoute())
	}
	if r.rule.Preview {
		return append(routes, r.route(idle))
	}

	if preview := r.service().Preview; preview != nil && preview.Header != "" && r.rule.ReachesBackend() {
		routes = append(routes, r.route(idle, matchPreview(*preview)))
	}
	if r.inMaintenance() {
		return append(routes, r.maintenanceRoutes(probes, group)...)
	}
	return slices.Concat(routes, r.probeRoutes(probes, group), r.liveRoutes(group))
}

// idleWeights are the weights of a service's preview.
func (b *builder) idleWeights(name string) spec.Weights { return spec.Weights{b.State.Idle(name): 100} }

// route returns a route for the users whose requests also have the given headers.
func (r ruleRoutes) route(weights spec.Weights, headers ...*routev3.HeaderMatcher) *routev3.Route {
	return r.newRoute(false, weights, headers).Route
}

func (r ruleRoutes) newRoute(forProbe bool, weights spec.Weights, headers []*routev3.HeaderMatcher) *ruleRoute {
	name := r.rule.Service
	route := &ruleRoute{Route: &routev3.Route{Name: name, Match: matchRequest(r.rule.Match)}, rule: r.rule, listener: r.listener}
	route.forProbe = forProbe
	route.forTrial = r.forTrial
	if r.rule.ReachesBackend() {
		route.Action = &routev3.Route_Route{Route: r.action(weights)}
		r.widenRetries(route)
		r.countGRPCStatuses(route)
	}
	r.applyPolicies(route)

	r.mergeRaw(route.Route, r.rawFields(), "services."+name+".envoy.route")
	if route.Match != nil {
		route.Match.Headers = append(route.Match.Headers, headers...)
	}
	return route
}

func (r ruleRoutes) action(weights spec.Weights) *routev3.RouteAction {
	service := r.service()
	action := &routev3.RouteAction{
		// Zero is "none". Envoy's defaults would cut a stream at 15 s, and a quiet one at 5 min.
		Timeout:     durationpb.New(time.Duration(r.rule.Timeout)),
		IdleTimeout: durationpb.New(0),
		RetryPolicy: r.retryPolicy(service, r.rule.Retries),
		HashPolicy:  hashPolicy(service),
	}
	r.setClusters(action, r.rule.Service, weights)
	if service.WebSocket != nil {
		action.UpgradeConfigs = []*routev3.RouteAction_UpgradeConfig{{UpgradeType: "websocket", Enabled: wrapperspb.Bool(*service.WebSocket)}}
	}
	return action
}

func (b *builder) retryPolicy(service spec.Service, retries uint32) *routev3.RetryPolicy {
	if retries == 0 {
		return nil
	}
	return &routev3.RetryPolicy{
		RetryOn:    strings.Join(service.RetryOn, ","),
		NumRetries: wrapperspb.UInt32(retries),
		RetryHostPredicate: []*routev3.RetryPolicy_RetryHostPredicate{{
			Name:       "envoy.retry_host_predicates.previous_hosts",
			ConfigType: &routev3.RetryPolicy_RetryHostPredicate_TypedConfig{TypedConfig: b.pack(&previousv3.PreviousHostsPredicate{})},
		}},
		HostSelectionRetryMaxAttempts: 5,
	}
}
