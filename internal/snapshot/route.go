package snapshot

import (
	"slices"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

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
	if !l.OnlyRedirects() {
		resource.Services = slices.DeleteFunc(slices.Clone(b.services), func(name string) bool { return !b.config.Services[name].On(l) })
		probed := b.probedOn(l, resource.Services)
		table.VirtualHosts = b.virtualHosts(l, probed, group)
		table.RequestHeadersToRemove = slices.Clone(copyHeaders)
		allowLargeBodies(table)
		resource.Uses = append(b.clustersOf(table, resource.Services), spec.Names(b.checkersOn(l))...)
		if len(probed) > 0 {
			guardProbeHeaders(table)
		}
	}
	if l.RedirectToHTTPS {
		redirectToHTTPS(table, l, siblings)
	}
	b.addChallenges(table)
	b.addSharedConfigs(table, l)

	resource.Stamp = b.stamp(table, &table.Metadata)
	if !l.OnlyRedirects() {
		table.VirtualHosts = append(table.VirtualHosts, b.switchOffShared(table, b.pingHost(resource.Stamp)))
	}
	resource.Encoded = b.encode(table)
	b.tables[key] = resource
	return resource
}

// ruleTable returns the rules of a listener.
func (b *builder) ruleTable(l spec.Listener) spec.RuleTable {
	if b.rules[l.Name] == nil {
		b.rules[l.Name] = b.config.RuleTable(l)
	}
	return b.rules[l.Name]
}

func (b *builder) virtualHosts(l spec.Listener, probed map[spec.RuleID]probeUse, group string) []*routev3.VirtualHost {
	table := b.ruleTable(l)
	built := map[*spec.Rule][]*routev3.Route{} // The hosts of a service share its routes.
	hosts := make([]*routev3.VirtualHost, 0, len(table))
	for _, domain := range spec.Names(table) {
		host := &routev3.VirtualHost{Name: domain, Domains: []string{domain}}
		merged := map[string]bool{}
		for _, rule := range table[domain].Rules { // Envoy takes the first route that matches.
			if built[rule] == nil {
				built[rule] = ruleRoutes{builder: b, rule: rule, listener: l}.all(probed[rule.RuleID], group)
			}
			host.Routes = append(host.Routes, built[rule]...)

			if raw := b.config.Services[rule.Service].Envoy.VirtualHost; raw != nil && !merged[rule.Service] && rule.Refusal == nil {
				merged[rule.Service] = true
				b.mergeRaw(host, raw, "services."+rule.Service+".envoy.virtual_host")
			}
		}
		b.addErrorPages(host)
		hosts = append(hosts, host)
	}
	return hosts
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
