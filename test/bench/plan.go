package main

import (
	"iter"
	"time"
)

// plan is the sizes and the repeats of one run.
type plan struct {
	skip   []string // The parts that run only if they are named.
	caveat string   // For the title of the targets.

	loadTime      time.Duration // Of one round of requests.
	requestRounds int
	policyRounds  int

	switchServices int // Also for the rollbacks.
	switches       int

	applyServices int
	applies       int

	rollouts  int
	rollbacks int

	registryBackends int // An even number.
	instances        int // In all of those backends together.
	instanceChanges  int

	target       size // The fan-out that the targets are about.
	fanOutRounds int  // The most runs of a scenario on a server.
	otherSizes   []fanOut

	probed size
}

// size is the size of a simulated fleet, and of its config.
type size struct{ proxies, services int }

// fanOut is the servers that run side by side at one size.
type fanOut struct {
	size
	servers []string
}

var plans = map[string]plan{"full": fullPlan(), "quick": quickPlan(), "tiny": tinyPlan()}

func fullPlan() plan {
	target := size{10_000, 100}
	all := []string{ours, floor, perType, example, replicated}
	return plan{
		loadTime:         500 * time.Millisecond,
		requestRounds:    21,
		policyRounds:     5,
		switchServices:   2000,
		switches:         15,
		applyServices:    10_000,
		applies:          3,
		rollouts:         30,
		rollbacks:        20,
		registryBackends: 100,
		instances:        10_000,
		instanceChanges:  3,
		target:           target,
		fanOutRounds:     15,
		otherSizes: []fanOut{
			{size{100, 100}, all},
			{size{1000, 100}, all},
			{size{1000, 1000}, []string{ours, floor}},
			{size{10_000, 1}, []string{ours, floor}},
		},
		probed: size{1000, 100},
	}
}

// quickPlan measures each target as the full plan does, and nothing else.
func quickPlan() plan {
	p := fullPlan()
	p.skip = []string{"policies", "probes", "stages", "replicas", "sizes"}
	return p
}

// tinyPlan shows that each part works. Its figures mean nothing.
func tinyPlan() plan {
	target := size{100, 2}
	return plan{
		skip:             []string{"stages"}, // Its sizes are fixed.
		caveat:           ", measured at far smaller sizes than the rows say",
		loadTime:         50 * time.Millisecond,
		requestRounds:    1,
		policyRounds:     1,
		switchServices:   4,
		switches:         1,
		applyServices:    4,
		applies:          1,
		rollouts:         2,
		rollbacks:        2,
		registryBackends: 2,
		instances:        10,
		instanceChanges:  1,
		target:           target,
		fanOutRounds:     1,
		otherSizes:       []fanOut{{target, []string{perType, example}}},
		probed:           size{10, 2},
	}
}

// minRounds is how often a measurement is repeated even when its time is up.
const minRounds = 3

// rounds counts up to most. It stops early once the budget is spent, so that a slow server cannot use up the time of the whole run.
func rounds(most int, budget time.Duration) iter.Seq[int] {
	return func(yield func(int) bool) {
		start := time.Now()
		for round := range most {
			if round >= minRounds && time.Since(start) > budget {
				return
			}
			if !yield(round) {
				return
			}
		}
	}
}
