package control

import (
	"context"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// Get returns one release, once it has reached the stage that p waits for, if any.
func (r *Releases) Get(ctx context.Context, reference string, p api.GetRelease) (release.Release, error) {
	found, err := r.find(reference, p.Service)
	if err != nil {
		return found, err
	}

	if p.Wait != "" {
		if err := r.checkHasStage(found, p.Wait); err != nil {
			return found, err
		}
		if found, err = r.awaitOutcome(ctx, found, p.Waiting); err != nil {
			return found, err
		}
	}
	err = r.addSequel(&found)
	return found, err
}

func (r *Releases) checkHasStage(found release.Release, stage release.Stage) error {
	if stage == release.Drained {
		return r.checkDrainEnabled(r.head(), found)
	}
	if stage == api.LastStage || found.Step(stage).State != release.StepSkipped {
		return nil
	}
	if err := checkStageEnabled(r.head().Config, found.MovedServices(), stage); err != nil {
		return err
	}
	return api.StageNotEnabled.Errorf("%s skips the stage %s; wait for an earlier one, or for last", found.Version, stage)
}

// awaitOutcome waits for a release. One that was presented as unchanged is returned in the same form.
func (r *Releases) awaitOutcome(ctx context.Context, asked release.Release, wait api.Waiting) (release.Release, error) {
	ctx, cancel := context.WithTimeout(ctx, api.TimeoutOrDefault(wait.Timeout))
	defer cancel()

	stage := wait.Wait
	if stage == release.Drained {
		stage = api.LastStage // The drain follows the proof.
	}
	result, err := r.awaitStage(ctx, asked.Generation, stage)
	if err != nil {
		return result, err
	}
	if !asked.Changed {
		result = asUnchanged(result, asked)
	}

	if !hasReached(result, stage) {
		return result, unreachedProblem(result)
	}
	if len(result.Overtaken) > 0 {
		return result, overtakenProblem(result)
	}
	if wait.Wait == release.Drained {
		return r.awaitDrained(ctx, result)
	}
	return result, nil
}

// awaitStage returns the stored release once there is an answer for the stage, or ctx has ended.
func (r *Releases) awaitStage(ctx context.Context, generation uint64, stage release.Stage) (release.Release, error) {
	for {
		changed := r.events.next()
		stored, err := r.history.Release(generation)
		if err != nil || hasAnswer(stored, stage) {
			return stored, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return r.upToDate(generation)
		}
	}
}

func hasReached(r release.Release, stage release.Stage) bool {
	if r.Status.Succeeded() {
		return true
	}
	return !r.Status.Bad() && stage != api.LastStage && r.Step(stage).State == release.StepPassed
}

// hasAnswer keeps the caller of a bad release waiting until its rollback has a verdict too.
func hasAnswer(r release.Release, stage release.Stage) bool {
	if r.Status.Bad() {
		return r.Recovery.State != release.Recovering
	}
	return r.Status != release.Pending || hasReached(r, stage)
}

func overtakenProblem(r release.Release) *api.Problem {
	problem := api.Superseded.Errorf(`%s holds only in part: a later release set %s again before the proof; see "controlplane releases"`,
		r.Version, spec.List(r.Overtaken))
	problem.Release = &r
	return problem
}

// unreachedProblem says why a release has not reached the stage that its caller waited for.
func unreachedProblem(r release.Release) *api.Problem {
	code, what := api.WaitRanOut, "is published, but the wait ran out before it was"
	switch r.Status {
	case release.Rejected:
		code, what = api.Rejected, "was rejected before it was"
	case release.Failed:
		code, what = api.Failed, "failed before it was"
	case release.TimedOut:
		code, what = api.TimedOut, "stays published, but passed its deadline before it was"
	case release.Superseded:
		code, what = api.Superseded, "was superseded before it was"
	}

	missing := release.Cached // No later stage was stored, because the store has failed since the commit.
	if r.FirstMissing != nil {
		missing = *r.FirstMissing
	}
	problem := code.Errorf("%s %s %s. %s", r.Version, what, missing, r.Hint)
	if r.Recovery != nil {
		problem.Detail += " " + r.Recovery.String()
	}
	problem.Release = &r
	return problem
}
