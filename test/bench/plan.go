package main

import "time"

// plan is the sizes and the repeats of one run.
type plan struct {
	skip        []string // The parts that run only if they are named.
	targetsOnly bool     // Print no table but that of the targets.

	loadTime      time.Duration // Of one round of requests.
	requestRounds int
	policyRounds  int

	switchServices int // Also for the rollbacks.
	switches       int

	applyServices int
	applies       int

	rollouts  int
	rollbacks int

	fanOuts      []fanOut
	target       size // The fan-out that the targets are about.
	fanOutRounds int  // The most runs of a scenario on a server.
	churnRounds  int  // The runs of a switch under churn that a target gets.

	probed size
}

// size is the size of a simulated fleet, and of its config.
type size struct{ proxies, services int }

// fanOut is what is compared at one size.
type fanOut struct {
	size
	servers   []string
	scenarios []string
}

var plans = map[string]plan{"full": fullPlan(), "quick": quickPlan(), "tiny": tinyPlan()}

func fullPlan() plan {
	target := size{10_000, 100}
	onlySwitch := []string{switching}
	return plan{
		loadTime:       time.Second,
		requestRounds:  9,
		policyRounds:   3,
		switchServices: 2000,
		switches:       15,
		applyServices:  10_000,
		applies:        3,
		rollouts:       30,
		rollbacks:      20,
		fanOuts: []fanOut{
			{size{100, 100}, []string{ours, floor, perType, example, replicated}, onlySwitch},
			{size{1000, 100}, []string{ours, floor, perType, example, replicated}, onlySwitch},
			{size{10_000, 1}, []string{ours, floor}, onlySwitch},
			{target, servers, scenarios},
			{size{1000, 1000}, []string{ours, floor}, onlySwitch},
			{size{10_000, 1000}, []string{ours, floor}, onlySwitch},
		},
		target:       target,
		fanOutRounds: 15,
		churnRounds:  5,
		probed:       size{1000, 100},
	}
}

// quickPlan measures each target as the full plan does, and nothing else.
func quickPlan() plan {
	p := fullPlan()
	p.skip = []string{"policies", "probes", "binary"}
	p.targetsOnly = true
	p.fanOuts = []fanOut{{p.target, []string{ours, released, floor}, scenarios}} // Memory is the peak over all scenarios.
	return p
}

// tinyPlan shows that each part works. Its figures mean nothing.
func tinyPlan() plan {
	target := size{100, 2}
	return plan{
		skip:           []string{"binary"},
		loadTime:       50 * time.Millisecond,
		requestRounds:  1,
		policyRounds:   1,
		switchServices: 4,
		switches:       1,
		applyServices:  4,
		applies:        1,
		rollouts:       2,
		rollbacks:      2,
		fanOuts:        []fanOut{{target, servers, scenarios}},
		target:         target,
		fanOutRounds:   1,
		churnRounds:    1,
		probed:         size{10, 2},
	}
}
