package notify

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// verdict returns the message for a release's status, or nil if that is no news or another message tells of it.
func (c composer) verdict(r release.Release) *message {
	if r.Status == release.Pending {
		return nil
	}
	if stored, err := c.history.Release(r.Generation); err == nil && stored.Status == r.Status {
		return nil
	}

	isAutomaticRollback := r.Kind == release.Rollback && r.Actor == access.Server.Name
	switch {
	case c.rolloutTellsOf(r):
		return nil
	case isAutomaticRollback:
		return c.automaticRollback(r)
	case r.Status == release.Superseded:
		return nil // The release that replaced it has a verdict of its own.
	case r.Status == release.TimedOut:
		return timedOut(r)
	case r.Status.Bad():
		return failed(r)
	case c.guardHasFailed(r):
		return nil // The guard's message stands. A late proof must not read as an all-clear.
	}
	return c.succeeded(r)
}

// rolloutTellsOf reports whether the messages of rollouts cover a release's verdict, for every service that it moves.
// A watch covers none: the switch, and the rollback of that, speak for all their services at once.
func (c composer) rolloutTellsOf(r release.Release) bool {
	if r.Rollout == "" {
		return false
	}
	if r.Kind != release.Rollback && r.Status == release.TimedOut {
		return false // The rollout stands still, and its phase does not change.
	}

	var covered []string
	if first, err := c.history.Rollout(r.Rollout); err == nil && first.Kind != rollout.Watch {
		if first.Phase.Final() && r.Late && r.Kind == release.Rollback {
			return false // The rollout has ended on the timeout, and has said that the fleet may be mixed.
		}
		covered = first.Services()
	}
	for service, open := range c.head.Rollouts {
		if open.Kind != rollout.Watch && slices.Contains(open.Releases, r.Version) {
			covered = append(covered, service)
		}
	}
	return !slices.ContainsFunc(r.MovedServices(), func(service string) bool { return !slices.Contains(covered, service) })
}

// guardHasFailed reports whether a guard has failed the backend that a release moved to, before the release was proven.
func (c composer) guardHasFailed(r release.Release) bool {
	return slices.ContainsFunc(r.MovedServices(), func(service string) bool {
		traffic := c.head.Traffic[service]
		return traffic.Bad && traffic.MovedIn == r.Generation && r.Kind != release.Rollback
	})
}

// aboutRelease fills in what every message on a release has.
func aboutRelease(r release.Release, event, kind, title string) *message {
	services := slices.Concat(r.MovedServices(), r.Services)
	slices.Sort(services)
	m := &message{Notification: api.Notification{
		ID:       idOf(r.ID, string(r.Status)),
		Type:     kind,
		Event:    event,
		Title:    title,
		Services: slices.Compact(services),
		Actor:    r.Actor,
		Reason:   r.Reason,
		Version:  r.Version,
		Status:   r.Status,
		Hint:     r.Hint,
		Rollout:  r.Rollout,
		Link:     "/ui/releases/" + r.Version,
	}}
	if r.FirstMissing != nil {
		m.FirstMissing = *r.FirstMissing
	}
	return m
}

// describe names a release, like "v7 (switch: web, api on green)".
func describe(r release.Release) string {
	switch {
	case r.Kind == release.Rollout:
		return fmt.Sprintf("%s (a step of the rollout of %s in %s)", r.Version, r.Backend, spec.List(r.MovedServices()))
	case len(r.Moves) > 0:
		return fmt.Sprintf("%s (%s: %s)", r.Version, r.Kind, r.DescribeMoves())
	case r.Maintenance != nil:
		return fmt.Sprintf("%s (%s %s)", r.Version, r.Kind, r.DescribeMaintenance())
	case len(r.Services) > 0:
		return fmt.Sprintf("%s (%s: %s)", r.Version, r.Kind, spec.List(r.Services))
	}
	return fmt.Sprintf("%s (%s)", r.Version, r.Kind)
}

