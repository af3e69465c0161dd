package api

import (
	"fmt"
	"net/http"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// StaleHeader marks a reply from a leader that has lost touch with etcd. Another replica may know better.
const StaleHeader = "Controlplane-Stale"

// Problem is an error in the form of RFC 9457.
type Problem struct {
	Type     string           `json:"type"`
	Title    string           `json:"title"`
	Status   int              `json:"status"`
	Code     Code             `json:"code" doc:"Stable; scripts may rely on it."`
	Detail   string           `json:"detail" doc:"The cause and the remedy."`
	Release  *release.Release `json:"release,omitempty" doc:"With 422 and 424: what was published."`
	Rollout  *rollout.Rollout `json:"rollout,omitempty" doc:"Likewise, from a wait for a rollout."`
	Drain    *Drain           `json:"drain,omitempty" doc:"From a wait for a drain: what is in the way."`
	Trial    *release.Trial   `json:"trial,omitempty" doc:"With target_not_ready, if the backend failed its trial: what each bad instance answered."`
	Problems spec.Problems    `json:"problems,omitempty" doc:"With invalid_config: every fault."`
}

func (p *Problem) Error() string { return p.Detail }

// Code names a kind of problem.
type Code string

// The codes.
const (
	BadRequest       Code = "bad_request"
	InvalidConfig    Code = "invalid_config"
	MissingService   Code = "missing_service"
	MissingBackend   Code = "missing_backend"
	UnknownBackend   Code = "unknown_backend"
	StageNotEnabled  Code = "stage_not_enabled"
	Unauthorized     Code = "unauthorized"
	Forbidden        Code = "forbidden"
	CrossSite        Code = "cross_site"
	NotFound         Code = "not_found"
	UnknownService   Code = "unknown_service"
	MethodNotAllowed Code = "method_not_allowed"
	Conflict         Code = "conflict"
	NoConfig         Code = "no_config"
	Frozen           Code = "frozen"
	NeedsPrune       Code = "needs_prune"
	CannotRollBack   Code = "cannot_roll_back"
	NotReady         Code = "target_not_ready"
	LowCapacity      Code = "target_low_capacity"
	WrongRevision    Code = "wrong_revision"
	BuildChanged     Code = "build_changed"
	KeyReused        Code = "idempotency_key_reused"
	RolloutUnderway  Code = "rollout_underway"
	RolloutOver      Code = "rollout_over"
	RolloutFailed    Code = "rollout_failed"
	Stale            Code = "precondition_failed"
	TooLarge         Code = "too_large"
	Rejected         Code = "release_rejected"
	Failed           Code = "release_failed"
	WaitRanOut       Code = "wait_ran_out"
	TimedOut         Code = "release_timed_out"
	Superseded       Code = "release_superseded"
	NotDrained       Code = "not_drained"
	Internal         Code = "internal"
	AdminUnreachable Code = "proxy_admin_unreachable"
	StoreUnavailable Code = "store_unavailable"
	OutcomeUnknown   Code = "outcome_unknown"
	Unavailable      Code = "unavailable"
)

// Status returns the HTTP status. Outcomes are 4xx so that a client which
// retries on 5xx does not publish them again.
func (c Code) Status() int {
	switch c {
	case BadRequest, InvalidConfig, MissingService, MissingBackend, UnknownBackend, StageNotEnabled:
		return http.StatusBadRequest
	case Unauthorized:
		return http.StatusUnauthorized
	case Forbidden, CrossSite:
		return http.StatusForbidden
	case NotFound, UnknownService:
		return http.StatusNotFound
	case MethodNotAllowed:
		return http.StatusMethodNotAllowed
	case Conflict, NoConfig, Frozen, NeedsPrune, CannotRollBack, NotReady, LowCapacity, KeyReused, RolloutUnderway, RolloutOver,
		WrongRevision, BuildChanged:
		return http.StatusConflict
	case Stale:
		return http.StatusPreconditionFailed
	case TooLarge:
		return http.StatusRequestEntityTooLarge
	case Rejected, Failed, RolloutFailed:
		return http.StatusUnprocessableEntity
	case WaitRanOut, TimedOut, Superseded, NotDrained:
		return http.StatusFailedDependency
	case AdminUnreachable:
		return http.StatusBadGateway
	case StoreUnavailable, OutcomeUnknown, Unavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// Errorf returns a problem with this code.
func (c Code) Errorf(format string, args ...any) *Problem {
	return &Problem{
		Type:   "about:blank",
		Title:  http.StatusText(c.Status()),
		Status: c.Status(),
		Code:   c,
		Detail: fmt.Sprintf(format, args...),
	}
}
