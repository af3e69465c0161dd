package snapshot

import (
	"slices"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/encoding/protowire"

	"example.com/controlplane/internal/spec"
)

// virtualHostsField is the number of RouteConfiguration.virtual_hosts.
const virtualHostsField = 2

// hostKey names a virtual host in the tables that have the same bytes for it.
type hostKey struct {
	tableKey
	domain string
}

// builtHost is a virtual host that has been validated and encoded. It never changes.
type builtHost struct {
	encoded      []byte
	digest       []byte
	uses         []clusterUse
	hasLargeBody bool
}

type clusterUse struct{ cluster, route string }

// keyOfHost gives all groups one key, unless a service on the host has weights by group.
func (b *builder) keyOfHost(table tableKey, domain string) hostKey {
	goesByGroup := func(rule *spec.Rule) bool { return len(b.State.Traffic[rule.Service].Groups()) > 0 }
	if table.group != spec.AnyGroup && !slices.ContainsFunc(b.parts.layouts[table.listener].rules[domain].Rules, goesByGroup) {
		table.group = spec.AnyGroup
	}
	return hostKey{tableKey: table, domain: domain}
}

// reusedHosts returns an entry for each domain of a table, in order. The entry is nil for the domains that must be built.
func (b *builder) reusedHosts(l spec.Listener, table tableKey) (hosts []*builtHost, changed []string) {
	if l.OnlyRedirects() {
		return nil, nil
	}

	domains := b.layoutOf(l).domains
	hosts = make([]*builtHost, len(domains))
	for i, domain := range domains {
		key := b.keyOfHost(table, domain)
		if earlier := b.reuse.from.hosts[key]; earlier != nil && b.hostStillHolds(l, domain) {
			hosts[i] = earlier
			b.parts.hosts[key] = earlier
		} else {
			changed = append(changed, domain)
		}
	}
	return hosts, changed
}

func (b *builder) hostStillHolds(l spec.Listener, domain string) bool {
	layout := b.layoutOf(l)
	if !b.reuse.routes || !layout.sameHost(domain, b.reuse.from.layouts[l.Name]) {
		return false
	}

	return !slices.ContainsFunc(layout.rules[domain].Rules, func(rule *spec.Rule) bool {
		// A redirect adds a host for all other names unless it sees one, so such a host is always built.
		takesAnyName := l.RedirectToHTTPS && (domain == "*" || b.config.Services[rule.Service].Envoy.VirtualHost != nil)
		return takesAnyName || b.reuse.stale[rule.Service]
	})
}

// addBuiltHosts fills the gaps that [builder.reusedHosts] has left, and appends the further hosts.
func (b *builder) addBuiltHosts(hosts []*builtHost, table tableKey, domains []string, built []*routev3.VirtualHost) []*builtHost {
	next := 0
	for i := range hosts {
		if hosts[i] == nil {
			hosts[i] = b.encodeHost(built[next])
			b.parts.hosts[b.keyOfHost(table, domains[next])] = hosts[i]
			next++
		}
	}
	for _, further := range built[next:] {
		hosts = append(hosts, b.encodeHost(further))
	}
	return hosts
}

func (b *builder) encodeHost(host *routev3.VirtualHost) *builtHost {
	built := &builtHost{encoded: b.encode(host), hasLargeBody: slices.ContainsFunc(host.GetRoutes(), hasLargeBody)}
	built.digest = []byte(digest(built.encoded))

	add := func(route *routev3.Route, cluster string) {
		use := clusterUse{cluster: cluster, route: route.GetName()}
		isRepeat := len(built.uses) > 0 && built.uses[len(built.uses)-1] == use
		if cluster != "" && !isRepeat {
			built.uses = append(built.uses, use)
		}
	}
	for _, route := range host.GetRoutes() {
		add(route, route.GetRoute().GetCluster())
		for _, weighted := range route.GetRoute().GetWeightedClusters().GetClusters() {
			add(route, weighted.GetName())
		}
	}
	return built
}

// stampTable is [builder.stamp] for a table whose hosts are kept apart.
func (b *builder) stampTable(table *routev3.RouteConfiguration, hosts []*builtHost) string {
	contents := b.marshal(table)
	for _, host := range hosts {
		contents = append(contents, host.digest...)
	}
	return setStamp(&table.Metadata, digest(contents))
}

// encodeTable appends the hosts to a table that has none. Protobuf takes a message's fields in any order.
func (b *builder) encodeTable(table *routev3.RouteConfiguration, hosts []*builtHost) []byte {
	size := 0
	for _, host := range hosts {
		size += protowire.SizeTag(virtualHostsField) + protowire.SizeBytes(len(host.encoded))
	}

	encoded := slices.Grow(b.encode(table), size)
	for _, host := range hosts {
		encoded = protowire.AppendTag(encoded, virtualHostsField, protowire.BytesType)
		encoded = protowire.AppendBytes(encoded, host.encoded)
	}
	return encoded
}
