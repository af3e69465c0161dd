package control

import (
	"cmp"
	"context"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
)

// Verb is what an operator can tell a rollout.
type Verb string

// The verbs.
const (
	Pause   Verb = "pause"
	Resume  Verb = "resume"
	Promote Verb = "promote"
	Abort   Verb = "abort"
)

// Steer pauses, resumes, promotes or aborts a rollout. A repeat changes nothing.
func (ro *Rollouts) Steer(ctx context.Context, caller api.Grant, reference string, verb Verb, p api.SteerRollout) (rollout.Rollout, error) {
	ro.releaser.releases.evidence.refresh()
	found, err := ro.findToSteer(caller, reference, p.Service)
	if err != nil {
		return found, err
	}

	req := request{Options: stepOptions(found), caller: caller}
	req.Reason = cmp.Or(p.Reason, found.Note)
	req.Force = p.Force || found.Force
	if verb == Abort { // An abort inherits neither from the rollout's start.
		req.Reason = p.Reason
		req.Force = p.Force
	}
	if err := req.validate(); err != nil {
		return found, err
	}

	var steered *change
	err = ro.releaser.writeAfterTrials(ctx, req, func(current *head.Head, req request) (_ *change, err error) {
		steered, err = ro.steer(current, found, verb, req)
		return steered, err
	})
	if err != nil {
		return found, err
	}
	if steered != nil {
		ro.log.Info("rollout steered", "rollout", found.ID, "verb", verb, "actor", caller.Name, "reason", p.Reason)
	}
	return ro.rolloutLog.find(found.ID, "")
}

func (ro *Rollouts) findToSteer(caller api.Grant, reference, service string) (found rollout.Rollout, err error) {
	current := ro.releaser.writer.Head()
	if isLatest(reference) {
		if service, err = current.ResolveService(service); err != nil {
			return found, err
		}
	}
	if found, err = ro.rolloutLog.find(reference, service); err != nil {
		return found, err
	}
	return found, checkMayMove(current, caller, found.Service, "")
}

// steer returns the change that carries out a verb, or nil if that has been done already. It is part of an [edit].
func (ro *Rollouts) steer(current *head.Head, found rollout.Rollout, verb Verb, req request) (*change, error) {
	r, err := ro.stateIn(current, found)
	if err != nil {
		return nil, err
	}

	aborted := r.Phase == rollout.RollingBack || r.Phase == rollout.RolledBack
	switch {
	case verb == Abort && aborted, verb == Promote && r.Phase == rollout.Done:
		return nil, nil
	case !r.Phase.Underway():
		return nil, api.RolloutOver.Errorf("the %s of %s in %s is %s, so nothing changed (%s)", r.Kind, r.Backend, r.Service, r.Phase, r.Reason)
	case r.Kind == rollout.Watch && (verb == Pause || verb == Resume):
		return nil, api.Conflict.Errorf("this is a guard's watch on a switch, which has no steps; promote ends it, and abort rolls the switch back")
	case verb == Pause:
		r.Paused = true
		return rolloutProgress(current, r.Enter(rollout.Paused, "%s paused it", req.caller.Name)), nil
	case verb == Abort:
		req.draft = func(current *head.Head) (*draft, error) { return undoTraffic(current, current.State(), r.Service) }
		decided, err := ro.releaser.decide(current, req)
		return decided.change, err
	}
	return ro.resumeOrPromote(current, r, verb, req)
}

// stateIn returns a rollout as it stands under the writer's lock. It may have moved on since it was found.
func (ro *Rollouts) stateIn(current *head.Head, found rollout.Rollout) (rollout.Rollout, error) {
	if open := current.Rollouts[found.Service]; open != nil && open.ID == found.ID {
		return *open, nil
	}
	return ro.rolloutLog.find(found.ID, "")
}

// resumeOrPromote resumes or promotes a rollout.
func (ro *Rollouts) resumeOrPromote(current *head.Head, r rollout.Rollout, verb Verb, req request) (*change, error) {
	r.Paused = false
	step := r.Step
	if verb == Promote {
		r.Promoted = true
		step = r.Last()
	}

	// A step whose release has passed its deadline is published again.
	last, err := lastRelease(r, ro.releaser.history)
	if err != nil {
		return nil, err
	}
	timedOut := r.Kind == rollout.Gradual && last.Status == release.TimedOut
	if step != r.Step || timedOut {
		req.draft = func(current *head.Head) (*draft, error) { return stepDraft(current, r.Take(step)), nil }
		decided, err := ro.releaser.decide(current, req)
		return decided.change, err
	}

	if r.Phase == rollout.Paused {
		r = r.Enter(rollout.Baking, "%s let it go on", req.caller.Name)
	}
	return rolloutProgress(current, r), nil
}
