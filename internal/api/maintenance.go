package api

import (
	"time"

	"example.com/controlplane/internal/spec"
)

// The defaults and limits of maintenance.
const (
	DefaultRetryAfter = 5 * time.Minute
	MaxMessage        = 1000
	MaxPage           = 64 << 10
)

// EndMaintenance is the parameters of POST /maintenance/off.
type EndMaintenance struct {
	Service string `json:"service,omitempty" doc:"One, or several between commas. Optional where a switch's is."`
	Options
}

// StartMaintenance is the parameters of POST /maintenance/on.
type StartMaintenance struct {
	Message    string        `json:"message,omitempty" doc:"Text to show in a plain page, of at most 1000 bytes."`
	Page       string        `json:"page,omitempty" doc:"HTML to show instead, of at most 64 KiB."`
	RetryAfter spec.Duration `json:"retry_after,omitempty" doc:"For the header Retry-After. Default: 5m."`
	EndMaintenance
}

// MaxBodySize has room for a page of which JSON escapes every character.
func (*StartMaintenance) MaxBodySize() int64 { return 7 * MaxPage }

// Maintenance says who has put a service's users on a page, and why.
type Maintenance struct {
	Version    string        `json:"version" doc:"The release that set this page."`
	Actor      string        `json:"actor"`
	Reason     string        `json:"reason"`
	Since      time.Time     `json:"since"`
	RetryAfter spec.Duration `json:"retry_after"`
}
