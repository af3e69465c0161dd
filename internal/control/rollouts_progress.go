package control

import (
	"errors"
	"slices"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
)

// maxTimelineReleases is how many of a rollout's releases its timeline has: the newest.
const maxTimelineReleases = 100

// Progress returns a rollout with its steps and its timeline, and with what the caller can do about it now.
func (ro *Rollouts) Progress(caller api.Grant, reference, service string) (api.RolloutProgress, error) {
	ro.releaser.releases.evidence.refresh()
	r, err := ro.rolloutLog.find(reference, service)
	if err != nil {
		return api.RolloutProgress{}, err
	}

	current := ro.releaser.writer.Head()
	progress := api.RolloutProgress{Rollout: r, Waves: r.WaveStatuses(), MovedSince: movedSince(current, r), Approvers: approversOf(current, r)}
	if progress.Together, err = ro.releaser.history.RolloutSet(r); err != nil {
		return api.RolloutProgress{}, err
	}
	if progress.Timeline, progress.OmittedReleases, err = timelineOf(r, ro.releaser.history); err != nil {
		return api.RolloutProgress{}, err
	}
	progress.Actions, err = ro.actions(current, caller, r)
	return progress, err
}

// movedSince returns the release that has last moved the traffic of an ended rollout's service, if the rollout does not tell of it.
func movedSince(current *head.Head, r rollout.Rollout) string {
	movedIn := current.Traffic[r.Service].MovedIn
	known := r.Release()
	if r.Shares != nil {
		known = r.Shares.Release
	}
	if generation, _ := release.ParseVersion(known); !r.Phase.Final() || movedIn <= generation {
		return ""
	}
	return release.Version(movedIn)
}

func approversOf(current *head.Head, r rollout.Rollout) map[string][]string {
	if !r.Phase.Underway() {
		return nil
	}
	approvers := map[string][]string{}
	for _, service := range r.Services() {
		if names := current.Config.Services[service].Approvers; len(names) > 0 {
			approvers[service] = names
		}
	}
	return approvers
}

// timelineOf returns what has happened to a rollout, oldest first, and how many of its releases that leaves out.
func timelineOf(r rollout.Rollout, db *history.History) (events []api.RolloutEvent, omitted int, err error) {
	events = []api.RolloutEvent{{At: r.CreatedAt, Kind: "start", Actor: r.Actor, Text: r.Note}}
	for _, i := range r.Interventions {
		events = append(events, api.RolloutEvent{At: i.At, Kind: i.Verb, Actor: i.Actor, Step: i.Step, Text: i.Reason})
	}

	omitted = max(0, len(r.Releases)-maxTimelineReleases)
	versions := r.Releases[omitted:]
	if r.Shares != nil && r.Shares.Overtaken {
		versions = append(slices.Clip(versions), r.Shares.Release)
	}
	for _, version := range versions {
		generation, _ := release.ParseVersion(version)
		made, err := db.Release(generation)
		if errors.Is(err, history.ErrNotFound) {
			omitted++
			continue
		}
		if err != nil {
			return nil, 0, err
		}
		events = append(events, releaseEvent(r, made))
	}

	slices.SortStableFunc(events[1:], func(a, b api.RolloutEvent) int { return a.At.Compare(b.At) })
	if r.Phase.Final() {
		events = append(events, api.RolloutEvent{At: r.UpdatedAt, Kind: "end", Text: r.Reason})
	}
	return events, omitted, nil
}

func releaseEvent(r rollout.Rollout, made release.Release) api.RolloutEvent {
	event := api.RolloutEvent{At: made.CreatedAt, Kind: "release", Actor: made.Actor, Release: made.Version, Status: made.Status}

	var changes []string // A release that moves traffic changes no config, so these hold no secrets.
	for _, change := range made.Changes {
		if own, isOwn := strings.CutPrefix(change, "service "+r.Service+": "); isOwn {
			changes = append(changes, own)
		}
	}
	event.Text = strings.Join(changes, "; ")
	return event
}

// actions tries each verb on a head, and stores nothing. It leaves out the verbs that would change nothing.
func (ro *Rollouts) actions(current *head.Head, caller api.Grant, r rollout.Rollout) ([]api.RolloutAction, error) {
	actions := []api.RolloutAction{}
	if !r.Phase.Underway() {
		return actions, nil
	}

	for _, verb := range []Verb{Pause, Resume, Promote, Abort} {
		planned, err := ro.planSteering(current, r, rollout.Intervention{Verb: string(verb)})
		if _, doesNotApply := errors.AsType[*api.Problem](err); doesNotApply {
			continue
		}
		if err != nil {
			return nil, err
		}
		if planned.changesNothing() {
			continue
		}

		action := api.RolloutAction{Verb: string(verb)}
		action.AlsoMoves = namesWithout(planned.moves, func(service string) bool { return slices.Contains(r.Services(), service) })
		if err := ro.trySteering(current, r, planned, steerRequest(r, caller, verb, api.SteerRollout{})); err != nil {
			action.Refusal = err.Error()
			action.Forceable = ro.trySteering(current, r, planned, steerRequest(r, caller, verb, api.SteerRollout{Force: true})) == nil
		}
		actions = append(actions, action)
	}
	return actions, nil
}

// trySteering makes the checks of [Rollouts.Steer] that need no I/O.
func (ro *Rollouts) trySteering(current *head.Head, r rollout.Rollout, planned steering, req request) error {
	if err := ro.releaser.history.LeaseErr(); err != nil {
		return err
	}
	if err := checkMayMoveAll(current, req.caller, r); err != nil {
		return err
	}
	if err := planned.checkApproval(current, req.caller); err != nil || planned.draft == nil {
		return err
	}

	d, err := planned.draft(current)
	if err != nil {
		return err
	}
	return ro.releaser.admit(current, req, d)
}
