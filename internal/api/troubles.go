package api

import (
	"strings"

	"example.com/controlplane/internal/spec"
)

// Trouble is something that needs an operator's attention. It lasts until its cause has gone.
type Trouble struct {
	Kind     TroubleKind `json:"kind" enum:"store,release,instances,source,maintenance,rollout,proxies,freeze,certificate,file,notifications"`
	Severity Severity    `json:"severity" enum:"fault,warning" doc:"With a fault, users may be harmed now."`
	Services []string    `json:"services,omitempty" doc:"The services that have it. Absent if it is the installation's."`
	Problem  string      `json:"problem" doc:"One sentence, with no full stop."`
	Remedy   string      `json:"remedy,omitempty" doc:"What else is known, and what to do."`
	Release  string      `json:"release,omitempty" doc:"The release that it is about."`
	Rollout  string      `json:"rollout,omitempty" doc:"The id of the rollout that it is about."`
	Action   *Action     `json:"action,omitempty" doc:"What mends it. Absent if no call does, or if the caller may not make that call."`
}

// TroubleKind says what a [Trouble] is about.
type TroubleKind string

// The kinds of trouble.
const (
	StoreTrouble         TroubleKind = "store"
	ReleaseTrouble       TroubleKind = "release"
	InstancesTrouble     TroubleKind = "instances"
	SourceTrouble        TroubleKind = "source"
	MaintenanceTrouble   TroubleKind = "maintenance"
	RolloutTrouble       TroubleKind = "rollout"
	ProxiesTrouble       TroubleKind = "proxies"
	FreezeTrouble        TroubleKind = "freeze"
	CertificateTrouble   TroubleKind = "certificate"
	FileTrouble          TroubleKind = "file"
	NotificationsTrouble TroubleKind = "notifications"
)

// Headline is the problem, after the services that have it.
func (t Trouble) Headline() string {
	if len(t.Services) == 0 {
		return t.Problem
	}
	return spec.List(t.Services) + ": " + t.Problem
}

func (t Trouble) String() string { return strings.TrimSpace(t.Headline() + ". " + t.Remedy) }
