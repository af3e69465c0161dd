package control

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/check"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// checkRunner runs the guards' own checks in the background, so that a slow one holds up neither the writer nor a rollout.
type checkRunner struct {
	ctx     context.Context
	running sync.WaitGroup

	mu   sync.Mutex
	runs map[checkKey]*checkRun
}

// checkKey names a check in one step of one rollout.
type checkKey struct{ rollout, release, name string }

type checkRun struct {
	last rollout.CheckResult
	busy bool
}

// results returns the newest result of each of a rollout's checks, and starts those that are due. The step was published at stepBegan.
func (c *checkRunner) results(h *head.Head, r rollout.Rollout, proof rollout.Proof, stepBegan time.Time) []rollout.CheckResult {
	if r.Guard == nil || !h.HasUsers(r.Service, r.Backend) { // Without users, a check has nothing to go by.
		return nil
	}

	// Nor has it behind a maintenance page. The results so far stay, but only a later run can pass the step.
	maintenance := h.Maintenance.Of(r.Service)
	coversStep := proof == rollout.Proven && r.Baked >= r.StepBake() && !maintenance.On()
	window := min(time.Since(stepBegan), time.Since(maintenance.Since))

	c.mu.Lock()
	defer c.mu.Unlock()
	var results []rollout.CheckResult
	for _, each := range h.Config.Services[r.Service].Checks() {
		key := checkKey{rollout: r.ID, release: r.Release(), name: each.Name}
		if c.runs[key] == nil {
			c.runs[key] = &checkRun{last: rollout.CheckResult{Name: each.Name, Outcome: rollout.CheckUnknown, Detail: "it has not run yet"}}
		}
		run := c.runs[key]
		run.last.CoversStep = run.last.CoversStep && coversStep // The bake time can start again.
		results = append(results, run.last)

		isDue := time.Since(run.last.At) >= time.Duration(each.Interval) || (coversStep && !run.last.CoversStep)
		if isDue && !run.busy && !maintenance.On() {
			c.start(run, each.For(r.Service, r.Backend, window), coversStep)
		}
	}
	return results
}

func (c *checkRunner) start(run *checkRun, filled spec.GuardCheck, coversStep bool) {
	run.busy = true
	c.running.Go(func() {
		result := check.Run(c.ctx, filled)
		result.CoversStep = coversStep

		c.mu.Lock()
		defer c.mu.Unlock()
		*run = checkRun{last: result}
	})
}

// forgetEnded drops the results of the steps that are over.
func (c *checkRunner) forgetEnded(h *head.Head) {
	current := map[string]string{}
	for _, r := range h.Rollouts {
		current[r.ID] = r.Release()
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.runs, func(key checkKey, _ *checkRun) bool { return current[key.rollout] != key.release })
}

// tryQueries asks Prometheus each query of a rollout that is about to start, and returns why it should not, or nil.
// It leaves faults in the call to those who check it under the lock.
func tryQueries(ctx context.Context, h *head.Head, caller api.Grant, p api.StartRollout) error {
	services, err := h.ResolveList(p.Service)
	if err != nil {
		return nil
	}

	for _, service := range services {
		backend, err := h.ResolveBackend(service, "backend", p.Backend)
		if err != nil || !caller.MayMove(service) {
			return nil
		}
		for _, each := range h.Config.Services[service].Checks() {
			if each.Query == "" {
				continue
			}
			err := check.TryQuery(ctx, each.For(service, backend, time.Minute))
			switch {
			case errors.Is(err, check.ErrBadQuery):
				return api.BadRequest.Errorf("the check %s of %s: %v. Nothing changed; mend the config", each.Name, service, err)
			case err != nil && !p.Force:
				return api.Conflict.Errorf("the check %s of %s cannot ask Prometheus (%v), so no step could pass. Nothing changed; "+
					"--force starts all the same", each.Name, service, err)
			}
		}
	}
	return nil
}
