package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

const (
	proxiesPerGroup = 20
	requestsAtOnce  = 64
	// No request is begun after requestsTimeout. Each has a timeout of its own.
	requestsTimeout = 20 * time.Second
)

// sampleByGroup returns some connected Envoys of each group. It leaves out held ones.
func (c checkup) sampleByGroup() map[string][]release.Proxy {
	groups := map[string][]release.Proxy{}
	for _, node := range c.nodes {
		if node.Connected && !node.Client && !node.Held() && len(groups[node.Group]) < proxiesPerGroup {
			groups[node.Group] = append(groups[node.Group], node.Proxy)
		}
	}
	return groups
}

// runRequests runs them side by side. Each adds its own findings.
func runRequests(f *findings, requests []func()) {
	if len(requests) == 0 {
		f.warn("Connect an Envoy, and check again.", "no connected Envoy could be checked")
	}

	var running errgroup.Group
	running.SetLimit(requestsAtOnce)
	start := time.Now()
	for i, request := range requests {
		if time.Since(start) > requestsTimeout {
			f.warn("Fix the proxies that do not answer, and check again.", "time ran out, and %d were not checked", len(requests)-i)
			break
		}
		running.Go(func() error { request(); return nil })
	}
	_ = running.Wait()
}

func (c checkup) admins(ctx context.Context, f *findings) {
	settings := c.head.Config.Proxies
	if !settings.ReadsAdmins() {
		f.warn("Set proxies.admin, if the server can reach Envoy's admin.", "the stage active is not enabled")
		return
	}

	var requests []func()
	groups := c.sampleByGroup()
	for _, group := range spec.Names(groups) {
		for _, proxy := range groups[group] {
			if settings.Of(proxy.ID, proxy.Address).Admin == "" {
				f.fault("Set proxies.admin, or admin in this proxy's entry under proxies.nodes.", "the config gives no admin address for %s", proxy.ID)
				continue
			}
			requests = append(requests, func() {
				if err := c.controller.Fleet.Roster.TestAdmin(ctx, c.head, proxy); err != nil {
					f.fault(fleet.AdminRemedy, "%s: %v", proxy.ID, err)
				}
			})
		}
	}
	runRequests(f, requests)
	f.whenFine = fmt.Sprintf("%d asked, and each names its proxy", len(requests))
}

// probes sends a request through each proxy of the sample, and at least one to each service in each group.
func (c checkup) probes(ctx context.Context, f *findings) {
	config := c.head.Config
	unprobed := slices.DeleteFunc(spec.Names(config.Services), config.Probes)
	hasNoBackend := func(name string) bool { return len(config.Services[name].Backends) == 0 } // It cannot have verify.
	if lacking := slices.DeleteFunc(slices.Clone(unprobed), hasNoBackend); len(lacking) > 0 {
		f.warn("Set proxies.traffic, and each service's verify.", "the stage verified is not enabled for %s", spec.List(lacking))
	}
	if len(unprobed) == len(config.Services) {
		f.whenFine = "no service has a backend to probe"
		return
	}

	var requests []func()
	for group, proxies := range c.sampleByGroup() {
		services := probedIn(config, group)
		if len(services) == 0 {
			continue
		}
		for i := range max(len(proxies), len(services)) {
			proxy := proxies[i%len(proxies)]
			service := services[i%len(services)]
			for side := range c.head.Traffic[service].In(group) {
				requests = append(requests, func() { c.probe(ctx, f, proxy, service, side) })
			}
		}
	}
	runRequests(f, requests)
	f.whenFine = fmt.Sprintf("%d sent, and each was answered by the backend that has the traffic", len(requests))
}

// probedIn returns the services that a group serves and that have probes.
func probedIn(config *spec.Config, group string) []string {
	listeners := config.ListenersOf(group)
	return slices.DeleteFunc(spec.Names(config.Services), func(name string) bool {
		return !config.Probes(name) || !slices.ContainsFunc(listeners, config.Services[name].On)
	})
}

func (c checkup) probe(ctx context.Context, f *findings, proxy release.Proxy, service, side string) {
	if c.head.Config.Proxies.Of(proxy.ID, proxy.Address).Traffic == "" {
		f.fault("Set proxies.traffic, or traffic in this proxy's entry under proxies.nodes.", "the config gives no traffic address for %s", proxy.ID)
		return
	}

	reply := c.controller.Fleet.Checker.TestProbe(ctx, c.head, proxy, service, side)
	if reply.Outcome != verify.Good {
		f.fault(reply.Remedy(), "%s through %s: %s", service, proxy.ID, reply.Text)
	}
}
