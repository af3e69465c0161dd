// Package doctor checks an installation from end to end, as the server sees it, and gives a remedy for each fault.
// It moves no traffic.
package doctor

import (
	"context"
	"slices"
	"sync"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
)

// Process is what only the server's process knows.
type Process struct {
	Replicas     api.Replicas
	Certificates []api.Certificate // Those of its own ports.
}

// checkup is one run of the checks, all on the same head.
type checkup struct {
	controller *control.Controller
	process    Process
	head       *head.Head
	nodes      []release.Node
}

type area struct {
	name  string
	check func(context.Context, *findings)
}

// Check runs the checks of all areas side by side.
func Check(ctx context.Context, controller *control.Controller, process Process) api.Checkup {
	c := checkup{controller: controller, process: process, head: controller.Head()}
	c.nodes = controller.Fleet.Roster.All(c.head)

	areas := []area{{"server", c.servers}, {"store", c.store}}
	if c.head.Config != nil {
		areas = append(areas,
			area{"proxies", c.proxies},
			area{"admins", c.admins},
			area{"probes", c.probes},
			area{"sources", c.sources},
			area{"certificates", c.certificates},
			area{"releases", c.releases},
		)
	}

	if len(c.head.Config.Receivers()) > 0 {
		areas = append(areas, area{"notify", c.receivers})
	}

	reports := make([][]api.Finding, len(areas))
	var running sync.WaitGroup
	for i, area := range areas {
		running.Go(func() {
			var found findings
			area.check(ctx, &found)
			reports[i] = found.report(area.name)
		})
	}
	running.Wait()

	all := slices.Concat(reports...)
	hasFault := slices.ContainsFunc(all, func(finding api.Finding) bool { return finding.Level == api.Fault })
	return api.Checkup{Healthy: !hasFault, Findings: all}
}
