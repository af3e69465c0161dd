package api

import (
	"time"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// Releases is a page of the history, newest first.
type Releases struct {
	Releases []release.Release `json:"releases"`
	Next     string            `json:"next,omitempty"`
	Previous string            `json:"previous,omitempty" doc:"Present if there are newer releases."`
}

// Rows is a page of one release's evidence.
type Rows struct {
	Nodes []release.Row `json:"nodes"`
	Next  string        `json:"next,omitempty"`
}

// Nodes is a page of the roster.
type Nodes struct {
	Nodes  []release.Node `json:"nodes"`
	Strays []Stray        `json:"strays,omitempty" doc:"The same on every page."`
	Next   string         `json:"next,omitempty"`
}

// Stray is a process of Envoy that has no xDS stream and no entry of its own on the roster, and may still serve.
type Stray struct {
	ID          string    `json:"id"`
	Group       string    `json:"group"`
	Address     string    `json:"address"`
	Since       time.Time `json:"since"`
	HoldsDrains bool      `json:"holds_drains"`
	Detail      string    `json:"detail" doc:"What is known of it. The text follows the proxy's name."`
}

func (s Stray) String() string { return "the proxy " + s.ID + " " + s.Detail }

// Services is a page of the services.
type Services struct {
	Services []Service `json:"services"`
	Next     string    `json:"next,omitempty"`
}

// Service is where one service's traffic should go. Its release says whether it does.
type Service struct {
	Name            string                  `json:"name"`
	Live            string                  `json:"live"`
	LiveProblem     string                  `json:"live_problem,omitempty" doc:"Why some users may be on another backend than the weights say."`
	Idle            string                  `json:"idle"`
	IdleProblem     string                  `json:"idle_problem,omitempty" doc:"Why nothing may be deployed to the idle backend now."`
	Weights         spec.Weights            `json:"weights"`
	GroupWeights    map[string]spec.Weights `json:"group_weights,omitempty" doc:"Those of the proxy groups that a rollout's waves have set apart."`
	Shadow          string                  `json:"shadow,omitempty" doc:"The backend that gets copies of requests. The weights do not count those."`
	Rollout         *rollout.Rollout        `json:"rollout,omitempty" doc:"Its open rollout or watch."`
	RollbackTo      string                  `json:"rollback_to,omitempty" doc:"The backend that a rollback would make live."`
	CanRollBack     bool                    `json:"can_roll_back" doc:"A rollback would move the traffic now, without force, and nothing is known against its backend."`
	RollbackChecked bool                    `json:"rollback_checked" doc:"can_roll_back rests on a check of that backend that is at most 10 s old."`
	RollbackProblem string                  `json:"rollback_problem,omitempty" doc:"Why not."`
	Backends        map[string]Backend      `json:"backends"`
	MovedIn         string                  `json:"moved_in,omitempty" doc:"The release that last moved its traffic."`

	Maintenance        *Maintenance `json:"maintenance,omitempty" doc:"Present while its users get a page. The weights then say where they will go."`
	MaintenanceProblem string       `json:"maintenance_problem,omitempty" doc:"Why some proxies may not have followed the last change of maintenance."`

	Troubles []Trouble `json:"troubles,omitempty" doc:"What needs attention, faults first."`
	Actions  []Action  `json:"actions,omitempty" doc:"What the caller may do with it now."`
}

// HasUsers reports whether a backend has a share of the traffic, in any proxy group.
func (s Service) HasUsers(backend string) bool {
	for _, weights := range s.GroupWeights {
		if weights[backend] > 0 {
			return true
		}
	}
	return s.Weights[backend] > 0
}

// Status is the installation at a glance.
type Status struct {
	Version      string           `json:"version" doc:"The server's own."`
	Problem      string           `json:"problem,omitempty" doc:"Why nothing can be changed now, and the rest may be out of date."`
	Troubles     []Trouble        `json:"troubles,omitempty" doc:"All that needs attention, in the services too. Faults come first."`
	Latest       *release.Release `json:"latest"`
	Freeze       *Freeze          `json:"freeze"`
	Proxies      release.Census   `json:"proxies"`
	Strays       []Stray          `json:"strays,omitempty"`
	Services     []Service        `json:"services"`
	Certificates []Certificate    `json:"certificates"`
	FileProblems []FileProblem    `json:"file_problems,omitempty"`
}

// Replicas is the servers of an installation, as one of them knows them.
type Replicas struct {
	Replicas []Replica `json:"replicas"`
	Self     string    `json:"self" doc:"The one that answered."`
	Problem  string    `json:"problem,omitempty" doc:"Why that one may be behind. Its proxies are still served."`
}

// Replica is one server.
type Replica struct {
	Name    string    `json:"name"`
	Leader  bool      `json:"leader"`
	Build   string    `json:"build"`
	Since   time.Time `json:"since,omitzero" doc:"When it was elected, or linked to the leader."`
	Proxies int       `json:"proxies" doc:"Its xDS streams."`
	Version string    `json:"version" doc:"The newest release that it serves."`
	Digest  string    `json:"digest" doc:"Of every byte that it serves, endpoints included."`
	InSync  bool      `json:"in_sync" doc:"Its digest is the leader's. It lags each change by a moment."`
	Repairs int       `json:"repairs" doc:"How often this leader found it serving other bytes, and sent it everything anew."`
}

// Freeze says who has stopped releases, and why.
type Freeze struct {
	Actor  string    `json:"actor"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`

	AllowRollback bool `json:"allow_rollback,omitempty" doc:"Rollbacks by hand and aborts pass."`
}

// FreezeState is the reply to a freeze or an unfreeze.
type FreezeState struct {
	Freeze *Freeze `json:"freeze"`
}

// Certificate is a file that proxies are served.
type Certificate struct {
	File    string      `json:"file" doc:"The path, or acme:HOST."`
	Expires *time.Time  `json:"expires" doc:"Of the copy being served; null if there is none."`
	Problem string      `json:"problem,omitempty" doc:"Why the file on disk is not being served, or why the CA has not issued."`
	ACME    *ACMEStatus `json:"acme,omitempty"`
}

// FileProblem is a file that a policy names, and that cannot be served as it is on disk.
type FileProblem struct {
	File     string `json:"file"`
	Problem  string `json:"problem"`
	LastGood bool   `json:"last_good" doc:"An earlier content of the file is being served."`
}

// ConfigDiff is what an apply would do.
type ConfigDiff struct {
	Changed    bool     `json:"changed"`
	Changes    []string `json:"changes"`
	Warnings   []string `json:"warnings"`
	NeedsPrune bool     `json:"needs_prune"`
	Generation uint64   `json:"generation" doc:"What it was compared with; pass it as if_generation."`
}

// NodeDiff compares the desired state with one Envoy's admin.
type NodeDiff struct {
	InSync      bool         `json:"in_sync"`
	Differences []Difference `json:"differences"`
}

// Difference is one resource that an Envoy does not hold as desired.
type Difference struct {
	Type    string `json:"type"`
	Name    string `json:"name" doc:"Empty for a NACK, which is about a whole type."`
	State   string `json:"state" enum:"warming,rejected,outdated,draining,missing,unexpected"`
	Desired string `json:"desired,omitempty" doc:"A digest of the content or, for endpoints, their addresses."`
	Active  string `json:"active,omitempty" doc:"Likewise, for what is in force."`
	Warming string `json:"warming,omitempty" doc:"Likewise, for what waits to be."`
	Detail  string `json:"detail,omitempty"`
}

// Token is a named credential.
type Token struct {
	Grant
	CreatedAt time.Time  `json:"created_at"`
	RevokedAt *time.Time `json:"revoked_at"`
	Secret    string     `json:"token,omitempty" doc:"Shown once, when it is created."`
	Warnings  []string   `json:"warnings,omitempty" doc:"Only when it is created: each of its services that the config does not have."`
}

// Tokens is a page of the tokens.
type Tokens struct {
	Tokens []Token `json:"tokens"`
	Next   string  `json:"next,omitempty"`
}

// Done is the reply of a call that has nothing else to say.
type Done struct {
	Status string `json:"status"`
}

// Event is one server-sent event.
type Event struct {
	Name string // "release", "rollout", "proxies" or "freeze".
	Data any
}
