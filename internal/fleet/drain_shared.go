package fleet

import (
	"fmt"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

// side is one backend of one service.
type side struct{ service, backend string }

func (s side) String() string { return s.backend + " of " + s.service }

// sharing is who else has the addresses of the backends that are to be stopped.
type sharing struct {
	addresses map[string]bool
	written   map[string]bool // The host:port pairs of static and dns, with their names unresolved.
	inUse     []api.Sharer    // They send users there.
	idle      []side          // They have no traffic, and must be drained too.
}

func (g *Gate) sharingOf(h *head.Head, service string, backends []string) sharing {
	s := sharing{addresses: map[string]bool{}, written: map[string]bool{}}
	for _, backend := range backends {
		for _, address := range g.addresses(h, side{service, backend}) {
			s.addresses[address] = true
		}
		source := h.Config.Services[service].Backends[backend]
		for _, name := range append(slices.Clone(source.Static), source.DNS) {
			s.written[name] = true
		}
	}

	rawUsers := h.Config.RawClusterUsers()
	for _, name := range spec.Names(h.Config.Services) {
		for _, backend := range spec.Names(h.Config.Services[name].Backends) {
			other := side{name, backend}
			addresses := g.addresses(h, other)
			i := slices.IndexFunc(addresses, func(address string) bool { return s.addresses[address] })
			if i < 0 {
				continue
			}

			isOwn := name == service && slices.Contains(backends, backend)
			sharer := api.Sharer{Service: name, Backend: backend, Address: addresses[i], Raw: rawUsers[h.Cluster(name, backend)]}
			switch {
			case h.HasTraffic(name, backend) || sharer.Raw != "":
				s.inUse = append(s.inUse, sharer)
			case !isOwn:
				s.idle = append(s.idle, other)
			}
		}
		if address := s.checkerOf(h.Config.Services[name]); address != "" {
			s.inUse = append(s.inUse, api.Sharer{Service: name, Address: address, Checker: true})
		}
	}
	return s
}

// checkerOf returns the first of the addresses that a service's forward_auth asks, or "".
func (s sharing) checkerOf(service spec.Service) string {
	for _, address := range service.CheckerAddresses() {
		if s.addresses[address] || s.written[address] {
			return address
		}
	}
	return ""
}

// addresses returns all that a side's source lists, ready or not, and all that the proxies are given for it.
func (g *Gate) addresses(h *head.Head, of side) []string {
	cluster := h.Cluster(of.service, of.backend)
	var addresses []string
	for _, member := range g.catalog.Members(cluster) {
		addresses = append(addresses, member.Address)
	}
	if pool := h.Pools[cluster]; pool != nil {
		for _, endpoint := range pool.Endpoints {
			addresses = append(addresses, endpoint.Address)
		}
	}
	return addresses
}

// refusal answers a drain that no wait would complete.
func (s sharing) refusal(drain api.Drain) *api.Problem {
	first := s.inUse[0]
	user := side{first.Service, first.Backend}
	drain.Reason = fmt.Sprintf("%s also belongs to %s, which has traffic", first.Address, user)
	if first.Raw != "" {
		drain.Reason = fmt.Sprintf("%s belongs to %s, which the raw fields of %s send requests to", first.Address, user, first.Raw)
	}
	if first.Checker {
		drain.Reason = fmt.Sprintf("%s is the checker that the forward_auth of %s asks", first.Address, first.Service)
	}
	if len(s.inUse) > 1 {
		drain.Reason += fmt.Sprintf(" (and %d more)", len(s.inUse)-1)
	}
	drain.SharedWith = s.inUse[:min(len(s.inUse), maxHolders)]

	problem := api.Conflict.Errorf("%s of %s must not be stopped: %s. Move that traffic too, or add --ignore-shared to ask about %[2]s alone",
		spec.List(drain.Backends), drain.Service, drain.Reason)
	problem.Drain = &drain
	return problem
}

// whyAddressesMayBeInUse looks for the uses of the addresses that the config no longer shows, or returns "".
func (w *drainWait) whyAddressesMayBeInUse() string {
	for _, address := range spec.Names(w.sharing.addresses) {
		if w.head.RetiredClusterHas(address) {
			return address + " is still among the endpoints of a removed backend, which some proxy may yet route to"
		}
	}

	for _, generation := range slices.Concat([]uint64{w.head.ConfigIn}, w.roster.tracker.Unproven()) {
		if why := w.whyApplyMayReturn(generation); why != "" {
			return why
		}
	}

	// A proxy that has older endpoints may have an address in a backend that has since given it up.
	set := w.unsharedSince.Set
	return w.roster.tracker.AwaitsEndpoints(0, func(name string) (release.Endpoints, bool) {
		eds := set.View(name).Types[snapshot.EDS]
		concerned := len(eds.Items) > 0 && !snapshot.IsClientView(name) && len(set.View(name).TablesOf([]string{w.service})) > 0
		return release.Endpoints{Version: eds.Version.String(), Sequence: eds.Sequence}, concerned
	})
}

// whyApplyMayReturn names an unproven apply whose rollback would give one of the addresses back to a backend.
func (w *drainWait) whyApplyMayReturn(generation uint64) string {
	apply, err := w.history.Release(generation)
	if err != nil {
		return fmt.Sprintf("%s cannot be read: %v", release.Version(generation), err)
	}
	if apply.Kind != release.Apply || !apply.Status.Unsettled() {
		return ""
	}
	origin, err := w.history.Origin(generation)
	if err != nil {
		return fmt.Sprintf("what %s changed cannot be read: %v", apply.Version, err)
	}
	if origin.Delta == nil {
		return ""
	}

	for _, name := range spec.Names(origin.Delta.Services) {
		if address := w.sharing.givenUpBy(origin.Delta, name); address != "" {
			return fmt.Sprintf("%s is not proven, and its rollback would give %s back to %s", apply.Version, address, name)
		}
	}
	return ""
}

// givenUpBy returns one of the addresses that a service had before a delta, as a static instance or as its checker, or "".
func (s sharing) givenUpBy(delta *spec.Delta, service string) string {
	for _, address := range delta.StaticRemovedFrom(service) {
		if s.addresses[address] {
			return address
		}
	}
	if before := delta.Services[service].Before; before != nil {
		return s.checkerOf(*before)
	}
	return ""
}
