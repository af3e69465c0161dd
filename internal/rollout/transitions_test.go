package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/spec"
)

func TestEveryTransitionOfNext(t *testing.T) {
	now := time.Unix(1e9, 0)
	served := func(requests, errors int64) spec.Metrics {
		return spec.Metrics{Started: requests, Requests: requests, Errors: errors}
	}
	slow := served(1000, 0)
	slow.Latency.Record(2*time.Second, 1000)

	// What can be observed.
	var (
		unproven  = Observation{Gap: "edge-1 has not ACKed"}
		disproven = Observation{Proof: Disproven, Gap: "edge-1 sent a NACK"}
		healthy   = Observation{Proof: Proven, Canary: served(1000, 0), Live: served(9000, 0)}
		failing   = Observation{Proof: Proven, Canary: served(1000, 500), Live: served(9000, 0)}
		outage    = Observation{Proof: Proven, Canary: served(1000, 500), Live: served(9000, 4500)}
		quiet     = Observation{Proof: Proven, Canary: served(5, 0)}
	)

	// How a rollout can differ from one at the start of its first step.
	type changes []func(*Rollout)
	in := func(phase Phase) func(*Rollout) {
		return func(r *Rollout) { *r = r.Enter(phase, "as before") }
	}
	var (
		baked     = func(r *Rollout) { r.Baked = r.Bake }
		lastStep  = func(r *Rollout) { *r = r.Take(r.Last()) }
		paused    = func(r *Rollout) { r.Paused = true }
		promoted  = func(r *Rollout) { r.Promoted = true }
		hold      = func(r *Rollout) { r.Hold = true }
		pauseAt10 = func(r *Rollout) { r.PauseAt = []int{10} }
		resumed   = func(r *Rollout) { r.Stopped = true }
		noGuard   = func(r *Rollout) { r.Guard = nil }
		maxP99    = func(r *Rollout) { r.Guard.MaxP99 = spec.Duration(time.Second) }
		overdue   = func(r *Rollout) { r.CreatedAt = now.Add(-time.Hour) }
		watch     = func(r *Rollout) {
			r.Kind = Watch
			r.Steps = []int{100}
			*r = r.Take(1)
		}
	)

	for name, c := range map[string]struct {
		given  changes
		seen   Observation
		phase  Phase
		action Action
		reason string
	}{
		"done is final":        {given: changes{in(Done)}, seen: failing, phase: Done, reason: "as before"},
		"rolled back is final": {given: changes{in(RolledBack)}, seen: disproven, phase: RolledBack, reason: "as before"},
		"failed is final":      {given: changes{in(Failed)}, seen: healthy, phase: Failed, reason: "as before"},
		"a dry run is final":   {given: changes{in(DryRun)}, seen: healthy, phase: DryRun, reason: "as before"},

		"a rollback is proven":  {given: changes{in(RollingBack)}, seen: healthy, phase: RolledBack, reason: "as before"},
		"a rollback is awaited": {given: changes{in(RollingBack)}, seen: unproven, phase: RollingBack, reason: "as before"},
		"a rollback is disproven": {
			given: changes{in(RollingBack)}, seen: disproven,
			phase: Failed, reason: "as before; its rollback, v2, was not proven, so the fleet may be mixed. edge-1 sent a NACK",
		},

		"a step is disproven": {seen: disproven, phase: Failed, reason: "edge-1 sent a NACK"},
		"a step is unproven":  {given: changes{baked}, seen: unproven, phase: Proving, reason: "v2 is not proven yet. edge-1 has not ACKed"},

		"errors roll back": {
			seen:  failing,
			phase: RollingBack, action: RollBack,
			reason: "500 of 1000 requests to green failed (50%; the limit is 1%), against 0 of 9000 to blue",
		},
		"cut requests roll back": {
			seen:  Observation{Proof: Proven, Canary: spec.Metrics{Started: 1000, Cut: 500}, Live: served(9000, 0)},
			phase: RollingBack, action: RollBack, reason: "were cut short or hang",
		},
		"slow requests roll back": {
			given: changes{maxP99, lastStep}, seen: Observation{Proof: Proven, Canary: slow},
			phase: RollingBack, action: RollBack, reason: "took over 1s",
		},
		"errors roll back during a pause": {given: changes{paused}, seen: failing, phase: RollingBack, action: RollBack, reason: "failed"},
		"errors roll back before the proof": {
			seen:  Observation{Canary: failing.Canary, Live: failing.Live},
			phase: RollingBack, action: RollBack, reason: "failed",
		},
		"hold prevents the rollback": {
			given: changes{hold}, seen: failing,
			phase: Failed, action: MarkFailed, reason: "not rolled back: on_failure is hold",
		},
		"there is no way back": {
			seen:  Observation{Proof: Proven, Canary: failing.Canary, Live: failing.Live, NoWayBack: "blue is down"},
			phase: Failed, action: MarkFailed, reason: "not rolled back: blue is down",
		},

		"a pause holds a passed step": {given: changes{baked, paused}, seen: healthy, phase: Paused, reason: "it waits for resume"},
		"a promotion is proven":       {given: changes{promoted}, seen: quiet, phase: Done, reason: "it was promoted, and green is live"},
		"a promotion is unproven":     {given: changes{promoted}, seen: unproven, phase: Proving, reason: "not proven yet"},
		"the first metrics are awaited": {
			seen:  Observation{Proof: Proven, Blind: "edge-1 is silent", Warming: true},
			phase: Baking, reason: "it waits for the first figures",
		},
		"a proxy sends no metrics": {
			given: changes{baked}, seen: Observation{Proof: Proven, Canary: healthy.Canary, Blind: "edge-1 is silent"},
			phase: Inconclusive, reason: "the bake time stands still: edge-1 is silent",
		},
		"the bake time runs":    {seen: healthy, phase: Baking, reason: "0 of 1000 requests to green failed"},
		"both sides are broken": {given: changes{baked}, seen: outage, phase: Inconclusive, reason: "both sides are over the limit"},
		"too few requests":      {given: changes{baked}, seen: quiet, phase: Inconclusive, reason: "green has had 5 of the 100 requests"},
		"too few requests to be sure": {
			given: changes{baked}, seen: Observation{Proof: Proven, Canary: served(100, 1)},
			phase: Inconclusive, reason: "too little traffic to rule out",
		},
		"a little over the limit": {
			given: changes{baked}, seen: Observation{Proof: Proven, Canary: served(100, 2)},
			phase: Inconclusive, reason: "not yet surely at fault",
		},
		"pause_at stops a passed step": {given: changes{baked, pauseAt10}, seen: healthy, phase: Paused, reason: "it waits for resume"},
		"pause_at stops only once": {
			given: changes{baked, pauseAt10, resumed}, seen: healthy,
			phase: Proving, action: Advance, reason: "the step is published",
		},
		"the next step is blocked": {
			given: changes{baked}, seen: Observation{Proof: Proven, Canary: healthy.Canary, Obstacle: "frozen"},
			phase: Blocked, reason: "the next must wait: frozen",
		},
		"a step passes":               {given: changes{baked}, seen: healthy, phase: Proving, action: Advance, reason: "is published"},
		"a step passes with no guard": {given: changes{baked, noGuard}, seen: failing, phase: Proving, action: Advance, reason: "is published"},
		"the last step passes":        {given: changes{lastStep, baked}, seen: healthy, phase: Done, reason: "green is live; 0 of 1000"},

		"a watch is unproven":     {given: changes{watch, baked}, seen: unproven, phase: Proving, reason: "not proven yet"},
		"a watch runs":            {given: changes{watch}, seen: healthy, phase: Baking, reason: "0 of 1000"},
		"a watch rolls back":      {given: changes{watch}, seen: failing, phase: RollingBack, action: RollBack, reason: "500 of 1000"},
		"a watch is ended early":  {given: changes{watch, promoted}, seen: healthy, phase: Done, reason: "the watch was ended early"},
		"a watch passes":          {given: changes{watch, baked}, seen: healthy, phase: Done, reason: "the watch is over; 0 of 1000"},
		"a watch saw too little":  {given: changes{watch, baked}, seen: quiet, phase: Done, reason: "was inconclusive: too little traffic"},
		"a watch ran out of time": {given: changes{watch, overdue}, seen: unproven, phase: Done, reason: "only 0s of 1m0s were observed"},
	} {
		t.Run(name, func(t *testing.T) {
			before := begin(t, Plan{Bake: spec.Duration(time.Minute), Guard: new(spec.DefaultGuard)})
			before.CreatedAt = now
			for _, change := range c.given {
				change(&before)
			}

			after, action := Next(before, c.seen, now)

			assert.Equal(t, c.phase, after.Phase)
			assert.Equal(t, c.action, action)
			assert.Contains(t, after.Reason, c.reason)
			assert.Equal(t, c.phase == Paused, after.Paused)
			if c.action == Advance {
				assert.Equal(t, before.Step+1, after.Step)
				assert.Zero(t, after.Baked)
				assert.Zero(t, after.Canary)
			} else {
				assert.Equal(t, before.Step, after.Step)
			}
		})
	}
}
