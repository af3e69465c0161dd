package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

const steerInterval = 500 * time.Millisecond

// sight is the readings that a rollout has been told of.
type sight struct {
	canary, live verify.Readings
	since        time.Time
	series       rollout.Series
}

// steerUntil takes the open rollouts on, until ctx ends.
func (c *Controller) steerUntil(ctx context.Context) {
	sights, report := map[string]sight{}, c.reporter("cannot take a rollout on")
	every(ctx, steerInterval, func() {
		if len(c.head.Load().rollouts)+len(sights) == 0 {
			return
		}
		c.refresh()
		var err error
		sights, err = c.steer(sights)
		report(err)
	})
}

// steer decides on each open rollout, and carries that out. The sights are by id.
func (c *Controller) steer(sights map[string]sight) (map[string]sight, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var waiting []rollout.Rollout
	var failures error
	seen := map[string]sight{}
	for open := range maps.Values(c.freshHead().rollouts) {
		h, now := c.head.Load(), time.Now()
		o, s := c.observe(h, *open, sights[open.ID], now)
		r, action := rollout.Next(*open, o, now)
		var err error
		if action == rollout.Wait {
			waiting = append(waiting, r)
		} else if err = c.act(h, r, action); err != nil {
			s = sights[r.ID] // The same figures decide again.
		}
		if err == nil {
			s.series, err = c.chart(sights[r.ID].series, *open, r, o, now)
		}
		seen[r.ID], failures = s, errors.Join(failures, err)
	}
	return seen, errors.Join(failures, c.note(c.head.Load(), waiting...))
}

func (c *Controller) act(h *head, r rollout.Rollout, action rollout.Action) (err error) {
	if action == rollout.Advance {
		_, err = c.place(h, order{Options: optionsOf(r, ""), caller: access.Server, change: func(h *head) (*draft, error) { return stepDraft(h, r), nil }})
		return err
	}
	// Like any automatic rollback, this one passes a freeze and asks only that its side is not empty.
	d, err := undoTraffic(h, h.state().Retreat(r.Service), r.Service)
	if err != nil {
		return err
	}
	d.rollout = &r
	o := order{Options: optionsOf(r, r.Reason), caller: access.Server}
	o.Force = false
	if err = d.build(h, o); err == nil {
		_, err = c.ship(d)
	}
	return err
}

func (c *Controller) observe(h *head, r rollout.Rollout, before sight, now time.Time) (rollout.Observation, sight) {
	o := rollout.Observation{Through: now}
	if o.Proof, o.Gap = c.proof(r); r.Phase == rollout.RollingBack {
		return o, before
	}
	if traffic := h.Traffic[r.Service]; release.Version(traffic.MovedIn) != r.Release() {
		o.Proof, o.Gap = rollout.Disproven, "an apply has removed the service"
		return o, before
	}
	o.NoWayBack = c.noWayBack(h, r.Service)
	if r.Step < r.Last() {
		next := h.state().Shift(r.Service, r.From, r.Take(r.Step+1).Split(), 0).Traffic[r.Service]
		if problem := c.unfit(h, r.Service, next); h.Freeze != nil {
			o.Obstacle = "releases are frozen"
		} else if problem != nil && !r.Force {
			o.Obstacle = problem.Detail
		}
	}
	s := c.readSides(h, r)
	if s.since = before.since; s.since.IsZero() {
		s.since, before = now, s // The meters may have been running for longer.
	}
	o.Warming = now.Sub(s.since) < firstSamples
	if c.measure(h, r, before, s, &o); r.Guard == nil {
		o.Blind, o.Through = "", now // Its figures are only to look at.
	}
	return o, s
}

func (c *Controller) readSides(h *head, r rollout.Rollout) sight {
	readings := c.meters.Read(time.Now(), time.Duration(cmp.Or(r.Guard, &spec.DefaultGuard).HangAfter), h.clustersOf(r.Service, r.Backend, r.From)...)
	return sight{canary: readings[0], live: readings[1]}
}

// measure adds to an observation what the current wave's Envoys have reported between two sights.
func (c *Controller) measure(h *head, r rollout.Rollout, before, now sight, o *rollout.Observation) {
	var usual spec.Metrics
	covered := 0
	for _, m := range c.serving(h, r.Service) {
		node := nodeOf(m)
		for _, source := range now.live[node] {
			usual.Add(source.Lifetime, 1)
		}
		if m.Client || !r.Covers(m.Group) {
			continue
		}
		covered++
		// The sample that spans the start could hold the errors of an earlier try.
		if !slices.ContainsFunc(before.canary[node], func(s verify.Source) bool { return s.At.Before(r.CreatedAt) }) {
			canary, _ := now.canary.Since(before.canary, node)
			live, _ := now.live.Since(before.live, node)
			o.Canary.Add(canary, 1)
			o.Live.Add(live, 1)
		}
		if why := unseen(m, now.canary); why != "" && o.Blind == "" {
			o.Blind = fmt.Sprintf("the proxy %s %s", m.ID, why)
		}
		for _, source := range now.canary.Fresh(node) {
			if source.At.Before(o.Through) {
				o.Through = source.At
			}
		}
	}
	if o.UsualCut = float64(usual.Cut) / float64(max(usual.Started, 1)); covered == 0 {
		o.Blind = "no Envoy of this wave is known"
	}
}

func (c *Controller) releaseOf(r rollout.Rollout) (release.Release, error) {
	generation, _ := release.ParseVersion(r.Release())
	return c.stored(generation)
}

// proof says how a rollout's newest release stands on disk, and what it lacks.
func (c *Controller) proof(r rollout.Rollout) (rollout.Proof, string) {
	switch last, err := c.releaseOf(r); {
	case err != nil:
		return rollout.Unproven, err.Error()
	case last.Status.Succeeded():
		return rollout.Proven, ""
	case last.Status == release.Pending:
		return rollout.Unproven, last.Hint
	case r.Phase == rollout.RollingBack:
		return rollout.Disproven, last.Hint
	case last.Status == release.TimedOut:
		return rollout.Unproven, last.Hint + ` It has passed its deadline; "controlplane rollout resume" publishes it again.`
	default:
		return rollout.Disproven, outcome(last, api.LastStage).Error()
	}
}
