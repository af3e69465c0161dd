package notify

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// rolloutSet is the rollouts that move together. Most sets have one.
type rolloutSet []rollout.Rollout

// rollouts returns a message for each set that has paused or ended in a commit.
func (c composer) rollouts(before *head.Head, changed []rollout.Rollout) []*message {
	news := slices.DeleteFunc(slices.Clone(changed), func(r rollout.Rollout) bool {
		was := before.Rollouts[r.Service]
		return !c.isNews(was, r)
	})

	var messages []*message
	for _, set := range setsOf(news) {
		messages = append(messages, c.rolloutSet(set))
	}
	return messages
}

func (c composer) isNews(was *rollout.Rollout, r rollout.Rollout) bool {
	samePhase := was != nil && was.ID == r.ID && was.Phase == r.Phase
	if samePhase {
		return false
	}
	if r.Kind != rollout.Watch {
		return r.Phase == rollout.Paused || r.Phase.Final()
	}

	// Of a watch, only this is news that no release tells: its guard has failed a backend, which keeps the traffic.
	serviceRemoved := r.Traffic == ""
	if r.Phase != rollout.Failed || was == nil || !was.Phase.Underway() || serviceRemoved {
		return false
	}
	watched, err := c.lastRelease(r)
	return err != nil || !watched.Status.Bad()
}

func (c composer) lastRelease(r rollout.Rollout) (release.Release, error) {
	generation, _ := release.ParseVersion(r.Release())
	return c.history.Release(generation)
}

// setsOf groups rollouts by their set, in order of first appearance.
func setsOf(rollouts []rollout.Rollout) []rolloutSet {
	var sets []rolloutSet
	for _, r := range rollouts {
		i := slices.IndexFunc(sets, func(set rolloutSet) bool { return setID(set[0]) == setID(r) })
		if i < 0 {
			sets = append(sets, rolloutSet{r})
		} else {
			sets[i] = append(sets[i], r)
		}
	}
	return sets
}

func setID(r rollout.Rollout) string { return cmp.Or(r.Set, r.ID) }

func (c composer) rolloutSet(set rolloutSet) *message {
	first := set[0]
	phase := first.Phase
	if slices.ContainsFunc(set, func(r rollout.Rollout) bool { return r.Phase != phase }) {
		phase = rollout.Failed // They have not ended alike, so neither a success nor a rollback is proven for all.
	}

	var m *message
	switch phase {
	case rollout.Paused:
		return set.message(spec.OnPaused, "rollout.paused", "is paused at "+first.Position())
	case rollout.Done:
		m = set.message(spec.OnSucceeded, "rollout.succeeded", "succeeded")
	case rollout.RolledBack:
		m = set.message(spec.OnRolledBack, "rollout.rolled_back", "was rolled back")
	default:
		m = set.message(spec.OnFailed, "rollout.failed", "failed")
	}
	m.ID = idOf(first.ID, string(phase))

	last, err := c.lastRelease(first)
	m.afterFailure = phase == rollout.RolledBack && (err != nil || last.Actor == access.Server.Name)
	if err == nil && phase != rollout.Failed {
		m.Details = append(append(m.Details, evidence(last)), warnings(last)...)
	}
	return m
}

// message fills in what every message on a rollout has.
func (set rolloutSet) message(event, kind, outcome string) *message {
	first := set[0]
	var services []string // A later release can end some of a set, while the others still wait for their rollback.
	for _, r := range set {
		services = append(services, r.Service)
	}
	what := "rollout of"
	if first.Kind == rollout.Watch {
		what = "guard's watch on"
	}

	m := &message{Notification: api.Notification{
		Type:     kind,
		Event:    event,
		Title:    fmt.Sprintf("The %s %s in %s %s", what, first.Backend, spec.List(services), outcome),
		Services: services,
		Actor:    first.Actor,
		Reason:   first.Note,
		Version:  first.Release(),
		Rollout:  setID(first),
		Link:     "/ui/rollouts/" + setID(first),
	}}
	m.Details = slices.Concat(
		set.lines("Why", func(r rollout.Rollout) string { return r.Reason }),
		set.lines("Traffic", func(r rollout.Rollout) string { return r.Traffic }),
	)
	if count := len(first.Interventions); count > 0 {
		last := first.Interventions[count-1]
		m.Details = append(m.Details, labelled("Last command", fmt.Sprintf("%s, by %s. %s", last.Verb, last.Actor, last.Reason)))
	}
	return m
}

// lines returns one line if a text is the same for the whole set, and otherwise a line for each service.
func (set rolloutSet) lines(label string, text func(rollout.Rollout) string) []string {
	if !slices.ContainsFunc(set, func(r rollout.Rollout) bool { return text(r) != text(set[0]) }) {
		return []string{labelled(label, text(set[0]))}
	}
	var lines []string
	for _, r := range set {
		lines = append(lines, labelled(label+" ("+r.Service+")", text(r)))
	}
	return lines
}
