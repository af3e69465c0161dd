package fleet

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/verify"
)

const (
	// maxSwept is how many instances of a backend are probed. Of a larger backend, a random sample of this size is.
	maxSwept = 1000
	// maxUnrouted is how long an instance's probes may miss it. A proxy may lag behind a new instance for a moment.
	maxUnrouted = 3 * time.Second
	// failureGrace lets the instances that fail at about the same time be named together.
	failureGrace = 250 * time.Millisecond
)

// sweep judges the instances of one backend, each by its own replies. It is not safe for concurrent use.
type sweep struct {
	client    *client
	service   string
	instances []*instanceProbes
}

// instanceProbes is the probes of one instance.
type instanceProbes struct {
	address  string // Empty if the load balancer chooses.
	tally    verify.Tally
	unrouted verify.Reply // The last reply that did not come from the instance.
	// reachedProxy is true once a reply has named a proxy.
	reachedProxy bool
}

// targetsOf returns the instances to probe, out of the ready ones.
// Where a probe cannot choose its instance, the addresses are empty, and the load balancer spreads the probes.
func targetsOf(h *head.Head, group, cluster string, ready []string) []string {
	targets := slices.Clone(ready)
	if len(targets) > maxSwept {
		rand.Shuffle(len(targets), func(i, j int) { targets[i], targets[j] = targets[j], targets[i] })
		targets = targets[:maxSwept]
		slices.Sort(targets)
	}
	if !probesChoose(h, group, cluster) {
		clear(targets)
	}
	return targets
}

func probesChoose(h *head.Head, group, cluster string) bool {
	resource, _ := h.Set.View(group).Types[snapshot.CDS].Find(cluster)
	return resource.ProbesChoose
}

// aimAt sets the instances. One that was among them before keeps its replies.
func (s *sweep) aimAt(addresses []string) {
	known := map[string]*instanceProbes{}
	for _, instance := range s.instances {
		if instance.address != "" {
			known[instance.address] = instance
		}
	}
	s.instances = make([]*instanceProbes, len(addresses))
	for i, address := range addresses {
		s.instances[i] = cmp.Or(known[address], &instanceProbes{address: address})
	}
}

// run probes all instances at once, taking the ways in turn, until each has a verdict or cannot be reached.
// Once one has failed, the others have until patientUntil.
func (s *sweep) run(ctx context.Context, ways []verify.Probe, patientUntil time.Time) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var timer *time.Timer
	stopSoon := sync.OnceFunc(func() { timer = time.AfterFunc(max(failureGrace, time.Until(patientUntil)), cancel) })

	var running sync.WaitGroup
	for i, instance := range s.instances {
		running.Go(func() {
			s.judge(ctx, instance, ways, i)
			if instance.tally.Failed() {
				stopSoon()
			}
		})
	}
	running.Wait()
	if timer != nil {
		timer.Stop()
	}
}

// judge probes one instance, starting with the way at turn.
func (s *sweep) judge(ctx context.Context, instance *instanceProbes, ways []verify.Probe, turn int) {
	tally := &instance.tally
	lastRouted := time.Now()
	for first := true; ctx.Err() == nil && !tally.Passed() && !tally.Failed() && time.Since(lastRouted) < maxUnrouted; first = false {
		count, pause := tally.Next()
		loop.Sleep(ctx, pause)

		sent := make([]sentProbe, count)
		var running sync.WaitGroup
		for i := range sent {
			probe := ways[(turn+i)%len(ways)]
			probe.Instance = instance.address
			running.Go(func() { sent[i].reply, sent[i].at = s.client.probeUntilAnsweredBy(ctx, s.service, probe) })
		}
		running.Wait()
		turn += count + 1

		// The first probes may hang on the instance that this one replaces, which must not use up the proxy's time to catch up.
		routed := instance.add(ctx, sent)
		if routed || (first && instance.unrouted.Outcome == verify.OtherInstance) {
			lastRouted = time.Now()
		} else {
			loop.Sleep(ctx, loop.Backoff(time.Since(lastRouted)))
		}
	}
}

type sentProbe struct {
	reply verify.Reply
	at    time.Time
}

// add counts the replies to probes that were sent at once, and reports whether any came from the instance.
func (instance *instanceProbes) add(ctx context.Context, sent []sentProbe) (routed bool) {
	for _, probe := range sent {
		instance.tally.Add(probe.reply, probe.at)
		instance.reachedProxy = instance.reachedProxy || probe.reply.Node != ""
		switch {
		case probe.reply.Outcome.Routed():
			routed = true
		case ctx.Err() == nil:
			instance.unrouted = probe.reply
		}
	}
	return routed
}

func (s *sweep) passed() bool {
	return !slices.ContainsFunc(s.instances, func(instance *instanceProbes) bool { return !instance.tally.Passed() })
}

func (s *sweep) failed() bool {
	return slices.ContainsFunc(s.instances, func(instance *instanceProbes) bool { return instance.tally.Failed() })
}

// doubted reports whether an instance has given a bad reply, and has not passed since.
func (s *sweep) doubted() bool {
	return slices.ContainsFunc(s.instances, func(instance *instanceProbes) bool { return instance.tally.Doubted() })
}

// failures describes the instances that have not passed. Those that gave a bad answer come first.
func (s *sweep) failures() []release.Failure {
	var bad, unknown []release.Failure
	for _, instance := range s.instances {
		switch tally := &instance.tally; {
		case tally.Doubted():
			bad = append(bad, failureOf(tally.LastBad))
		case !tally.Passed():
			answer := release.Scrub(cmp.Or(instance.unrouted.Text, "no answer came in time"))
			unknown = append(unknown, release.Failure{Address: instance.address, Answer: answer})
		}
	}
	return append(bad, unknown...)
}

func failureOf(bad verify.Reply) release.Failure {
	return release.Failure{Address: release.Scrub(bad.Instance), Proxy: release.Scrub(bad.Node), Answer: release.Scrub(bad.Fault)}
}
