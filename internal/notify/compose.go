package notify

import (
	"cmp"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// composer decides what is news, just before it is stored.
//
// It reads the history only to leave out a message that another one covers, or to add detail. If a read fails,
// it sends what it knows: it must neither lose a message, nor hold up the rollback that is in the same commit.
type composer struct {
	history *history.History
	head    *head.Head // As it is once the news is stored.
}

// OfCommit returns the messages to store with a commit. The actor is whoever set or lifted a freeze in it.
func OfCommit(db *history.History, commit history.Commit, actor string) []history.Message {
	c := composer{history: db, head: cmp.Or(commit.After, commit.Before)}
	if len(c.head.Config.ReceiverQueues()) == 0 {
		return nil
	}

	var messages []*message
	if commit.Verdict != nil {
		messages = append(messages, c.verdict(commit.Verdict.Release))
	}
	messages = append(messages, c.rollouts(commit.Before, commit.Rollouts)...)
	messages = append(messages, freezeChange(commit.Before.Freeze, c.head.Freeze, actor))
	return address(c.head.Config, messages...)
}

// OfEvidence returns the messages to store with the newest state of a release.
func OfEvidence(db *history.History, current *head.Head, r release.Release) []history.Message {
	if len(current.Config.ReceiverQueues()) == 0 {
		return nil
	}
	return address(current.Config, composer{history: db, head: current}.verdict(r))
}

func freezeChange(before, after *api.Freeze, actor string) *message {
	n := api.Notification{Event: spec.OnFrozen, Actor: actor, Link: overviewPath}
	switch {
	case sameFreeze(before, after):
		return nil
	case after == nil:
		n.Type = "freeze.lifted"
		n.Title = "Releases are allowed again"
	default:
		n.Type = "freeze.set"
		n.Title = "Releases are frozen"
		n.Reason = after.Reason
		n.Details = []string{`Automatic rollbacks go on. "controlplane unfreeze" ends the freeze.`}
		if after.AllowRollback {
			n.Details = []string{`Rollbacks go on, also by hand. "controlplane unfreeze" ends the freeze.`}
		}
	}
	return &message{Notification: n}
}

// sameFreeze takes a repeated command for no change.
func sameFreeze(before, after *api.Freeze) bool {
	if before == nil || after == nil {
		return before == after
	}
	repeated := *after
	repeated.Since = before.Since
	return repeated == *before
}
