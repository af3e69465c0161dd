package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// A backend that changes during its trial is tried again, up to maxTrials times in all, and not after retryTrialsFor.
const (
	maxTrials      = 3
	retryTrialsFor = 15 * time.Second
)

// trials holds what one call has tried. A trial takes time, so it runs outside the writer's lock:
// the edit stops with a [trialsDue], the trial runs, and the edit starts again on the head of that moment.
type trials struct {
	fleet   *fleet.Fleet
	started time.Time
	done    map[side][]fleet.Tried // Oldest first.
	lookups lookups
	gaps    buildGaps
}

type side struct{ service, backend string }

// trialsDue is the error with which an edit asks for trials.
type trialsDue struct {
	sides    []side
	rollback bool
}

func (trialsDue) Error() string { return "a backend must be tried first" }

// writeAfterTrials runs an edit that answers a call, and the lookups, trials and builds that it asks for.
func (r *releaser) writeAfterTrials(ctx context.Context, req request, edit func(*head.Head, request) (*change, error)) error {
	req.trials = &trials{fleet: r.fleet, started: time.Now(), done: map[side][]fleet.Tried{}, lookups: lookups{}, gaps: buildGaps{}}
	var beforeLookups *head.Head
	for {
		err := r.writer.write(func(current *head.Head) (*change, error) { return edit(current, req) })
		if due, isDue := errors.AsType[lookupsDue](err); isDue {
			beforeLookups = r.writer.Head()
			maps.Copy(req.trials.lookups, r.lookUp(ctx, due.sides, due.timeout))
			if ctx.Err() != nil {
				return ctx.Err()
			}
			continue
		}
		if due, isDue := errors.AsType[buildsDue](err); isDue {
			readBuilds(ctx, r.fleet.Builds, due, req.trials.gaps)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			continue
		}
		due, isDue := errors.AsType[trialsDue](err)
		if !isDue {
			return err
		}

		if beforeLookups != nil {
			r.awaitNewEndpoints(ctx, beforeLookups, due.sides)
		}

		results := make([]fleet.Tried, len(due.sides))
		var trying sync.WaitGroup
		for i, side := range due.sides {
			trying.Go(func() { results[i] = r.fleet.Trials.Run(ctx, side.service, side.backend, due.rollback) })
		}
		trying.Wait()
		if ctx.Err() != nil {
			return ctx.Err()
		}

		for i, side := range due.sides {
			r.log.Info("backend tried", "service", side.service, "backend", side.backend, "actor", req.caller.Name, "result", results[i].String())
			req.trials.done[side] = append(req.trials.done[side], results[i])
			if req.trials.lookups[side] == nil {
				delete(req.trials.lookups, side) // The backend may have moved during its trial, so it is looked up again.
			}
		}
	}
}

// check refuses a draft if one of its targets has failed its trial, and otherwise adds the trials to it.
func (t *trials) check(current *head.Head, d *draft) error {
	due := trialsDue{rollback: d.Kind == release.Rollback}
	for _, move := range slices.Concat(d.Moves, d.reopened(current)) {
		if !needsTrial(current, d, move) {
			continue
		}
		target := side{move.Service, move.To}
		tried, counts := t.last(current, target)
		if !counts {
			due.sides = append(due.sides, target)
		} else if err := t.judge(current, d, tried); err != nil {
			return err
		}
	}

	if len(due.sides) > 0 {
		return due
	}
	return nil
}

// last returns a side's newest trial, or false if the side must be tried, or tried again.
func (t *trials) last(current *head.Head, target side) (fleet.Tried, bool) {
	earlier := t.done[target]
	if len(earlier) == 0 {
		return fleet.Tried{}, false
	}
	tried := earlier[len(earlier)-1]
	why := t.fleet.Trials.WhyOutdated(current, tried)
	if why == "" {
		return tried, true
	}
	tried.Gaps = append(tried.Gaps, why+" since")
	return tried, len(earlier) >= maxTrials || time.Since(t.started) >= retryTrialsFor
}

// needsTrial reports whether a move is the first to send users to a backend, and the config asks to try that.
func needsTrial(current *head.Head, d *draft, move release.Move) bool {
	if !sendsFirstUsers(current, d, move) {
		return false
	}
	if d.Kind == release.Rollback {
		return current.Config.Probes(move.Service)
	}
	return current.Config.TriesFirst(move.Service)
}

// sendsFirstUsers reports whether a move sends users to a backend that has none.
func sendsFirstUsers(current *head.Head, d *draft, move release.Move) bool {
	traffic := current.Traffic[move.Service]
	hasUsers := slices.ContainsFunc(append(traffic.Groups(), spec.AnyGroup), func(group string) bool { return traffic.In(group)[move.To] > 0 })
	return d.Changed && (!hasUsers || d.Maintenance != nil) // The end of maintenance brings the users back.
}

func (t *trials) judge(current *head.Head, d *draft, tried fleet.Tried) error {
	trial := tried.Trial
	switch {
	case trial.Outcome == release.NotTried:
		d.Warnings = append(d.Warnings, trial.String())
	case trial.Outcome == release.TrialPassed:
		for _, gap := range trial.Gaps {
			d.Warnings = append(d.Warnings, fmt.Sprintf("the trial of %s has a gap: %s", trial.Backend, gap))
		}
	case d.Kind != release.Rollback && trial.Passed == 0:
		return refuse(trial, "Check that "+trial.Backend+" runs, and that it answers the service's verify request")
	case d.Kind != release.Rollback:
		return refuse(trial, "Fix those instances, or take them out of "+trial.Backend)
	case !tried.SawBadAnswer: // Nothing is known against the backend, and a rollback may be urgent.
		d.Warnings = append(d.Warnings, trial.String())
	case trial.Passed == 0:
		return refuse(trial, "Start "+trial.Backend+" or fix it, and roll back again")
	case !t.fleet.Trials.Enough(current, trial):
		return refuse(trial, "That is under min_capacity; start or fix the rest of "+trial.Backend+", or add --force")
	default:
		d.Warnings = append(d.Warnings, trial.String())
	}
	d.Trials = append(d.Trials, trial)
	return nil
}

func refuse(trial release.Trial, advice string) error {
	problem := api.NotReady.Errorf("%s. Nothing changed, and no user was sent there. %s", trial, advice)
	problem.Trial = &trial
	return problem
}
