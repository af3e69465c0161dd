package rollout

import (
	"slices"
	"strings"
	"time"
)

// Services returns the services that move with the rollout, its own included.
func (r Rollout) Services() []string {
	if len(r.Together) == 0 {
		return []string{r.Service}
	}
	return r.Together
}

// Subject names the rollout's services as a command takes them.
func (r Rollout) Subject() string { return strings.Join(r.Services(), ",") }

// NextTogether is [Next] for the rollouts of one set, each with its own observation. They take a step only once each
// has passed it. If one fails, all go back, or none if one of them has no way back.
func NextTogether(set []Rollout, observations []Observation, now time.Time) ([]Rollout, Action) {
	observations = shareObstacles(observations)
	shareProof(set, observations)
	next := make([]Rollout, len(set))
	actions := make([]Action, len(set))
	for i, r := range set {
		next[i], actions[i] = Next(r, observations[i], now)
	}

	var waiting []int // Those that have not passed the step.
	for i, r := range next {
		if set[i].Phase.Underway() && (r.Phase == Failed || r.Phase == RollingBack) {
			return failTogether(set, next, i), actions[i]
		}
		if !hasPassed(set[i], r, actions[i]) {
			waiting = append(waiting, i)
		}
	}
	if len(waiting) == 0 {
		return next, actions[0]
	}

	slowest := next[waiting[0]]
	for i, r := range set {
		if !slices.Contains(waiting, i) {
			held := observations[i]
			held.waitsFor = &slowest
			next[i], _ = Next(r, held, now)
		}
	}
	return next, Wait
}

// shareObstacles makes what holds back one rollout's next step, or its rollback, hold back all.
func shareObstacles(observations []Observation) []Observation {
	var obstacle, noWayBack string
	for _, o := range slices.Backward(observations) {
		if o.Obstacle != "" {
			obstacle = o.Obstacle
		}
		if o.NoWayBack != "" {
			noWayBack = o.NoWayBack
		}
	}

	shared := slices.Clone(observations)
	for i := range shared {
		shared[i].Obstacle = obstacle
		shared[i].NoWayBack = noWayBack
	}
	return shared
}

// shareProof gives all the first one's view of their release, whose verdict may have come while the others were observed.
// A rollout that is under way keeps a failure of its own, which ends them all.
func shareProof(set []Rollout, observations []Observation) {
	first := observations[0]
	for i, r := range set {
		if observations[i].Proof != Disproven || !r.Phase.Underway() {
			observations[i].Proof = first.Proof
			observations[i].Gap = first.Gap
		}
	}
}

// hasPassed reports whether a rollout has just passed its step, and has gone on as far as it may.
func hasPassed(before, after Rollout, action Action) bool {
	reachedPause := after.Stopped && !before.Stopped
	return action == Advance || reachedPause || after.Phase == Blocked || after.Phase == Done
}

// failTogether gives each rollout the end of the one that has failed, and the same reason, which names that service.
func failTogether(set, next []Rollout, failed int) []Rollout {
	if len(set) == 1 {
		return next
	}

	cause := next[failed]
	for i, r := range next {
		if r.Step != set[i].Step {
			r = set[i] // The step that it would have taken is not published.
		}
		next[i] = r.Enter(cause.Phase, "%s: %s", cause.Service, cause.Reason)
	}
	return next
}
