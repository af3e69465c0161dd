package api

import (
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// AwaitPhase says how long a call on a rollout stays open.
type AwaitPhase struct {
	Wait    rollout.Phase  `json:"wait,omitempty" enum:"paused,done" doc:"Answer once it is in this phase, or has ended."`
	Timeout *spec.Duration `json:"timeout,omitempty" doc:"How long to wait. Default: 30s."`
}

// StartRollout is the parameters of POST /rollouts.
type StartRollout struct {
	Backend  string         `json:"backend" doc:"The backend that gets the traffic."`
	Revision *string        `json:"revision,omitempty" doc:"Refuse unless each ready instance of the backend reports this build, at every step. Force does not override it."`
	Steps    []int          `json:"steps,omitempty" doc:"Its rising shares, in percent; 100 is added. Default: 10,50,100."`
	Bake     *spec.Duration `json:"bake,omitempty" doc:"How long each step is watched once it is proven. Default: 1m."`
	Shadow   spec.Duration  `json:"shadow,omitempty" doc:"Begin with a step 0 of this length, in which the backend gets only copies of requests. It implies a guard."`
	PauseAt  []int          `json:"pause_at,omitempty" doc:"The steps that wait for resume after they have passed; 0 is the shadow."`
	Waves    []string       `json:"waves,omitempty" doc:"Proxy groups, in order. Those that it leaves out come last."`
	Guard    *spec.Guard    `json:"guard,omitempty" doc:"Laid over the service's own. In the query, write guard.max_error_rate and so on."`
	Target
	AwaitPhase

	Deadline     spec.Duration  `json:"deadline,omitempty" doc:"When a step's release times out. Default: 2m."`
	OnFailure    release.Policy `json:"on_failure,omitempty" enum:"rollback,hold" doc:"Default: rollback."`
	IfGeneration string         `json:"if_generation,omitempty" doc:"Refuse unless this is the newest generation, as 7 or v7."`
	Reason       string         `json:"reason,omitempty" doc:"Kept in the history."`
	Force        bool           `json:"force,omitempty" doc:"Overrides readiness and capacity at every step, and is recorded."`
	DryRun       bool           `json:"dry_run,omitempty" doc:"Show the plan, and start nothing."`
	// IdempotencyKey travels as a header.
	IdempotencyKey string `json:"-"`
}

// SetKey sets the idempotency key.
func (p *StartRollout) SetKey(key string) { p.IdempotencyKey = key }

// GetRollout is the parameters of GET /rollouts/{rollout}.
type GetRollout struct {
	Service string `json:"service,omitempty" doc:"Makes latest mean this service's latest."`
	AwaitPhase
}

// SteerRollout is the parameters of a pause, resume, promote or abort.
type SteerRollout struct {
	Service string `json:"service,omitempty" doc:"Whose rollout latest means. Optional while there is only one, or the config names a default_service."`
	Reason  string `json:"reason,omitempty" doc:"Kept in the history."`
	Force   bool   `json:"force,omitempty" doc:"Overrides readiness and capacity, and is recorded."`
}

// ListRollouts is the parameters of GET /rollouts.
type ListRollouts struct {
	Service  string `json:"service,omitempty"`
	Previous string `json:"previous,omitempty" doc:"The previous of a later page, to page towards the newest. It cannot go with next."`
	Page
}

// Rollouts is a page of the rollouts, newest first.
type Rollouts struct {
	Rollouts []rollout.Rollout `json:"rollouts"`
	Next     string            `json:"next,omitempty"`
	Previous string            `json:"previous,omitempty" doc:"Absent on the first page."`
}

// AwaitDrain is the parameters of GET /services/{name}/drain.
type AwaitDrain struct {
	Backends     []string       `json:"backend,omitempty" doc:"Default: the one that was live before; after a rollback, all that are not live."`
	SkipClients  bool           `json:"skip_clients,omitempty" doc:"Leave out proxyless gRPC clients, which report no figures."`
	IgnoreShared bool           `json:"ignore_shared,omitempty" doc:"Leave out the other backends that have the same addresses."`
	Timeout      *spec.Duration `json:"timeout,omitempty" doc:"How long to wait. Default: 30s."`
}

// Drain says whether some backends may be stopped.
type Drain struct {
	Service    string   `json:"service"`
	Backends   []string `json:"backends"`
	Drained    bool     `json:"drained"`
	Reason     string   `json:"reason,omitempty" doc:"The first thing that is in the way."`
	Proxies    int      `json:"proxies" doc:"How many must show nothing left."`
	Holders    []Holder `json:"holders" doc:"The first 100 that do not, those with the most open first."`
	SharedWith []Sharer `json:"shared_with,omitempty" doc:"The first 100 backends that send users to the same addresses."`
}

// Sharer is a backend, or a service's forward_auth, that sends requests to an address which is to be stopped.
type Sharer struct {
	Service string `json:"service"`
	Backend string `json:"backend"`
	Address string `json:"address" doc:"The first that it shares."`
	Raw     string `json:"raw,omitempty" doc:"The service or listener whose raw fields send requests to this backend, if any."`
	Checker bool   `json:"checker,omitempty" doc:"The address is that of the service's forward_auth. Then backend is empty."`
}

// Holder is a proxy that keeps a backend from being drained.
type Holder struct {
	Node    string `json:"node"`
	Service string `json:"service,omitempty" doc:"Set if the backend is not one of those asked for, but has one of their addresses."`
	Backend string `json:"backend"`
	Open    *int64 `json:"open" doc:"Requests and streams, those that wait to retry included; null if unknown."`
	Reason  string `json:"reason"`
}

// MeasureTraffic is the parameters of GET /services/{name}/traffic.
type MeasureTraffic struct {
	Over spec.Duration `json:"over,omitempty" doc:"How long to measure; at most 30s. Default: 2s."`
	// Recent is for a caller who polls.
	Recent bool `json:"recent,omitempty" doc:"Answer at once, with what was served since an earlier such call, at most 25s ago. The first call only starts the measuring."`
	Page
}

// Traffic is what a service's backends served while the call was open.
type Traffic struct {
	Service  string              `json:"service"`
	Backends map[string]*Figures `json:"backends" doc:"Over the proxies that have reported; null if none has."`
	Shadow   string              `json:"shadow,omitempty" doc:"The backend whose figures include copies of requests."`
	Unknown  int                 `json:"unknown" doc:"How many have not."`
	Warming  bool                `json:"warming,omitempty" doc:"With recent: the measuring began less than 5s ago, so figures may still come."`
	Nodes    []NodeTraffic       `json:"nodes"`
	Next     string              `json:"next,omitempty"`
}

// NodeTraffic is one proxy's part.
type NodeTraffic struct {
	ID       string             `json:"id"`
	Backends map[string]Figures `json:"backends" doc:"Empty if unknown."`
	Problem  string             `json:"problem,omitempty" doc:"Why it is unknown."`
}

// Figures is the metrics of one backend. Each try of a request counts, and probes do not.
type Figures struct {
	Requests     int64         `json:"requests"`
	PerSecond    float64       `json:"per_second"`
	Errors       int64         `json:"errors" doc:"A 5xx, a failing gRPC status, or a try that had to be repeated."`
	ClientErrors int64         `json:"client_errors" doc:"A 4xx."`
	Cut          int64         `json:"cut" doc:"Reset, timed out, given up on or hanging. It overlaps with errors."`
	Open         int64         `json:"open" doc:"Requests and streams in the last sample."`
	P50          spec.Duration `json:"p50,omitempty" doc:"The top of the histogram's bucket."`
	P99          spec.Duration `json:"p99,omitempty"`
}

// Unreached returns the problem of a wait for a rollout that is not in the wanted phase.
func Unreached(r rollout.Rollout) *Problem {
	var problem *Problem
	switch r.Phase {
	case rollout.RolledBack:
		problem = RolloutFailed.Errorf("%s of %s was rolled back by %s, which is proven: %s", r.Backend, r.Subject(), r.Release(), r.Explain())
	case rollout.Failed:
		problem = RolloutFailed.Errorf("the %s of %s in %s failed: %s", r.Kind, r.Backend, r.Subject(), r.Explain())
	case rollout.RollingBack:
		problem = WaitRanOut.Errorf("the wait ran out while %s of %s is being rolled back: %s", r.Backend, r.Subject(), r.Explain())
	default:
		problem = WaitRanOut.Errorf("the wait ran out, and the %s of %s goes on at %d%%; it is %s: %s",
			r.Kind, r.Backend, r.Weight, r.Phase, r.Explain())
	}
	problem.Rollout = &r
	return problem
}
