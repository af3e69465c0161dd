package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

const (
	probesPerProxy = 8
	// maxWorkerLag is how long Envoy's workers may keep the old route after its ACK.
	maxWorkerLag = 5 * time.Second
	// maxSilence is how long a port that answered before an apply may fail to answer after it.
	maxSilence = 2 * time.Second
	// minMisses is how many probes in a row must miss the backend before that fails a release.
	minMisses = 3
)

// verdict is how the probes for one service through one proxy stand.
type verdict int

const (
	undecided verdict = iota
	passed
	failed
	obsolete // A later release has left nothing to probe.
)

// verify probes each service through one proxy, round after round, until all have passed or one has failed.
// It is early while the admin has not shown the release. Then the admin's gap is the one that the receipt shows.
func (c *Checker) verify(ctx context.Context, check *release.Check, early bool) {
	runs := make([]*probeRun, len(check.Needs.Probes))
	for i, service := range check.Needs.Probes {
		runs[i] = &probeRun{Checker: c, check: check, service: service, early: early, own: verify.Tally{OneSuffices: true}}
	}
	if len(runs) == 0 {
		return
	}

	proof := ""
	loop.Until(ctx, func() bool {
		var round errgroup.Group
		round.SetLimit(probesPerProxy)
		for _, run := range runs {
			round.Go(func() error { run.verdict = run.advance(ctx); return nil })
		}
		_ = round.Wait() // Each result is in its run.
		if ctx.Err() != nil {
			return true
		}

		first := runs[0]
		runs = slices.DeleteFunc(runs, func(run *probeRun) bool {
			if run.verdict == passed {
				proof = run.text
			}
			return run.verdict == passed || run.verdict == obsolete
		})
		if i := slices.IndexFunc(runs, func(run *probeRun) bool { return run.verdict == failed }); i >= 0 {
			check.Failed(runs[i].text, runs[i].remedy)
			return true
		}

		switch {
		case len(runs) == 0 && proof != "":
			if c.awaitStrays(ctx, check) {
				check.Verified(proof)
			}
		case early:
		case len(runs) == 0:
			check.Waiting(first.text, first.remedy)
		default:
			check.Waiting(runs[0].text, runs[0].remedy)
		}
		return len(runs) == 0
	})
}

// StrayRemedy says what to do about a process of Envoy that may serve users, and has no xDS stream.
const StrayRemedy = `Stop that Envoy, or restore its link to the xDS port; if it is gone for good, run "controlplane nodes forget".`

// awaitStrays reports whether the processes that passed came to be all that serve under the proxy's id.
func (c *Checker) awaitStrays(ctx context.Context, check *release.Check) bool {
	return loop.Until(ctx, func() bool {
		why := c.strays.whyUnproven(c.head(), check.Proxy.ID)
		if why != "" {
			check.Waiting(why, StrayRemedy)
		}
		return why == ""
	})
}

// probeRun is the probes for one service through one proxy.
type probeRun struct {
	*Checker
	check   *release.Check
	service string
	early   bool

	verdict verdict
	text    string       // What was last seen.
	proven  []string     // The backends that have passed, where several must.
	proof   string       // What was seen of those.
	remedy  string       // What an operator can do about that.
	own     verify.Tally // Of the probes that prove this proxy. The instances are judged for all proxies together.
	misses  streak       // Of the probes that did not reach the backend.
}

// streak is one outcome, several times in a row.
type streak struct {
	outcome verify.Outcome
	count   int
	since   time.Time
}

func (s *streak) add(outcome verify.Outcome) {
	if s.count == 0 || s.outcome != outcome {
		*s = streak{outcome: outcome, since: time.Now()}
	}
	s.count++
}

func (s *streak) lasted(outcome verify.Outcome, limit time.Duration) bool {
	return s.outcome == outcome && s.count >= minMisses && time.Since(s.since) >= limit
}

// advance takes the run one round further. A failure that may not be the release's is forgiven, and the run starts anew.
func (r *probeRun) advance(ctx context.Context) verdict {
	h := r.head()
	traffic := h.Traffic[r.service]
	sides := r.sidesToProve(traffic)
	side := sides[0]

	probe, serves := newProbe(h, r.check.Proxy, r.service, side)
	status := r.gate.Status(h, r.service, side)
	switch {
	case !serves || probe.Service.Verify == nil:
		r.text = fmt.Sprintf("a later release took %s, or its verify, off this proxy", r.service)
		r.remedy = "See that release."
		return obsolete
	case probe.Origin == "":
		r.text = "the config gives no traffic address for it"
		r.remedy = "Set proxies.traffic, or traffic in this proxy's entry under proxies.nodes."
		return undecided
	}

	if r.check.Needs.Maintenance {
		probe.AsUserOf = r.service
		if result, judged := r.judgeMaintenance(ctx, h, probe); judged {
			return result
		}
	}
	if status.Idle && traffic.MovedIn != r.check.Generation {
		// A config may be applied before its instances run. Old endpoints that it has kept prove nothing.
		r.text = fmt.Sprintf("%s of %s has no ready instance yet%s", side, r.service, Causes(status))
		r.remedy = fmt.Sprintf(`Start its instances; "controlplane endpoints %s" shows them.`, r.service)
		return undecided
	}

	shared := r.sweepOf(probe.Cluster)
	result := r.probe(ctx, h, side, probe, shared)
	isSplit := len(traffic.Reached(r.check.Proxy.Group)) > 1
	if isSplit && traffic.MovedIn == r.check.Generation && result != undecided {
		result = r.probeLiveSide(ctx, h, probe, result)
	}
	if result == passed {
		r.text = r.proof + r.text
	}
	if result == passed && len(sides) > 1 {
		r.proven = append(r.proven, side)
		r.proof = r.text + "; "
		r.own = verify.Tally{OneSuffices: true}
		return undecided
	}

	movedAgain := r.head().Traffic[r.service].MovedSince(r.check.Generation)
	if result == failed && (movedAgain || time.Now().Before(r.check.FailFrom)) {
		result = undecided
	}
	if result == undecided && (r.own.Failed() || shared.hasFailed()) {
		r.own = verify.Tally{OneSuffices: true}
		shared.forgive(ctx)
	}
	return result
}

