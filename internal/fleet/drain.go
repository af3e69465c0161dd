package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

const maxHolders = 100

// Drains says whether a backend may be stopped.
type Drains struct {
	head    func() *head.Head
	roster  *Roster
	gate    *Gate
	strays  *Strays
	metrics *Metrics
	wayBack *WayBack
	history *history.History
}

// drainWait is one caller's wait for a drain.
type drainWait struct {
	*Drains
	api.AwaitDrain
	service string

	head    *head.Head // The one that sharing is of.
	sharing sharing
	// unsharedSince is the first head since which the addresses have had no user outside the backends.
	unsharedSince *head.Head
}

// Await waits until some backends of a service may be stopped. With several services, between commas, all must be so at once.
func (d *Drains) Await(ctx context.Context, list string, p api.AwaitDrain) (api.Drain, error) {
	h := d.head()
	waits, err := d.newWaits(h, list, p)
	if err != nil {
		return api.Drain{}, err
	}
	for _, wait := range waits {
		resume := d.wayBack.pause(h, wait.sides())
		defer resume()
	}

	ctx, cancel := context.WithTimeout(ctx, api.TimeoutOrDefault(p.Timeout))
	defer cancel()
	for {
		drain, err := checkAll(waits)
		if err != nil || drain.Drained {
			return drain, err
		}
		loop.Sleep(ctx, readInterval)
		if ctx.Err() != nil {
			problem := api.WaitRanOut.Errorf("%s of %s must not be stopped yet: %s", spec.List(drain.Backends), drain.Service, drain.Reason)
			problem.Drain = &drain
			return drain, problem
		}
	}
}

func (d *Drains) newWaits(h *head.Head, list string, p api.AwaitDrain) ([]*drainWait, error) {
	services, err := h.ResolveList(list)
	if err != nil {
		return nil, err
	}

	var waits []*drainWait
	for _, service := range services {
		wait := &drainWait{Drains: d, AwaitDrain: p, service: service}
		if wait.Backends, err = backendsToDrain(h, service, p.Backends); err != nil {
			return nil, err
		}
		if len(waits) > 0 && !slices.Equal(wait.Backends, waits[0].Backends) {
			return nil, api.Conflict.Errorf("%s has left %s, and %s has left %s; drain them one by one",
				services[0], spec.List(waits[0].Backends), service, spec.List(wait.Backends))
		}
		if err := d.CheckEnabled(h, service); err != nil {
			return nil, err
		}
		wait.follow(h)
		waits = append(waits, wait)
	}
	return waits, nil
}

// checkAll returns the first drain that is not complete, or else one for all the services.
func checkAll(waits []*drainWait) (api.Drain, error) {
	var all api.Drain
	var services []string
	var incomplete []api.Drain
	for _, wait := range waits { // Each is checked, which keeps its backends measured.
		drain, err := wait.check()
		if err != nil {
			return drain, err
		}
		if !drain.Drained {
			incomplete = append(incomplete, drain)
		}
		drain.Proxies = max(drain.Proxies, all.Proxies)
		all = drain
		services = append(services, wait.service)
	}

	if len(incomplete) > 0 {
		return incomplete[0], nil
	}
	all.Service = strings.Join(services, ",")
	return all, nil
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

// follow moves the wait to a head.
func (w *drainWait) follow(h *head.Head) {
	if h == w.head {
		return
	}
	w.head = h
	if w.IgnoreShared {
		return
	}

	before := w.sharing
	w.sharing = w.gate.sharingOf(h, w.service, w.Backends)
	if w.unsharedSince == nil || !slices.Equal(before.idle, w.sharing.idle) {
		w.unsharedSince = h
	}
}

// sides returns the backends that must have nothing left: those asked for, and the idle ones that share an address with them.
func (w *drainWait) sides() []side {
	var sides []side
	for _, backend := range w.Backends {
		sides = append(sides, side{w.service, backend})
	}
	return append(sides, w.sharing.idle...)
}

// check says how the drain stands now.
func (w *drainWait) check() (api.Drain, error) {
	h := w.Drains.head()
	drain := api.Drain{Service: w.service, Backends: w.Backends, Holders: []api.Holder{}}
	for _, backend := range w.Backends {
		if _, err := h.ResolveBackend(w.service, "backend", backend); err != nil {
			return drain, err // An apply has removed it meanwhile.
		}
		if h.Traffic[w.service].HasOnlyCopies(backend) {
			return drain, api.Conflict.Errorf("%s of %s has no users, but gets copies of their requests; abort its rollout first", backend, w.service)
		}
		if h.HasTraffic(w.service, backend) && h.State().InMaintenance(w.service) {
			return drain, api.Conflict.Errorf(
				`%s of %s is live behind the maintenance page, and gets the users back when that ends; "controlplane traffic %[2]s" shows what is still open on it`,
				backend, w.service)
		}
		if h.HasTraffic(w.service, backend) {
			return drain, api.Conflict.Errorf("%s of %s has traffic, and so must not be stopped; move that first", backend, w.service)
		}
	}

	w.follow(h)
	drain.Proxies = len(w.members(w.service))
	if len(w.sharing.inUse) > 0 {
		return drain, w.sharing.refusal(drain)
	}

	holders := w.holders()
	drain.Reason = w.firstObstacle(drain.Proxies, holders)
	drain.Drained = drain.Reason == ""
	drain.Holders = append(drain.Holders, holders[:min(len(holders), maxHolders)]...)
	return drain, nil
}

func (w *drainWait) members(service string) []release.Member {
	return slices.DeleteFunc(w.roster.Serving(w.head, service), func(m release.Member) bool { return m.Client && w.SkipClients })
}

func (w *drainWait) firstObstacle(proxies int, holders []api.Holder) string {
	if err := w.history.LeaseErr(); err != nil {
		return "another replica may have moved the traffic: " + err.Error()
	}
	if len(holders) > 0 {
		reason := fmt.Sprintf("the proxy %s %s", holders[0].Node, holders[0].Reason)
		if len(holders) > 1 {
			reason += fmt.Sprintf(" (and %d more)", len(holders)-1)
		}
		return reason
	}
	if wanted := w.head.Config.Proxies.Min; proxies < wanted {
		return fmt.Sprintf("only %d of the %d proxies that proxies.min asks for are known", proxies, wanted)
	}
	for _, side := range w.sides() {
		if why := w.whyNeeded(side); why != "" {
			return why
		}
	}
	if w.IgnoreShared {
		return ""
	}
	return w.whyAddressesMayBeInUse()
}
