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

	checks *checkRunner
	memory map[string]rolloutMemory // By the id of an open rollout.
	builds rolloutBuilds
}

// rolloutMemory is what the driver keeps of a rollout from one round to the next.
type rolloutMemory struct {
	sample fleet.RolloutSample // The metrics up to here have been counted.
	series rollout.Series
}

// setDecision is what one round means for the rollouts that move together. Most sets have one.
type setDecision struct {
	rollouts []*rolloutDecision
	action   rollout.Action
}

// rolloutDecision is what one observation means for a rollout.
type rolloutDecision struct {
	before      *rollout.Rollout // As the head had it.
	movedLast   bool             // What [movedLast] said of that head.
	after       rollout.Rollout
	at          time.Time
	observation rollout.Observation
	sample      fleet.RolloutSample
	series      rollout.Series // With the observation added.
}

// holdsFor reports whether the rollouts and their services' traffic are still as they were observed.
func (s setDecision) holdsFor(current *head.Head) bool {
	return !slices.ContainsFunc(s.rollouts, func(d *rolloutDecision) bool {
		return current.Rollouts[d.before.Service] != d.before || movedLast(current, *d.before) != d.movedLast
	})
}

func (s setDecision) after() []rollout.Rollout {
	set := make([]rollout.Rollout, len(s.rollouts))
	for i, d := range s.rollouts {
		set[i] = d.after
	}
	return set
}

func (dr *rolloutDriver) run(ctx context.Context) {
	dr.checks = &checkRunner{ctx: ctx, runs: map[checkKey]*checkRun{}}
	defer dr.checks.running.Wait()

	awaitReads := dr.builds.start(ctx, dr.fleet)
	defer awaitReads()

	logError := loop.ErrorLogger(dr.log, "cannot advance a rollout")
	loop.Every(ctx, rolloutInterval, func() { logError(dr.round()) })
}

// round decides on each open rollout, and carries the decisions out.
func (dr *rolloutDriver) round() error {
	observed := dr.releaser.writer.Head()
	dr.forgetEnded(observed)
	dr.checks.forgetEnded(observed)
	if len(observed.Rollouts) == 0 {
		return nil
	}
	dr.evidence.refresh()

	var waiting []setDecision
	var err error
	for _, set := range observed.RolloutSets() {
		decision := dr.decide(observed, set)

		// The series is stored first, so that a reader who hears of the rollout's end finds all of it.
		// No decision rests on the series, so an error here holds nothing up.
		for _, d := range decision.rollouts {
			err = errors.Join(err, dr.extendSeries(d))
		}

		if decision.action == rollout.Wait {
			waiting = append(waiting, decision)
		} else {
			err = errors.Join(err, dr.releaseDecision(decision))
		}
	}
	for _, decisions := range perCommit(waiting) {
		err = errors.Join(err, dr.saveProgress(decisions))
	}
	return err
}

// perCommit divides decisions into batches that each fit into a commit. It keeps each set whole.
func perCommit(decisions []setDecision) [][]setDecision {
	var batches [][]setDecision
	room := 0
	for _, decision := range decisions {
		if len(decision.rollouts) > room {
			batches = append(batches, nil)
			room = history.MaxRolloutsPerCommit
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], decision)
		room -= len(decision.rollouts)
	}
	return batches
}

func (dr *rolloutDriver) forgetEnded(current *head.Head) {
	open := make(map[string]rolloutMemory, len(current.Rollouts))
	for _, r := range current.Rollouts {
		open[r.ID] = dr.memory[r.ID]
	}
	dr.memory = open
}

