package api

import (
	"time"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
)

// RolloutProgress is a rollout with what has happened to it, and what the caller can do about it.
type RolloutProgress struct {
	Rollout  rollout.Rollout      `json:"rollout"`
	Waves    []rollout.WaveStatus `json:"waves" doc:"How each step stands. A rollout without waves has one entry."`
	Together []rollout.Rollout    `json:"together,omitempty" doc:"The rollouts of all the services that move with it, its own included."`

	Timeline        []RolloutEvent `json:"timeline" doc:"Oldest first."`
	OmittedReleases int            `json:"omitted_releases,omitempty" doc:"How many of its releases the timeline lacks: it has the newest 100 that the history keeps."`
	MovedSince      string         `json:"moved_since,omitempty" doc:"The last release that moved the service's traffic, if it came after those of the rollout's shares."`

	Approvers map[string][]string `json:"approvers,omitempty" doc:"By service, while it is under way: the tokens that may resume or promote it."`
	Actions   []RolloutAction     `json:"actions" doc:"The verbs that would change it now."`
}

// RolloutEvent is one entry of a rollout's timeline.
type RolloutEvent struct {
	At      time.Time      `json:"at"`
	Kind    string         `json:"kind" enum:"start,release,pause,resume,promote,abort,end"`
	Actor   string         `json:"actor,omitempty"`
	Step    int            `json:"step,omitempty" doc:"The step at which a caller steered the rollout."`
	Text    string         `json:"text,omitempty" doc:"The caller's reason, what the release changed, or why the rollout ended."`
	Release string         `json:"release,omitempty"`
	Status  release.Status `json:"status,omitempty" doc:"That of the release."`
}

// RolloutAction says whether a verb would be accepted from the caller. The call itself may still be refused by a trial or a lookup.
type RolloutAction struct {
	Verb      string `json:"verb" enum:"pause,resume,promote,abort"`
	Refusal   string `json:"refusal,omitempty" doc:"Why it would be refused. Absent if nothing is known against it."`
	Forceable bool   `json:"forceable,omitempty" doc:"force overrides the refusal."`

	AlsoMoves []string `json:"also_moves,omitempty" doc:"Other services that an abort takes back, because the watched switch moved them too."`
}
