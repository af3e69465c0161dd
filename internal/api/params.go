// Package api holds the plain types of the HTTP API, which the server and its
// clients share. Their tags are also the source of the OpenAPI description.
package api

import (
	"time"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// Defaults and limits of the parameters.
const (
	DefaultTimeout  = 30 * time.Second
	DefaultDeadline = 2 * time.Minute
	MaxDuration     = 24 * time.Hour
	MaxReason       = 1000
	MaxKey          = 255
	DefaultLimit    = 100
	MaxLimit        = 10_000
	// MaxDepth is how many levels of objects and lists the parameters of a call may have. The body itself is the first level.
	MaxDepth = 8
)

// LastStage is the stage to wait for that means the last one that the config enables.
const LastStage release.Stage = "last"

// Waiting says how long a call stays open.
type Waiting struct {
	Wait    release.Stage  `json:"wait,omitempty" enum:"acked,active,verified,last,drained" doc:"Answer once this stage has passed; last is the last enabled one up to verified. Only drained says that the old backend may be stopped."`
	Timeout *spec.Duration `json:"timeout,omitempty" doc:"How long to wait. Default: 30s."`
}

// Options are common to the calls that make a release.
type Options struct {
	Waiting
	Deadline      spec.Duration  `json:"deadline,omitempty" doc:"When the release itself times out. Default: 2m."`
	OnFailure     release.Policy `json:"on_failure,omitempty" enum:"rollback,hold" doc:"Default: rollback."`
	IfGeneration  string         `json:"if_generation,omitempty" doc:"Refuse unless this is the newest generation, as 7 or v7."`
	Reason        string         `json:"reason,omitempty" doc:"Kept in the history."`
	Force         bool           `json:"force,omitempty" doc:"Overrides readiness and capacity, and is recorded. It never overrides a freeze."`
	DryRun        bool           `json:"dry_run,omitempty" doc:"Show the change, and make none."`
	SkipUnchanged bool           `json:"skip_unchanged,omitempty" doc:"Make no release when nothing would change."`
	// IdempotencyKey travels as a header.
	IdempotencyKey string `json:"-"`
}

// SetKey sets the idempotency key.
func (o *Options) SetKey(key string) { o.IdempotencyKey = key }

// Target names a service, and optionally what must be live in it.
type Target struct {
	Service string `json:"service,omitempty" doc:"Optional while only one can be switched, or the config names a default_service. A switch or a rollback takes several, between commas."`
	IfLive  string `json:"if_live,omitempty" doc:"Refuse unless this backend is live."`
}

// Switch is the parameters of POST /switch.
type Switch struct {
	Backend  string  `json:"backend" doc:"The backend that gets the traffic."`
	Revision *string `json:"revision,omitempty" doc:"Refuse unless each ready instance of the backend reports this build. Force does not override it."`
	Target
	Options
}

// Rollback is the parameters of POST /rollback.
type Rollback struct {
	Of string `json:"of,omitempty" doc:"Undo just this release, an apply included. Default: the service's last traffic change."`
	Target
	Options
}

// File is a config file, which travels as the body.
type File struct {
	Name string `json:"file,omitempty" doc:"The name to use in messages."`
	Data []byte `json:"-"`
}

// SetData sets the content.
func (f *File) SetData(data []byte) { f.Data = data }

// Apply is the parameters of PUT /config.
type Apply struct {
	File
	Prune bool `json:"prune,omitempty" doc:"Allow the removal of services and listeners."`
	Options
}

// Page is the parameters of a call that returns a list.
type Page struct {
	Limit int    `json:"limit,omitempty" doc:"The most items to return. Default: 100; at most 10000."`
	Next  string `json:"next,omitempty" doc:"The next of the previous page."`
}

// ListReleases is the parameters of GET /releases.
type ListReleases struct {
	Service  string         `json:"service,omitempty"`
	Status   release.Status `json:"status,omitempty" enum:"pending,converged,verified,rejected,failed,timed_out,superseded"`
	Since    string         `json:"since,omitempty" doc:"Only those made on or after this day in UTC, like 2030-01-31, or this time in RFC 3339."`
	Until    string         `json:"until,omitempty" doc:"Only those made on or before this day or time."`
	Previous string         `json:"previous,omitempty" doc:"The previous of a page, to get the newer releases."`
	Page
}

// GetRelease is the parameters of GET /releases/{release}.
type GetRelease struct {
	Service string `json:"service,omitempty" doc:"Makes latest mean this service's latest."`
	Waiting
}

// ListRows is the parameters of GET /releases/{release}/nodes.
type ListRows struct {
	Service string            `json:"service,omitempty" doc:"Makes latest mean this service's latest."`
	Status  release.RowStatus `json:"status,omitempty" enum:"pending,sent,acked,active,verified,nacked,failed,lost,left"`
	Page
}

// ListNodes is the parameters of GET /nodes.
type ListNodes struct {
	Match     string `json:"match,omitempty" doc:"Only those that have this in their id or group."`
	OutOfSync bool   `json:"out_of_sync,omitempty" doc:"Only those that are lost, rejecting or behind."`
	Page
}

// Reason is the parameters of POST /freeze.
type Reason struct {
	Reason        string `json:"reason,omitempty"`
	AllowRollback bool   `json:"allow_rollback,omitempty" doc:"Let rollbacks by hand and aborts pass."`
}

// Grant is what a token allows, and the parameters of POST /tokens.
type Grant struct {
	Name     string   `json:"name" doc:"Shown as the actor of its releases."`
	Role     Role     `json:"role" enum:"read,register,release,admin,proxy"`
	Services []string `json:"services,omitempty" doc:"For the roles release and register: the only services that it is good for."`
	Group    string   `json:"group,omitempty" doc:"For the role proxy: the group that it may join."`
}

// Role is a level of access.
type Role string

// The roles. Each of the first four includes the ones before it.
const (
	Reader    Role = "read"
	Registrar Role = "register"
	Releaser  Role = "release"
	Admin     Role = "admin"
	Proxy     Role = "proxy" // For the xDS port alone.
)

// GetService is the parameters of GET /service.
type GetService struct {
	Service   string `json:"service,omitempty"`
	SkipCheck bool   `json:"skip_check,omitempty" doc:"Do not check now whether the service can be rolled back."`
}

// OneService is the parameters of a call that may name a service.
type OneService struct {
	Service string `json:"service,omitempty"`
}
