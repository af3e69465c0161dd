package control

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
)

// returnsToBuild reports whether a rollback's move goes to a backend that may have been redeployed since it had users.
func returnsToBuild(current *head.Head, d *draft, move release.Move) bool {
	return fleet.ReadsBuilds(current, move.Service) && d.moves(move.Service) && !current.HasTraffic(move.Service, move.To)
}

// checkWayBack refuses a rollback to a backend that was redeployed, unless it is forced. An unknown build only gets a warning.
func (t *trials) checkWayBack(current *head.Head, d *draft, target side, req request) error {
	fresh := t.fleet.Gate.Since(current, target.service, target.backend, t.started).Build
	why := fleet.WhyRedeployed(current, fresh)
	if why == "" {
		why = t.fleet.Gate.WhyRedeployed(current, target.service, target.backend)
	}

	switch {
	case why == "":
		d.Warnings = append(d.Warnings, unknownBuildWarnings(current, fresh)...)
	case req.Force:
		// This is a switch to a new build in all but name.
		if err := checkApprover(current, req.caller, target.service, "force this rollback: "+why); err != nil {
			return err
		}
		d.Warnings = append(d.Warnings, why)
	default:
		return api.BuildChanged.Errorf("%s. Nothing changed; deploy the old build there again, or add --force to send users to the new one", why)
	}
	return nil
}

// unknownBuildWarnings says so if a rollback cannot tell that it returns to the build that was live.
func unknownBuildWarnings(h *head.Head, now release.Build) []string {
	const format = "%s of %s may have been redeployed: %s"
	was := h.LiveRevisions(now.Service, now.Backend)
	isUnknown := func(report release.Report) bool { return report.Revision == "" }
	switch {
	case was == nil:
		return []string{fmt.Sprintf(format, now.Backend, now.Service, "its build was not known when it was live, and is now "+now.String())}
	case len(now.Reports) == 0 || slices.ContainsFunc(now.Reports, isUnknown):
		detail := fmt.Sprintf("its build was %s when it was live, and is now %s", release.ListRevisions(was), now)
		return []string{fmt.Sprintf(format, now.Backend, now.Service, detail)}
	}
	return nil
}

// readWaysBack asks the backends that an automatic rollback would return to for their builds, so that the gate knows them.
// It returns the warnings for that rollback.
func (r *releaser) readWaysBack(sides []side) (warnings []string) {
	start := time.Now()
	current := r.writer.Head()
	var reads []buildRead
	for _, target := range sides {
		if fleet.ReadsBuilds(current, target.service) && !current.HasTraffic(target.service, target.backend) {
			reads = append(reads, buildRead{target, wayBackTimeout})
		}
	}

	readBuilds(context.Background(), r.fleet.Builds, reads, buildGaps{})
	for _, read := range reads {
		warnings = append(warnings, unknownBuildWarnings(current, r.fleet.Gate.Since(current, read.service, read.backend, start).Build)...)
	}
	return warnings
}
