package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
// the edit stops with a [trialDue], the trial runs, and the edit starts again on the head of that moment.
type trials struct {
	fleet   *fleet.Fleet
	started time.Time
	done    map[side][]fleet.Tried // Oldest first.
}

type side struct{ service, backend string }

// trialDue is the error with which an edit asks for a trial.
type trialDue struct {
	side
	rollback bool
}

func (due trialDue) Error() string {
	return due.backend + " of " + due.service + " must be tried first"
}

// writeAfterTrials runs an edit that answers a call, and the trials that it asks for.
func (r *releaser) writeAfterTrials(ctx context.Context, req request, edit func(*head.Head, request) (*change, error)) error {
	req.trials = &trials{fleet: r.fleet, started: time.Now(), done: map[side][]fleet.Tried{}}
	for {
		err := r.writer.write(func(current *head.Head) (*change, error) { return edit(current, req) })
		due, isDue := errors.AsType[trialDue](err)
		if !isDue {
			return err
		}

		tried := r.fleet.Trials.Run(ctx, due.service, due.backend, due.rollback)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		r.log.Info("backend tried", "service", due.service, "backend", due.backend, "actor", req.caller.Name, "result", tried.String())
		req.trials.done[due.side] = append(req.trials.done[due.side], tried)
	}
}

// check refuses a draft whose target has failed its trial, and otherwise adds the trial to it.
func (t *trials) check(current *head.Head, d *draft) error {
	for _, move := range d.Moves {
		if !needsTrial(current, d, move) {
			continue
		}

		due := trialDue{side{move.Service, move.To}, d.Kind == release.Rollback}
		earlier := t.done[due.side]
		if len(earlier) == 0 {
			return due
		}
		tried := earlier[len(earlier)-1]
		if why := t.fleet.Trials.WhyOutdated(current, tried); why != "" {
			if len(earlier) < maxTrials && time.Since(t.started) < retryTrialsFor {
				return due
			}
			tried.Gaps = append(tried.Gaps, why+" since")
		}

		if err := t.judge(current, d, tried); err != nil {
			return err
		}
	}
	return nil
}

// needsTrial reports whether a move is the first to send users to a backend, and the config asks to try that.
func needsTrial(current *head.Head, d *draft, move release.Move) bool {
	traffic := current.Traffic[move.Service]
	hasUsers := slices.ContainsFunc(append(traffic.Groups(), spec.AnyGroup), func(group string) bool { return traffic.In(group)[move.To] > 0 })
	if !d.Changed || hasUsers {
		return false
	}
	if d.Kind == release.Rollback {
		return current.Config.Probes(move.Service)
	}
	return current.Config.TriesFirst(move.Service)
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
	case d.Kind != release.Rollback:
		return refuse(trial, "Mend those instances, or take them out of "+trial.Backend)
	case !tried.SawBadAnswer: // Nothing is known against the backend, and a rollback may be urgent.
		d.Warnings = append(d.Warnings, trial.String())
	case trial.Passed == 0:
		return refuse(trial, "Start "+trial.Backend+", and roll back again")
	case !t.fleet.Trials.Enough(current, trial):
		return refuse(trial, "That is under min_capacity; start the rest of "+trial.Backend+", or add --force")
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
