package discovery

import (
	"context"
	"slices"
	"time"

	"example.com/controlplane/internal/spec"
)

// startupInterval is the longest pause between the checks of an instance that is starting.
const startupInterval = 250 * time.Millisecond

// check is the control plane's own view of one instance. The catalog's lock guards it.
type check struct {
	id                  string
	stop                context.CancelFunc // Nil until it runs.
	startedAt           time.Time
	startup             time.Duration
	readiness, liveness healthState
}

// healthState turns the results of one kind of check into a verdict.
type healthState struct {
	tried  bool   // There has been a result.
	passed bool   // There has been a success.
	up     bool   // The verdict.
	streak uint32 // How many results in a row contradict the verdict.
	fault  string // The last error.

	answered bool // The last check got an answer, good or bad.
}

// record takes a result, and reports whether the verdict is new. An instance's first success counts at once.
func (s *healthState) record(err error, health *spec.Health) bool {
	before := *s
	success := err == nil
	s.tried = true
	s.streak++
	if !success {
		s.fault = err.Error()
	}

	switch {
	case success == s.up:
		s.streak = 0
	case success && (!s.passed || s.streak >= health.Successes):
		s.up = true
		s.passed = true
		s.streak = 0
	case !success && s.streak >= health.Failures:
		s.up = false
		s.streak = 0
	}
	return s.up != before.up || !before.tried
}

func (c *check) starting() bool { return !c.readiness.passed && time.Since(c.startedAt) < c.startup }

func (c *check) unready() string {
	switch {
	case c.readiness.up:
		return ""
	case !c.readiness.tried:
		return "its first check is under way"
	case c.starting():
		return "starting: " + c.readiness.fault
	}
	return c.readiness.fault
}

// syncChecks gives each listed instance its check, and reports whether all have a result.
func (p *pool) syncChecks() (complete bool) {
	if !p.service.CheckedBy(spec.ByControlPlane) {
		return true
	}
	for address, c := range p.checks {
		// A new instance at an old address does not inherit the old results.
		at, listed := slices.BinarySearchFunc(p.listing.instances, Instance{Address: address}, byAddress)
		if listed && p.listing.instances[at].ID == c.id {
			continue
		}
		delete(p.checks, address)
		delete(p.kept, c)
		if c.stop != nil {
			c.stop()
		}
	}
	complete = true
	for _, i := range p.listing.instances {
		c := p.checks[i.Address]
		if c == nil {
			c = &check{id: i.ID}
			p.checks[i.Address] = c
		}
		if c.stop == nil && p.ctx.Err() == nil {
			p.start(c, i.Address)
		}
		complete = complete && c.readiness.tried
	}
	return complete
}

// start runs each kind of check on its own goroutine, so that an instance that hangs delays no other check.
func (p *pool) start(c *check, address string) {
	ctx, stop := context.WithCancel(p.ctx)
	c.stop = stop
	c.startedAt = time.Now()
	c.startup = time.Duration(p.service.Health.Startup)

	p.catalog.workers.Go(func() { p.keepChecking(ctx, c, address, &c.readiness) })
	if p.service.Health.LivePath != "" {
		p.catalog.workers.Go(func() { p.keepChecking(ctx, c, address, &c.liveness) })
	}
}

// keepChecking runs one kind of check until ctx ends. The state is c.readiness or c.liveness.
func (p *pool) keepChecking(ctx context.Context, c *check, address string, state *healthState) {
	liveness := state == &c.liveness
	for {
		result := checkResult{startedAt: time.Now()}
		result.err = p.catalog.Check(ctx, p.service, address, liveness)
		pause := p.recordResult(ctx, c, state, result)

		recheck := p.recheck
		if isUnanswered(result.err) {
			recheck = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-recheck:
		case <-time.After(pause):
		}
	}
}

// recordResult records the result of a check, and returns the pause before the next one.
func (p *pool) recordResult(ctx context.Context, c *check, state *healthState, result checkResult) time.Duration {
	p.catalog.mu.Lock()
	defer p.catalog.mu.Unlock()
	if ctx.Err() != nil {
		return time.Duration(p.service.Health.Interval)
	}

	p.recordReach(state, result)
	wasUp := state.up
	if state.record(result.err, p.service.Health) {
		p.catalog.markDirty(p)
		if wasUp {
			p.catalog.Log.Warn("an instance fails its check", "cluster", p.backend.Cluster, "error", result.err)
		}
	}
	if state == &c.readiness {
		p.updateKept(c, wasUp, result)
	}

	pause := time.Duration(p.service.Health.Interval)
	if c.starting() {
		return min(pause, startupInterval)
	}
	return pause
}
