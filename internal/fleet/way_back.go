package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

const (
	// maxCheckAge is how long a check of the way back counts.
	maxCheckAge = 10 * time.Second
	// The services that moved last, up to maxWatched, are checked every watchInterval.
	maxWatched    = 100
	watchInterval = 4 * time.Second
	watchTick     = 500 * time.Millisecond
	// maxChecked is how many instances one check asks. Of a larger backend it takes a new random sample each time.
	maxChecked = 20
	// A query checks a side again if its check is older than reuseFor, and waits for that up to queryWait.
	reuseFor  = 250 * time.Millisecond
	queryWait = time.Second
)

// WayBack says whether a rollback would work, from recent checks of the backend that it would return to.
type WayBack struct {
	head   func() *head.Head
	roster *Roster
	gate   *Gate
	client *client

	mu      sync.Mutex
	checks  map[string]sideCheck // By service.
	started map[string]time.Time // When each service's last check began.
	paused  map[string]int       // By cluster: the drains that wait for it to get no request.
}

func newWayBack(head func() *head.Head, roster *Roster, gate *Gate, client *client) *WayBack {
	return &WayBack{
		head: head, roster: roster, gate: gate, client: client,
		checks: map[string]sideCheck{}, started: map[string]time.Time{}, paused: map[string]int{},
	}
}

// sideCheck is the result of one check of the way back.
type sideCheck struct {
	movedIn, configIn uint64 // The state that it is about.
	at                time.Time
	failure           *release.Failure // Nil if every instance passed.
}

func (c sideCheck) counts(h *head.Head, service string) bool {
	return c.movedIn == h.Traffic[service].MovedIn && c.configIn == h.ConfigIn && time.Since(c.at) <= maxCheckAge
}

// Status says why a service cannot be rolled back, or returns "". It does no I/O.
// Checked is true if the answer rests on a recent check.
func (w *WayBack) Status(h *head.Head, service string) (problem string, checked bool) {
	problem, checked = w.ownStatus(h, service)
	for _, r := range h.RolloutSet(service) { // A rollback takes all the services of a rollout, or none.
		if problem != "" || r.Service == service || !r.Phase.Underway() {
			continue
		}
		otherProblem, otherChecked := w.ownStatus(h, r.Service)
		if otherProblem != "" {
			return fmt.Sprintf("%s is in the same rollout, and cannot go back: %s", r.Service, otherProblem), otherChecked
		}
		checked = checked && otherChecked
	}
	return problem, checked
}

func (w *WayBack) ownStatus(h *head.Head, service string) (problem string, checked bool) {
	if problem := w.gate.WhyNoRollback(h, service); problem != "" {
		return problem, false
	}
	traffic := h.Traffic[service]
	target := side{service, traffic.Previous.Live()}
	if traffic.PreviousBad {
		return fmt.Sprintf("%s failed when it was last live", target), false
	}
	if why := w.gate.WhyRedeployed(h, service, target.backend); why != "" {
		return why, w.isChecked(h, service)
	}

	w.mu.Lock()
	check := w.checks[service]
	w.mu.Unlock()
	if !check.counts(h, service) {
		return "", false
	}
	if check.failure != nil {
		return fmt.Sprintf("%s fails its check (%s); start or mend it", target, check.failure), true
	}
	return "", true
}

func (w *WayBack) isChecked(h *head.Head, service string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.checks[service].counts(h, service)
}

// Watch keeps the checks of the services that moved last up to date, until ctx ends.
func (w *WayBack) Watch(ctx context.Context) {
	var checking sync.WaitGroup
	defer checking.Wait()

	var watched []string
	var generation uint64
	loop.Every(ctx, watchTick, func() {
		h := w.head()
		if h.Generation != generation {
			generation = h.Generation
			watched = LastMoved(h, maxWatched)
		}
		w.dropOld()
		for _, service := range watched {
			if w.begin(h, service, watchInterval) {
				checking.Go(func() { w.check(ctx, h, service) })
			}
		}
	})
}

// Refresh checks some services now. A check that takes too long is dropped, and the one before it still counts.
func (w *WayBack) Refresh(ctx context.Context, h *head.Head, services ...string) {
	ctx, cancel := context.WithTimeout(ctx, queryWait)
	defer cancel()
	var checking sync.WaitGroup
	for _, service := range services {
		if w.mayQuery(h, service) {
			checking.Go(func() { w.check(ctx, h, service) })
		}
	}
	checking.Wait()
}

// LastMoved returns the services whose way back can be checked, the one that moved last first.
func LastMoved(h *head.Head, limit int) []string {
	var services []string
	for name := range h.Traffic {
		if canCheck(h, name) {
			services = append(services, name)
		}
	}
	slices.SortFunc(services, func(a, b string) int { return cmp.Compare(h.Traffic[b].MovedIn, h.Traffic[a].MovedIn) })
	return services[:min(len(services), limit)]
}

func canCheck(h *head.Head, service string) bool {
	traffic := h.Traffic[service]
	if traffic.Previous == nil || traffic.PreviousBad || h.State().RemovedPrevious(service) != "" {
		return false
	}
	return h.Config.Probes(service) || h.Config.Services[service].CheckedBy(spec.ByControlPlane)
}

// begin reports whether a service's next check is due, and if so records its start.
func (w *WayBack) begin(h *head.Head, service string, interval time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isPaused(h, service) || time.Since(w.started[service]) < interval {
		return false
	}
	w.started[service] = time.Now()
	return true
}

func (w *WayBack) mayQuery(h *head.Head, service string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := w.checks[service]
	isFresh := last.counts(h, service) && time.Since(last.at) < reuseFor
	return canCheck(h, service) && !w.isPaused(h, service) && !isFresh
}

func (w *WayBack) isPaused(h *head.Head, service string) bool {
	return w.paused[h.Cluster(service, h.Traffic[service].Previous.Live())] > 0
}

// isDraining reports whether a drain waits for a side to get no request.
func (w *WayBack) isDraining(h *head.Head, target side) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.paused[h.Cluster(target.service, target.backend)] > 0
}

func (w *WayBack) dropOld() {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.checks, func(_ string, check sideCheck) bool { return time.Since(check.at) > maxCheckAge })
	maps.DeleteFunc(w.started, func(_ string, at time.Time) bool { return time.Since(at) > watchInterval })
}

// pause stops the checks of some sides, which would keep a drain from seeing them quiet.
// Resume also drops the checks that they passed, since a drained side is about to be stopped.
func (w *WayBack) pause(h *head.Head, sides []side) (resume func()) {
	add := func(drains int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, side := range sides {
			cluster := h.Cluster(side.service, side.backend)
			w.paused[cluster] += drains
			if w.paused[cluster] == 0 {
				delete(w.paused, cluster)
			}
			if w.checks[side.service].failure == nil {
				delete(w.checks, side.service)
			}
		}
	}
	add(1)
	return func() { add(-1) }
}
