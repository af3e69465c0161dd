package fleet

import (
	"context"
	"fmt"
	"slices"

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

// Await waits until some backends of a service may be stopped.
func (d *Drains) Await(ctx context.Context, service string, p api.AwaitDrain) (api.Drain, error) {
	h := d.head()
	service, err := h.ResolveSwitchable(service)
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
	wait := &drainWait{Drains: d, AwaitDrain: p, service: service}
	wait.follow(h)
	resume := d.wayBack.pause(h, wait.sides())
	defer resume()

	for {
		drain, err := wait.check()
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
