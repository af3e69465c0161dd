package snapshot

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

// liveRoutes returns the routes of a rule's users on the proxies of a group.
func (r ruleRoutes) liveRoutes(group string) []*routev3.Route {
	traffic := r.State.Traffic[r.rule.Service]
	weights := traffic.In(group)
	if shadow := traffic.ShadowIn(group); shadow != "" {
		return []*routev3.Route{r.mirroredRoute(weights, shadow)}
	}
	if sticky := r.service().Sticky; len(weights) > 1 && sticky != nil && r.rule.ReachesBackend() {
		return r.stickyRoutes(weights, *sticky)
	}
	return []*routev3.Route{r.route(weights)}
}

// setClusters sends a route's requests to the backends. Envoy takes a number modulo the total weight, and walks the clusters
// in order. With the canary first and a total of 100, a growing weight therefore moves no user back to the old backend.
func (b *builder) setClusters(action *routev3.RouteAction, name string, weights spec.Weights) {
	backends := b.config.Services[name].Backends
	if len(weights) == 1 {
		action.ClusterSpecifier = &routev3.RouteAction_Cluster{Cluster: backends[weights.Live()].Cluster}
		return
	}

	traffic := b.State.Traffic[name]
	weighted := &routev3.WeightedCluster{}
	for _, backend := range []string{traffic.Canary(), traffic.Weights.Live()} {
		weighted.Clusters = append(weighted.Clusters, &routev3.WeightedCluster_ClusterWeight{
			Name:   backends[backend].Cluster,
			Weight: wrapperspb.UInt32(weights[backend]),
		})
	}
	action.ClusterSpecifier = &routev3.RouteAction_WeightedClusters{WeightedClusters: weighted}
}

// stickyRoutes picks a side by a hash. A user with no cookie is placed by the request's id, and gets that id as the cookie.
// With a cookie that Envoy generates, a user's first request could go to another side than the later ones.
func (r ruleRoutes) stickyRoutes(weights spec.Weights, sticky spec.Sticky) []*routev3.Route {
	hashed := func(on *routev3.RouteAction_HashPolicy, headers ...*routev3.HeaderMatcher) *routev3.Route {
		route := r.route(weights, headers...)
		if weighted := route.GetRoute().GetWeightedClusters(); weighted != nil { // Raw fields can replace the weighted clusters.
			weighted.RandomValueSpecifier = &routev3.WeightedCluster_UseHashPolicy{UseHashPolicy: wrapperspb.Bool(true)}
			route.GetRoute().HashPolicy = []*routev3.RouteAction_HashPolicy{on}
		}
		return route
	}

	newcomer := hashed(&routev3.RouteAction_HashPolicy{PolicySpecifier: hashHeader(cmp.Or(sticky.Header, "x-request-id"))})
	if sticky.Header != "" {
		return []*routev3.Route{newcomer}
	}

	scope := "Path=/"
	if sticky.Domain != "" {
		scope += "; Domain=" + sticky.Domain
	}
	newcomer.ResponseHeadersToAdd = append(newcomer.ResponseHeadersToAdd, &corev3.HeaderValueOption{Header: &corev3.HeaderValue{
		Key: "set-cookie",
		Value: fmt.Sprintf("%s=%%REQ(x-request-id)%%; %s; Max-Age=%.0f; HttpOnly; SameSite=Lax",
			strings.ReplaceAll(sticky.Cookie, "%", "%%"), scope, time.Duration(sticky.TTL).Seconds()),
	}})

	byCookie := &routev3.RouteAction_HashPolicy{PolicySpecifier: hashCookie(sticky.Cookie)}
	return []*routev3.Route{
		hashed(byCookie, matchHeader("cookie", matchPrefix(sticky.Cookie+"="))),
		hashed(byCookie, matchHeader("cookie", matchContains("; "+sticky.Cookie+"="))),
		newcomer,
	}
}
