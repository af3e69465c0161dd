package control

import (
	"cmp"
	"context"
	"slices"
	"time"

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

	req := steerRequest(found, caller, verb, p)
	if err := req.validate(); err != nil {
		return found, err
	}

	intervention := rollout.Intervention{At: time.Now().UTC(), Verb: string(verb), Actor: caller.Name, Reason: p.Reason}
	var steered *change
	err = ro.releaser.writeAfterTrials(ctx, req, func(current *head.Head, req request) (_ *change, err error) {
		steered, err = ro.steer(current, found, intervention, req)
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

func steerRequest(r rollout.Rollout, caller api.Grant, verb Verb, p api.SteerRollout) request {
	req := request{Options: stepOptions(r), caller: caller}
	req.Reason = cmp.Or(p.Reason, r.Note)
	req.Force = p.Force || r.Force
	if verb == Abort { // An abort inherits neither from the rollout's start.
		req.Reason = p.Reason
		req.Force = p.Force
	}
	return req
}

func (ro *Rollouts) findToSteer(caller api.Grant, reference, service string) (found rollout.Rollout, err error) {
	current := ro.releaser.writer.Head()
	if isLatest(reference) && service == "" {
		if service, err = current.ResolveService(service); err != nil {
			return found, err
		}
	}
	if found, err = ro.rolloutLog.find(reference, service); err != nil {
		return found, err
	}
	return found, checkMayMoveAll(current, caller, found)
}

func checkMayMoveAll(current *head.Head, caller api.Grant, r rollout.Rollout) error {
	for _, service := range r.Services() {
		if err := checkMayMove(current, caller, service, ""); err != nil {
			return err
		}
	}
	return nil
}

// steering is what a verb would do to a set of rollouts. It has progress, or a draft, or neither if that has been done already.
type steering struct {
	moves    []string                         // The caller's token must cover these. The abort of a watch can move other services than its own.
	approves []rollout.Rollout                // The caller must be an approver of these.
	progress []rollout.Rollout                // The rollouts to store, with no release.
	draft    func(*head.Head) (*draft, error) // The release to make.
}

func (s steering) changesNothing() bool { return s.progress == nil && s.draft == nil }

func (s steering) checkApproval(current *head.Head, caller api.Grant) error {
	for _, service := range s.moves {
		if err := checkMayMove(current, caller, service, ""); err != nil {
			return err
		}
	}
	for _, r := range s.approves {
		if err := checkMayApprove(current, caller, r); err != nil {
			return err
		}
	}
	return nil
}

// steer returns the change that carries out a verb, or nil if that has been done already. It is part of an [edit].
func (ro *Rollouts) steer(current *head.Head, found rollout.Rollout, intervention rollout.Intervention, req request) (*change, error) {
	planned, err := ro.planSteering(current, found, intervention)
	if err != nil {
		return nil, err
	}
	if err := planned.checkApproval(current, req.caller); err != nil || planned.changesNothing() {
		return nil, err
	}
	if planned.draft == nil {
		return rolloutProgress(current, planned.progress...), nil
	}

	req.draft = planned.draft
	decided, err := ro.releaser.decide(current, req)
	return decided.change, err
}

// planSteering works out what a verb would do, whoever asks for it.
func (ro *Rollouts) planSteering(current *head.Head, found rollout.Rollout, intervention rollout.Intervention) (steering, error) {
	set, err := ro.setIn(current, found)
	if err != nil {
		return steering{}, err
	}

	r, verb := set[0], Verb(intervention.Verb)
	aborted := r.Phase == rollout.RollingBack || r.Phase == rollout.RolledBack
	switch {
	case verb == Abort && aborted, verb == Promote && r.Phase == rollout.Done, verb == Pause && r.Paused:
		return steering{}, nil
	case !r.Phase.Underway():
		return steering{}, api.RolloutOver.Errorf("the %s of %s in %s is %s, so nothing changed (%s)", r.Kind, r.Backend, r.Subject(), r.Phase, r.Reason)
	case r.Kind == rollout.Watch && (verb == Pause || verb == Resume):
		return steering{}, api.Conflict.Errorf("this is a guard's watch on a switch, which has no steps; promote ends it, and abort rolls the switch back")
	}

	switch verb {
	case Pause:
		return pause(set, intervention), nil
	case Abort:
		services := goingBackWith(current, set)
		undo := func(current *head.Head) (*draft, error) { return undoTraffic(current, current.State(), services...) }
		return steering{moves: services, draft: undo}, nil
	}
	return ro.resumeOrPromote(set, intervention)
}

// setIn returns a rollout and those that move with it, as they stand under the writer's lock. They may have moved on since it was found.
func (ro *Rollouts) setIn(current *head.Head, found rollout.Rollout) ([]rollout.Rollout, error) {
	if open := current.Rollouts[found.Service]; open == nil || open.ID != found.ID {
		ended, err := ro.rolloutLog.find(found.ID, "")
		return []rollout.Rollout{ended}, err
	}

	var set []rollout.Rollout
	for _, r := range current.RolloutSet(found.Service) {
		set = append(set, *r)
	}
	return set, nil
}

func pause(set []rollout.Rollout, intervention rollout.Intervention) steering {
	for i, r := range set {
		r.Paused = true
		set[i] = r.Record(intervention).Enter(rollout.Paused, "%s paused it", intervention.Actor)
	}
	return steering{progress: set}
}

func (ro *Rollouts) resumeOrPromote(set []rollout.Rollout, intervention rollout.Intervention) (steering, error) {
	planned := steering{approves: slices.Clone(set)}

	// A step whose release has passed its deadline is published again.
	first := set[0]
	last, err := lastRelease(first, ro.releaser.history)
	if err != nil {
		return steering{}, err
	}
	timedOut := first.Kind == rollout.Gradual && last.Status == release.TimedOut

	promotes := Verb(intervention.Verb) == Promote
	isRepeat := !first.Paused && (first.Promoted || !promotes)
	if isRepeat && !timedOut {
		return planned, nil
	}

	step := first.Step
	if promotes {
		step = first.Last()
	}
	needsRelease := step != first.Step || timedOut
	for i, r := range set {
		r = r.Record(intervention)
		r.Paused = false
		r.Promoted = r.Promoted || promotes
		switch {
		case needsRelease:
			r = r.Take(step)
		case r.Phase == rollout.Paused:
			r = r.Enter(rollout.Baking, "%s let it go on", intervention.Actor)
		}
		set[i] = r
	}

	if needsRelease {
		planned.draft = func(current *head.Head) (*draft, error) { return stepDraft(current, set), nil }
	} else {
		planned.progress = set
	}
	return planned, nil
}
