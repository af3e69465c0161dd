package fleet

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

const (
	// Of each group, up to candidatesPerGroup proxies are pinged, and the first waysPerGroup that answer are used.
	candidatesPerGroup = 8
	waysPerGroup       = 3
	// stragglerWait is how long the other proxies have, once one has answered.
	stragglerWait = 50 * time.Millisecond
)

// candidates returns a few connected Envoys of each group. Those that are said to be stopping come last:
// their ports may be closed, but one that was retired can serve for long after.
func candidates(members []release.Member) map[string][]release.Proxy {
	groups := pickByGroup(members, func(m release.Member) bool { return m.Streams > 0 && !m.Stopping })
	maps.Copy(groups, pickByGroup(members, func(m release.Member) bool { return m.Streams > 0 && groups[m.Group] == nil }))
	return groups
}

// pickByGroup returns a few of the wanted Envoys of each group, at random. It leaves out held ones.
func pickByGroup(members []release.Member, wanted func(release.Member) bool) map[string][]release.Proxy {
	groups := map[string][]release.Proxy{}
	for _, i := range rand.Perm(len(members)) {
		member := members[i]
		takesProbes := !member.Client && !member.Held() && wanted(member)
		if takesProbes && len(groups[member.Group]) < candidatesPerGroup {
			groups[member.Group] = append(groups[member.Group], member.Proxy)
		}
	}
	return groups
}

// reachable returns the first few probes whose ports answer a ping. If there are none, the error says why.
func (c *client) reachable(ctx context.Context, probes []verify.Probe) (ways []verify.Probe, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var mu sync.Mutex
	var pinging sync.WaitGroup
	for _, probe := range probes {
		pinging.Go(func() {
			_, pingErr := c.ping(ctx, pingFor(probe))
			mu.Lock()
			defer mu.Unlock()
			if pingErr != nil {
				err = pingErr
				return
			}
			ways = append(ways, probe)
			time.AfterFunc(stragglerWait, cancel)
		})
	}
	pinging.Wait()

	if len(ways) == 0 {
		return nil, err
	}
	return ways[:min(len(ways), waysPerGroup)], nil
}

// Answering returns some traffic addresses that answer now: for each group and each port that probes use, a few.
func (t *Trials) Answering(ctx context.Context) []string {
	h := t.head()
	if h.Config == nil || !h.Config.Proxies.TakesProbes() {
		return nil
	}

	var mu sync.Mutex
	var addresses []string
	var pinging sync.WaitGroup
	for _, proxies := range candidates(t.roster.connectedEnvoys()) {
		for _, service := range onePerPort(h, proxies[0]) {
			pinging.Go(func() {
				ways, _ := t.client.reachable(ctx, probesThrough(h, proxies, service, h.State().Live(service)))
				mu.Lock()
				defer mu.Unlock()
				for _, way := range ways {
					addresses = append(addresses, addressOf(way.Origin))
				}
			})
		}
	}
	pinging.Wait()

	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// onePerPort returns a service for each port of a proxy that probes go to.
func onePerPort(h *head.Head, proxy release.Proxy) []string {
	var services []string
	seen := map[string]bool{"": true}
	for _, name := range spec.Names(h.Config.Services) {
		if !h.Config.Probes(name) {
			continue
		}
		if probe, _ := newProbe(h, proxy, name, h.State().Live(name)); !seen[probe.Origin] {
			seen[probe.Origin] = true
			services = append(services, name)
		}
	}
	return services
}

// probesThrough returns a probe for each of the proxies that has a traffic address.
func probesThrough(h *head.Head, proxies []release.Proxy, service, side string) []verify.Probe {
	var probes []verify.Probe
	for _, proxy := range proxies {
		if probe, _ := newProbe(h, proxy, service, side); probe.Origin != "" {
			probes = append(probes, probe)
		}
	}
	return probes
}
