package fleet

import (
	"fmt"
	"slices"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// whyNeeded says which release may still have to go back to a side, or returns "".
// It goes by what is stored, where a failure shows only together with its recovery.
func (w *drainWait) whyNeeded(of side) string {
	h := w.head
	traffic := h.Traffic[of.service]
	if r := h.Rollouts[of.service]; r != nil && r.Phase.Underway() && r.From == of.backend {
		return fmt.Sprintf(`the %s of %s is not over, and may yet roll back to it; "controlplane rollout promote" ends that`, r.Kind, r.Backend)
	}
	for _, other := range spec.Names(h.Rollouts) {
		movedTogether := other != of.service && h.Traffic[other].MovedIn == traffic.MovedIn
		if movedTogether && h.Rollouts[other].Phase.Underway() && traffic.Previous[of.backend] > 0 {
			return fmt.Sprintf("the watch of %s is not over, and may yet roll back all that %s moved", other, release.Version(traffic.MovedIn))
		}
	}

	if traffic.MovedIn == 0 {
		return ""
	}
	move, moveErr := w.history.Release(traffic.MovedIn)
	last, lastErr := w.history.Release(traffic.JudgedIn())
	now := w.Drains.head().Traffic[of.service]
	changedMeanwhile := now.JudgedIn() != traffic.JudgedIn() || now.Bad != traffic.Bad
	mayBeUndone := traffic.Previous != nil && move.Status == release.Pending
	if moveErr != nil || lastErr != nil || changedMeanwhile || mayBeUndone {
		return release.Version(traffic.MovedIn) + " is not proven, and may yet be rolled back"
	}

	proven := last.Status.Succeeded() && !traffic.Bad
	if proven || !isWayBack(traffic, move, of) {
		return ""
	}
	live := h.State().Live(of.service)
	return fmt.Sprintf(`%s, and %s is the way back from it; go back, or prove %s with "controlplane switch %s %[3]s"`,
		describeUnproven(last, live), of, live, of.service)
}

// isWayBack reports whether a side is one that the traffic would return to if its last move were given up.
func isWayBack(traffic spec.Traffic, move release.Release, of side) bool {
	if traffic.Previous[of.backend] > 0 || traffic.Fallback[of.backend] > 0 {
		return true
	}
	return slices.ContainsFunc(move.Moves, func(m release.Move) bool { return m.Service == of.service && m.From == of.backend })
}

func describeUnproven(r release.Release, live string) string {
	switch {
	case r.Status.Succeeded():
		return live + " has failed since " + r.Version
	case r.Status.Bad():
		return r.Version + " has failed"
	}
	return r.Version + " is not proven"
}
