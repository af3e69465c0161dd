package snapshot

import (
	"slices"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"example.com/controlplane/internal/spec"
)

// tableKey names the route table that some groups get for a listener.
type tableKey struct {
	listener string
	group    string // [spec.AnyGroup], unless the group has weights of its own.
	target   string // The listener that this one redirects to, if any.
}

// routeTable holds no generation, so a rollback restores it byte for byte.
// Siblings are the listeners of the group that it is built for.
func (b *builder) routeTable(l spec.Listener, group string, siblings []spec.Listener) Resource {
	key := tableKey{listener: l.Name, group: spec.AnyGroup}
	if b.waves[group] {
		key.group = group
	}
	if target, found := spec.RedirectTarget(siblings); found && l.RedirectToHTTPS {
		key.target = target.Name
	}

	if _, built := b.tables[key]; !built {
		b.tables[key] = b.buildRouteTable(l, key, siblings)
	}
	return b.tables[key]
}

// buildRouteTable builds the virtual hosts that have changed, and takes the others from the previous build.
func (b *builder) buildRouteTable(l spec.Listener, key tableKey, siblings []spec.Listener) Resource {
	layout := b.layoutOf(l)
	resource := Resource{Name: l.Routes}

	hosts, changed := b.reusedHosts(l, key)
	table := b.tableOf(l, changed, key.group, siblings)
	hosts = b.addBuiltHosts(hosts, key, changed, table.GetVirtualHosts())

	table.VirtualHosts = nil
	if slices.ContainsFunc(hosts, func(host *builtHost) bool { return host.hasLargeBody }) {
		allowLargeBodies(table)
	}
	resource.Stamp = b.stampTable(table, hosts)

	if !l.OnlyRedirects() {
		resource.Services = layout.services
		resource.Uses = append(b.clustersOf(hosts, layout), spec.Names(layout.checkers)...)
		hosts = append(hosts, b.encodeHost(b.switchOffShared(table, b.pingHost(resource.Stamp))))
	}
	resource.Encoded = b.encodeTable(table, hosts)
	return resource
}

// tableOf returns a listener's route table with the virtual hosts of some domains, in that order. Further ones may follow.
func (b *builder) tableOf(l spec.Listener, domains []string, group string, siblings []spec.Listener) *routev3.RouteConfiguration {
	table := &routev3.RouteConfiguration{Name: l.Routes, IgnorePortInHostMatching: true}
	if !l.OnlyRedirects() {
		for _, domain := range domains {
			table.VirtualHosts = append(table.VirtualHosts, b.virtualHost(l, domain, group))
		}
		table.RequestHeadersToRemove = slices.Clone(copyHeaders)
		if len(b.layoutOf(l).probed) > 0 {
			guardProbeHeaders(table)
		}
	}
	if l.RedirectToHTTPS {
		redirectToHTTPS(table, l, siblings)
	}
	b.addChallenges(table)
	b.addSharedConfigs(table, l)
	return table
}

func (b *builder) virtualHost(l spec.Listener, domain, group string) *routev3.VirtualHost {
	layout := b.layoutOf(l)
	host := &routev3.VirtualHost{Name: domain, Domains: []string{domain}}
	merged := map[string]bool{}
	for _, rule := range layout.rules[domain].Rules { // Envoy takes the first route that matches.
		routes := ruleRoutes{builder: b, rule: rule, listener: l}
		host.Routes = append(host.Routes, routes.all(layout.probed[rule.RuleID], group)...)

		if raw := b.config.Services[rule.Service].Envoy.VirtualHost; raw != nil && !merged[rule.Service] && rule.Refusal == nil {
			merged[rule.Service] = true
			b.mergeRaw(host, raw, "services."+rule.Service+".envoy.virtual_host")
		}
	}
	b.addErrorPages(host)
	return host
}

// clustersOf returns the clusters that some hosts route to, and checks that the listener's
// own services have them: Envoy would ACK a route to nowhere, and answer 503.
func (b *builder) clustersOf(hosts []*builtHost, layout *layout) []string {
	var used []string
	for _, host := range hosts {
		for _, use := range host.uses {
			if layout.clusters[use.cluster] {
				used = append(used, use.cluster)
			} else {
				b.failf("services."+use.route+".envoy.route", "no backend on this listener has the cluster %q", use.cluster)
			}
		}
	}
	slices.Sort(used)
	return slices.Compact(used)
}
