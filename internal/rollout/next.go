package rollout

import (
	"slices"
	"time"

	"example.com/controlplane/internal/spec"
)

// maxObservationGap is the longest time between two observations that still counts as observed.
const maxObservationGap = 5 * time.Second

// Observation is what was seen since the last call of [Next].
type Observation struct {
	Proof Proof
	Gap   string // What keeps the release from being proven.

	Canary, Live spec.Metrics                // Of the current wave's proxies.
	Groups       map[string]GroupObservation // Of each group that has the canary, the earlier waves included.
	Through      time.Time                   // All those groups' proxies have reported up to this time, unless Blind is set.
	Blind        string                      // Which proxy has not reported, or "".
	Warming      bool                        // The measuring has only just begun.
	Copies       bool                        // The canary's metrics may count copies of requests.
	UsualCut     float64                     // The share of the old backend's requests that were ever cut short.

	Checks []CheckResult // The newest result of each of the guard's own checks.

	Obstacle  string // Why the next step cannot be published now, or "".
	NoWayBack string // Why a rollback would do harm now, or "".

	WrongBuild       string // How the backend differs from the rollout's revision, or "".
	UnconfirmedBuild string // Why the builds are not known well enough to go on, or "".

	waitsFor *Rollout // Another of its set, which has not passed the step.
}

// Proof is the state of a rollout's newest release.
type Proof int

// The states of a proof.
const (
	Unproven Proof = iota
	Proven
	Disproven // The release has failed or was replaced, and will never be proven.
)

// Action is what to do with the traffic.
type Action int

// The actions.
const (
	Wait       Action = iota
	Advance           // Publish the rollout's new step.
	RollBack          // Send all traffic back to the old backend.
	MarkFailed        // The traffic stays on a backend that has failed. Record that failure.
)

// Next returns the rollout after an observation, and what must be published to make that rollout true.
func Next(r Rollout, o Observation, now time.Time) (Rollout, Action) {
	switch {
	case r.Phase.Final():
		return r, Wait
	case r.Phase == RollingBack:
		return r.awaitRollback(o), Wait
	case o.Proof == Disproven:
		return r.Enter(Failed, "%s", o.Gap), Wait
	}

	r.countBakeTime(o, now)
	v := r.judgeChecks(o, r.judge(o))

	switch {
	case o.WrongBuild != "":
		return r.fail(o, verdict{failed: true, summary: o.WrongBuild})
	case v.failed:
		return r.fail(o, v)
	case r.Kind == Watch:
		return r.watch(o, v, now), Wait
	}

	if r.dropCopies(o, now) {
		return r, Wait // The verdict was on figures that are gone.
	}
	return r.proceed(o, v)
}

func (r Rollout) awaitRollback(o Observation) Rollout {
	switch o.Proof {
	case Proven:
		return r.Enter(RolledBack, "%s", r.Reason)
	case Disproven:
		return r.Enter(Failed, "%s; its rollback, %s, was not proven, so the fleet may be mixed. %s", r.Reason, r.Release(), o.Gap)
	}
	return r
}

// fail rolls back a backend that the guard has failed, if a rollback is wanted and safe.
func (r Rollout) fail(o Observation, v verdict) (Rollout, Action) {
	switch {
	case r.Hold:
		return r.Enter(Failed, "%s. It was not rolled back: on_failure is hold", v.summary), MarkFailed
	case o.NoWayBack != "":
		return r.Enter(Failed, "%s. It was not rolled back: %s", v.summary, o.NoWayBack), MarkFailed
	}
	return r.Enter(RollingBack, "%s", v.summary), RollBack
}

