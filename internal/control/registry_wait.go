package control

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

// instanceWait is a wait for an address to enter the proxies' endpoints, or to leave them.
type instanceWait struct {
	address string
	serving bool       // False waits until it has left.
	users   clusterSet // Where to look. Empty means every cluster.

	firstAsWanted *snapshot.Set // The set that each proxy must ACK, or a later one.
}

// AwaitInstance waits until the proxies send requests to an address, or no longer do, whatever its source.
func (r *Registry) AwaitInstance(ctx context.Context, address string, p api.AwaitInstance) (api.Done, error) {
	if r.head().Config == nil {
		return api.Done{}, head.ErrNoConfig()
	}
	if p.Until == "" {
		return api.Done{}, api.BadRequest.Errorf("until is required: serving or retired")
	}
	address, err := parseAddressOrIP(address)
	if err != nil {
		return api.Done{}, api.BadRequest.Errorf("%v", err)
	}
	return api.Done{Status: p.Until}, r.await(ctx, instanceWait{address: address, serving: p.Until == api.Serving}, p.Timeout)
}

// parseAddressOrIP returns an IP alone with a colon after it, which stands for any port.
func parseAddressOrIP(text string) (string, error) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return strings.TrimSuffix(netip.AddrPortFrom(ip.Unmap(), 0).String(), "0"), nil
	}
	return discovery.ParseAddress(text)
}

// await returns once the endpoints are as wanted, every proxy has ACKed that, and a restart could not take it back.
func (r *Registry) await(ctx context.Context, wait instanceWait, timeout *spec.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, api.TimeoutOrDefault(timeout))
	defer cancel()

	const unpublished = "the change has not been published"
	revision := r.catalog.Revision()
	gap := unpublished
	done := loop.Until(ctx, func() bool {
		current := r.head()
		if err := r.history.LeaseErr(); err != nil {
			gap = err.Error()
		} else if current.PoolsRevision < revision {
			gap = unpublished
		} else {
			gap = wait.check(current, r.tracker)
		}
		if gap == "" && !wait.serving {
			gap = r.strays.WhyBehind(current)
		}
		return gap == ""
	})
	if !done {
		return api.WaitRanOut.Errorf("the wait ran out, and %s", gap)
	}

	workersHaveIt := time.After(api.WorkerMargin)
	if err := r.endpoints.checkpoint(); err != nil {
		return api.StoreUnavailable.Errorf("the proxies have the change, but a restart could undo it, because the store failed: %v", err)
	}
	<-workersHaveIt
	return nil
}

// check says what the wait still lacks, or returns "".
func (w *instanceWait) check(current *head.Head, tracker *release.Tracker) string {
	holders := w.holders(current)
	if gap := w.checkEndpoints(current, holders); gap != "" {
		w.firstAsWanted = nil
		return gap
	}

	if w.serving {
		w.users = holders
	}
	if w.firstAsWanted == nil {
		w.firstAsWanted = current.Set
	}
	return tracker.AwaitsEndpoints(current.Config.Proxies.Min, wantedEndpoints(w.firstAsWanted, w.users))
}

func (w *instanceWait) checkEndpoints(current *head.Head, holders clusterSet) string {
	switch {
	case w.serving && len(holders.clusters) == 0:
		return `it is in no backend's ready endpoints; "controlplane endpoints" says why`
	case w.serving:
		return ""
	case len(holders.clusters) > 0:
		return "it is still among the endpoints of " + spec.List(holders.clusters)
	case current.RetiredClusterHas(w.address):
		return "it is still among the endpoints of a removed backend, which some proxy may yet route to"
	}
	return ""
}

// holders returns the clusters, among those to look at, whose endpoints have the address.
func (w *instanceWait) holders(current *head.Head) clusterSet {
	everywhere := len(w.users.clusters) == 0
	services := w.users.services
	if everywhere {
		services = spec.Names(current.Config.Services)
	}

	var found clusterSet
	for _, service := range services {
		for _, backend := range current.Config.Services[service].Backends {
			relevant := everywhere || slices.Contains(w.users.clusters, backend.Cluster)
			if relevant && current.ClusterHas(backend.Cluster, w.address) {
				found.add(service, backend.Cluster)
			}
		}
	}
	return found.sorted()
}

// wantedEndpoints says which endpoints of a set each view's proxies must have, and false for a view that lacks the clusters.
func wantedEndpoints(set *snapshot.Set, users clusterSet) func(view string) (release.Endpoints, bool) {
	wanted := map[*snapshot.View]release.Endpoints{}
	for _, view := range set.Views {
		eds := view.Types[snapshot.EDS]
		hasCluster := func(name string) bool {
			_, found := eds.Find(name)
			return found
		}
		anyClusterCounts := len(users.clusters) == 0 && len(eds.Items) > 0
		if anyClusterCounts || slices.ContainsFunc(users.clusters, hasCluster) {
			wanted[view] = release.Endpoints{Version: eds.Version.String(), Sequence: eds.Sequence, Clusters: users.clusters, Services: users.services}
		}
	}
	return func(view string) (release.Endpoints, bool) {
		endpoints, concerned := wanted[set.View(view)]
		return endpoints, concerned
	}
}
