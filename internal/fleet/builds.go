package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/verify"
)

const (
	// probesPerRead is how often a read asks each instance through each group.
	probesPerRead = 3
	// maxReadRounds bounds the tries at instances that the probes miss, as they do if the load balancer chooses.
	maxReadRounds = 10
	readPause     = 50 * time.Millisecond
	// sentTogether is how far apart the probes of one round may leave.
	sentTogether = 100 * time.Millisecond
)

// Builds says which build each backend runs, for the services that have a revision header.
type Builds struct {
	head    func() *head.Head
	roster  *Roster
	gate    *Gate
	wayBack *WayBack
	client  *client
}

// ReadsBuilds reports whether probes read the builds of a service.
func ReadsBuilds(h *head.Head, service string) bool {
	return h.Config.Services[service].RevisionHeader() != "" && h.Config.Probes(service)
}

// Latest returns a backend's build by each instance's newest answer. It does no I/O.
func (g *Gate) Latest(h *head.Head, service, backend string) Reading {
	return g.reading(h, side{service, backend}, func(answers []answer) []answer { return answers[:min(len(answers), 1)] })
}

// LastRead is [Gate.Latest] with the answers to all probes that were sent together, which may have met several
// processes behind one address. It leaves out those from before a time.
func (g *Gate) LastRead(h *head.Head, service, backend string, notBefore time.Time) Reading {
	return g.reading(h, side{service, backend}, func(answers []answer) []answer {
		recent := answersSince(answers, notBefore)
		if len(recent) == 0 {
			return nil
		}
		return answersSince(recent, recent[0].at.Add(-sentTogether))
	})
}

// Since returns a backend's build by all the answers since a time. It does no I/O.
func (g *Gate) Since(h *head.Head, service, backend string, start time.Time) Reading {
	return g.reading(h, side{service, backend}, func(answers []answer) []answer { return answersSince(answers, start) })
}

func (g *Gate) reading(h *head.Head, target side, pick func([]answer) []answer) Reading {
	return summarize(target, g.readyAddresses(h, target.service, target.backend), g.answers.of(answersKeyOf(h, target)), pick)
}

func answersSince(answers []answer, start time.Time) []answer {
	if older := slices.IndexFunc(answers, func(a answer) bool { return a.at.Before(start) }); older >= 0 {
		return answers[:older]
	}
	return answers
}

// WhyRedeployed says that a backend with no users has another build than when it last had them, or returns "".
// It goes by the newest answers, and does no I/O. An unknown build is no reason.
func (g *Gate) WhyRedeployed(h *head.Head, service, backend string) string {
	if backend == "" || !ReadsBuilds(h, service) {
		return ""
	}
	return WhyRedeployed(h, g.LastRead(h, service, backend, time.Time{}).Build)
}

// WhyRedeployed is [Gate.WhyRedeployed] for a build that has been read.
func WhyRedeployed(h *head.Head, now release.Build) string {
	was := h.LiveRevisions(now.Service, now.Backend)
	if was == nil || h.HasTraffic(now.Service, now.Backend) || !now.HasOtherThan(was...) {
		return ""
	}
	is := now.String()
	if now.State != release.BuildKnown {
		is = now.Except(was...)
	}
	return fmt.Sprintf("%s was redeployed: its build was %s when it was live, and is now %s", side{now.Service, now.Backend}, release.ListRevisions(was), is)
}

// Read asks each ready instance of a backend for its build, through a few proxies of each group.
// [Gate.Since] then has the answers. If some instances could not be asked, Read may say why.
func (b *Builds) Read(ctx context.Context, service, backend string) (gap string) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	h := b.head()
	if _, exists := h.Config.Services[service].Backends[backend]; !exists || !ReadsBuilds(h, service) {
		return ""
	}

	target := side{service, backend}
	ready := b.gate.readyAddresses(h, service, backend)
	sample := ready[:min(len(ready), maxSwept)]
	groups := b.proxiesOf(h, service)

	var mu sync.Mutex
	var reading sync.WaitGroup
	for group, proxies := range groups {
		reading.Go(func() {
			if why := b.readThrough(ctx, h, target, group, proxies, sample); why != "" {
				mu.Lock()
				defer mu.Unlock()
				gap = release.Scrub(fmt.Sprintf("no proxy of the group %s could be asked (%s)", group, why))
			}
		})
	}
	reading.Wait()

	switch {
	case len(groups) == 0:
		return "no Envoy that serves it is connected"
	case len(sample) < len(ready):
		return fmt.Sprintf("no more than %d instances are asked", maxSwept)
	}
	return gap
}

// proxiesOf returns a few proxies of each group. A lost one will do, since its reply names the cluster and the instance.
func (b *Builds) proxiesOf(h *head.Head, service string) map[string][]release.Proxy {
	serving := b.roster.Serving(h, service)
	groups := candidates(serving)
	maps.Copy(groups, lostCandidates(serving, groups))
	return groups
}

// readThrough asks some instances through one group. It returns why none of the group's proxies could be asked, or "".
func (b *Builds) readThrough(ctx context.Context, h *head.Head, target side, group string, proxies []release.Proxy, addresses []string) string {
	probes := probesThrough(h, proxies, target.service, target.backend)
	if len(probes) == 0 {
		return "the config gives no traffic address"
	}
	ways, err := b.client.reachable(ctx, probes)
	if err != nil {
		return err.Error()
	}

	chooses := probesChoose(h, group, h.Cluster(target.service, target.backend))
	missing := slices.Clone(addresses)
	for round := 0; round < maxReadRounds && len(missing) > 0 && ctx.Err() == nil; round++ {
		loop.Sleep(ctx, time.Duration(round)*readPause)
		reached := b.ask(ctx, target.service, ways, missing, chooses, probesPerRead)
		missing = slices.DeleteFunc(missing, func(address string) bool { return reached[address] })
	}
	return ""
}

// ask sends some probes for each address at once, taking the ways in turn. It returns the instances that they reached.
func (b *Builds) ask(ctx context.Context, service string, ways []verify.Probe, addresses []string, chooses bool, each int) map[string]bool {
	replies := make([]verify.Reply, len(addresses)*each)
	var asking sync.WaitGroup
	for i := range replies {
		probe := ways[i%len(ways)]
		probe.TrialOf = service
		probe.Node = "" // Where proxies share an address, any of them will do.
		if chooses {
			probe.Instance = addresses[i/each]
		}
		asking.Go(func() { replies[i], _ = b.client.probe(ctx, service, probe) })
	}
	asking.Wait()

	reached := map[string]bool{}
	for _, reply := range replies {
		if reply.Outcome.Routed() {
			reached[reply.Instance] = true
		}
	}
	return reached
}
