package control

import (
	"context"
	"errors"
	"slices"
	"strings"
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
	if problem := checkDrainApplies(r.head(), proven); problem != nil {
		problem.Release = &proven
		return proven, problem
	}

	drainErr := r.drainMoves(ctx, proven)
	if err := r.saveDrainResult(&proven, drainErr); err != nil {
		return proven, api.StoreUnavailable.Errorf("%s is published, and the store has failed since: %v", proven.Version, err)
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
		if problem := checkDrainApplies(r.head(), proven); problem != nil {
			return problem
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkDrainApplies fails if a drain of the release's services is no longer about the backends that the release left.
func checkDrainApplies(current *head.Head, proven release.Release) *api.Problem {
	for _, move := range proven.Moves {
		if traffic, exists := current.Traffic[move.Service]; !exists || traffic.MovedIn > proven.Generation {
			return api.Superseded.Errorf(`the traffic of %s has moved since %s, so that release cannot say what may be stopped; run "controlplane drain"`,
				move.Service, proven.Version)
		}
		if _, exists := current.Config.Services[move.Service].Backends[move.From]; move.From != "" && !exists {
			return api.Superseded.Errorf("%s is no longer a backend of %s, so its open requests cannot be counted", move.From, move.Service)
		}
	}
	return nil
}

// AwaitDrain waits until some backends of one service, or of several between commas, may be stopped.
// The releases that left those backends show the result too, if they list the stage "drained".
func (r *Releases) AwaitDrain(ctx context.Context, list string, p api.AwaitDrain) (api.Drain, error) {
	before := r.head() // Only a release that is older than the drain can rest on it.
	drain, err := r.drains.Await(ctx, list, p)

	problem, isProblem := errors.AsType[*api.Problem](err)
	foundObstacle := isProblem && problem.Drain != nil
	foundNone := err == nil && !p.SkipClients && !p.IgnoreShared
	if !foundObstacle && !foundNone {
		return drain, err
	}

	for _, generation := range lastMoves(before, drain) {
		moved, readErr := r.history.Release(generation)
		if readErr == nil && listsDrained(moved) && speaksFor(drain, moved, r.head()) {
			_ = r.saveDrainResult(&moved, err) // The drain's answer holds without it. The history counts failed writes.
		}
	}
	return drain, err
}

// lastMoves returns the releases that last moved the traffic of a drain's services, or last repeated that switch.
func lastMoves(current *head.Head, drain api.Drain) []uint64 {
	var generations []uint64
	for service := range strings.SplitSeq(drain.Service, ",") {
		traffic := current.Traffic[service]
		generations = append(generations, traffic.MovedIn, traffic.RetriedIn)
	}
	slices.Sort(generations)
	return slices.DeleteFunc(slices.Compact(generations), func(generation uint64) bool { return generation == 0 })
}

// speaksFor reports whether a drain's result holds for a release too.
// A success must cover every backend that the release left. For a failure, one of them is enough.
func speaksFor(drain api.Drain, moved release.Release, current *head.Head) bool {
	if checkDrainApplies(current, moved) != nil {
		return false
	}

	services := strings.Split(drain.Service, ",")
	covered, all := 0, 0
	for _, move := range moved.Moves {
		for _, backend := range current.State().Left(move.Service) {
			all++
			if slices.Contains(services, move.Service) && slices.Contains(drain.Backends, backend) {
				covered++
			}
		}
	}
	if drain.Drained {
		return covered > 0 && covered == all
	}
	return covered > 0
}

func listsDrained(r release.Release) bool { return len(r.Stages) > len(release.Chain) }

// saveDrainResult sets the stage "drained" of a proven release, in the store and in the value. A nil drainErr passes it.
func (r *Releases) saveDrainResult(proven *release.Release, drainErr error) error {
	result := history.DrainResult{At: new(time.Now().UTC())}
	if drainErr != nil {
		result = history.DrainResult{Hint: drainErr.Error()}
	}
	if listsDrained(*proven) && result.Hint == proven.Hint {
		return nil
	}

	if err := r.history.SaveDrainResult(proven.Generation, result); err != nil {
		return err
	}
	result.AddTo(proven)
	return nil
}
