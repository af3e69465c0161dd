package control

import (
	"context"
	"fmt"
	"sync"
	"time"

	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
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

func whyNoBuilds(h *head.Head, service string) string {
	switch {
	case h.Config.Services[service].RevisionHeader() == "":
		return fmt.Sprintf("%s has no verify.revision_header; set it to the header in which its instances name their build", service)
	case !h.Config.Probes(service):
		return "no probe can be sent; set proxies.traffic in the config"
	}
	return ""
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