// countBakeTime adds the time in which the step was proven, not paused, and observed on every proxy.
func (r *Rollout) countBakeTime(o Observation, now time.Time) {
	observed := o.Blind == "" && now.Sub(r.observedAt) <= maxObservationGap
	counts := observed && o.Proof == Proven && !r.Paused
	if !counts {
		r.countedUntil = now
	} else if o.Through.After(r.countedUntil) {
		elapsed := spec.Duration(o.Through.Sub(r.countedUntil))
		r.Baked = min(r.StepBake(), r.Baked+elapsed)
		r.countedUntil = o.Through
	}

	r.observedAt = now
	if o.Proof != Proven {
		// The proof will come at an unknown time before a later observation, so the time until then must not count.
		r.observedAt = time.Time{}
	}
}

// proceed takes a gradual rollout that has not failed as far as it may go. The first case that applies decides.
func (r Rollout) proceed(o Observation, v verdict) (Rollout, Action) {
	switch {
	case r.Paused:
		return r.Enter(Paused, "it waits for resume, promote or abort; %s", v.summary), Wait
	case o.Proof != Proven:
		return r.Enter(Proving, "%s is not proven yet. %s", r.Release(), o.Gap), Wait
	case o.UnconfirmedBuild != "":
		return r.Enter(Inconclusive, "%s", o.UnconfirmedBuild), Wait
	case r.Promoted:
		return r.Enter(Done, "it was promoted, and %s is live", r.Backend), Wait
	case o.Blind != "" && o.Warming:
		return r.Enter(Baking, "it waits for the first figures"), Wait
	case o.Blind != "":
		return r.Enter(Inconclusive, "the bake time stands still: %s", o.Blind), Wait
	case r.CountsCopies:
		return r.Enter(Baking, "it waits for the shadow's last copies, and will then count users' requests alone"), Wait
	case r.Baked < r.StepBake() && !v.sharedOutage:
		return r.Enter(Baking, "%s", v.summary), Wait
	case !v.passed:
		return r.Enter(Inconclusive, "%s", v.whyNotPassed), Wait
	case v.awaitsCheck != "":
		return r.Enter(Baking, "%s", v.awaitsCheck), Wait
	case o.waitsFor != nil:
		return r.Enter(o.waitsFor.Phase, "it has passed this step, and waits for %s: %s", o.waitsFor.Service, o.waitsFor.Reason), Wait
	case !r.Stopped && slices.Contains(r.PauseAt, int(r.Weight)):
		r.Paused = true
		r.Stopped = true
		return r.proceed(o, v)
	case r.Step == r.Last():
		return r.Enter(Done, "%s is live; %s", r.Backend, v.summary), Wait
	case o.Obstacle != "":
		return r.Enter(Blocked, "the step has passed, and the next must wait: %s", o.Obstacle), Wait
	}
	return r.Take(r.Step + 1), Advance
}

// watch ends on time, whatever it has seen, since nothing waits to be published.
func (r Rollout) watch(o Observation, v verdict, now time.Time) Rollout {
	isOver := r.Baked >= r.Bake && o.Proof == Proven && v.awaitsCheck == ""
	isOverdue := now.Sub(r.CreatedAt) > time.Duration(r.Bake+r.Deadline)
	switch {
	case r.Promoted:
		return r.Enter(Done, "the watch was ended early; %s", v.summary)
	case isOver && v.passed:
		return r.Enter(Done, "%s%s", watchPassed, v.summary)
	case isOver:
		return r.Enter(Done, "the watch is over, and was inconclusive: %s", v.whyNotPassed)
	case isOverdue && r.Baked >= r.Bake && v.awaitsCheck != "":
		return r.Enter(Done, "the watch is over, and was inconclusive: %s", v.awaitsCheck)
	case isOverdue:
		observed := time.Duration(r.Baked).Round(time.Second)
		return r.Enter(Done, "the watch is over, and was inconclusive: only %s of %s were observed", observed, r.Bake)
	case o.Proof != Proven:
		return r.Enter(Proving, "%s is not proven yet. %s", r.Release(), o.Gap)
	}
	return r.Enter(Baking, "%s", v.summary)
}
