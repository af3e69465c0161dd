package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/verify"
)

const (
	probesPerProxy = 8
	// One bad answer is no verdict. It takes minBadAnswers in a row, over minBadTime.
	minBadAnswers = 3
	minBadTime    = time.Second
	// maxWorkerLag is how long Envoy's workers may keep the old route after its ACK.
	maxWorkerLag = 5 * time.Second
	// maxOtherProxies is how often a probe is repeated while other proxies on the same port answer it.
	maxOtherProxies = 100
)

// probeRun is the probes for one service through one proxy.
type probeRun struct {
	service  string
	outcome  verify.Outcome // Of the last reply that named this proxy.
	text     string
	obsolete bool // A later release has left nothing to probe.

	// The same outcome has come streak times in a row, from since on and over the time lasted.
	streak int
	since  time.Time
	lasted time.Duration
}

func (p *probeRun) failed() bool {
	keepsFailing := p.outcome == verify.BadAnswer && p.lasted >= minBadTime
	staysWrong := p.outcome == verify.WrongRoute && p.lasted >= maxWorkerLag
	return p.streak >= minBadAnswers && (keepsFailing || staysWrong)
}

// checkVerified probes each service through one proxy, round after round, until all have passed or one has failed.
func (c *Checker) checkVerified(check *release.Check) {
	runs := make([]*probeRun, len(check.Needs.Probes))
	for i, service := range check.Needs.Probes {
		runs[i] = &probeRun{service: service}
	}

	proof := ""
	loop.Until(check.Context, func() bool {
		var round errgroup.Group
		round.SetLimit(probesPerProxy)
		for _, run := range runs {
			round.Go(func() error { c.probe(check, run); return nil })
		}
		_ = round.Wait() // Each result is in its run.

		first := runs[0]
		runs = slices.DeleteFunc(runs, func(run *probeRun) bool {
			if run.outcome == verify.Good {
				proof = run.text
			}
			return run.outcome == verify.Good || run.obsolete
		})
		failed := slices.IndexFunc(runs, (*probeRun).failed)
		switch {
		case failed >= 0 && time.Now().After(check.FailFrom):
			check.Failed(runs[failed].text)
		case len(runs) > 0:
			check.Waiting(runs[0].text)
			return false
		case proof == "":
			check.Waiting(first.text)
		default:
			check.Verified(proof)
		}
		return true
	})
}

// probe sends one probe, and adds its outcome to the run.
func (c *Checker) probe(check *release.Check, run *probeRun) {
	h := c.head()
	traffic := h.Traffic[run.service]
	weights := traffic.In(check.Proxy.Group)
	side := traffic.Canary()
	if weights[side] == 0 {
		side = weights.Live()
	}

	probe, serves := newProbe(h, check.Proxy, run.service, side)
	status := c.gate.Status(h, run.service, side)
	switch {
	case !serves || probe.Service.Verify == nil:
		run.obsolete = true
		run.text = fmt.Sprintf("a later release took %s, or its verify, off this proxy", run.service)
		return
	case probe.Origin == "":
		run.text = "the config gives no traffic address for it"
		return
	case status.Idle && traffic.MovedIn != check.Generation:
		// A config may be applied before its instances run. Old endpoints that it has kept prove nothing.
		run.text = fmt.Sprintf("%s of %s has no ready instance yet%s", side, run.service, Causes(status))
		run.streak = 0
		return
	}

	outcome, text := c.client.probe(check.Context, run.service, probe)
	if len(weights) > 1 && (outcome == verify.Good || outcome == verify.BadAnswer) {
		probe.Cluster = h.Cluster(run.service, h.State().Live(run.service))
		outcome, text = c.probeOtherSide(check.Context, run.service, probe, outcome, text)
	}

	movedAgain := c.head().Traffic[run.service].MovedSince(check.Generation)
	switch {
	case check.Context.Err() != nil:
	case outcome == verify.Unknown || outcome == verify.OtherProxy:
		if run.streak == 0 { // The reply counts neither way.
			run.text = text
		}
	case outcome == verify.BothBad, outcome != verify.Good && movedAgain: // Neither is this release's fault.
		run.text = text
		run.streak = 0
	case outcome != run.outcome || run.streak == 0:
		*run = probeRun{service: run.service, outcome: outcome, text: text, streak: 1, since: time.Now()}
	default:
		run.text = text
		run.streak++
		run.lasted = time.Since(run.since)
	}
}

// probeOtherSide follows a canary's probe with one of the side that it shares the traffic with.
// That side need only be routed to: a broken backend must not keep its successor out.
func (c *Checker) probeOtherSide(ctx context.Context, service string, probe verify.Probe, canary verify.Outcome, text string) (verify.Outcome, string) {
	other, otherText := c.probeUntilOwn(ctx, service, probe)
	switch {
	case other == verify.BadAnswer && canary == verify.BadAnswer:
		return verify.BothBad, "both sides fail: " + text + "; " + otherText
	case other != verify.Good && other != verify.BadAnswer:
		return other, otherText
	case canary == verify.Good:
		return canary, text + "; " + otherText
	}
	return canary, text
}

// probeUntilOwn sends a probe again while other proxies answer it, as those do that share a port.
func (c *Checker) probeUntilOwn(ctx context.Context, service string, probe verify.Probe) (verify.Outcome, string) {
	outcome, text := c.client.probe(ctx, service, probe)
	for try := 0; outcome == verify.OtherProxy && try < maxOtherProxies; try++ {
		outcome, text = c.client.probe(ctx, service, probe)
	}
	return outcome, text
}

// TestProbe sends a service's verify request through one proxy, and expects a side to answer it.
func (c *Checker) TestProbe(ctx context.Context, h *head.Head, proxy release.Proxy, service, side string) (verify.Outcome, string) {
	probe, _ := newProbe(h, proxy, service, side)
	return c.probeUntilOwn(ctx, service, probe)
}

// newProbe returns false if the proxy's group does not serve the service. The probe has no origin if the config gives none.
func newProbe(h *head.Head, proxy release.Proxy, service, side string) (verify.Probe, bool) {
	address := h.Config.Proxies.Of(proxy.ID, proxy.Address).Traffic
	origin, serves := h.Config.ProbeOrigin(service, proxy.Group, address)
	return verify.Probe{
		Origin:  origin,
		Token:   h.ProbeToken,
		Node:    proxy.ID,
		Service: h.Config.Services[service],
		Cluster: h.Cluster(service, side),
	}, serves
}
