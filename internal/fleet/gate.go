package fleet

import (
	"fmt"
	"maps"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/spec"
)

// Gate says whether a backend has the ready instances to take traffic. It does no I/O.
type Gate struct {
	catalog *discovery.Catalog
	answers *buildAnswers
}

// Status returns how a backend's instances stand.
func (g *Gate) Status(h *head.Head, service, backend string) discovery.Status {
	return g.catalog.Status(h.Cluster(service, backend))
}

// readyAddresses returns the addresses of a backend's ready instances that the proxies are given, in order.
func (g *Gate) readyAddresses(h *head.Head, service, backend string) []string {
	if g.Status(h, service, backend).Ready == 0 {
		return nil
	}
	var addresses []string
	for _, member := range g.catalog.Members(h.Cluster(service, backend)) {
		if member.IsReady && !member.IsBackup {
			addresses = append(addresses, member.Address)
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// Backends returns how each backend of a service stands.
func (g *Gate) Backends(h *head.Head, service string) map[string]api.Backend {
	backends := map[string]api.Backend{}
	for name := range h.Config.Services[service].Backends {
		status := g.Status(h, service, name)
		backend := api.Backend{Ready: status.Ready, Instances: status.Listed, Stale: status.Cause}
		if !status.StaleSince.IsZero() {
			backend.StaleSince = new(status.StaleSince.UTC())
		}
		if h.Config.Services[service].RevisionHeader() != "" {
			backend.Build = new(g.Latest(h, service, name).Build)
			backend.LiveRevisions = h.LiveRevisions(service, name)
		}
		backends[name] = backend
	}
	return backends
}

// Check says why a service's backends could not take the next traffic, or returns nil.
// It looks at each backend whose share would grow, in any proxy group. A new shadow counts as a share of 100%: it may get a copy of every request.
func (g *Gate) Check(h *head.Head, service string, next spec.Traffic) *api.Problem {
	now := h.Traffic[service]
	for _, group := range slices.Concat([]string{spec.AnyGroup}, now.Groups(), next.Groups()) {
		before, after := now.In(group), next.In(group)
		if shadow := next.ShadowIn(group); shadow != "" && shadow != now.ShadowIn(group) {
			after = spec.Weights{shadow: 100}
		}
		for _, backend := range spec.Names(after) {
			if after[backend] <= before[backend] {
				continue
			}
			if problem := g.checkShare(h, service, backend, after[backend], before); problem != nil {
				return problem
			}
		}
	}
	return nil
}

// checkShare says why a backend could not take a share of what is now served under the weights, or returns nil.
func (g *Gate) checkShare(h *head.Head, service, backend string, share uint32, weights spec.Weights) *api.Problem {
	target := g.Status(h, service, backend)
	if target.Ready == 0 {
		return api.NotReady.Errorf("%s", noReadyInstance(service, backend, target))
	}
	if h.Config.Services[service].EnoughFor(target.Ready, share, g.serving(h, service, weights)) {
		return nil
	}

	others := maps.Clone(weights)
	delete(others, backend)
	live := others.Live()
	return api.LowCapacity.Errorf("%s of %s has far fewer ready instances than %s: %d against %d%s",
		backend, service, live, target.Ready, g.Status(h, service, live).Ready, Causes(target))
}

// serving returns the ready instances of each side, weighted by its share.
func (g *Gate) serving(h *head.Head, service string, weights spec.Weights) float64 {
	instances := 0.0
	for side, weight := range weights {
		instances += float64(g.Status(h, service, side).Ready) * float64(weight) / 100
	}
	return instances
}

func noReadyInstance(service, backend string, status discovery.Status) string {
	return fmt.Sprintf("%s of %s has no ready instance%s", backend, service, Causes(status))
}

// Causes says, in brackets and after a space, why a backend lacks ready instances. It may be empty.
func Causes(status discovery.Status) string {
	switch {
	case status.Faults != "":
		return fmt.Sprintf(" (%s)", status.Faults)
	case status.Cause != "":
		return fmt.Sprintf(" (%s)", status.Cause)
	case status.Listed == 0:
		return " (its source lists none)"
	}
	return ""
}

// WhyNoAutomaticRollback says why an automatic rollback of a service's traffic would do harm, or returns "".
// Such a rollback needs one ready instance, on a backend that has not failed and was not redeployed.
func (g *Gate) WhyNoAutomaticRollback(h *head.Head, service string) string {
	state := h.State().Retreat(service)
	if h.Traffic[service].PreviousBad {
		return "the backend that was live before had failed too"
	}
	if removed := state.RemovedPrevious(service); removed != "" {
		return removed + " is no longer a backend"
	}

	target := state.Traffic[service].Previous.Live()
	if status := g.Status(h, service, target); target != "" && status.Ready == 0 {
		return noReadyInstance(service, target, status)
	}
	return g.WhyRedeployed(h, service, target)
}

// WhyNoRollback says why a rollback by hand would not move a service's traffic now, or returns "".
func (g *Gate) WhyNoRollback(h *head.Head, service string) string {
	previous := h.Traffic[service].Previous
	if !h.Config.Services[service].CanSwitch() && previous == nil {
		return "there is nothing to switch"
	}
	if previous == nil {
		return "there is no switch to undo"
	}
	if removed := h.State().RemovedPrevious(service); removed != "" {
		return removed + " is no longer a backend"
	}
	if h.Freeze != nil && !h.Freeze.AllowRollback {
		return "releases are frozen"
	}
	if problem := g.Check(h, service, spec.Traffic{Weights: previous}); problem != nil {
		return problem.Detail
	}
	return ""
}
