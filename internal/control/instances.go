package control

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

const (
	// witnessesPerView is how many proxies are asked what they see of the instances.
	witnessesPerView = 3
	witnessTimeout   = 2 * time.Second
	verdictInterval  = time.Second
	// directRequests bounds the verify requests that one listing sends at once, and directTimeout all of them.
	directRequests = 64
	directTimeout  = 5 * time.Second
)

// Endpoints returns a page of a service's instances, and asks each whether it answers.
func (c *Controller) Endpoints(ctx context.Context, name string, p api.Page) (api.Endpoints, error) {
	h := c.head.Load()
	name, err := h.service(name)
	if err != nil {
		return api.Endpoints{}, err
	}
	service, page := h.config.Services[name], api.Endpoints{Backends: c.backends(h, name)}
	for _, side := range spec.Names(service.Backends) {
		for _, m := range c.catalog.Members(service.Backends[side].Cluster) {
			page.Endpoints = append(page.Endpoints, endpointOf(side, m, page.Backends[side].Stale != ""))
		}
	}
	page.Endpoints, page.Next = api.Cut(page.Endpoints, p, func(e api.Endpoint) string { return e.Backend + " " + e.Address })

	seen := c.witness(ctx, h)
	ctx, cancel := context.WithTimeout(ctx, directTimeout)
	defer cancel()
	var requests errgroup.Group
	requests.SetLimit(directRequests)
	for i := range page.Endpoints {
		requests.Go(func() error {
			e, whyNot := &page.Endpoints[i], ""
			if e.Answering, whyNot = c.answering(ctx, service, e.Address, seen[service.Backends[e.Backend].Cluster][e.Address]); whyNot != "" && !strings.Contains(e.Reason, whyNot) {
				e.Reason = strings.TrimPrefix(e.Reason+"; "+whyNot, "; ")
			}
			return nil
		})
	}
	return page, requests.Wait()
}

func endpointOf(backend string, m discovery.Member, stale bool) api.Endpoint {
	return api.Endpoint{
		Backend: backend, Address: m.Address, ID: m.ID, Zone: m.Zone, Weight: m.Weight,
		Alive: m.IsAlive, Ready: m.IsReady, Restarts: m.Restarts, Stale: stale, Reason: strings.Join(m.Reasons, "; "),
	}
}

func (c *Controller) backends(h *head, service string) map[string]api.Backend {
	all := map[string]api.Backend{}
	for side := range h.config.Services[service].Backends {
		s := c.standing(h, service, side)
		backend := api.Backend{Ready: s.Ready, Instances: s.Listed, Stale: s.Cause}
		if !s.StaleSince.IsZero() {
			backend.StaleSince = new(s.StaleSince.UTC())
		}
		all[side] = backend
	}
	return all
}

// answering is about real requests: the proxies', or the service's verify if the
// server is known to reach the instances. Nil means that there have been none.
func (c *Controller) answering(ctx context.Context, service spec.Service, address string, seen sighting) (is *bool, whyNot string) {
	if seen.ejectedBy != "" {
		return new(false), fmt.Sprintf("the proxy %s has ejected it for failing requests", seen.ejectedBy)
	}
	if service.CheckedBy(spec.ByControlPlane) && service.Verify != nil {
		if err := c.instance(service, address).Answers(ctx); err == nil {
			return new(true), ""
		} else if ctx.Err() == nil {
			return new(false), err.Error()
		}
	}
	switch {
	case seen.errors > seen.successes:
		return new(false), fmt.Sprintf("%d of its %d requests from proxies have failed", seen.errors, seen.errors+seen.successes)
	case seen.successes > 0:
		return new(true), ""
	}
	return nil, ""
}

// sighting is what some proxies see of one instance.
type sighting struct {
	checked             bool
	failedBy, ejectedBy string
	successes, errors   uint64
}

// witness asks a few proxies of each view about the instances. The result is by cluster and address.
func (c *Controller) witness(ctx context.Context, h *head) map[string]map[string]sighting {
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	all, asked := map[string]map[string]sighting{}, map[string]int{}
	var reads sync.WaitGroup
	var mu sync.Mutex
	for _, proxy := range c.tracker.Members() {
		origin, view := h.config.Proxies.Of(proxy.ID, proxy.Address).Admin, h.set.Resolve(proxy.View())
		if proxy.Client || proxy.Streams == 0 || origin == "" || asked[view] == witnessesPerView {
			continue
		}
		asked[view]++
		reads.Go(func() {
			clusters, _ := c.network.ReadHosts(ctx, origin, proxy.ID) // One that does not answer has seen nothing.
			mu.Lock()
			defer mu.Unlock()
			for cluster, hosts := range clusters {
				if all[cluster] == nil {
					all[cluster] = map[string]sighting{}
				}
				for address, host := range hosts {
					all[cluster][address] = all[cluster][address].with(proxy.ID, host)
				}
			}
		})
	}
	reads.Wait()
	return all
}

func (s sighting) with(proxy string, host verify.Host) sighting {
	s.checked, s.successes, s.errors = s.checked || !host.Checking, s.successes+host.Successes, s.errors+host.Errors
	if host.FailsCheck && !host.Checking {
		s.failedBy = proxy
	}
	if host.Ejected {
		s.ejectedBy = proxy
	}
	return s
}

// collectVerdicts keeps the catalog told of the checks that the proxies run, until ctx ends.
func (c *Controller) collectVerdicts(ctx context.Context) {
	every(ctx, verdictInterval, func() {
		h := c.head.Load()
		if h.config == nil || !h.config.HasProxyChecks() {
			return
		}
		for cluster, hosts := range c.witness(ctx, h) {
			verdicts := map[string]string{}
			for address, seen := range hosts {
				if seen.failedBy != "" {
					verdicts[address] = "it fails the health check of the proxy " + seen.failedBy
				} else if seen.checked {
					verdicts[address] = ""
				}
			}
			c.catalog.SetProxyChecks(cluster, verdicts)
		}
	})
}
