package control

import (
	"maps"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
)

// change is what one write stores and serves.
type change struct {
	next  *head.Head
	store storeMode

	release     *draft            // Nil if the change uses no generation.
	verdict     *release.Receipt  // The failed release that the change answers, if any.
	rollouts    []rollout.Rollout // Those that differ from what is stored. See [change.setRollout].
	freezeActor string            // Who sets or lifts the freeze, or "" if the change does neither.
}

// storeMode says what must be durable before a change is served.
type storeMode int

const (
	storeAll        storeMode = iota
	storeRollouts             // The rest of the head has not changed.
	storeIfPossible           // The change is served even if the commit fails.
	storeNothing              // A restart builds the same head again.
)

func (c *change) toCommit(current *head.Head) history.Commit {
	commit := history.Commit{Before: current, After: c.next, Verdict: c.verdict, Rollouts: c.rollouts}
	if c.store == storeRollouts {
		commit.After = nil
	}
	if d := c.release; d != nil {
		commit.Release = &history.NewRelease{Receipt: d.receipt(), Origin: d.origin, Request: d.request}
	}
	return commit
}

// setRollout puts a rollout's new state into the next head. The rollout is stored only if a reader could tell the difference.
func (c *change) setRollout(r rollout.Rollout) {
	before := c.next.Rollouts[r.Service]
	if before == nil || !before.SameTo(r) {
		r.UpdatedAt = time.Now().UTC()
		c.rollouts = append(c.rollouts, r)
	}

	c.next.Rollouts = maps.Clone(c.next.Rollouts)
	if r.Phase.Final() {
		delete(c.next.Rollouts, r.Service)
	} else {
		c.next.Rollouts[r.Service] = &r
	}
}

// rolloutProgress is a change of rollouts that publishes nothing to the proxies.
func rolloutProgress(current *head.Head, rollouts ...rollout.Rollout) *change {
	c := &change{next: current.Copy(), store: storeRollouts}
	for _, r := range rollouts {
		c.setRollout(r)
	}
	return c
}
