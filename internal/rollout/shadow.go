package rollout

import (
	"fmt"
	"time"

	"example.com/controlplane/internal/spec"
)

// InShadow reports whether the current step sends the backend copies of requests, and no user of the current wave.
func (r Rollout) InShadow() bool {
	if r.Shadow == 0 || r.Step == 0 {
		return false
	}
	_, weight := r.waveAndWeight(r.Step)
	return weight == 0
}

// StepBake returns the bake time of the current step.
func (r Rollout) StepBake() spec.Duration {
	if r.InShadow() {
		return r.Shadow
	}
	return r.Bake
}

// Reaches reports whether the proxies of a group send the backend users or copies, in the current step.
func (r Rollout) Reaches(group string) bool {
	return r.WeightIn(group) > 0 || (r.InShadow() && r.Covers(group))
}

// dropCopies starts the figures of the step after a shadow again, once no more copies can be among them.
// Envoy counts copies and users alike. A copy is answered or given up within hang_after of the step's proof.
func (r *Rollout) dropCopies(o Observation, now time.Time) (dropped bool) {
	if !r.CountsCopies || o.Proof != Proven {
		return false
	}
	if r.copiesEnd.IsZero() {
		r.copiesEnd = now.Add(time.Duration(r.Guard.HangAfter))
	}
	if o.Blind != "" || !o.Through.After(r.copiesEnd) {
		return false
	}

	r.CountsCopies = false
	r.clearProgress()
	r.clearWaveGroups()
	return true
}

// requestsAt names what the canary gets at a weight.
func requestsAt(weight uint32) string {
	if weight == 0 {
		return "copies"
	}
	return "requests"
}

// liveAgainst returns the old backend's count as it is compared with the canary's. In a shadow the canary gets only some of
// the requests, and they may be those that go wrong on both sides. So all of the old backend's bad outcomes are taken to be among them.
func (c *comparison) liveAgainst(canary, live count) count {
	if c.weight == 0 {
		live.all = min(live.all, canary.all)
	}
	return live
}

// canaryShare is the share of the compared requests that the canary should have, from 0 to 1.
func (c *comparison) canaryShare() float64 {
	if c.weight == 0 {
		return 0.5
	}
	return float64(c.weight) / 100
}

// describeCopies returns a clause about the backend that gets copies, or "".
func describeCopies(traffic spec.Traffic) string {
	shadow := traffic.Shadow()
	if shadow == "" {
		return ""
	}

	where := ""
	if group := traffic.Split.Mirror.Group; group != "" {
		where = " in " + group
	} else if !traffic.HasOnlyCopies(shadow) {
		where = " in the other groups"
	}
	return fmt.Sprintf(", while %s gets copies of requests%s and its answers to them reach no user", shadow, where)
}
