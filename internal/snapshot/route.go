package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	previousv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/retry/host/previous_hosts/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

// routeTable holds no generation, so a rollback restores it byte for byte.
// Siblings are the listeners of the group that it is built for.
func (b *builder) routeTable(l spec.Listener, group string, siblings []spec.Listener) Resource {
	if !slices.Contains(b.waves, group) {
		group = spec.AnyGroup
	}
	key := [2]string{l.Name, group}
	if built, ok := b.tables[key]; ok && !l.RedirectToHTTPS { // A redirect depends on the siblings too.
		return built
	}

	table := &routev3.RouteConfiguration{Name: l.Routes, IgnorePortInHostMatching: true}
	resource := Resource{Name: l.Routes}
	if l.RedirectToHTTPS {
		table.VirtualHosts = []*routev3.VirtualHost{redirectHost(l, siblings)}
	} else {
		resource.Services = slices.DeleteFunc(slices.Clone(b.services), func(name string) bool { return !b.config.Services[name].On(l) })
		probed := b.probedOn(l, resource.Services)
		table.VirtualHosts = b.virtualHosts(resource.Services, probed, group)
		resource.Uses = b.clustersOf(table, resource.Services)
		if len(probed) > 0 {
			guardProbeHeaders(table)
		}
	}

	resource.Stamp = b.stamp(table, &table.Metadata)
	if !l.RedirectToHTTPS {
		table.VirtualHosts = append(table.VirtualHosts, b.pingHost(resource.Stamp))
	}
	resource.Encoded = b.encode(table)
	b.tables[key] = resource
	return resource
}

func (b *builder) virtualHosts(services []string, probed map[string]bool, group string) []*routev3.VirtualHost {
	// Envoy takes the first route that matches, so longer prefixes go first.
	services = slices.SortedStableFunc(slices.Values(services), func(x, y string) int {
		return cmp.Compare(len(b.config.Services[y].Prefix), len(b.config.Services[x].Prefix))
	})

	hosts := map[string]*routev3.VirtualHost{}
	addRoutes := func(name, domain string, routes ...*routev3.Route) {
		if hosts[domain] == nil {
			hosts[domain] = &routev3.VirtualHost{Name: domain, Domains: []string{domain}}
		}
		hosts[domain].Routes = append(hosts[domain].Routes, routes...)
		b.mergeRaw(hosts[domain], b.config.Services[name].Envoy.VirtualHost, "services."+name+".envoy.virtual_host")
	}

	for _, name := range services {
		service := b.config.Services[name]
		preview := service.Preview

		routes := b.liveRoutes(name, group)
		if probed[name] {
			routes = slices.Concat(b.probeRoutes(name, group), routes)
		}
		if preview != nil && preview.Header != "" {
			routes = slices.Insert(routes, 0, b.route(name, b.idleWeights(name), matchPreview(*preview)))
		}
		for _, domain := range service.Hosts {
			addRoutes(name, domain, routes...)
		}
		if preview != nil && preview.Host != "" {
			addRoutes(name, preview.Host, b.route(name, b.idleWeights(name)))
		}
	}

	ordered := make([]*routev3.VirtualHost, 0, len(hosts))
	for _, domain := range spec.Names(hosts) {
		ordered = append(ordered, hosts[domain])
	}
	return ordered
}

// idleWeights are the weights of a service's preview.
func (b *builder) idleWeights(name string) spec.Weights { return spec.Weights{b.State.Idle(name): 100} }

func (b *builder) route(name string, weights spec.Weights, headers ...*routev3.HeaderMatcher) *routev3.Route {
	service := b.config.Services[name]
	action := &routev3.RouteAction{
		// Zero is "none". Envoy's defaults would cut a stream at 15 s, and a quiet one at 5 min.
		Timeout:     durationpb.New(time.Duration(service.Timeout)),
		IdleTimeout: durationpb.New(0),
		RetryPolicy: b.retryPolicy(service),
		HashPolicy:  hashPolicy(service),
	}
	b.setClusters(action, name, weights)
	if service.WebSocket != nil {
		action.UpgradeConfigs = []*routev3.RouteAction_UpgradeConfig{{UpgradeType: "websocket", Enabled: wrapperspb.Bool(*service.WebSocket)}}
	}

	route := &routev3.Route{Name: name, Match: matchPath(service.Prefix), Action: &routev3.Route_Route{Route: action}}
	b.mergeRaw(route, service.Envoy.Route, "services."+name+".envoy.route")
	if route.Match != nil {
		route.Match.Headers = append(route.Match.Headers, headers...)
	}
	return route
}