// sidesToProve returns the backends that have yet to pass; at least one. A step of a rollout is about its canary.
// Any other release during a rollout is about each backend that has users, and not about one that gets only copies.
func (r *probeRun) sidesToProve(traffic spec.Traffic) []string {
	group := r.check.Proxy.Group
	if _, isReached := traffic.Reached(group)[traffic.Canary()]; isReached && traffic.MovedIn == r.check.Generation {
		return []string{traffic.Canary()}
	}

	weights := traffic.In(group)
	sides := slices.DeleteFunc(spec.Names(weights), func(side string) bool { return slices.Contains(r.proven, side) })
	if len(sides) == 0 {
		return []string{weights.Live()}
	}
	return sides
}

// probe sends the proxy's own probe. A proxy that reaches the backend then takes its turn at the instances.
func (r *probeRun) probe(ctx context.Context, h *head.Head, side string, probe verify.Probe, shared *sharedSweep) verdict {
	reply, sentAt := r.client.probe(ctx, r.service, probe)
	if !reply.Outcome.Routed() {
		return r.miss(probe, reply)
	}
	r.misses = streak{}
	r.own.Add(reply, sentAt)
	r.text = reply.Text
	r.remedy = cmp.Or(reply.Remedy(), "That reply was good, but the proof needs more good replies. Wait for them.")

	ready := func() []string { return r.gate.readyAddresses(h, r.service, side) }
	instances, text := shared.takeTurn(ctx, h, r.check.Proxy.Group, probe, ready, sentProbe{reply, sentAt})
	switch {
	case instances != passed:
		r.text = text
		r.remedy = cmp.Or(reply.Remedy(), verify.BackendRemedy)
		return instances
	case r.own.Failed():
		r.text = r.own.LastBad.Text
		r.remedy = r.own.LastBad.Remedy()
		return failed
	case r.own.Passed() && reply.Outcome == verify.Good:
		r.text += text
		return passed
	}
	return undecided
}

// miss judges a probe that did not reach the backend.
func (r *probeRun) miss(probe verify.Probe, reply verify.Reply) verdict {
	if reply.Outcome == verify.OtherProxy && r.text != "" {
		if r.misses.outcome == verify.NoReply { // The port answers.
			r.misses = streak{}
		}
		return undecided
	}

	if reply.Outcome == verify.NoReply && r.strays.tracker.Stopping(r.check.Proxy.ID) {
		r.text = "it is stopping, and takes no new connections"
		r.remedy = "Wait until it has stopped."
		return undecided
	}

	r.text = reply.Text
	r.remedy = reply.Remedy()
	r.misses.add(reply.Outcome)
	if r.misses.lasted(verify.NoReply, maxSilence) && slices.Contains(r.check.Answered, addressOf(probe.Origin)) {
		r.text += "; that address answered just before the release"
		r.remedy = "Check what this release changed in the listeners, and that proxies.traffic still fits them."
		return failed
	}
	if r.misses.lasted(verify.WrongRoute, maxWorkerLag) {
		return failed
	}
	return undecided
}

// probeLiveSide follows the verdict on a canary with a probe of the side that it shares the traffic with.
// That side need only be routed to: a broken backend must not keep its successor out. If both fail, the canary is not to blame.
func (r *probeRun) probeLiveSide(ctx context.Context, h *head.Head, probe verify.Probe, canary verdict) verdict {
	probe.Cluster = h.Cluster(r.service, h.State().Live(r.service))
	live, _ := r.client.probeUntilAnsweredBy(ctx, r.service, probe)
	switch {
	case canary == failed && live.Outcome == verify.BadAnswer:
		r.text = "both sides fail: " + r.text + "; " + live.Text
		return undecided
	case canary == failed:
		return failed
	case !live.Outcome.Routed():
		r.text = live.Text
		r.remedy = live.Remedy()
		return undecided
	}
	r.text += "; " + live.Text
	return passed
}
