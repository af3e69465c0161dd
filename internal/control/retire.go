package control

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

// AwaitInstance waits until the proxies send requests to an address, or no longer do, whatever its source.
func (c *Controller) AwaitInstance(ctx context.Context, address string, p api.AwaitInstance) (api.Done, error) {
	h := c.head.Load()
	if h.config == nil {
		return api.Done{}, errNoConfig()
	}
	ip, notIP := netip.ParseAddr(address)
	address, err := discovery.ParseAddress(address)
	switch {
	case p.Until == "":
		return api.Done{}, api.BadRequest.Errorf("until is required: serving or retired")
	case notIP == nil:
		address = strings.TrimSuffix(netip.AddrPortFrom(ip.Unmap(), 0).String(), "0") // Any port.
	case err != nil:
		return api.Done{}, api.BadRequest.Errorf("%v", err)
	}
	return api.Done{Status: p.Until}, c.awaitInstance(ctx, address, p.Until == api.Serving, users{}, p.Timeout)
}

// awaitInstance returns once the address is in the endpoints, or out of them,
// every proxy has ACKed that, and a restart could not take it back. With no
// users it looks at every cluster.
func (c *Controller) awaitInstance(ctx context.Context, address string, in bool, u users, timeout *spec.Duration) error {
	ctx, cancel := withTimeout(ctx, timeout)
	defer cancel()
	var proof *head // The first that is as wanted.
	start, gap := c.catalog.Revision(), "the change has not been published"
	done := retry(ctx, func() bool {
		h := c.head.Load()
		holders := h.holders(address, u)
		switch doubt := c.LeaseErr(); {
		case doubt != nil:
			gap = doubt.Error()
			return false
		case h.poolsAt < start:
			return false
		case in && len(holders.clusters) == 0:
			proof, gap = nil, `it is in no backend's ready endpoints; "controlplane endpoints" says why`
			return false
		case !in && (len(holders.clusters) > 0 || h.keeps(address)):
			proof, gap = nil, `it is still among the endpoints of `+cmp.Or(spec.List(holders.clusters), "a removed backend, which some proxy may yet route to")
			return false
		case in:
			u = holders
		}
		proof = cmp.Or(proof, h)
		gap = c.tracker.AwaitsEndpoints(h.config.Proxies.Min, u.endpointsIn(proof.set))
		return gap == ""
	})
	if !done {
		return api.WaitRanOut.Errorf("the wait ran out, and %s", gap)
	}
	margin := time.After(api.WorkerMargin)
	if err := c.checkpoint(); err != nil {
		return api.StoreUnavailable.Errorf("the proxies have the change, but a restart could undo it, because the store failed: %v", err)
	}
	<-margin
	return nil
}

// endpointsIn says which endpoints of a set each view's proxies must have.
func (u users) endpointsIn(set *snapshot.Set) func(view string) (release.Endpoints, bool) {
	wants := map[*snapshot.View]release.Endpoints{}
	for _, view := range set.Views {
		eds := view.Types[snapshot.EDS]
		want := release.Endpoints{Version: eds.Version.String(), Sequence: eds.Sequence, Clusters: u.clusters, Services: u.services}
		if len(eds.Items) > 0 && len(u.clusters) == 0 || slices.ContainsFunc(u.clusters, func(name string) bool { _, ok := eds.Find(name); return ok }) {
			wants[view] = want
		}
	}
	return func(view string) (release.Endpoints, bool) {
		want, concerned := wants[set.View(view)]
		return want, concerned
	}
}

// matches takes an address that ends in a colon for any port of its IP.
func matches(endpoint, address string) bool {
	return endpoint == address || strings.HasSuffix(address, ":") && strings.HasPrefix(endpoint, address)
}

// holders returns those of the users, or with none of all clusters, whose endpoints have the address.
func (h *head) holders(address string, among users) (found users) {
	services := among.services
	if len(among.clusters) == 0 {
		services = spec.Names(h.config.Services)
	}
	for _, name := range services {
		for _, backend := range h.config.Services[name].Backends {
			pool := h.pools[backend.Cluster]
			if pool == nil || len(among.clusters) > 0 && !slices.Contains(among.clusters, backend.Cluster) {
				continue
			}
			i, _ := slices.BinarySearchFunc(pool.Endpoints, address, func(e spec.Endpoint, address string) int { return strings.Compare(e.Address, address) })
			if i < len(pool.Endpoints) && matches(pool.Endpoints[i].Address, address) {
				found.add(name, backend.Cluster)
			}
		}
	}
	return found.sorted()
}

// keeps reports whether a retired cluster, which holds on to its last endpoints, has the address.
func (h *head) keeps(address string) bool {
	for _, view := range h.set.Views {
		for _, retired := range view.Retired {
			for _, endpoints := range retired.Endpoints {
				if slices.ContainsFunc(strings.Fields(endpoints.Stamp), func(endpoint string) bool { return matches(endpoint, address) }) {
					return true
				}
			}
		}
	}
	return false
}
