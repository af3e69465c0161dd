package control

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
)

// A backend that was just recreated has other addresses, and its old ones may belong to anything, which could even pass
// its probes. So its names are looked up again before it gets traffic. As with a trial, the edit stops for that.
const (
	lookupTimeout         = 5 * time.Second
	rollbackLookupTimeout = time.Second // A rollback may be urgent.
	newEndpointsTimeout   = 500 * time.Millisecond
)

// lookups holds the sides that one call has looked up: nil for a fresh answer, or why there is none.
type lookups map[side]error

// lookupsDue is the error with which an edit asks for lookups.
type lookupsDue struct {
	sides   []side
	timeout time.Duration
}

func (lookupsDue) Error() string { return "a backend must be looked up first" }

// due returns a [lookupsDue] if a target of a draft has yet to be looked up.
func (l lookups) due(catalog *discovery.Catalog, current *head.Head, d *draft) error {
	due := lookupsDue{timeout: lookupTimeout}
	if d.Kind == release.Rollback {
		due.timeout = rollbackLookupTimeout
	}
	for _, move := range d.Moves {
		target := side{move.Service, move.To}
		if _, done := l[target]; !done && catalog.NeedsRefresh(current.Cluster(move.Service, move.To)) {
			due.sides = append(due.sides, target)
		}
	}

	if len(due.sides) > 0 {
		return due
	}
	return nil
}

// check refuses to send the first users to a backend whose lookup has failed, unless that is a rollback or is forced.
// Any other move to a backend whose source is stale gets a warning.
func (l lookups) check(catalog *discovery.Catalog, current *head.Head, d *draft, force bool) error {
	if err := l.due(catalog, current, d); err != nil {
		return err
	}

	for _, move := range d.Moves {
		target := side{move.Service, move.To}
		cause := cmp.Or(l[target], catalog.SourceError(current.Cluster(move.Service, move.To)))
		if cause == nil {
			continue
		}

		doubt := describeDoubt(target, cause)
		mayRefuse := sendsFirstUsers(current, d, move) && d.Kind != release.Rollback && !force
		if l[target] != nil && mayRefuse {
			return api.NotReady.Errorf("%s. Nothing changed; mend its name or its DNS, or add --force", doubt)
		}
		d.Warnings = append(d.Warnings, doubt)
	}
	return nil
}

func describeDoubt(target side, cause error) string {
	return fmt.Sprintf("%s of %s may have other addresses by now (%v)", target.backend, target.service, cause)
}

// lookUp looks some sides up together. Call it outside the writer's lock; the next write publishes what it has found.
func (r *releaser) lookUp(ctx context.Context, sides []side, timeout time.Duration) lookups {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	current := r.writer.Head()

	errs := make([]error, len(sides))
	var looking sync.WaitGroup
	for i, target := range sides {
		looking.Go(func() { errs[i] = r.writer.catalog.Refresh(ctx, current.Cluster(target.service, target.backend)) })
	}
	looking.Wait()

	found := lookups{}
	for i, target := range sides {
		found[target] = errs[i]
	}
	return found
}

// awaitNewEndpoints gives the proxies a moment to take the endpoints of some sides, if those have changed since an earlier head.
// A proxy that lacks them would send a trial's probes to the old addresses, where they may hang.
func (r *releaser) awaitNewEndpoints(ctx context.Context, earlier *head.Head, sides []side) {
	current := r.writer.Head()
	var changed clusterSet
	for _, target := range sides {
		if cluster := current.Cluster(target.service, target.backend); current.Pools[cluster] != earlier.Pools[cluster] {
			changed.add(target.service, cluster)
		}
	}
	if len(changed.clusters) == 0 {
		return
	}

	ctx, cancel := context.WithTimeout(ctx, newEndpointsTimeout)
	defer cancel()
	wanted := wantedEndpoints(current.Set, changed.sorted())
	loop.Until(ctx, func() bool { return r.writer.tracker.AwaitsEndpoints(current.Config.Proxies.Min, wanted) == "" })
	loop.Sleep(ctx, api.WorkerMargin)
}

// lookUpWaysBack looks up the backends that an automatic rollback of some services would return to, and reads their builds.
// It returns the warnings for that rollback.
func (r *releaser) lookUpWaysBack(services []string) (warnings []string) {
	current := r.writer.Head()
	var sides []side
	for _, service := range services {
		if previous := current.State().Retreat(service).Traffic[service].Previous; previous != nil {
			sides = append(sides, side{service, previous.Live()})
		}
	}

	found := r.lookUp(context.Background(), sides, rollbackLookupTimeout)
	for _, target := range sides {
		if cause := found[target]; cause != nil {
			warnings = append(warnings, describeDoubt(target, cause))
		}
	}
	return append(warnings, r.readWaysBack(sides)...)
}
