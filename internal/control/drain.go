package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

const maxHolders = 100

// Drain waits until some backends of a service may be stopped.
func (c *Controller) Drain(ctx context.Context, name string, p api.AwaitDrain) (api.Drain, error) {
	h := c.head.Load()
	name, err := h.service(name)
	if err != nil {
		return api.Drain{}, err
	}
	for i, backend := range p.Backends {
		if p.Backends[i], err = h.backend(name, "backend", backend); err != nil {
			return api.Drain{}, err
		}
	}
	if p.Backends = slices.Compact(slices.Sorted(slices.Values(p.Backends))); len(p.Backends) == 0 {
		p.Backends = h.state().Left(name)
	}
	if err := c.enablesDrain(h, name); err != nil {
		return api.Drain{}, err
	}
	ctx, cancel := withTimeout(ctx, p.Timeout)
	defer cancel()
	var drain api.Drain
	look := func() {
		if drain, err = c.lookAtDrain(name, p); drain.Drained || err != nil {
			cancel()
		}
	}
	if look(); ctx.Err() == nil {
		every(ctx, lookInterval, look)
	}
	if err != nil || drain.Drained {
		return drain, err
	}
	problem := api.WaitRanOut.Errorf("%s of %s must not be stopped yet: %s", spec.List(drain.Backends), name, drain.Reason)
	problem.Drain = &drain
	return drain, problem
}

func (c *Controller) enablesDrain(h *head, service string) error {
	if service == "" {
		return api.StageNotEnabled.Errorf("only a release that moves a service's traffic has a backend to drain; wait for an earlier stage")
	}
	if why := c.unmeasurable(h, service); why != "" {
		return api.StageNotEnabled.Errorf("the stage drained is not enabled: %s", why)
	}
	return nil
}

func (c *Controller) lookAtDrain(service string, p api.AwaitDrain) (api.Drain, error) {
	h := c.head.Load()
	drain, traffic := api.Drain{Service: service, Backends: p.Backends, Holders: []api.Holder{}}, h.Traffic[service]
	for _, backend := range p.Backends {
		if _, err := h.backend(service, "backend", backend); err != nil {
			return drain, err
		}
		if traffic.Weights[backend] > 0 || traffic.Canary() == backend {
			return drain, api.Conflict.Errorf("%s of %s has traffic, and so must not be stopped; move that first", backend, service)
		}
	}
	members := slices.DeleteFunc(c.serving(h, service), func(m release.Member) bool { return m.Client && p.SkipClients })
	routes := map[string]newRoutes{}
	for i, readings := range c.meters.Read(time.Now(), defaultHangAfter, h.clustersOf(service, p.Backends...)...) {
		for _, m := range members {
			if routes[m.Group] == nil {
				routes[m.Group] = h.newRoutes(service, m.Group)
			}
			if holder := hold(m, readings, routes[m.Group]); holder.Reason != "" {
				holder.Backend, holder.Node = p.Backends[i], m.ID
				drain.Holders = append(drain.Holders, holder)
			}
		}
	}
	slices.SortStableFunc(drain.Holders, func(a, b api.Holder) int {
		return cmp.Compare(*cmp.Or(b.Open, new(int64)), *cmp.Or(a.Open, new(int64)))
	})

	switch r, doubt := h.rollouts[service], c.LeaseErr(); {
	case doubt != nil:
		drain.Reason = "another replica may have moved the traffic: " + doubt.Error()
	case len(drain.Holders) > 0:
		if drain.Reason = fmt.Sprintf("the proxy %s %s", drain.Holders[0].Node, drain.Holders[0].Reason); len(drain.Holders) > 1 {
			drain.Reason += fmt.Sprintf(" (and %d more)", len(drain.Holders)-1)
		}
	case len(members) < h.config.Proxies.Min:
		drain.Reason = fmt.Sprintf("only %d of the %d proxies that proxies.min asks for are known", len(members), h.config.Proxies.Min)
	case r != nil && r.Phase.Underway() && slices.Contains(p.Backends, r.From):
		drain.Reason = fmt.Sprintf(`the %s of %s is not over, and may yet roll back to it; "controlplane rollout promote" ends that`, r.Kind, r.Backend)
	case c.mayBeUndone(h, service):
		drain.Reason = release.Version(traffic.MovedIn) + " is not proven, and may yet be rolled back"
	}
	drain.Drained, drain.Proxies, drain.Holders = drain.Reason == "", len(members), drain.Holders[:min(len(drain.Holders), maxHolders)]
	return drain, nil
}

// mayBeUndone goes by what is stored, where a failure shows only together with its recovery.
func (c *Controller) mayBeUndone(h *head, service string) bool {
	traffic := h.Traffic[service]
	if traffic.Previous == nil {
		return false
	}
	r, err := c.stored(traffic.MovedIn)
	return err != nil || r.Status == release.Pending || c.head.Load().Traffic[service].MovedIn != traffic.MovedIn
}

// newRoutes reports whether a sample was taken under routes that have a service's last traffic change.
type newRoutes func(verify.Load) bool

func (h *head) newRoutes(service, group string) newRoutes {
	tables := h.set.View(group).TablesOf([]string{service})
	return func(load verify.Load) bool {
		return slices.ContainsFunc(h.recent, func(set *snapshot.Set) bool {
			version := set.View(group).Types[snapshot.RDS].Version.String()
			return set.Generation >= h.Traffic[service].MovedIn && !slices.ContainsFunc(tables, func(table string) bool { return !load.Under(table, version) })
		})
	}
}

// hold says what a proxy has left on a backend. It takes two samples, since Envoy's workers get routes after its stats do.
func hold(m release.Member, readings verify.Readings, isNew newRoutes) api.Holder {
	if why := unseen(m, readings); why != "" {
		return api.Holder{Reason: why}
	}
	var open, retrying int64
	moved, quiet := true, true
	for _, s := range readings.Fresh(nodeOf(m)) {
		open, retrying = open+s.Now.Open(), retrying+s.Now.Retrying
		moved, quiet = moved && isNew(s.Now), quiet && isNew(s.Before) && s.Before.Open() == 0 && s.Now.Started == s.Before.Started
	}
	holder := api.Holder{Open: &open}
	switch {
	case !moved:
		holder.Reason = "does not show the new routes yet"
	case retrying > 0:
		holder.Reason = fmt.Sprintf("has requests or streams open: %d, of which %d are being retried", open, retrying)
	case open > 0:
		holder.Reason = fmt.Sprintf("has requests or streams open: %d", open)
	case !quiet:
		holder.Reason = "has not shown two samples in a row with no request"
	}
	return holder
}
