package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// cell is one scenario on one server at one size.
type cell struct {
	size
	server   string
	scenario string
}

// fanOutResults is what the simulated fleets showed.
type fanOutResults struct {
	samples map[cell][]sample
	memory  map[cell]int // With no scenario: the most that the resident set grew, for each proxy.
}

func newFanOutResults() fanOutResults {
	return fanOutResults{samples: map[cell][]sample{}, memory: map[cell]int{}}
}

// measureFanOut runs each scenario at the size that the targets are about.
func (b *bench) measureFanOut(ctx context.Context) error {
	f := fanOut{b.plan.target, []string{ours, released, floor}}
	err := b.compare(ctx, f, scenarios)
	b.fanOuts.scenarioTable(f).print()
	b.fanOuts.score(b.scores, f.size)
	return err
}

// measureReplicas runs the same scenarios on three replicas.
func (b *bench) measureReplicas(ctx context.Context) error {
	f := fanOut{b.plan.target, []string{replicated}}
	err := b.compare(ctx, f, scenarios)
	b.fanOuts.scenarioTable(f).print()
	return err
}

// measureSizes times a switch at other sizes and on other servers. A size that fails does not stop the others.
func (b *bench) measureSizes(ctx context.Context) error {
	var failures error
	for _, f := range b.plan.otherSizes {
		if err := b.compare(ctx, f, []string{switching}); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%d simulated proxies, %d services: %w", f.proxies, f.services, err))
		}
	}
	b.fanOuts.sizeTable().print()
	return failures
}

// compare runs one scenario after the other. In each, the servers take turns, so that a slow spell of the machine hits all alike.
// A server that fails is stopped and has no figure of memory. The others go on.
func (b *bench) compare(ctx context.Context, f fanOut, scenarios []string) error {
	all, failures := startRigs(ctx, b.options, f.servers, f.proxies, fleetConfig(f.services))
	defer all.close()

	running := slices.Clone(all)
	for _, scenario := range scenarios {
		spent := map[*rig]time.Duration{}
		for round := range b.plan.fanOutRounds {
			for _, r := range slices.Clone(running) {
				at := cell{f.size, r.name, scenario}
				if !b.isDue(at, round, spent[r]) {
					continue
				}

				start := time.Now()
				running.settle()
				err := b.fanOuts.addRun(r, at)
				spent[r] += time.Since(start)
				if err != nil {
					failures = errors.Join(failures, fmt.Errorf("%s: %w", scenario, err))
					delete(b.fanOuts.memory, cell{size: f.size, server: r.name})
					running = slices.DeleteFunc(running, func(other *rig) bool { return other == r })
					r.close()
				}
			}
		}
	}

	for _, r := range running {
		if r.dropped > 0 {
			progress("%s: %d streams ended unplanned", r.name, r.dropped)
		}
	}
	return failures
}

// isDue gives most of the run's time to the cells that the targets are about. Each cell is run at least once.
func (b *bench) isDue(at cell, round int, spent time.Duration) bool {
	compared := at.server == ours || at.server == released || at.server == floor
	inTargets := compared && at.size == b.plan.target
	switch {
	case inTargets && at.scenario == switching:
		return round < minRounds || spent < 20*time.Second
	case inTargets && at.scenario == churning:
		return round < minRounds || (round < 7 && spent < 20*time.Second)
	case at.scenario == switching && !isLibrary(at.server):
		return round < minRounds || spent < 3*time.Second
	}
	return spent < 2*time.Second
}

func (results fanOutResults) addRun(r *rig, at cell) error {
	s, err := r.play(at.scenario)
	if err != nil {
		return err
	}
	results.samples[at] = append(results.samples[at], s)

	anyScenario := cell{size: at.size, server: at.server}
	perProxy := (memory(r.own...) - r.idleMemory) / at.proxies
	results.memory[anyScenario] = max(results.memory[anyScenario], perProxy)
	return nil
}
