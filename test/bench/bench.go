package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// bench is one run of the benchmark.
type bench struct {
	options
	plan   plan
	scores scores
}

// part is one measurement. It prints its own table, and records its rows of the targets.
type part struct {
	name    string
	measure func(*bench, context.Context) error
}

// parts run in this order, one at a time.
var parts = []part{
	{"request", (*bench).measureRequest},
	{"policies", (*bench).measurePolicies},
	{"switch", (*bench).measureSwitch},
	{"apply", (*bench).measureApply},
	{"rollback", (*bench).measureRollback},
	{"fanout", (*bench).measureFanOut},
	{"probes", (*bench).measureProbes},
	{"binary", (*bench).measureBinary},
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
	return &bench{options: o, plan: p, scores: scores{}}, nil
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
		if !wanted || ctx.Err() != nil {
			continue
		}

		start := time.Now()
		if err := p.measure(b, ctx); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", p.name, err))
			progress("%s: failed: %v", p.name, err)
			continue
		}
		progress("%s: measured in %s", p.name, time.Since(start).Round(time.Second))
	}

	b.printTargets()
	return errors.Join(failures, ctx.Err())
}

// printTable prints a part's own table, unless the plan is for the targets alone.
func (b *bench) printTable(t *table) {
	if !b.plan.targetsOnly {
		t.print()
	}
}
