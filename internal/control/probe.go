package control

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/verify"
)

const (
	probesPerProxy = 8
	// One bad answer is not a verdict: it takes badAnswers in a row, over badFor.
	badAnswers = 3
	badFor     = time.Second
	// wrongFor is how long Envoy's workers may lag behind its ACK.
	wrongFor = 5 * time.Second
)

// checkVerified probes each service through one proxy, round after round, until all have passed or one has failed.
func (c *Controller) checkVerified(job *release.Check) {
	probes := make([]*probing, len(job.Needs.Probes))
	for i, service := range job.Needs.Probes {
		probes[i] = &probing{service: service}
	}
	proof := ""
	retry(job.Context, func() bool {
		var round errgroup.Group
		round.SetLimit(probesPerProxy)
		for _, p := range probes {
			round.Go(func() error { c.probe(job, p); return nil })
		}
		_ = round.Wait() // A probe's result is in p.
		first := probes[0]
		probes = slices.DeleteFunc(probes, func(p *probing) bool {
			if p.outcome == verify.Good {
				proof = p.text
			}
			return p.outcome == verify.Good || p.moot
		})
		switch failed := slices.IndexFunc(probes, (*probing).failed); {
		case failed >= 0 && time.Now().After(job.FailFrom):
			job.Failed(probes[failed].text)
		case len(probes) > 0:
			job.Waiting(probes[0].text)
			return false
		case proof == "":
			job.Waiting(first.text)
		default:
			job.Verified(proof)
		}
		return true
	})
}

// probing is the run of probes for one service through one proxy.
type probing struct {
	service string
	outcome verify.Outcome // The last one that named this proxy.
	text    string
	moot    bool // There is nothing left to probe.
	streak  int
	since   time.Time
	lasted  time.Duration
}

func (p *probing) failed() bool {
	return p.streak >= badAnswers && (p.outcome == verify.BadAnswer && p.lasted >= badFor || p.outcome == verify.WrongRoute && p.lasted >= wrongFor)
}

func (c *Controller) probe(job *release.Check, p *probing) {
	h := c.head.Load()
	service := h.config.Services[p.service]
	origin, serves := h.config.ProbeOrigin(p.service, job.Proxy.Group, h.config.Proxies.Of(job.Proxy.ID, job.Proxy.Address).Traffic)
	weights, side := h.Traffic[p.service].In(job.Proxy.Group), h.Traffic[p.service].Canary()
	if weights[side] == 0 {
		side = weights.Live()
	}
	switch live := c.standing(h, p.service, side); {
	case !serves || service.Verify == nil:
		p.moot, p.text = true, fmt.Sprintf("a later release took %s, or its verify, off this proxy", p.service)
		return
	case origin == "":
		p.text = "the config gives no traffic address for it"
		return
	case live.Idle && h.Traffic[p.service].MovedIn != job.Generation:
		// A config may be applied before its instances run. Old endpoints that it has kept prove nothing.
		p.text, p.streak = fmt.Sprintf("%s of %s has no ready instance yet%s", side, p.service, causes(live)), 0
		return
	case c.requests.Acquire(job.Context, 1) != nil:
		return
	}
	probe := verify.Probe{Origin: origin, Token: h.ProbeToken, Node: job.Proxy.ID, Service: service, Cluster: service.Backends[side].Cluster}
	var outcome verify.Outcome
	var text string
	if len(weights) == 1 {
		outcome, text = c.network.Probe(job.Context, probe)
	} else {
		outcome, text = probe.SendBoth(job.Context, service.Backends[h.state().Live(p.service)].Cluster)
	}
	c.requests.Release(1)

	switch {
	case job.Context.Err() != nil:
	case outcome == verify.Unknown || outcome == verify.OtherProxy:
		if p.streak == 0 { // It counts neither way.
			p.text = text
		}
	case outcome == verify.BothBad:
		p.text, p.streak = text, 0
	case outcome != verify.Good && c.head.Load().Traffic[p.service].MovedSince(job.Generation):
		p.text, p.streak = text, 0 // That is a later switch's to answer for.
	case outcome != p.outcome || p.streak == 0:
		*p = probing{service: p.service, outcome: outcome, text: text, streak: 1, since: time.Now()}
	default:
		p.text, p.streak, p.lasted = text, p.streak+1, time.Since(p.since)
	}
}
