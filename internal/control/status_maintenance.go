package control

import (
	"fmt"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
)

// maintenanceOf returns a service's maintenance, or nil, and why some proxies may not have followed its last change, or "".
func (s *Status) maintenanceOf(h *head.Head, service string, lag fleetLag) (maintenance *api.Maintenance, problem string) {
	notice := h.Maintenance.Of(service)
	version := release.Version(notice.SetIn)
	effect := "may still get the maintenance page"
	if notice.On() {
		maintenance = &api.Maintenance{Version: version, Actor: notice.Actor, Reason: notice.Reason, Since: notice.Since, RetryAfter: notice.RetryAfter}
		effect = "may still reach a backend"
	}

	switch {
	case notice.SetIn == 0:
	case slices.Contains(lag.unacked, notice.SetIn):
		problem = fmt.Sprintf(`some proxies have not accepted %s, so their users %s; "controlplane explain %[1]s" names them`, version, effect)
	case s.tracker.Tracks(notice.SetIn):
		problem = fmt.Sprintf(`%s is not proven, so users %s; "controlplane explain %[1]s" says why`, version, effect)
	case notice.On() && lag.anyHeld:
		problem = "some proxies are held with another store's config, so their users " + effect
	case notice.On() && lag.stray != "":
		problem = lag.stray + ", so its users " + effect
	}
	return maintenance, problem
}
