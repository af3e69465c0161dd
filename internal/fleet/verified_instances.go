package fleet

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/verify"
)

// sharedSweep judges a backend's instances once for a release. The proxies take turns at it, until one has a verdict.
type sharedSweep struct {
	turn   chan struct{} // Holds a value during a turn, which guards sweep.
	sweep  sweep
	result atomic.Pointer[sweepResult] // Nil until there is a verdict.
}

type sweepResult struct {
	verdict verdict
	text    string
}

// sweepOf returns the release's sweep of a cluster.
// Early probes have their own, since they may have met the config from before the release.
func (r *probeRun) sweepOf(cluster string) *sharedSweep {
	type key struct {
		cluster string
		early   bool
	}
	fresh := &sharedSweep{turn: make(chan struct{}, 1), sweep: sweep{client: r.client, service: r.service}}
	shared, _ := r.check.Shared.LoadOrStore(key{cluster, r.early}, fresh)
	return shared.(*sharedSweep) //nolint:forcetypeassert // Nothing else is stored under this key.
}

// takeTurn probes the instances that have no verdict yet, through one proxy. The proxy's own probe counts too.
func (s *sharedSweep) takeTurn(
	ctx context.Context, h *head.Head, group string, way verify.Probe, ready func() []string, own sentProbe,
) (verdict, string) {
	if !s.lock(ctx) {
		return undecided, own.reply.Text
	}
	defer s.unlock()
	if result := s.result.Load(); result != nil {
		return result.verdict, result.text
	}

	addresses := ready()
	s.sweep.aimAt(targetsOf(h, group, way.Cluster, addresses))
	for _, instance := range s.sweep.instances {
		if instance.address != "" && instance.address == own.reply.Instance {
			instance.tally.Add(own.reply, own.at)
		}
	}
	s.sweep.run(ctx, []verify.Probe{way}, time.Time{})

	// An instance that has stopped being ready meanwhile gets no users, and one that has become ready does.
	if now := ready(); !slices.Equal(now, addresses) && len(now) <= maxSwept && probesChoose(h, group, way.Cluster) {
		addresses = now
		s.sweep.aimAt(now)
	}

	result := s.describe(way.Cluster, len(addresses))
	if result.verdict != undecided {
		s.result.Store(&result)
	}
	return result.verdict, result.text
}

func (s *sharedSweep) describe(cluster string, ready int) sweepResult {
	swept := len(s.sweep.instances)
	if !s.sweep.passed() {
		failures := s.sweep.failures()
		text := fmt.Sprintf("%d of %d instances of %s did not pass: %s", len(failures), swept, cluster, release.ListFailures(failures))
		if s.sweep.failed() {
			return sweepResult{failed, text}
		}
		return sweepResult{undecided, text}
	}

	switch {
	case ready < 2:
		return sweepResult{passed, ""}
	case s.sweep.instances[0].address == "":
		return sweepResult{passed, ", whose raw load balancer lets no probe choose its instance"}
	case swept < ready:
		return sweepResult{passed, fmt.Sprintf(", and a sample of %d of its %d instances passed", swept, ready)}
	}
	return sweepResult{passed, fmt.Sprintf(", and all its %d instances passed", ready)}
}

func (s *sharedSweep) hasFailed() bool {
	result := s.result.Load()
	return result != nil && result.verdict == failed
}

// forgive starts a failed sweep anew.
func (s *sharedSweep) forgive(ctx context.Context) {
	if !s.lock(ctx) {
		return
	}
	defer s.unlock()
	if s.hasFailed() {
		s.result.Store(nil)
		s.sweep.instances = nil
	}
}

func (s *sharedSweep) lock(ctx context.Context) bool {
	select {
	case s.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *sharedSweep) unlock() { <-s.turn }
