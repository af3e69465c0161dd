// Package release keeps the evidence for each change of the desired state: which
// proxies must answer, what they answered, and how far that proves the change.
package release

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// Release is one change of the desired state, and the summary of its evidence.
type Release struct {
	ID         string   `json:"id"`
	Generation uint64   `json:"generation"`
	Version    string   `json:"version"`
	Kind       Kind     `json:"kind" enum:"apply,switch,rollback,rollout,maintenance"`
	Service    string   `json:"service"`
	Backend    string   `json:"backend"`
	Moves      []Move   `json:"moves,omitempty" doc:"The traffic that it moves. service and backend repeat the first of these."`
	Services   []string `json:"services,omitempty" doc:"The services that an apply or maintenance, or its rollback, changed."`
	Changed    bool     `json:"changed"`
	Changes    []string `json:"changes,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
	Ends       []string `json:"ends,omitempty" doc:"The open rollouts and watches that it ends."`
	Actor      string   `json:"actor"`
	Reason     string   `json:"reason"`
	Trials     []Trial  `json:"trials,omitempty" doc:"How the backend answered before the release was made. Absent if no trial was due."`
	Builds     []Build  `json:"builds,omitempty" doc:"With verify.revision_header: those of the backends in moves, when the release was made."`
	Forced     bool     `json:"forced,omitempty"`
	Rollout    string   `json:"rollout,omitempty" doc:"The id of the rollout that it is a step or the rollback of, or of the watch on it."`

	Maintenance map[string]bool `json:"maintenance,omitempty" doc:"By service: whether the release sets its maintenance on, or off."`

	Status       Status    `json:"status" enum:"pending,converged,verified,rejected,failed,timed_out,superseded,dry_run"`
	FirstMissing *Stage    `json:"first_missing"`
	Hint         string    `json:"hint"`
	Late         bool      `json:"late,omitempty" doc:"The outcome came after the deadline."`
	SupersededBy string    `json:"superseded_by,omitempty"`
	Overtaken    []string  `json:"overtaken,omitempty" doc:"Those of its services that a later release set again before the proof. The status is about the others alone."`
	RollbackOf   *string   `json:"rollback_of"`
	Recovery     *Recovery `json:"recovery"`
	// These two are not stored. A read finds them in the later releases.
	UndoneBy []Undo `json:"undone_by,omitempty" doc:"The rollbacks that took it back. Its status stays what it was."`
	NextMove string `json:"next_move,omitempty" doc:"The first later release that moved the traffic of one of its services."`

	CreatedAt time.Time         `json:"created_at"`
	Deadline  time.Time         `json:"deadline"`
	OnFailure Policy            `json:"on_failure" enum:"rollback,hold"`
	Versions  map[string]string `json:"versions"`
	Stages    []Step            `json:"stages"`
	Counts    Counts            `json:"counts"`
	Lost      []string          `json:"lost,omitempty" doc:"The first proxies that are disconnected, or left the roster without an answer."`
}

// Move is what a release does to one service's traffic.
type Move struct {
	Service string `json:"service"`
	From    string `json:"from,omitempty" doc:"The backend that loses the traffic. Absent if nothing moves, or if that was not recorded."`
	To      string `json:"to" doc:"The backend that gets the traffic, or in a rollout a share of it."`
}

// SetMoves sets the moves, and the fields that are derived from them.
func (r *Release) SetMoves(moves ...Move) {
	r.Moves = moves
	r.Service, r.Backend = "", ""
	if len(moves) > 0 {
		r.Service, r.Backend = moves[0].Service, moves[0].To
	}
}

// DescribeMoves says where the release puts the traffic, like "web, api on green". It is empty for an apply.
func (r Release) DescribeMoves() string {
	var text strings.Builder
	for i, move := range r.Moves {
		text.WriteString(move.Service)
		isLast := i == len(r.Moves)-1
		if isLast || r.Moves[i+1].To != move.To {
			text.WriteString(" on " + move.To)
		}
		if !isLast {
			text.WriteString(", ")
		}
	}
	return text.String()
}

// MovedServices names the services whose traffic the release sets.
func (r Release) MovedServices() []string {
	var services []string
	for _, move := range r.Moves {
		services = append(services, move.Service)
	}
	return services
}

// Kind is what made a release.
type Kind string

// The kinds.
const (
	Apply    Kind = "apply"
	Switch   Kind = "switch"
	Rollback Kind = "rollback"
	Rollout  Kind = "rollout"
	// Maintenance turns it on or off.
	Maintenance Kind = "maintenance"
)

// Status is the verdict on a release.
type Status string

// The statuses.
const (
	Pending    Status = "pending"
	Converged  Status = "converged" // Every enabled stage passed, with no probe among them.
	Proven     Status = "verified"
	Rejected   Status = "rejected"
	Failed     Status = "failed"
	TimedOut   Status = "timed_out"
	Superseded Status = "superseded"
	DryRun     Status = "dry_run"
)

// Succeeded reports whether every enabled stage passed.
func (s Status) Succeeded() bool { return s == Converged || s == Proven }

// Bad reports whether a proxy rejected the release, or was seen to misbehave under it.
func (s Status) Bad() bool { return s == Rejected || s == Failed }

// Unsettled reports whether evidence can still change the verdict.
func (s Status) Unsettled() bool { return s == Pending || s == TimedOut }

// Stage is a link in the evidence chain.
type Stage string

// The stages.
const (
	Received Stage = "received"
	Built    Stage = "built"
	Stored   Stage = "stored"
	Cached   Stage = "cached"
	Sent     Stage = "sent"
	Acked    Stage = "acked"
	Active   Stage = "active"
	Verified Stage = "verified"
	// Drained is no part of the chain: it never affects a status, and a release lists it only once someone has waited for it.
	Drained Stage = "drained"
)

// Chain lists the stages in order.
var Chain = []Stage{Received, Built, Stored, Cached, Sent, Acked, Active, Verified}

// Step is how one stage of a release stands.
type Step struct {
	Stage Stage      `json:"stage"`
	State State      `json:"state" enum:"passed,pending,failed,skipped"`
	At    *time.Time `json:"at"`
}

// State is how a stage stands.
type State string

// The states.
const (
	StepPassed  State = "passed"
	StepPending State = "pending"
	StepFailed  State = "failed"
	StepSkipped State = "skipped"
)

// Counts says how many of a release's targets have reached each stage.
type Counts struct {
	Targets  int `json:"targets"`
	Sent     int `json:"sent"`
	Acked    int `json:"acked"`
	Nacked   int `json:"nacked"`
	Active   int `json:"active"`
	Verified int `json:"verified"`
	Lost     int `json:"lost"`
	Clients  int `json:"grpc_clients,omitempty" doc:"The targets that are proxyless gRPC clients. They skip active and verified."`
}

// Due returns how many targets have a stage to pass.
func (c Counts) Due(stage Stage) int {
	if stage == Active || stage == Verified {
		return c.Targets - c.Clients
	}
	return c.Targets
}

// Of returns the count for a stage; false means that the stage is not per proxy.
func (c Counts) Of(stage Stage) (int, bool) {
	switch stage {
	case Sent:
		return c.Sent, true
	case Acked:
		return c.Acked, true
	case Active:
		return c.Active, true
	case Verified:
		return c.Verified, true
	}
	return 0, false
}

// Policy says what follows a failure.
type Policy string

// The policies.
const (
	RollBack Policy = "rollback"
	Hold     Policy = "hold"
)

// Recovery is what followed a failure.
type Recovery struct {
	State   RecoveryState `json:"state" enum:"pending,restored,held,refused,failed"`
	Version string        `json:"version" doc:"The rollback, if there is one."`
	Detail  string        `json:"detail,omitempty"`
}

// RecoveryState is how a recovery stands.
type RecoveryState string

// The states of a recovery.
const (
	Recovering     RecoveryState = "pending"
	Restored       RecoveryState = "restored"
	Held           RecoveryState = "held"
	Refused        RecoveryState = "refused"
	RecoveryFailed RecoveryState = "failed"
)

// String says in a sentence where the traffic stands.
func (r Recovery) String() string {
	switch r.State {
	case Restored:
		return "It was rolled back by " + r.Version + ", which is proven."
	case Recovering:
		return "Its rollback, " + r.Version + ", is published and not proven yet. " + r.Detail
	case RecoveryFailed:
		return "Its rollback, " + r.Version + ", was not proven, so the fleet may be mixed. " + r.Detail
	}
	return "It was not rolled back: " + r.Detail + "."
}

// RecoveryBy returns the recovery that a rollback amounts to so far.
func RecoveryBy(rollback Release) *Recovery {
	switch {
	case rollback.Status == Pending:
		return &Recovery{Recovering, rollback.Version, rollback.Hint}
	case rollback.Status.Succeeded():
		return &Recovery{State: Restored, Version: rollback.Version}
	}
	return &Recovery{RecoveryFailed, rollback.Version, rollback.Hint}
}

// NewSteps returns a chain in which nothing has happened yet.
func NewSteps(skipped ...Stage) []Step {
	steps := make([]Step, len(Chain))
	for i, stage := range Chain {
		steps[i] = Step{Stage: stage, State: StepPending}
		if slices.Contains(skipped, stage) {
			steps[i].State = StepSkipped
		}
	}
	return steps
}

// Step returns one stage of the release.
func (r *Release) Step(stage Stage) *Step { return &r.Stages[slices.Index(Chain, stage)] }

// Pass records that a stage has passed.
func (r *Release) Pass(stage Stage, at time.Time) { *r.Step(stage) = Step{stage, StepPassed, &at} }

// Concerns reports whether the release changed or proved the service.
func (r *Release) Concerns(service string) bool {
	moves := slices.ContainsFunc(r.Moves, func(move Move) bool { return move.Service == service })
	return moves || slices.Contains(r.Services, service)
}

// Version returns the name that people know a generation by.
func Version(generation uint64) string { return "v" + strconv.FormatUint(generation, 10) }

// ParseVersion reads "v7", "V7" or "7".
func ParseVersion(text string) (uint64, bool) {
	generation, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(text), "v"), 10, 63)
	return generation, err == nil
}

// now is as exact as [Rows] are stored.
func now() time.Time { return time.UnixMicro(time.Now().UnixMicro()).UTC() }
