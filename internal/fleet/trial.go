package fleet

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

const (
	// trialTimeout ends a trial. An instance that has not passed by then has failed.
	trialTimeout = 20 * time.Second
	// hangTime is when a trial that has a failure ends. It lets an instance that hangs be named too.
	hangTime         = spec.ProbeTimeout + 500*time.Millisecond
	maxTrialFailures = 100
)

// Trials tries backends through real proxies, while users stay where they are.
type Trials struct {
	head   func() *head.Head
	roster *Roster
	gate   *Gate
	client *client
}

// Tried is a trial, with what it is about.
type Tried struct {
	release.Trial
	// SawBadAnswer is false if the trial failed only because its probes did not reach the instances.
	SawBadAnswer bool

	config *spec.Config
	ready  []string // The instances that were ready, in order.
}

// Run tries each ready instance of a backend through a few proxies of each group.
// A thorough trial does not end early on a failure, so that it counts all that pass.
func (t *Trials) Run(ctx context.Context, service, backend string, thorough bool) Tried {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	h := t.head()
	start := time.Now()
	tried := Tried{Trial: release.Trial{Service: service, Backend: backend, At: start.UTC()}, config: h.Config}
	tried.ready = t.gate.readyAddresses(h, service, backend)
	tried.Ready = len(tried.ready)

	patientUntil := start.Add(hangTime)
	if thorough {
		patientUntil = start.Add(trialTimeout)
	}

	serving := t.roster.Serving(h, service)
	groups := candidates(serving)
	lost := lostCandidates(serving, groups)
	maps.Copy(groups, lost)

	results := make([]groupTrial, len(groups))
	var targets []string
	var running sync.WaitGroup
	for i, group := range spec.Names(groups) {
		if i == 0 {
			targets = targetsOf(h, group, h.Cluster(service, backend), tried.ready)
		}
		results[i] = groupTrial{group: group, lost: lost[group] != nil, sweep: sweep{client: t.client, service: service}}
		running.Go(func() {
			results[i].run(ctx, h, probesThrough(h, groups[group], service, backend), targets, patientUntil)
		})
	}
	running.Wait()

	tried.noteHeld(serving)
	tried.conclude(targets, results)
	tried.Millis = time.Since(start).Milliseconds()
	return tried
}

// groupTrial is a trial through the proxies of one group.
type groupTrial struct {
	group   string
	lost    bool // Its proxies have no xDS stream, so their config may be old.
	sweep   sweep
	proxies []string
	gap     string // Why no proxy could be asked.
	// asUser holds the failure of a probe that left the choice of the instance to the proxy.
	asUser []release.Failure
}

func (g *groupTrial) run(ctx context.Context, h *head.Head, probes []verify.Probe, targets []string, patientUntil time.Time) {
	if len(probes) == 0 {
		g.gap = "the config gives no traffic address"
		return
	}
	ways, err := g.sweep.client.reachable(ctx, probes)
	if err != nil {
		g.gap = err.Error()
		return
	}
	if g.lost {
		if ways = g.sweep.client.withNewestRoutes(ctx, h, g.group, ways); len(ways) == 0 {
			g.gap = "its proxies are lost, and do not show the newest routes"
			return
		}
	}
	for i := range ways {
		g.proxies = append(g.proxies, ways[i].Node)
		ways[i].TrialOf = g.sweep.service
		ways[i].Node = "" // Where proxies share an address, any of them will do.
	}

	g.sweep.aimAt(targets)
	g.sweep.run(ctx, ways, patientUntil)
	if g.lost && !g.sweep.passed() && !g.sweep.doubted() {
		g.gap = "its proxies are lost, and did not reach every instance"
		return
	}
	if g.gap = g.whyNoProxyAnswered(); g.gap != "" || !g.sweep.passed() {
		return
	}

	// A probe that names its instance gets there even if the proxy would send no user to it.
	asUser := sweep{client: g.sweep.client, service: g.sweep.service, instances: []*instanceProbes{{tally: verify.Tally{OneSuffices: true}}}}
	asUser.run(ctx, ways, patientUntil)
	g.asUser = asUser.failures()
}