// matchPath takes whole segments: /api matches /api and /api/v1, not /apiary.
func matchPath(prefix string) *routev3.RouteMatch {
	if strings.HasSuffix(prefix, "/") {
		return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Prefix{Prefix: prefix}}
	}
	return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_PathSeparatedPrefix{PathSeparatedPrefix: prefix}}
}

func matchPreview(preview spec.Preview) *routev3.HeaderMatcher {
	if preview.Value == "" {
		return &routev3.HeaderMatcher{Name: preview.Header, HeaderMatchSpecifier: &routev3.HeaderMatcher_PresentMatch{PresentMatch: true}}
	}
	return matchHeader(preview.Header, matchExact(preview.Value))
}

func (b *builder) retryPolicy(service spec.Service) *routev3.RetryPolicy {
	if service.Retries == 0 {
		return nil
	}
	return &routev3.RetryPolicy{
		RetryOn:    strings.Join(service.RetryOn, ","),
		NumRetries: wrapperspb.UInt32(service.Retries),
		RetryHostPredicate: []*routev3.RetryPolicy_RetryHostPredicate{{
			Name:       "envoy.retry_host_predicates.previous_hosts",
			ConfigType: &routev3.RetryPolicy_RetryHostPredicate_TypedConfig{TypedConfig: b.pack(&previousv3.PreviousHostsPredicate{})},
		}},
		HostSelectionRetryMaxAttempts: 5,
	}
}

// redirectHost sends a client that named the plain listener's port to the first
// TLS listener's port. A client that named no port came through port 80, and goes to 443.
func redirectHost(l spec.Listener, siblings []spec.Listener) *routev3.VirtualHost {
	redirect := func(port uint16, headers ...*routev3.HeaderMatcher) *routev3.Route {
		match := matchPath("/")
		match.Headers = headers
		return &routev3.Route{Match: match, Action: &routev3.Route_Redirect{Redirect: &routev3.RedirectAction{
			SchemeRewriteSpecifier: &routev3.RedirectAction_HttpsRedirect{HttpsRedirect: true},
			PortRedirect:           uint32(port),
		}}}
	}

	host := &routev3.VirtualHost{Name: "redirect", Domains: []string{"*"}}
	if i := slices.IndexFunc(siblings, func(other spec.Listener) bool { return len(other.TLS) > 0 }); i >= 0 {
		ownPort := &matcherv3.StringMatcher{MatchPattern: &matcherv3.StringMatcher_Suffix{Suffix: fmt.Sprintf(":%d", l.Port())}}
		host.Routes = append(host.Routes, redirect(siblings[i].Port(), matchHeader(":authority", ownPort)))
	}
	host.Routes = append(host.Routes, redirect(0))
	return host
}

// clustersOf returns the clusters that a table routes to, and checks that its
// own services have them: Envoy would ACK a route to nowhere, and answer 503.
func (b *builder) clustersOf(table *routev3.RouteConfiguration, services []string) []string {
	known := map[string]bool{}
	for _, name := range services {
		for _, backend := range b.config.Services[name].Backends {
			known[backend.Cluster] = true
		}
	}

	used := map[string]bool{}
	use := func(route *routev3.Route, cluster string) {
		if known[cluster] {
			used[cluster] = true
		} else if cluster != "" {
			b.failf("services."+route.GetName()+".envoy.route", "no backend on this listener has the cluster %q", cluster)
		}
	}

	for _, host := range table.GetVirtualHosts() {
		for _, route := range host.GetRoutes() {
			use(route, route.GetRoute().GetCluster())
			for _, weighted := range route.GetRoute().GetWeightedClusters().GetClusters() {
				use(route, weighted.GetName())
			}
		}
	}
	return spec.Names(used)
}
