package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

const maxHolders = 100

// Drains says whether a backend may be stopped.
type Drains struct {
	head    func() *head.Head
	roster  *Roster
	metrics *Metrics
	history *history.History
}

// Await waits until some backends of a service may be stopped.
func (d *Drains) Await(ctx context.Context, service string, p api.AwaitDrain) (api.Drain, error) {
	h := d.head()
	service, err := h.ResolveService(service)
	if err != nil {
		return api.Drain{}, err
	}
	if p.Backends, err = backendsToDrain(h, service, p.Backends); err != nil {
		return api.Drain{}, err
	}
	if err := d.CheckEnabled(h, service); err != nil {
		return api.Drain{}, err
	}

	ctx, cancel := context.WithTimeout(ctx, api.TimeoutOrDefault(p.Timeout))
	defer cancel()
	for {
		drain, err := d.check(service, p)
		if err != nil || drain.Drained {
			return drain, err
		}
		loop.Sleep(ctx, readInterval)
		if ctx.Err() != nil {
			problem := api.WaitRanOut.Errorf("%s of %s must not be stopped yet: %s", spec.List(drain.Backends), service, drain.Reason)
			problem.Drain = &drain
			return drain, problem
		}
	}
}

func backendsToDrain(h *head.Head, service string, names []string) ([]string, error) {
	if len(names) == 0 {
		return h.State().Left(service), nil
	}
	var backends []string
	for _, name := range names {
		backend, err := h.ResolveBackend(service, "backend", name)
		if err != nil {
			return nil, err
		}
		backends = append(backends, backend)
	}
	slices.Sort(backends)
	return slices.Compact(backends), nil
}

// CheckEnabled fails if a drain of the service could never be proven.
func (d *Drains) CheckEnabled(h *head.Head, service string) error {
	if why := d.metrics.WhyUnmeasurable(h, service); why != "" {
		return api.StageNotEnabled.Errorf("the stage drained is not enabled: %s", why)
	}
	return nil
}

// check says how a drain stands now.
func (d *Drains) check(service string, p api.AwaitDrain) (api.Drain, error) {
	h := d.head()
	drain := api.Drain{Service: service, Backends: p.Backends, Holders: []api.Holder{}}
	for _, backend := range p.Backends {
		if _, err := h.ResolveBackend(service, "backend", backend); err != nil {
			return drain, err // An apply has removed it meanwhile.
		}
		if h.HasTraffic(service, backend) {
			return drain, api.Conflict.Errorf("%s of %s has traffic, and so must not be stopped; move that first", backend, service)
		}
	}

	members := slices.DeleteFunc(d.roster.Serving(h, service), func(m release.Member) bool { return m.Client && p.SkipClients })
	holders := d.holders(h, service, p.Backends, members)
	drain.Reason = d.firstObstacle(h, service, p.Backends, len(members), holders)
	drain.Drained = drain.Reason == ""
	drain.Proxies = len(members)
	drain.Holders = append(drain.Holders, holders[:min(len(holders), maxHolders)]...)
	return drain, nil
}

// holders returns the proxies that may have something left on the backends, those with the most open first.
func (d *Drains) holders(h *head.Head, service string, backends []string, members []release.Member) []api.Holder {
	var holders []api.Holder
	routes := map[string]routeTest{} // By group.
	for i, readings := range d.metrics.read(h.Clusters(service, backends...)...) {
		for _, member := range members {
			if routes[member.Group] == nil {
				routes[member.Group] = newRouteTest(h, service, member.Group)
			}
			if holder := openWork(member, readings, routes[member.Group]); holder.Reason != "" {
				holder.Backend = backends[i]
				holder.Node = member.ID
				holders = append(holders, holder)
			}
		}
	}

	open := func(holder api.Holder) int64 { return *cmp.Or(holder.Open, new(int64)) }
	slices.SortStableFunc(holders, func(a, b api.Holder) int { return cmp.Compare(open(b), open(a)) })
	return holders
}

func (d *Drains) firstObstacle(h *head.Head, service string, backends []string, proxies int, holders []api.Holder) string {
	if err := d.history.LeaseErr(); err != nil {
		return "another replica may have moved the traffic: " + err.Error()
	}
	if len(holders) > 0 {
		reason := fmt.Sprintf("the proxy %s %s", holders[0].Node, holders[0].Reason)
		if len(holders) > 1 {
			reason += fmt.Sprintf(" (and %d more)", len(holders)-1)
		}
		return reason
	}
	if proxies < h.Config.Proxies.Min {
		return fmt.Sprintf("only %d of the %d proxies that proxies.min asks for are known", proxies, h.Config.Proxies.Min)
	}
	if r := h.Rollouts[service]; r != nil && r.Phase.Underway() && slices.Contains(backends, r.From) {
		return fmt.Sprintf(`the %s of %s is not over, and may yet roll back to it; "controlplane rollout promote" ends that`, r.Kind, r.Backend)
	}
	if d.mayBeUndone(h, service) {
		return release.Version(h.Traffic[service].MovedIn) + " is not proven, and may yet be rolled back"
	}
	return ""
}

// mayBeUndone goes by what is stored, where a failure shows only together with its recovery.
func (d *Drains) mayBeUndone(h *head.Head, service string) bool {
	traffic := h.Traffic[service]
	if traffic.Previous == nil {
		return false
	}
	move, err := d.history.Release(traffic.MovedIn)
	movedMeanwhile := d.head().Traffic[service].MovedIn != traffic.MovedIn
	return err != nil || move.Status == release.Pending || movedMeanwhile
}

// routeTest reports whether a sample was taken under routes that have a service's last traffic change.
type routeTest func(verify.Load) bool

func newRouteTest(h *head.Head, service, group string) routeTest {
	tables := h.Set.View(group).TablesOf([]string{service})
	return func(load verify.Load) bool {
		for _, set := range h.RecentSets {
			version := set.View(group).Types[snapshot.RDS].Version.String()
			hasOther := slices.ContainsFunc(tables, func(table string) bool { return !load.Under(table, version) })
			if set.Generation >= h.Traffic[service].MovedIn && !hasOther {
				return true
			}
		}
		return false
	}
}

// openWork says what a proxy has left on a backend. The reason is empty if there is nothing.
// That takes two samples, since Envoy's workers get new routes after its stats show them.
func openWork(member release.Member, readings verify.Readings, hasNewRoutes routeTest) api.Holder {
	if why := whyUnmeasured(member, readings); why != "" {
		return api.Holder{Reason: why}
	}

	var open, retrying int64
	moved, quiet := true, true
	for _, source := range readings.Fresh(nodeOf(member)) {
		open += source.Now.Open()
		retrying += source.Now.Retrying
		moved = moved && hasNewRoutes(source.Now)
		wasIdle := hasNewRoutes(source.Before) && source.Before.Open() == 0
		quiet = quiet && wasIdle && source.Now.Started == source.Before.Started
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
