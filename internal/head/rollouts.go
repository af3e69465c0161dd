package head

import (
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// RolloutSet returns a service's open rollout together with those that move with it, in order of service. It is nil if there is none.
func (h *Head) RolloutSet(service string) []*rollout.Rollout {
	own := h.Rollouts[service]
	if own == nil {
		return nil
	}

	var set []*rollout.Rollout
	for _, name := range own.Services() {
		if r := h.Rollouts[name]; r != nil && r.Set == own.Set {
			set = append(set, r)
		}
	}
	return set
}

// RolloutSets returns each open rollout once, in its [Head.RolloutSet].
func (h *Head) RolloutSets() [][]*rollout.Rollout {
	var sets [][]*rollout.Rollout
	for _, service := range spec.Names(h.Rollouts) {
		if set := h.RolloutSet(service); set[0].Service == service {
			sets = append(sets, set)
		}
	}
	return sets
}
