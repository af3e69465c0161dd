package control

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
)

const rolloutInterval = 500 * time.Millisecond

// rolloutDriver is the loop that advances the open rollouts, or rolls them back. It observes and decides outside the
// writer's lock. A decision that no longer holds under the lock is dropped, and the same metrics decide again in the next round.
type rolloutDriver struct {
	releaser *releaser
	evidence *Evidence
	fleet    *fleet.Fleet
	history  *history.History
	log      *slog.Logger

	memory map[string]rolloutMemory // By the id of an open rollout.
}

// rolloutMemory is what the driver keeps of a rollout from one round to the next.
type rolloutMemory struct {
	sample fleet.RolloutSample // The metrics up to here have been counted.
	series rollout.Series
}

// rolloutDecision is what one observation means for a rollout.
type rolloutDecision struct {
	before      *rollout.Rollout // As the head had it.
	movedLast   bool             // What [movedLast] said of that head.
	after       rollout.Rollout
	action      rollout.Action
	at          time.Time
	observation rollout.Observation
	sample      fleet.RolloutSample
	series      rollout.Series // With the observation added.
}

// holdsFor reports whether the rollout and its service's traffic are still as they were observed.
func (d *rolloutDecision) holdsFor(current *head.Head) bool {
	sameRollout := current.Rollouts[d.before.Service] == d.before
	return sameRollout && movedLast(current, *d.before) == d.movedLast
}

func (dr *rolloutDriver) run(ctx context.Context) {
	logError := loop.ErrorLogger(dr.log, "cannot advance a rollout")
	loop.Every(ctx, rolloutInterval, func() { logError(dr.round()) })
}

// round decides on each open rollout, and carries the decisions out.
func (dr *rolloutDriver) round() error {
	observed := dr.releaser.writer.Head()
	dr.forgetEnded(observed)
	if len(observed.Rollouts) == 0 {
		return nil
	}
	dr.evidence.refresh()

	var waiting []*rolloutDecision
	var err error
	for _, open := range observed.Rollouts {
		decision := dr.decide(observed, open)

		// The series is stored first, so that a reader who hears of the rollout's end finds all of it.
		// No decision rests on the series, so an error here holds nothing up.
		err = errors.Join(err, dr.extendSeries(decision))

		if decision.action == rollout.Wait {
			waiting = append(waiting, decision)
		} else {
			err = errors.Join(err, dr.releaseDecision(decision))
		}
	}
	for decisions := range slices.Chunk(waiting, history.MaxRolloutsPerCommit) {
		err = errors.Join(err, dr.saveProgress(decisions))
	}
	return err
}

func (dr *rolloutDriver) forgetEnded(current *head.Head) {
	open := make(map[string]rolloutMemory, len(current.Rollouts))
	for _, r := range current.Rollouts {
		open[r.ID] = dr.memory[r.ID]
	}
	dr.memory = open
}

func (dr *rolloutDriver) decide(observed *head.Head, open *rollout.Rollout) *rolloutDecision {
	d := &rolloutDecision{before: open, movedLast: movedLast(observed, *open), at: time.Now()}
	d.observation, d.sample = dr.observe(observed, *open, d.at)
	d.after, d.action = rollout.Next(*open, d.observation, d.at)

	if d.movedLast {
		d.after = d.after.Locate(observed.Traffic[open.Service], d.observation.Proof, d.observation.Gap)
	} else {
		d.after.Traffic = "" // An apply has removed the service.
	}
	return d
}

