package control

import (
	"fmt"
	"slices"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/rollout"
)

// interrupts reports whether the release takes a service's traffic out of the hands of its open rollout or watch.
func (d *draft) interrupts(h *head.Head, service string) bool {
	open := h.Rollouts[service]
	if open == nil || slices.ContainsFunc(d.rollouts, func(r rollout.Rollout) bool { return r.ID == open.ID }) {
		return false
	}
	// A repeated switch leaves a watch, or a rollback under way, alone.
	return d.moves(service) || checkNoRollout(h, service) != nil
}

// describeEnds names the rollouts and watches that the release ends.
func (d *draft) describeEnds(current *head.Head) []string {
	var ends []string
	for _, service := range d.MovedServices() {
		if !d.interrupts(current, service) {
			continue
		}
		switch open := current.Rollouts[service]; {
		case open.Phase == rollout.RollingBack:
			ends = append(ends, fmt.Sprintf("the wait for the proof of %s, which rolls %s back", open.Release(), service))
		case open.Kind == rollout.Watch:
			ends = append(ends, fmt.Sprintf("the guard's watch on %s of %s", open.Backend, service))
		default:
			ends = append(ends, fmt.Sprintf("the rollout of %s in %s, which is %s at %s", open.Backend, service, open.Phase, open.Position()))
		}
	}
	return firstLines(ends)
}
