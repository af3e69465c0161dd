package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// heavyLoad is the proxies times services from which one run on a library's server takes most of a minute.
	heavyLoad = 1_000_000
	// scenarioBudget is the time after which a scenario that no target is about is not repeated on a server.
	scenarioBudget = 2 * time.Second
)

// cell is one scenario on one server at one size.
type cell struct {
	size
	server   string
	scenario string
}

// fanOutResults is what the simulated fleets showed.
type fanOutResults struct {
	sizes   []size
	samples map[cell][]sample
	memory  map[cell]int // With no scenario: the most that the resident set grew, for each proxy.
}

// measureFanOut compares the servers at each size of the plan. A size that fails does not stop the others.
func (b *bench) measureFanOut(ctx context.Context) error {
	results := &fanOutResults{samples: map[cell][]sample{}, memory: map[cell]int{}}
	var failures error
	for _, f := range b.plan.fanOuts {
		what := fmt.Sprintf("%d simulated proxies, %d services", f.proxies, f.services)
		start := time.Now()
		if err := b.compare(ctx, f, results); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", what, err))
			continue
		}
		results.sizes = append(results.sizes, f.size)
		progress("%s: measured in %s", what, time.Since(start).Round(time.Second))
	}

	b.reportFanOut(results)
	return failures
}

// compare runs each scenario on each server in turn, round after round, so that a slow spell of the machine hits all alike.
func (b *bench) compare(ctx context.Context, f fanOut, results *fanOutResults) error {
	all, err := startRigs(ctx, b.options, f.servers, f.proxies, fleetConfig(f.services))
	if err != nil {
		return err
	}
	defer all.close()

	spent := map[cell]time.Duration{}
	for round := range b.plan.fanOutRounds {
		for _, scenario := range f.scenarios {
			for _, r := range all {
				at := cell{f.size, r.name, scenario}
				if !b.isDue(at, round, spent[at]) {
					continue
				}

				start := time.Now()
				all.settle()
				if err := results.addRun(r, at); err != nil {
					return fmt.Errorf("%s: %w", scenario, err)
				}
				spent[at] += time.Since(start)
			}
		}
	}

	for _, r := range all {
		if r.dropped > 0 {
			progress("%s: %d streams ended unplanned", r.name, r.dropped)
		}
	}
	return nil
}

// isDue keeps the whole run short, and gives most of its time to the cells that the targets are about.
func (b *bench) isDue(at cell, round int, spent time.Duration) bool {
	if isLibrary(at.server) && at.proxies*at.services >= heavyLoad {
		return at.scenario == switching && round == 0
	}

	inTargets := at.server == ours || at.server == released || at.server == floor
	switch {
	case at.size == b.plan.target && inTargets && at.scenario == switching:
		return true
	case at.size == b.plan.target && inTargets && at.scenario == churning:
		return round < b.plan.churnRounds
	case at.scenario == switching && !isLibrary(at.server), at.scenario == faulty && at.server == ours:
		return round < 5 || spent < scenarioBudget
	}
	return spent < scenarioBudget
}

func (results *fanOutResults) addRun(r *rig, at cell) error {
	s, err := r.play(at.scenario)
	if err != nil {
		return err
	}
	results.samples[at] = append(results.samples[at], s)

	whole := cell{size: at.size, server: at.server}
	perProxy := (memory(r.own...) - r.idleMemory) / at.proxies
	results.memory[whole] = max(results.memory[whole], perProxy)
	return nil
}