func (dr *rolloutDriver) decide(observed *head.Head, set []*rollout.Rollout) setDecision {
	now := time.Now()
	var decision setDecision
	var before []rollout.Rollout
	var observations []rollout.Observation
	for _, open := range set {
		d := &rolloutDecision{before: open, movedLast: movedLast(observed, *open), at: now}
		d.observation, d.sample = dr.observe(observed, *open, now)
		decision.rollouts = append(decision.rollouts, d)
		before = append(before, *open)
		observations = append(observations, d.observation)
	}

	var after []rollout.Rollout
	after, decision.action = dr.builds.next(observed, before, observations, now)

	for i, d := range decision.rollouts {
		d.after = after[i]
		if d.movedLast {
			d.after = d.after.Locate(observed.Traffic[d.before.Service], d.observation.Proof, d.observation.Gap)
		} else {
			d.after.Traffic = "" // An apply has removed the service.
			d.after.Shares = nil
		}
	}
	return decision
}

// releaseDecision makes the change that a decision asks for. If that fails, the same metrics decide again in the next round.
func (dr *rolloutDriver) releaseDecision(d setDecision) error {
	set := d.after()
	var warnings []string
	if d.action == rollout.RollBack {
		warnings = dr.releaser.lookUpWaysBack(goingBackWith(dr.releaser.writer.Head(), set))
	}

	holds := false
	err := dr.releaser.writer.write(func(current *head.Head) (*change, error) {
		holds = d.holdsFor(current) && !dr.lostWayBack(current, d)
		switch {
		case !holds:
			return nil, nil
		case d.action == rollout.Advance:
			return dr.advance(current, set)
		case d.action == rollout.MarkFailed:
			return markFailed(current, set), nil
		}
		return dr.rollBack(current, set, warnings)
	})
	if err == nil && holds {
		dr.remember(d)
	}
	return err
}

// lostWayBack reports whether a decision is a rollback that would do harm by now.
func (dr *rolloutDriver) lostWayBack(current *head.Head, d setDecision) bool {
	hasNoWayBack := func(d *rolloutDecision) bool {
		return dr.whyNoWayBack(current, *d.before) != ""
	}
	return d.action == rollout.RollBack && slices.ContainsFunc(d.rollouts, hasNoWayBack)
}

// movedLast reports whether a rollout's newest release is the last that moved its service's traffic.
func movedLast(current *head.Head, r rollout.Rollout) bool {
	return release.Version(current.Traffic[r.Service].MovedIn) == r.Release()
}

func (dr *rolloutDriver) advance(current *head.Head, set []rollout.Rollout) (*change, error) {
	decided, err := dr.releaser.decide(current, request{
		Options: stepOptions(set[0]),
		caller:  access.Server,
		draft:   func(current *head.Head) (*draft, error) { return stepDraft(current, set), nil },
	})
	return decided.change, err
}

// rollBack builds a guard's rollback. It ignores a freeze and min_capacity: those hold back changes that can wait,
// and here users are on a backend that has failed.
func (dr *rolloutDriver) rollBack(current *head.Head, set []rollout.Rollout, warnings []string) (*change, error) {
	r := set[0]
	d, err := retreat(current, goingBackWith(current, set))
	if err != nil {
		return nil, err
	}
	d.rollouts = set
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

// markFailed ends rollouts whose backends keep their traffic after a failure. A backend that is live is marked,
// so that no later rollback takes it for a good one. In a split the old backend is live, and has not failed.
func markFailed(current *head.Head, set []rollout.Rollout) *change {
	c := &change{next: current.Copy()}
	for _, r := range set {
		if current.Traffic[r.Service].Split == nil {
			c.next.Traffic = c.next.State().MarkBad(r.Service).Traffic
		}
		c.setRollout(r)
	}
	return c
}

// saveProgress stores the decisions that publish nothing, in one commit.
func (dr *rolloutDriver) saveProgress(decisions []setDecision) error {
	err := dr.releaser.writer.write(func(current *head.Head) (*change, error) {
		decisions = slices.DeleteFunc(decisions, func(d setDecision) bool { return !d.holdsFor(current) })
		var rollouts []rollout.Rollout
		for _, d := range decisions {
			rollouts = append(rollouts, d.after()...)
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
func (dr *rolloutDriver) remember(decision setDecision) {
	for _, d := range decision.rollouts {
		dr.memory[d.before.ID] = rolloutMemory{sample: d.sample, series: d.series}
	}
}
