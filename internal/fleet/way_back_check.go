package fleet

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

// check asks the instances once each, and keeps the result if it is conclusive.
func (w *WayBack) check(ctx context.Context, h *head.Head, service string) {
	traffic := h.Traffic[service]
	target := side{service, traffic.Previous.Live()}
	ready := w.gate.readyAddresses(h, service, target.backend)
	if len(ready) == 0 {
		return
	}
	rand.Shuffle(len(ready), func(i, j int) { ready[i], ready[j] = ready[j], ready[i] })
	sample := slices.Clone(ready[:min(len(ready), maxChecked)])

	// A probe that names its instance gets there even if the proxy would send no user to it. So one names none.
	ask, throughProxy := w.askerOf(h, target)
	if throughProxy {
		sample = append(sample, "")
	}
	rounds := [][]string{sample}

	// An instance that failed is asked first and alone, so that a stopped side costs one request, and a sample cannot miss it.
	w.mu.Lock()
	if failure := w.checks[service].failure; failure != nil && slices.Contains(ready, failure.Address) {
		rounds = slices.Insert(rounds, 0, []string{failure.Address})
	}
	w.mu.Unlock()

	result := sideCheck{movedIn: traffic.MovedIn, configIn: h.ConfigIn, at: time.Now()}
	for _, addresses := range rounds {
		failure, conclusive := askAll(ctx, ask, addresses)
		if !conclusive {
			return
		}
		if result.failure = failure; failure != nil {
			break
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if result.at.After(w.checks[service].at) || !w.checks[service].counts(h, service) {
		w.checks[service] = result
	}
}

// asker sends one request to an instance.
type asker func(ctx context.Context, address string) verify.Reply

// askerOf uses the service's verify through a proxy if it can, and else the health check.
func (w *WayBack) askerOf(h *head.Head, target side) (ask asker, throughProxy bool) {
	var probes []verify.Probe
	chooses := false
	if h.Config.Probes(target.service) {
		for group, proxies := range candidates(w.roster.Serving(h, target.service)) {
			probes = append(probes, probesThrough(h, proxies, target.service, target.backend)...)
			chooses = probesChoose(h, group, h.Cluster(target.service, target.backend))
		}
	}
	service := h.Config.Services[target.service]

	ask = func(ctx context.Context, address string) verify.Reply {
		if len(probes) > 0 {
			probe := probes[rand.IntN(len(probes))]
			probe.TrialOf = target.service
			probe.Node = ""
			if chooses {
				probe.Instance = address
			}
			reply, _ := w.client.probe(ctx, target.service, probe)
			return reply
		}
		if !service.CheckedBy(spec.ByControlPlane) {
			return verify.Reply{}
		}
		err := DirectTo(h, service, address).Ready(ctx)
		switch {
		case ctx.Err() != nil:
			return verify.Reply{}
		case err != nil:
			return verify.Reply{Outcome: verify.BadAnswer, Instance: address, Fault: err.Error()}
		}
		return verify.Reply{Outcome: verify.Good}
	}
	return ask, len(probes) > 0
}

// askAll returns the first failure. Without one, it is conclusive only if every instance answered.
func askAll(ctx context.Context, ask asker, addresses []string) (failure *release.Failure, conclusive bool) {
	replies := make([]verify.Reply, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() { replies[i] = ask(ctx, address) })
	}
	asking.Wait()

	conclusive = true
	for _, reply := range replies {
		if reply.Outcome == verify.BadAnswer {
			return new(failureOf(reply)), true
		}
		conclusive = conclusive && reply.Outcome == verify.Good
	}
	return nil, conclusive
}
