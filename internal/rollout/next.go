package rollout

import (
	"slices"
	"time"

	"example.com/controlplane/internal/spec"
)

// maxGap is the longest pause between two looks that still counts as observed.
const maxGap = 5 * time.Second

// Observation is what was seen since the last look.
type Observation struct {
	Proof Proof
	Gap   string // What keeps the release from being proven.

	// The figures are those of the current wave's proxies.
	Canary, Live spec.Metrics
	Through      time.Time // Each of those proxies has reported up to here,
	Blind        string    // unless this says which has not.
	Warming      bool      // The measuring has only just begun.
	UsualCut     float64   // The share of the old backend's requests that were ever cut short.

	Obstacle  string // Why the next step could not be published now.
	NoWayBack string // Why a rollback would do harm now.
}

// Proof is how a rollout's newest release stands.
type Proof int

// The states of a proof.
const (
	Unproven Proof = iota
	Proven
	Disproven // It has failed or was replaced, and nothing more will come of it.
)

// Action is what to publish.
type Action int

// The actions.
const (
	Wait     Action = iota
	Advance         // The rollout's step.
	RollBack        // The old backend.
)

// Next returns the rollout after an observation, and what must be published for that to be true.
func Next(r Rollout, o Observation, now time.Time) (Rollout, Action) {
	switch {
	case r.Phase.Final():
		return r, Wait
	case r.Phase == RollingBack && o.Proof == Proven:
		return r.Enter(RolledBack, "%s", r.Reason), Wait
	case r.Phase == RollingBack && o.Proof == Disproven:
		return r.Enter(Failed, "%s; its rollback, %s, was not proven, so the fleet may be mixed. %s", r.Reason, r.Release(), o.Gap), Wait
	case r.Phase == RollingBack:
		return r, Wait
	case o.Proof == Disproven:
		return r.Enter(Failed, "%s", o.Gap), Wait
	}
	r.bake(o, now)
	v := r.judge(o)
	switch {
	case v.failed && r.Hold:
		return r.Enter(Failed, "%s. It was not rolled back: on_failure is hold", v.text), Wait
	case v.failed && o.NoWayBack != "":
		return r.Enter(Failed, "%s. It was not rolled back: %s", v.text, o.NoWayBack), Wait
	case v.failed:
		return r.Enter(RollingBack, "%s", v.text), RollBack
	case r.Kind == Watch:
		return r.watch(o, v, now), Wait
	}
	return r.proceed(o, v)
}

// bake counts the time in which the step was proven, not paused, and watched on every proxy.
func (r *Rollout) bake(o Observation, now time.Time) {
	switch {
	case o.Proof != Proven || r.Paused || o.Blind != "" || now.Sub(r.lookedAt) > maxGap:
		r.through = now
	case o.Through.After(r.through):
		r.Baked, r.through = min(r.Bake, r.Baked+spec.Duration(o.Through.Sub(r.through))), o.Through
	}
	if r.lookedAt = now; o.Proof != Proven {
		r.lookedAt = time.Time{} // The proof came at some time before the next look.
	}
}

func (r Rollout) proceed(o Observation, v verdict) (Rollout, Action) {
	switch {
	case r.Paused:
		return r.Enter(Paused, "it waits for resume, promote or abort; %s", v.text), Wait
	case o.Proof != Proven:
		return r.Enter(Proving, "%s is not proven yet. %s", r.Release(), o.Gap), Wait
	case r.Promoted:
		return r.Enter(Done, "it was promoted, and %s is live", r.Backend), Wait
	case o.Blind != "" && o.Warming:
		return r.Enter(Baking, "it waits for the first figures"), Wait
	case o.Blind != "":
		return r.Enter(Inconclusive, "the bake time stands still: %s", o.Blind), Wait
	case r.Baked < r.Bake && !v.shared:
		return r.Enter(Baking, "%s", v.text), Wait
	case !v.passed:
		return r.Enter(Inconclusive, "%s", v.doubt), Wait
	case !r.Stopped && slices.Contains(r.PauseAt, int(r.Weight)):
		r.Paused, r.Stopped = true, true
		return r.proceed(o, v)
	case r.Step == r.Last():
		return r.Enter(Done, "%s is live; %s", r.Backend, v.text), Wait
	case o.Obstacle != "":
		return r.Enter(Blocked, "the step has passed, and the next must wait: %s", o.Obstacle), Wait
	}
	return r.Take(r.Step + 1), Advance
}

// watch ends on time, whatever it has seen, since nothing waits to be published.
func (r Rollout) watch(o Observation, v verdict, now time.Time) Rollout {
	switch {
	case r.Promoted:
		return r.Enter(Done, "the watch was ended early; %s", v.text)
	case r.Baked >= r.Bake && o.Proof == Proven && v.passed:
		return r.Enter(Done, "the watch is over; %s", v.text)
	case r.Baked >= r.Bake && o.Proof == Proven:
		return r.Enter(Done, "the watch is over, and was inconclusive: %s", v.doubt)
	case now.Sub(r.CreatedAt) > time.Duration(r.Bake+r.Deadline):
		return r.Enter(Done, "the watch is over, and was inconclusive: only %s of %s were observed", time.Duration(r.Baked).Round(time.Second), r.Bake)
	case o.Proof != Proven:
		return r.Enter(Proving, "%s is not proven yet. %s", r.Release(), o.Gap)
	}
	return r.Enter(Baking, "%s", v.text)
}
