package fleet

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/spec"
)

// Watch keeps the builds of the backends that have users up to date, until ctx ends. It takes [maxWatched] services
// at a time, in turn, and calls sampled after each such round.
func (b *Builds) Watch(ctx context.Context, sampled func(services []string)) {
	var watching sync.WaitGroup
	defer watching.Wait()

	last := "" // The service that the last round ended with.
	loop.Every(ctx, watchInterval, func() {
		h := b.head()
		services := servicesWithBuilds(h)
		b.dropUnready(h, services)
		if len(services) == 0 {
			return
		}

		next, _ := slices.BinarySearch(services, last+"\x00")
		round := slices.Concat(services[next:], services[:next])[:min(len(services), maxWatched)]
		last = round[len(round)-1]
		watching.Go(func() {
			b.sampleAll(ctx, h, round, func(target side) bool { return h.HasTraffic(target.service, target.backend) })
			sampled(round)
		})
	})
}

// Refresh samples every backend of some services now. An answer that takes too long is dropped, and the one before it still counts.
func (b *Builds) Refresh(ctx context.Context, h *head.Head, services ...string) {
	ctx, cancel := context.WithTimeout(ctx, queryWait)
	defer cancel()
	b.sampleAll(ctx, h, services, func(side) bool { return true })
}

// LastMovedWithBuilds returns the services whose builds are read, the one that moved last first.
func LastMovedWithBuilds(h *head.Head, limit int) []string {
	services := servicesWithBuilds(h)
	slices.SortStableFunc(services, func(a, b string) int { return cmp.Compare(h.Traffic[b].MovedIn, h.Traffic[a].MovedIn) })
	return services[:min(len(services), limit)]
}

// servicesWithBuilds returns the services whose builds are read, in order.
func servicesWithBuilds(h *head.Head) []string {
	var services []string
	for name := range h.Traffic {
		if ReadsBuilds(h, name) {
			services = append(services, name)
		}
	}
	slices.Sort(services)
	return services
}

func (b *Builds) dropUnready(h *head.Head, services []string) {
	ready := map[answersKey][]string{}
	for _, service := range services {
		for backend := range h.Config.Services[service].Backends {
			ready[answersKeyOf(h, side{service, backend})] = b.gate.readyAddresses(h, service, backend)
		}
	}
	b.gate.answers.keepOnly(ready)
}

func (b *Builds) sampleAll(ctx context.Context, h *head.Head, services []string, wanted func(side) bool) {
	var sampling sync.WaitGroup
	for _, service := range services {
		for backend := range h.Config.Services[service].Backends {
			target := side{service, backend}
			if ReadsBuilds(h, service) && wanted(target) && !b.wayBack.isDraining(h, target) {
				sampling.Go(func() { b.sample(ctx, h, target) })
			}
		}
	}
	sampling.Wait()
}

// sample sends one probe to each of the instances whose answers are the oldest.
func (b *Builds) sample(ctx context.Context, h *head.Head, target side) {
	answers := b.gate.answers.of(answersKeyOf(h, target))
	newest := func(address string) answer {
		if len(answers[address]) == 0 {
			return answer{}
		}
		return answers[address][0]
	}

	due := slices.DeleteFunc(b.gate.readyAddresses(h, target.service, target.backend), func(address string) bool {
		last := newest(address)
		if hasFailed := last.Name == "" && !last.Unnamed; hasFailed { // Many probes would make a proxy eject it.
			return time.Since(last.at) < watchInterval
		}
		return time.Since(last.at) < reuseFor
	})
	slices.SortStableFunc(due, func(a, b string) int { return newest(a).at.Compare(newest(b).at) })
	due = due[:min(len(due), maxChecked)]

	groups := b.proxiesOf(h, target.service)
	for _, group := range spec.Names(groups) {
		ways := probesThrough(h, groups[group], target.service, target.backend)
		if len(ways) == 0 || len(due) == 0 {
			continue
		}
		reached := b.ask(ctx, target.service, ways, due, probesChoose(h, group, ways[0].Cluster), 1)
		due = slices.DeleteFunc(due, func(address string) bool { return reached[address] })
	}
}
