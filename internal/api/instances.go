package api

import (
	"time"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// Defaults and limits of the registry.
const (
	DefaultTTL    = 10 * time.Second
	MinTTL        = time.Second
	MaxTTL        = time.Hour
	MaxWeight     = 10_000
	MaxInstanceID = 256
	// WorkerMargin is waited after the last ACK of a change of endpoints, since Envoy's workers get it after its main thread.
	WorkerMargin = 100 * time.Millisecond
)

// AwaitAck is the parameters of DELETE /registry/{name}/{instance}.
type AwaitAck struct {
	Wait    string         `json:"wait,omitempty" enum:"acked" doc:"Answer 100 ms after every proxy has ACKed the change."`
	Timeout *spec.Duration `json:"timeout,omitempty" doc:"How long to wait. Default: 30s."`
}

// Register is the parameters of PUT /registry/{name}/{instance}. Each call gives them all.
type Register struct {
	Address string         `json:"address" doc:"IP:port, as the proxies reach it."`
	TTL     *spec.Duration `json:"ttl,omitempty" doc:"How long it stays without another call; from 1s to 1h. Default: 10s."`
	Weight  int            `json:"weight,omitempty" doc:"From 1 to 10000. Default: 1."`
	Zone    string         `json:"zone,omitempty" doc:"Is shown, and moves no traffic."`
	Run     string         `json:"run,omitempty" doc:"Any text that is new at each start. After a DELETE, calls with the same one are refused for a TTL, or a minute at most, so that a late heartbeat undoes nothing."`
	Ready   *bool          `json:"ready,omitempty" doc:"Default: true."`
	AwaitAck
}

// Registered is the reply of the registry.
type Registered struct {
	ID       string        `json:"id"`
	Address  string        `json:"address,omitempty"`
	Status   string        `json:"status" enum:"registered,removed"`
	TTL      spec.Duration `json:"ttl,omitempty"`
	Services []string      `json:"services" doc:"Those with a backend on this registry. With none, the instance gets no traffic."`
	Acked    bool          `json:"acked" doc:"The call waited, and every proxy has the change."`
}

// What an instance can be waited for.
const (
	Serving = "serving"
	Retired = "retired"
)

// AwaitInstance is the parameters of GET /instances/{address}.
type AwaitInstance struct {
	Until   string         `json:"until" enum:"serving,retired" doc:"Every proxy has the address among its endpoints; or none has."`
	Timeout *spec.Duration `json:"timeout,omitempty" doc:"How long to wait. Default: 30s."`
}

// ListEndpoints is the parameters of GET /services/{name}/endpoints.
type ListEndpoints struct {
	Backend   string `json:"backend,omitempty" doc:"Only the instances of this backend."`
	NotReady  bool   `json:"not_ready,omitempty" doc:"Only the instances that are not ready."`
	SkipCheck bool   `json:"skip_check,omitempty" doc:"Ask neither the instances nor the proxies, and leave answering null."`
	Page
}

// Endpoints is a page of a service's instances.
type Endpoints struct {
	Endpoints []Endpoint         `json:"endpoints"`
	Backends  map[string]Backend `json:"backends"`
	Next      string             `json:"next,omitempty"`
}

// Endpoint is one instance. Null means unknown.
type Endpoint struct {
	Backend   string `json:"backend"`
	Address   string `json:"address"`
	ID        string `json:"id" doc:"What its source calls it; for Kubernetes, the pod's UID."`
	Zone      string `json:"zone,omitempty"`
	Weight    uint32 `json:"weight"`
	Alive     *bool  `json:"alive" doc:"Its process runs."`
	Ready     bool   `json:"ready" doc:"It may get traffic."`
	Answering *bool  `json:"answering" doc:"Real requests to it succeed."`
	Restarts  *int   `json:"restarts"`
	Stale     bool   `json:"stale" doc:"Its source fails, or is doubted."`
	Reason    string `json:"reason" doc:"The cause of each no."`
}

// Backend is how one side of a service stands.
type Backend struct {
	Ready      int        `json:"ready"`
	Instances  int        `json:"instances"`
	Stale      string     `json:"stale,omitempty" doc:"Why its endpoints are not its source's current answer."`
	StaleSince *time.Time `json:"stale_since,omitempty"`

	Build         *release.Build `json:"build,omitempty" doc:"With verify.revision_header."`
	LiveRevisions []string       `json:"live_revisions,omitempty" doc:"What its instances reported while users last reached it."`
}