// releaseDecision makes the change that a decision asks for. If that fails, the same metrics decide again in the next round.
func (dr *rolloutDriver) releaseDecision(d *rolloutDecision) error {
	var warnings []string
	if d.action == rollout.RollBack {
		observed := dr.releaser.writer.Head()
		warnings = dr.releaser.lookUpWaysBack(observed.State().MovedTogether(observed.Traffic[d.before.Service].MovedIn))
	}

	holds := false
	err := dr.releaser.writer.write(func(current *head.Head) (*change, error) {
		holds = d.holdsFor(current) && !dr.lostWayBack(current, d)
		switch {
		case !holds:
			return nil, nil
		case d.action == rollout.Advance:
			return dr.advance(current, d.after)
		case d.action == rollout.MarkFailed:
			return markFailed(current, d.after), nil
		}
		return dr.rollBack(current, d.after, warnings)
	})
	if err == nil && holds {
		dr.remember(d)
	}
	return err
}

// lostWayBack reports whether a decision is a rollback that would do harm by now.
func (dr *rolloutDriver) lostWayBack(current *head.Head, d *rolloutDecision) bool {
	return d.action == rollout.RollBack && dr.fleet.Gate.WhyNoAutomaticRollback(current, d.before.Service) != ""
}

// movedLast reports whether a rollout's newest release is the last that moved its service's traffic.
func movedLast(current *head.Head, r rollout.Rollout) bool {
	return release.Version(current.Traffic[r.Service].MovedIn) == r.Release()
}

func (dr *rolloutDriver) advance(current *head.Head, r rollout.Rollout) (*change, error) {
	decided, err := dr.releaser.decide(current, request{
		Options: stepOptions(r),
		caller:  access.Server,
		draft:   func(current *head.Head) (*draft, error) { return stepDraft(current, r), nil },
	})
	return decided.change, err
}

// rollBack builds a guard's rollback. It ignores a freeze and min_capacity: those hold back changes that can wait,
// and here users are on a backend that has failed.
func (dr *rolloutDriver) rollBack(current *head.Head, r rollout.Rollout, warnings []string) (*change, error) {
	// The services that were switched with this one go back with it, if they can.
	services := []string{r.Service}
	for _, other := range current.State().MovedTogether(current.Traffic[r.Service].MovedIn) {
		if why := dr.fleet.Gate.WhyNoAutomaticRollback(current, other); why != "" {
			warnings = append(warnings, other+" stays where it is: "+why)
		} else if other != r.Service {
			services = append(services, other)
		}
	}

	d, err := retreat(current, services)
	if err != nil {
		return nil, err
	}
	d.rollouts = append(d.rollouts, r)
	d.Warnings = warnings
	d.cause = "the guard of " + r.Service + " rolled it back: " + r.Reason

	req := request{Options: stepOptions(r), caller: access.Server}
	req.Reason = r.Reason
	req.Force = false
	if err := d.build(current, req); err != nil {
		return nil, err
	}
	return dr.releaser.toChange(d)
}

// markFailed ends a rollout whose backend has failed and keeps its traffic. If that backend is live, it is marked,
// so that no later rollback takes it for a good one. In a split the old backend is live, and has not failed.
func markFailed(current *head.Head, r rollout.Rollout) *change {
	c := &change{next: current.Copy()}
	if current.Traffic[r.Service].Split == nil {
		c.next.Traffic = c.next.State().MarkBad(r.Service).Traffic
	}
	c.setRollout(r)
	return c
}

// saveProgress stores the decisions that publish nothing, in one commit.
func (dr *rolloutDriver) saveProgress(decisions []*rolloutDecision) error {
	err := dr.releaser.writer.write(func(current *head.Head) (*change, error) {
		decisions = slices.DeleteFunc(decisions, func(d *rolloutDecision) bool { return !d.holdsFor(current) })
		rollouts := make([]rollout.Rollout, len(decisions))
		for i, d := range decisions {
			rollouts[i] = d.after
		}
		return rolloutProgress(current, rollouts...), nil
	})
	if err != nil {
		return err
	}
	for _, d := range decisions {
		dr.remember(d)
	}
	return nil
}

// remember records that a decision's metrics have been counted.
func (dr *rolloutDriver) remember(d *rolloutDecision) {
	dr.memory[d.before.ID] = rolloutMemory{sample: d.sample, series: d.series}
}
