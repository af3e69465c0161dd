package control

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// How long a release waits for a backend to name its build. One that must have a certain revision gets as long as a trial.
const (
	buildTimeout   = time.Second
	wayBackTimeout = 2 * time.Second
)

// buildRead is one backend to ask for its build.
type buildRead struct {
	side
	timeout time.Duration // Zero sets no limit of its own.
}

// buildsDue is the error with which an edit asks for builds to be read. As with a trial, the edit stops for that.
type buildsDue []buildRead

func (buildsDue) Error() string { return "a build must be read first" }

// buildGaps holds, for each time that a side was read, why some of its instances could not be asked, or "".
type buildGaps map[side][]string

// readBuilds asks some backends together. Call it outside the writer's lock.
func readBuilds(ctx context.Context, builds *fleet.Builds, reads []buildRead, into buildGaps) {
	gaps := make([]string, len(reads))
	var reading sync.WaitGroup
	for i, read := range reads {
		reading.Go(func() {
			ctx := ctx
			if read.timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, read.timeout)
				defer cancel()
			}
			gaps[i] = builds.Read(ctx, read.service, read.backend)
		})
	}
	reading.Wait()

	for i, read := range reads {
		into[read.side] = append(into[read.side], gaps[i])
	}
}

func (g buildGaps) last(target side) string {
	if len(g[target]) == 0 {
		return ""
	}
	return g[target][len(g[target])-1]
}

// checkRevisionParam says why a service cannot be released with the revision of a call, or returns nil.
func checkRevisionParam(current *head.Head, service string, revision *string) error {
	if revision == nil {
		return nil
	}
	if err := spec.CheckRevision(*revision); err != nil {
		return api.BadRequest.Errorf("revision %v; name the build, or leave revision out", err)
	}
	if why := whyNoBuilds(current, service); why != "" {
		return api.BadRequest.Errorf("the revision cannot be checked: %s", why)
	}
	return nil
}

func whyNoBuilds(h *head.Head, service string) string {
	switch {
	case h.Config.Services[service].RevisionHeader() == "":
		return fmt.Sprintf("%s has no verify.revision_header; set it to the header in which its instances name their build", service)
	case !h.Config.Probes(service):
		return "no probe can be sent; set proxies.traffic in the config"
	}
	return ""
}

func valueOf(revision *string) string {
	if revision == nil {
		return ""
	}
	return *revision
}

// withRevision adds a call's revision, if it has one, to the digest of what it asks for.
func withRevision(intent string, revision *string) string {
	if revision == nil {
		return intent
	}
	return digest(intent, *revision)
}

// revisionOf returns the build that a service's target must have in a request's draft, or "".
func (r request) revisionOf(d *draft, service string) string {
	for _, step := range d.rollouts {
		if step.Service == service && d.Kind == release.Rollout {
			return step.Revision
		}
	}
	return r.revision
}

// checkBuilds refuses a draft whose target has the wrong build, and otherwise adds the builds to it.
func (t *trials) checkBuilds(current *head.Head, d *draft, req request) error {
	if due := t.buildsDue(current, d, req); len(due) > 0 {
		return due
	}

	for _, move := range d.Moves {
		target := side{move.Service, move.To}
		if revision := req.revisionOf(d, move.Service); revision != "" {
			if err := t.checkRevision(current, d, target, revision); err != nil {
				return err
			}
		}
		if d.Kind == release.Rollback && returnsToBuild(current, d, move) {
			if err := t.checkWayBack(current, d, target, req); err != nil {
				return err
			}
		}
	}
	d.Builds = buildsOf(t.fleet.Gate, current, d)
	return nil
}

func (t *trials) checkRevision(current *head.Head, d *draft, target side, revision string) error {
	if why := whyNotRevision(t.fleet.Gate, current, target, revision, t.started, t.gaps); why != "" {
		return api.WrongRevision.Errorf("%s. Nothing changed; try again once each instance answers with that build", why)
	}
	if gap := t.gaps.last(target); gap != "" {
		d.Warnings = append(d.Warnings, fmt.Sprintf("the build of %s of %s was not read everywhere: %s", target.backend, target.service, gap))
	}
	return nil
}

// returnsToBuild reports whether a rollback's move goes to a backend that may have been redeployed since it had users.
func returnsToBuild(current *head.Head, d *draft, move release.Move) bool {
	return fleet.ReadsBuilds(current, move.Service) && d.moves(move.Service) && !current.HasTraffic(move.Service, move.To)
}

// buildsDue returns the backends that have yet to be asked.
func (t *trials) buildsDue(current *head.Head, d *draft, req request) (due buildsDue) {
	askOnce := func(target side, timeout time.Duration) {
		if len(t.gaps[target]) == 0 {
			due = append(due, buildRead{target, timeout})
		}
	}

	for _, move := range d.Moves {
		if !fleet.ReadsBuilds(current, move.Service) {
			continue
		}
		target := side{move.Service, move.To}
		if d.Kind == release.Rollback { // The backend that it leaves may hang, and nothing will return there.
			if returnsToBuild(current, d, move) {
				askOnce(target, wayBackTimeout)
			}
			continue
		}

		switch {
		case req.revisionOf(d, move.Service) == "":
			askOnce(target, buildTimeout)
		case len(t.gaps[target]) == 0 || t.hasNewInstance(current, target):
			due = append(due, buildRead{side: target})
		}
		if live := current.State().Live(move.Service); live != move.To {
			askOnce(side{move.Service, live}, buildTimeout)
		}
	}
	return due
}

// hasNewInstance reports whether another read may reach an instance that the last one missed.
func (t *trials) hasNewInstance(current *head.Head, target side) bool {
	mayRetry := len(t.gaps[target]) < maxTrials && time.Since(t.started) < retryTrialsFor && t.gaps.last(target) == ""
	return mayRetry && t.fleet.Gate.Since(current, target.service, target.backend, t.started).Unasked > 0
}

// whyNotRevision says which instances have not reported a revision, and that alone, since a time. It returns "" if all have.
func whyNotRevision(gate *fleet.Gate, h *head.Head, target side, revision string, since time.Time, gaps buildGaps) string {
	unknown := fmt.Sprintf("%s of %s is not known to be the build %q", target.backend, target.service, revision)
	if why := whyNoBuilds(h, target.service); why != "" {
		return unknown + ": " + why
	}

	build := gate.Since(h, target.service, target.backend, since)
	switch gap := gaps.last(target); {
	case build.HasOtherThan(revision):
		return fmt.Sprintf("%s of %s is not the build %q: it is %s", target.backend, target.service, revision, build.Except(revision))
	case build.Is(revision):
		return ""
	case gap != "" && build.Unasked > 0:
		return fmt.Sprintf("%s: %s; %s", unknown, build.Except(revision), gap)
	}
	return unknown + ": " + build.Except(revision)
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

// buildsOf returns the builds of the backends that a draft moves traffic to and from.
func buildsOf(gate *fleet.Gate, current *head.Head, d *draft) []release.Build {
	var builds []release.Build
	for _, move := range d.Moves {
		for _, backend := range []string{move.To, move.From} {
			if backend != "" && current.Config.Services[move.Service].RevisionHeader() != "" {
				builds = append(builds, gate.Latest(current, move.Service, backend).Build)
			}
		}
	}
	return builds
}
