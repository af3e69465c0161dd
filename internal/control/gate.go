package control

import (
	"fmt"
	"maps"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/spec"
)

func (c *Controller) standing(h *head, service, backend string) discovery.Status {
	return c.catalog.Status(h.config.Services[service].Backends[backend].Cluster)
}

// unfit says why a service's backends could not take the traffic as it would be, or returns nil.
func (c *Controller) unfit(h *head, service string, next spec.Traffic) *api.Problem {
	now := h.Traffic[service]
	for _, group := range slices.Concat([]string{spec.AnyGroup}, now.Groups(), next.Groups()) {
		before, after := now.In(group), next.In(group)
		for _, backend := range spec.Names(after) {
			if after[backend] <= before[backend] {
				continue
			}
			if problem := c.tooSmall(h, service, backend, after[backend], before); problem != nil {
				return problem
			}
		}
	}
	return nil
}

// tooSmall says why a backend could not take a share of what is now served under the weights, or returns nil.
func (c *Controller) tooSmall(h *head, service, backend string, share uint32, weights spec.Weights) *api.Problem {
	target, serving := c.standing(h, service, backend), 0.0
	for side, weight := range weights {
		serving += float64(c.standing(h, service, side).Ready) * float64(weight) / 100
	}
	if target.Ready == 0 {
		return api.NotReady.Errorf("%s of %s has no ready instance%s", backend, service, causes(target))
	}
	if h.config.Services[service].EnoughFor(target.Ready, share, serving) {
		return nil
	}
	others := maps.Clone(weights)
	delete(others, backend)
	return api.LowCapacity.Errorf("%s of %s has far fewer ready instances than %s: %d against %d%s",
		backend, service, others.Live(), target.Ready, c.standing(h, service, others.Live()).Ready, causes(target))
}

// noWayBack says why an automatic rollback of a service's traffic would do harm, or returns "".
func (c *Controller) noWayBack(h *head, service string) string {
	state := h.state().Retreat(service)
	back := state.Traffic[service].Previous.Live()
	switch gone := state.RemovedPrevious(service); {
	case h.Traffic[service].PreviousBad:
		return "the backend that was live before had failed too"
	case gone != "":
		return gone + " is no longer a backend"
	case back != "" && c.standing(h, service, back).Ready == 0:
		return c.tooSmall(h, service, back, 100, nil).Detail
	}
	return ""
}

func causes(s discovery.Status) string {
	switch {
	case s.Faults != "":
		return fmt.Sprintf(" (%s)", s.Faults)
	case s.Cause != "":
		return fmt.Sprintf(" (%s)", s.Cause)
	case s.Listed == 0:
		return " (its source lists none)"
	}
	return ""
}

// rollbackProblem says why a rollback would not move a service's traffic now, or returns "".
func (c *Controller) rollbackProblem(h *head, service string) string {
	previous := h.Traffic[service].Previous
	switch gone := h.state().RemovedPrevious(service); {
	case previous == nil:
		return "there is no switch to undo"
	case gone != "":
		return gone + " is no longer a backend"
	case h.Freeze != nil:
		return "releases are frozen"
	}
	if problem := c.unfit(h, service, spec.Traffic{Weights: previous}); problem != nil {
		return problem.Detail
	}
	return ""
}

// gate refuses a release that would move traffic to a side that cannot take it. If forced, it only warns.
func (c *Controller) gate(h *head, d *draft, force bool) error {
	if d.Service == "" || !d.Changed {
		return nil
	}
	problem := c.unfit(h, d.Service, d.next.Traffic[d.Service])
	switch {
	case problem == nil:
		return nil
	case force:
		d.Warnings = append(d.Warnings, problem.Detail)
		return nil
	}
	problem.Detail += `. Nothing changed; see "controlplane endpoints", or add --force`
	return problem
}
