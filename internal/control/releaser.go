package control

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
)

// releaser turns requests into releases. Every call that makes one goes through it.
type releaser struct {
	writer   *writer
	history  *history.History
	fleet    *fleet.Fleet
	releases *Releases
	log      *slog.Logger
}

// decision is the answer to a request.
type decision struct {
	change *change // Nil if nothing is written.
	draft  *draft  // What the request asks for; nil if it is a repeat.
	// earlier is the release that answers the request in place of a new one, or 0.
	earlier uint64
}

// submit makes a release, and waits for it as the request asks.
func (r *releaser) submit(ctx context.Context, req request) (release.Release, error) {
	if err := req.validate(); err != nil {
		return release.Release{}, err
	}

	var decided decision
	err := r.writeAfterTrials(ctx, req, func(current *head.Head, req request) (_ *change, err error) {
		decided, err = r.decide(current, req)
		return decided.change, err
	})
	if err != nil {
		return release.Release{}, err
	}

	made, err := r.resultOf(decided, req)
	if err != nil || req.DryRun || req.Wait == "" {
		return made, err
	}
	return r.releases.awaitOutcome(ctx, made, req.Waiting)
}

// decide checks a request against the current head, and builds its release. It is part of an [edit].
func (r *releaser) decide(current *head.Head, req request) (decision, error) {
	earlier, err := r.findRepeated(req)
	if err != nil || earlier != 0 {
		return decision{earlier: earlier}, err
	}

	d, err := req.draft(current)
	if err != nil {
		return decision{}, err
	}

	var established release.Release
	if !d.Changed && req.SkipUnchanged {
		if established, err = r.established(current, d); err != nil {
			return decision{}, err
		}
		req.SkipUnchanged = !needsNewProof(current, d, established)
		if !req.SkipUnchanged && d.Kind == release.Apply {
			d.next.ConfigIn = d.Generation
		}
	}

	if err := r.admit(current, req, d); err != nil {
		return decision{}, err
	}
	if !d.Changed && req.SkipUnchanged && !req.DryRun {
		return unchanged(current, d, established), nil
	}

	d.Ends = d.describeEnds(current)
	if err := d.build(current, req); err != nil || req.DryRun {
		return decision{draft: d}, err
	}
	c, err := r.toChange(d)
	return decision{change: c, draft: d}, err
}

// findRepeated returns the release that the request's idempotency key has made, or 0.
func (r *releaser) findRepeated(req request) (uint64, error) {
	if req.IdempotencyKey == "" || req.DryRun {
		return 0, nil
	}
	earlier, err := r.history.Request(req.keyDigest())
	switch {
	case errors.Is(err, history.ErrNotFound):
		return 0, nil
	case err != nil:
		return 0, err
	case earlier.Intent != req.intent:
		return 0, api.KeyReused.Errorf("this Idempotency-Key made %s, for a different request; use a new key", release.Version(earlier.Generation))
	}
	return earlier.Generation, nil
}

// admit says why a draft may not be released, or returns nil.
func (r *releaser) admit(current *head.Head, req request, d *draft) error {
	if err := req.checkConditions(current, d); err != nil {
		return err
	}
	if err := checkStageEnabled(d.next.Config, d.MovedServices(), req.Wait); err != nil {
		return err
	}
	if err := r.checkMaintenance(current, req, d); err != nil {
		return err
	}
	if req.Wait == release.Drained {
		if err := r.releases.checkDrainEnabled(current, d.Release); err != nil {
			return err
		}
	}
	if req.trials != nil {
		if err := req.trials.lookups.check(r.writer.catalog, current, d, req.Force); err != nil {
			return err
		}
	}
	if err := r.checkGate(current, req, d); err != nil {
		return err
	}
	for _, stray := range r.fleet.Strays.List(current) {
		if stray.HoldsDrains && len(d.Warnings) < maxLines {
			d.Warnings = append(d.Warnings, stray.String()+", so its users may not get this release")
		}
	}
	if req.trials == nil {
		return nil
	}
	if !req.Force {
		if err := req.trials.check(current, d); err != nil {
			return err
		}
	}
	return req.trials.checkBuilds(current, d, req)
}

// checkGate refuses a draft that would move traffic to a side that cannot take it. If forced, it only warns.
func (r *releaser) checkGate(current *head.Head, req request, d *draft) error {
	if !d.Changed {
		return nil
	}
	for _, move := range d.Moves {
		problem := r.fleet.Gate.Check(current, move.Service, d.next.Traffic[move.Service])
		switch {
		case problem == nil:
		case req.Force:
			d.Warnings = append(d.Warnings, problem.Detail)
		case problem.Code == api.NotReady:
			problem.Detail += `. Nothing changed; start ` + move.To + `, and see "controlplane endpoints"`
			return problem
		default:
			problem.Detail += `. Nothing changed; see "controlplane endpoints", or add --force`
			return problem
		}
	}
	return nil
}

// toChange returns the change that stores a built draft, together with what that means for open rollouts.
func (r *releaser) toChange(d *draft) (*change, error) {
	r.recordBuilds(r.writer.Head(), d)
	c := &change{next: d.next, release: d}
	if err := linkRollouts(c, r.history); err != nil {
		return nil, err
	}
	d.Pass(release.Stored, time.Now().UTC()) // Nobody can read this unless the commit succeeds.
	return c, nil
}

func (r *releaser) resultOf(decided decision, req request) (release.Release, error) {
	switch {
	case req.DryRun:
		return decided.draft.preview(), nil
	case decided.earlier == 0:
		return decided.draft.Release, nil
	}
	earlier, err := r.releases.upToDate(decided.earlier)
	if decided.draft != nil {
		earlier = asUnchanged(earlier, decided.draft.Release)
	}
	return earlier, err
}
