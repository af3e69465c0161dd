package snapshot

import (
	"maps"
	"slices"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

// undiscovered is the pool of a backend that discovery has not seen yet.
var undiscovered = &spec.Pool{Provisional: true}

// Refresh returns the set with new endpoints, and all else as it was.
// It encodes only the pools that have changed, and returns the same set if none has.
func (s *Set) Refresh(pools map[string]*spec.Pool) *Set {
	b := &builder{Input: Input{Pools: pools, Ownership: s.Ownership}, parts: &parts{resources: map[[2]string]Resource{}}}
	next := *s
	next.Sequence++
	next.pools = pools
	next.Views = maps.Clone(s.Views)

	changed := false
	for name, view := range s.Views {
		items := b.refreshEndpoints(view.Types[EDS].Items, IsClientView(name))
		if items == nil {
			continue
		}
		refreshed := &View{Types: maps.Clone(view.Types), Retired: view.Retired}
		refreshed.Types[EDS] = b.versioned(items, view.Types[EDS], s.Generation, next.Sequence, false)
		next.Views[name] = refreshed
		changed = true
	}

	if !changed {
		return s
	}
	return &next
}

// refreshEndpoints returns a copy of the items with the changed pools encoded again, or nil if no pool has changed.
func (b *builder) refreshEndpoints(items []Resource, forClients bool) []Resource {
	var refreshed []Resource
	for i, item := range items {
		pool := b.Pools[item.Name]
		if !item.Discovered() || pool == nil || pool == item.pool {
			continue
		}
		if refreshed == nil {
			refreshed = slices.Clone(items)
		}
		if forClients && slices.ContainsFunc(pool.Endpoints, isWithheld) {
			refreshed[i] = b.memoized(ClientPrefix+EDS, item.Name, "", func() Resource { return b.discoveredEndpoints(item.Name, true) })
		} else {
			refreshed[i] = b.memoized(EDS, item.Name, "", func() Resource { return b.discoveredEndpoints(item.Name, false) })
		}
	}
	return refreshed
}

func isWithheld(e spec.Endpoint) bool { return e.Withheld }

// endpoints returns a backend's endpoints as Envoys get them.
func (b *builder) endpoints(service string, backend spec.Backend, previous *View) Resource {
	if b.config.Services[service].Fixed(backend) {
		return b.memoized(EDS, backend.Cluster, service, func() Resource {
			var endpoints []spec.Endpoint
			for _, address := range slices.Sorted(slices.Values(backend.Static)) {
				endpoints = append(endpoints, spec.Endpoint{Address: address, Weight: 1})
			}
			return b.encodeEndpoints(backend.Cluster, endpoints)
		})
	}
	return b.currentEndpoints(backend.Cluster, previous, false)
}

// clientEndpoints returns a backend's endpoints as gRPC clients get them.
func (b *builder) clientEndpoints(service string, backend spec.Backend, previous *View) Resource {
	if !b.config.Services[service].ClientsFollowProxyChecks() {
		return b.endpoints(service, backend, previous)
	}
	return b.currentEndpoints(backend.Cluster, previous, true)
}

// currentEndpoints returns those of a cluster's pool. While the pool is unchanged, it reuses the previous view's resource.
func (b *builder) currentEndpoints(cluster string, previous *View, forClients bool) Resource {
	last, _ := previous.Types[EDS].Find(cluster)
	if last.Discovered() && last.pool == b.Pools[cluster] {
		return last
	}
	return b.discoveredEndpoints(cluster, forClients)
}

func (b *builder) discoveredEndpoints(cluster string, forClients bool) Resource {
	pool := b.Pools[cluster]
	if pool == nil {
		pool = undiscovered
	}
	endpoints := pool.Endpoints
	if forClients {
		endpoints = slices.DeleteFunc(slices.Clone(endpoints), isWithheld)
	}

	resource := b.encodeEndpoints(cluster, endpoints)
	resource.pool = pool
	resource.Provisional = pool.Provisional
	return resource
}

func (b *builder) encodeEndpoints(cluster string, endpoints []spec.Endpoint) Resource {
	// A gRPC client rejects a group with no locality, and ignores a group with no weight.
	group := &endpointv3.LocalityLbEndpoints{Locality: &corev3.Locality{}, LoadBalancingWeight: wrapperspb.UInt32(1)}
	addresses := make([]string, len(endpoints))
	for i, e := range endpoints {
		member := lbEndpoint(ipAddress(e.Address))
		if e.Weight != 1 {
			member.LoadBalancingWeight = wrapperspb.UInt32(e.Weight)
		}
		group.LbEndpoints = append(group.LbEndpoints, member)
		addresses[i] = e.Address
	}

	assignment := &endpointv3.ClusterLoadAssignment{ClusterName: cluster, Endpoints: []*endpointv3.LocalityLbEndpoints{group}}
	return Resource{Name: cluster, Stamp: strings.Join(addresses, " "), Encoded: b.marshal(assignment)}
}

func lbEndpoint(address *corev3.Address) *endpointv3.LbEndpoint {
	return &endpointv3.LbEndpoint{HostIdentifier: &endpointv3.LbEndpoint_Endpoint{Endpoint: &endpointv3.Endpoint{Address: address}}}
}

// staticAssignment is the addresses of a cluster in the bootstrap.
func staticAssignment(cluster string, addresses ...*corev3.Address) *endpointv3.ClusterLoadAssignment {
	group := &endpointv3.LocalityLbEndpoints{}
	for _, address := range addresses {
		group.LbEndpoints = append(group.LbEndpoints, lbEndpoint(address))
	}
	return &endpointv3.ClusterLoadAssignment{ClusterName: cluster, Endpoints: []*endpointv3.LocalityLbEndpoints{group}}
}