func (c composer) succeeded(r release.Release) *message {
	m := aboutRelease(r, spec.OnSucceeded, "release.succeeded", describe(r)+" succeeded")
	if r.Kind == release.Rollback && r.RollbackOf != nil {
		m = aboutRelease(r, spec.OnRolledBack, "release.rolled_back", *r.RollbackOf+" was rolled back by "+describe(r))
	}
	if len(r.Overtaken) > 0 {
		m.Title += ", except for " + spec.List(r.Overtaken)
		m.Services = slices.DeleteFunc(m.Services, func(service string) bool { return slices.Contains(r.Overtaken, service) })
	}
	if r.Late {
		m.Title += ", after its deadline"
	}

	m.Details = append(changes(r), evidence(r))
	if !r.Changed {
		m.Details = append(m.Details, "It changed nothing, and proved again what was in place.")
	}
	if r.Forced {
		m.Details = append(m.Details, "It was forced.")
	}
	for _, service := range r.MovedServices() {
		if watch := c.head.Rollouts[service]; watch != nil && watch.Release() == r.Version && watch.Phase.Underway() {
			m.Details = append(m.Details, fmt.Sprintf("The guard of %s watches it for %s, and may still roll it back.", service, watch.Bake))
		}
	}
	m.Details = append(m.Details, warnings(r)...)
	return m
}

// changes returns what a release did, if its title does not say that. The changes of a config stay out, since they quote its secrets.
func changes(r release.Release) []string {
	if r.Kind == release.Switch || r.Kind == release.Apply || r.Kind == release.Rollback {
		return nil
	}
	var lines []string
	for _, change := range r.Changes {
		lines = append(lines, labelled("Change", change))
	}
	return lines
}

// evidence says how far a release that has succeeded is proven.
func evidence(r release.Release) string {
	counts := r.Counts
	text := fmt.Sprintf("%d of %d proxies have accepted %s", counts.Acked, counts.Targets, r.Version)
	if r.Status == release.Proven {
		text += fmt.Sprintf(", and real requests have passed through %d", counts.Verified)
	} else {
		text += "; no request was sent to test it"
	}
	if len(r.Lost) > 0 {
		text += ". No answer came from " + spec.List(r.Lost)
	}
	return labelled("Evidence", text)
}

func warnings(r release.Release) []string {
	var lines []string
	for _, warning := range r.Warnings {
		lines = append(lines, labelled("Warning", warning))
	}
	return lines
}

func timedOut(r release.Release) *message {
	m := aboutRelease(r, spec.OnFailed, "release.timed_out", describe(r)+" was not proven by its deadline")
	m.Details = []string{"It stays published, so the fleet may be mixed."}
	if r.Kind == release.Rollout {
		m.Details = append(m.Details, `The rollout waits for the proof; "controlplane rollout resume" publishes the step again.`)
	}
	return m
}

// failed returns nil while a rollback is under way. The message on that rollback tells of both.
func failed(r release.Release) *message {
	if r.Recovery != nil && r.Recovery.Version != "" {
		return nil
	}
	m := aboutRelease(r, spec.OnFailed, "release.failed", describe(r)+" "+howItFailed(r))
	if r.Recovery != nil {
		m.Details = []string{r.Recovery.String()}
	}
	return m
}

func howItFailed(r release.Release) string {
	switch r.Status {
	case release.Rejected:
		return "was rejected"
	case release.Failed:
		return "failed"
	}
	return "failed its guard"
}

// automaticRollback tells of a failure and of its rollback in one message, once the rollback has a verdict.
func (c composer) automaticRollback(rollback release.Release) *message {
	m := c.causeOf(rollback)
	m.ID = idOf(rollback.ID, string(rollback.Status))
	m.Rollback = rollback.Version
	if rollback.Status.Succeeded() {
		m.Event = spec.OnRolledBack
		m.Type = "release.rolled_back"
		m.afterFailure = true
		m.Title += ", and was rolled back by " + describe(rollback)
		m.Details = append(m.Details, evidence(rollback))
	} else {
		m.Title += ", and its rollback " + rollback.Version + " is not proven"
		m.Details = append(m.Details, "The fleet may be mixed.", labelled("Rollback", rollback.Hint))
	}
	m.Details = append(m.Details, warnings(rollback)...)
	return m
}

// causeOf returns a message on the failure that an automatic rollback answers.
func (c composer) causeOf(rollback release.Release) *message {
	version := *cmp.Or(rollback.RollbackOf, new("A release"))
	generation, _ := release.ParseVersion(version)
	undone, err := c.history.Release(generation)
	if err != nil {
		return aboutRelease(rollback, spec.OnFailed, "release.failed", version+" failed")
	}

	m := aboutRelease(undone, spec.OnFailed, "release.failed", describe(undone)+" "+howItFailed(undone))
	if !undone.Status.Bad() {
		m.Status = ""
		m.FirstMissing = ""
		m.Hint = ""
		m.Details = []string{labelled("Cause", rollback.Reason)}
	}
	return m
}
