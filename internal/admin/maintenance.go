package admin

import (
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

func (l *Leader) startMaintenance(c call, p api.StartMaintenance) (release.Release, error) {
	return l.controller.Traffic.StartMaintenance(c.Context(), c.caller, p)
}

func (l *Leader) endMaintenance(c call, p api.EndMaintenance) (release.Release, error) {
	return l.controller.Traffic.EndMaintenance(c.Context(), c.caller, p)
}