// whyNoProxyAnswered returns a reply, if none of them named a proxy.
func (g *groupTrial) whyNoProxyAnswered() string {
	why := ""
	for _, instance := range g.sweep.instances {
		if instance.reachedProxy {
			return ""
		}
		why = instance.unrouted.Text
	}
	return why
}

// noteHeld adds a gap for the held Envoys, whose routes and instances are another store's.
func (t *Tried) noteHeld(serving []release.Member) {
	held := 0
	for _, member := range serving {
		if member.Held() && !member.Client {
			held++
		}
	}
	if held > 0 {
		t.Gaps = append(t.Gaps, fmt.Sprintf("held proxies were not asked: %d", held))
	}
}

// conclude gives the verdict. An instance must pass through every group that could be asked.
func (t *Tried) conclude(targets []string, groups []groupTrial) {
	bad := map[int]bool{} // By the position in targets.
	for _, g := range groups {
		if g.gap != "" {
			t.Gaps = append(t.Gaps, release.Scrub(fmt.Sprintf("no proxy of the group %s could be asked (%s)", g.group, g.gap)))
			continue
		}
		if g.lost {
			t.Gaps = append(t.Gaps, release.Scrub(fmt.Sprintf("the group %s was asked through lost proxies, whose clusters may be old", g.group)))
		}
		t.Proxies = append(t.Proxies, g.proxies...)
		t.addFailures(slices.Concat(g.sweep.failures(), g.asUser))
		for i, instance := range g.sweep.instances {
			if !instance.tally.Passed() || len(g.asUser) > 0 {
				bad[i] = true
			}
			t.SawBadAnswer = t.SawBadAnswer || instance.tally.Doubted() || len(g.asUser) > 0
		}
	}

	if len(groups) == 0 && len(t.Gaps) == 0 {
		t.Gaps = []string{"no Envoy that serves it is connected"}
	}
	if len(t.Proxies) == 0 {
		t.Outcome = release.NotTried
		return
	}

	slices.Sort(t.Proxies)
	t.Tried = len(targets)
	t.Passed = len(targets) - len(bad)
	t.Outcome = release.TrialPassed
	if len(t.Failures) > 0 {
		t.Outcome = release.TrialFailed
	}
	if len(targets) > 1 && targets[0] == "" {
		t.Gaps = append(t.Gaps, "its raw load balancer lets no probe choose its instance, so some may have been missed")
	}
}

// addFailures names each instance once.
func (t *Tried) addFailures(failures []release.Failure) {
	for _, failure := range failures {
		named := slices.ContainsFunc(t.Failures, func(other release.Failure) bool { return other.Address == failure.Address })
		if !named && len(t.Failures) < maxTrialFailures {
			t.Failures = append(t.Failures, failure)
		}
	}
}

// WhyOutdated says what has changed about a backend since its trial, or returns "".
func (t *Trials) WhyOutdated(h *head.Head, tried Tried) string {
	before, now := tried.config, h.Config
	sameWay := reflect.DeepEqual(before.Services[tried.Service], now.Services[tried.Service]) && reflect.DeepEqual(before.Listeners, now.Listeners)
	if before != now && !sameWay {
		return "its config has changed"
	}
	if tried.Outcome == release.NotTried {
		return ""
	}

	ready := t.gate.readyAddresses(h, tried.Service, tried.Backend)
	for _, address := range ready {
		if _, known := slices.BinarySearch(tried.ready, address); !known && tried.Tried == tried.Ready {
			return address + " has become ready"
		}
	}
	stillCounts := func(f release.Failure) bool { return f.Address == "" || slices.Contains(ready, f.Address) }
	if len(tried.Failures) > 0 && !slices.ContainsFunc(tried.Failures, stillCounts) {
		return "its bad instances are no longer ready"
	}
	return ""
}

// Enough reports whether the instances that passed a trial could carry all of a service's traffic, by its min_capacity.
func (t *Trials) Enough(h *head.Head, trial release.Trial) bool {
	if trial.Passed == 0 {
		return false
	}
	passing := trial.Passed * trial.Ready / trial.Tried // A sample stands for all.
	serving := t.gate.serving(h, trial.Service, h.Traffic[trial.Service].In(spec.AnyGroup))
	return h.Config.Services[trial.Service].EnoughFor(passing, 100, serving)
}
