package control

import (
	"cmp"
	"fmt"
	"time"

	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
)

// observe gathers all that [rollout.Next] decides by. It returns the sample that the next observation starts from.
func (dr *rolloutDriver) observe(h *head.Head, r rollout.Rollout, now time.Time) (rollout.Observation, fleet.RolloutSample) {
	sample := dr.memory[r.ID].sample
	o := rollout.Observation{Through: now}
	last, err := lastRelease(r, dr.history)
	if err != nil {
		o.Gap = err.Error()
	} else {
		o.Proof, o.Gap = proofOf(r, last)
	}
	if r.Phase == rollout.RollingBack {
		return o, sample
	}
	if !movedLast(h, r) {
		o.Proof, o.Gap = rollout.Disproven, "an apply has removed the service"
		return o, sample
	}

	o.NoWayBack = dr.whyNoWayBack(h, r)
	o.Checks = dr.checks.results(h, r, o.Proof, cmp.Or(last.CreatedAt, r.CreatedAt))
	o.Obstacle = dr.obstacleToNextStep(h, r)
	sample = dr.fleet.Metrics.ObserveRollout(h, r, sample, now, &o)
	if h.State().InMaintenance(r.Service) { // Time with no users shows nothing, with a guard or without.
		o.Blind = r.Service + " is in maintenance, so no user reaches it"
		o.Warming = false
	}
	return o, sample
}

// whyNoWayBack says why a guard's rollback would do harm, or returns "". The services of one switch all go back, or none.
// Those of a gradual rollout each have an observation of their own.
func (dr *rolloutDriver) whyNoWayBack(h *head.Head, r rollout.Rollout) string {
	if why := dr.fleet.Gate.WhyNoAutomaticRollback(h, r.Service); why != "" || r.Kind != rollout.Watch {
		return why
	}
	for _, other := range goingBackWith(h, []rollout.Rollout{r}) {
		if why := dr.fleet.Gate.WhyNoAutomaticRollback(h, other); why != "" {
			return fmt.Sprintf("%s, and %s was switched together with %s", why, other, r.Service)
		}
	}
	return ""
}

// proofOf says how a rollout's newest release stands in the store, and what it lacks.
func proofOf(r rollout.Rollout, last release.Release) (rollout.Proof, string) {
	switch {
	case last.Status.Succeeded():
		return rollout.Proven, ""
	case last.Status == release.Pending:
		return rollout.Unproven, last.Hint
	case r.Phase == rollout.RollingBack:
		return rollout.Disproven, last.Hint
	case last.Status == release.TimedOut:
		return rollout.Unproven, last.Hint + ` It has passed its deadline; "controlplane rollout resume" publishes it again.`
	}
	return rollout.Disproven, unreachedProblem(last).Detail
}

func (dr *rolloutDriver) obstacleToNextStep(h *head.Head, r rollout.Rollout) string {
	if r.Step == r.Last() {
		return ""
	}
	if h.Freeze != nil {
		return "releases are frozen"
	}
	next := h.State().Shift(r.Service, r.From, r.Take(r.Step+1).Split(), h.NextGeneration())
	if problem := dr.fleet.Gate.Check(h, r.Service, next.Traffic[r.Service]); problem != nil && !r.Force {
		return problem.Detail
	}
	return ""
}

// extendSeries sets a decision's series: the rollout's series so far, with the observation added.
// It stores the series at each new point, and when the phase changes.
func (dr *rolloutDriver) extendSeries(d *rolloutDecision) error {
	id := d.before.ID
	memory := dr.memory[id]
	if memory.series.Points == nil {
		stored, err := dr.history.Series(id)
		if err != nil {
			return err
		}
		memory.series = stored
		dr.memory[id] = memory // If the decision is dropped, its observation must not be read back from the store.
	}

	series, beganPoint := memory.series.Add(d.at, *d.before, d.observation)
	d.series = series

	switch {
	case d.before.Phase != d.after.Phase:
		return dr.history.SaveSeries(id, series)
	case beganPoint:
		complete := series
		complete.Points = series.Points[:len(series.Points)-1] // The new point has seen too little to show.
		return dr.history.SaveSeries(id, complete)
	}
	return nil
}
