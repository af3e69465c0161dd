package main

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"
)

// bench is one run of the benchmark.
type bench struct {
	options
	plan    plan
	scores  scores
	fanOuts fanOutResults
}

// part is one measurement. It prints its own table, and records its rows of the targets.
type part struct {
	name    string
	measure func(*bench, context.Context) error
}

// parts run in this order, one at a time. Those with targets come first, so that the time limit cuts the others.
var parts = []part{
	{"fanout", (*bench).measureFanOut},
	{"request", (*bench).measureRequest},
	{"switch", (*bench).measureSwitch},
	{"apply", (*bench).measureApply},
	{"rollback", (*bench).measureRollback},
	{"etcd", (*bench).measureEtcd},
	{"policies", (*bench).measurePolicies},
	{"probes", (*bench).measureProbes},
	{"stages", (*bench).measureStages},
	{"replicas", (*bench).measureReplicas},
	{"sizes", (*bench).measureSizes},
}

func partNames() []string {
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	return names
}

func newBench(o options, planName string) (*bench, error) {
	p, ok := plans[planName]
	if !ok {
		return nil, fmt.Errorf("there is no plan %q; valid: full, quick, tiny", planName)
	}
	return &bench{options: o, plan: p, scores: scores{}, fanOuts: newFanOutResults()}, nil
}

// run runs the named parts, or else those of the plan. A part that fails does not stop the others.
// A missed target is no failure.
func (b *bench) run(ctx context.Context, only []string) error {
	for _, name := range only {
		if !slices.Contains(partNames(), name) {
			return fmt.Errorf("there is no part %q; valid: %v", name, partNames())
		}
	}

	var failures error
	for _, p := range parts {
		wanted := slices.Contains(only, p.name)
		if len(only) == 0 {
			wanted = !slices.Contains(b.plan.skip, p.name)
		}
		if !wanted {
			continue
		}

		start := time.Now()
		if err := b.runPart(ctx, p); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", p.name, err))
			progress("%s: failed after %s: %v", p.name, time.Since(start).Round(time.Second), err)
			continue
		}
		progress("%s: measured in %s", p.name, time.Since(start).Round(time.Second))
	}

	b.printTargets()
	return failures
}

// runPart turns a panic into an error, because the run is long and the other parts are still worth having.
func (b *bench) runPart(ctx context.Context, p part) (err error) {
	if ctx.Err() != nil {
		return fmt.Errorf("not run: %w", context.Cause(ctx))
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()

	err = p.measure(b, ctx)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("cut short: %w", context.Cause(ctx)) // Its processes were killed, so its own error would mislead.
	}
	return err
}
