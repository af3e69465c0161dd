package control

import (
	"context"
	"errors"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// checkDrainEnabled refuses to wait for a release's stage "drained" if nothing could ever pass it.
func (r *Releases) checkDrainEnabled(current *head.Head, of release.Release) error {
	if len(of.Moves) == 0 {
		return api.StageNotEnabled.Errorf("only a release that moves a service's traffic has a backend to drain; wait for an earlier stage")
	}
	for _, move := range of.Moves {
		if err := r.drains.CheckEnabled(current, move.Service); err != nil {
			return err
		}
	}
	return nil
}

// awaitDrained waits for the drain that follows a proven release, until ctx ends, and keeps the result with the release.
func (r *Releases) awaitDrained(ctx context.Context, proven release.Release) (release.Release, error) {
	if problem := r.checkNotMovedSince(proven); problem != nil {
		problem.Release = &proven
		return proven, problem
	}

	drainErr := r.drainMoves(ctx, proven)
	result := history.DrainResult{At: new(time.Now().UTC())}
	if drainErr != nil {
		result = history.DrainResult{Hint: drainErr.Error()}
	}

	listsDrain := len(proven.Stages) > len(release.Chain)
	if !listsDrain || result.Hint != proven.Hint {
		if err := r.history.SaveDrainResult(proven.Generation, result); err != nil {
			return proven, api.StoreUnavailable.Errorf("%s is published, and the store has failed since: %v", proven.Version, err)
		}
		result.AddTo(&proven)
	}

	problem, isProblem := errors.AsType[*api.Problem](drainErr)
	if !isProblem {
		return proven, drainErr
	}
	// Something was published, so the answer must not look like a refusal.
	switch drain := problem.Drain; {
	case problem.Code == api.WaitRanOut:
	case drain != nil:
		problem = api.NotDrained.Errorf("%s is proven, but %s must not be stopped: %s", proven.Version, spec.List(drain.Backends), drain.Reason)
		problem.Drain = drain
	default:
		problem = api.Superseded.Errorf("%s", problem.Detail)
	}
	problem.Release = &proven
	return proven, problem
}

func (r *Releases) drainMoves(ctx context.Context, proven release.Release) error {
	untilCtxEnds := api.AwaitDrain{Timeout: new(spec.Duration(api.MaxDuration))}
	for _, move := range proven.Moves {
		_, err := r.drains.Await(ctx, move.Service, untilCtxEnds)
		if problem := r.checkNotMovedSince(proven); problem != nil {
			return problem
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Releases) checkNotMovedSince(proven release.Release) *api.Problem {
	for _, move := range proven.Moves {
		if traffic, exists := r.head().Traffic[move.Service]; !exists || traffic.MovedIn > proven.Generation {
			return api.Superseded.Errorf(`the traffic of %s has moved since %s, which thus cannot say what may be stopped; see "controlplane drain"`,
				move.Service, proven.Version)
		}
	}
	return nil
}
