// Package discovery knows each backend's instances and their health, and from
// those the endpoints that the proxies should have.
package discovery

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"example.com/controlplane/internal/spec"
)

const (
	// DefaultEmptyGracePeriod is how long a source must keep answering that it has no instances.
	DefaultEmptyGracePeriod = 30 * time.Second
	// sweepInterval is how soon an expired registration, or the end of a grace period, is noticed.
	sweepInterval = 100 * time.Millisecond
)

// Instance is one entry of a source's answer.
type Instance struct {
	ID       string `json:"id,omitempty"`
	Address  string `json:"address"` // IP:port.
	Zone     string `json:"zone,omitempty"`
	Weight   uint32 `json:"weight,omitempty"`
	Priority uint16 `json:"priority,omitempty"` // Only the lowest priority that has a ready instance gets traffic.
	// Unready and Dead hold the reason if the source says that the instance is not ready, or is dead.
	Unready  string `json:"unready,omitempty"`
	Dead     string `json:"dead,omitempty"`
	Alive    bool   `json:"alive,omitempty"` // The source says that the instance is alive.
	Restarts *int   `json:"restarts,omitempty"`
}

// Report takes a source's whole answer, or the error that kept it from answering. It keeps the slice.
type Report func([]Instance, error)

// Options configures a catalog.
type Options struct {
	// Watch reports a backend's instances, from a source that tells of its changes, until ctx ends.
	Watch func(ctx context.Context, backend spec.Backend, report Report)
	// NewLookup returns the lookup of a backend that is found by name. If it is nil, Watch gets those backends too.
	NewLookup func(backend spec.Backend) Lookup
	// Check runs one health check, of readiness or else of liveness. If the instance gave no answer at all,
	// the error has a method "Unanswered() bool" that returns true.
	Check func(ctx context.Context, service spec.Service, address string, liveness bool) error
	// HasTraffic reports whether users are sent to a backend. It is called under the catalog's lock.
	HasTraffic func(service, backend string) bool
	// ExpiryPaused reports whether heartbeats may be going elsewhere, or being refused. No registration expires meanwhile.
	ExpiryPaused     func() bool
	EmptyGracePeriod time.Duration
	Log              *slog.Logger
}

// Catalog follows the backends of a config. It is safe for concurrent use, and
// only [Catalog.Refresh] waits for a source or a check.
//
// Sources and checks only record what they saw. The endpoints are worked out when
// a caller asks for them, so a burst of changes costs as much as one.
type Catalog struct {
	Options
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	changed chan struct{}

	shards shardSet // Only [Catalog.Checkpoint] uses it.

	mu        sync.Mutex
	services  map[string]spec.Service // Of the last config.
	pools     map[string]*pool        // By cluster.
	registry  registry
	restored  map[string]*savedPool // From the checkpoint, until the first config.
	endpoints map[string]*spec.Pool // The last result of Endpoints.
	revision  uint64                // Counts the changes that a checkpoint would hold.

	// These keep each kind of work from walking all the pools.
	poolsOfRegistry map[string]map[*pool]bool // By name in the registry.
	dirty           map[*pool]bool            // The pools that need an update.
	suspects        map[*pool]bool            // The pools whose source may be in a grace period.
	outdated        map[string]bool           // The clusters whose entry in endpoints is out of date.
	touched         map[Owner]bool            // What may have changed since the last checkpoint.
}

// Open starts from a checkpoint, which may be empty.
func Open(options Options, from Checkpoint) *Catalog {
	c := &Catalog{
		Options:         options,
		changed:         make(chan struct{}, 1),
		pools:           map[string]*pool{},
		restored:        from.Pools,
		endpoints:       map[string]*spec.Pool{},
		poolsOfRegistry: map[string]map[*pool]bool{},
		dirty:           map[*pool]bool{},
		suspects:        map[*pool]bool{},
		outdated:        map[string]bool{},
		touched:         map[Owner]bool{},
	}

	// The first checkpoint replaces every shard. Configure touches the pools.
	c.touched[Owner{}] = true
	for name := range from.Registry {
		c.touched[Owner{Registry: name}] = true
	}

	c.ctx, c.stop = context.WithCancel(context.Background())
	c.registry = newRegistry(from, c.EmptyGracePeriod, c.registryChanged)
	c.workers.Go(c.sweep)
	return c
}

// Close ends the checks, and tells the sources to stop.
func (c *Catalog) Close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.workers.Wait()
}

// Changed gets a value when [Catalog.Endpoints] may have changed. Bursts collapse.
func (c *Catalog) Changed() <-chan struct{} { return c.changed }

// Revision counts the changes so far.
func (c *Catalog) Revision() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.revision
}

// Endpoints returns the pool of each cluster, and the catalog's revision. A pool that has not changed
// is the same pointer as before, and nothing in the result ever changes.
func (c *Catalog) Endpoints() (map[string]*spec.Pool, uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.updateDirtyPools()
	if len(c.outdated) == 0 {
		return c.endpoints, c.revision
	}

	c.endpoints = maps.Clone(c.endpoints)
	for cluster := range c.outdated {
		if p := c.pools[cluster]; p != nil {
			c.endpoints[cluster] = p.served
		} else {
			delete(c.endpoints, cluster)
		}
	}
	c.outdated = map[string]bool{}
	return c.endpoints, c.revision
}

// updateDirtyPools brings the pools up to date with what has been seen.
func (c *Catalog) updateDirtyPools() {
	if len(c.dirty) == 0 {
		return
	}
	for p := range c.dirty {
		before := p.served
		p.update()
		if p.served != before {
			c.outdated[p.backend.Cluster] = true
		}
		if p.needsCheckpoint() {
			c.touched[Owner{Cluster: p.backend.Cluster}] = true
		}
	}
	c.dirty = map[*pool]bool{} // A map that is only cleared takes as long to walk as when it was full.
}

// markDirty records that a pool needs an update.
func (c *Catalog) markDirty(p *pool) {
	if p.ctx.Err() != nil {
		return
	}
	c.dirty[p] = true
	c.bumpRevision()
}

// bumpRevision counts a change, and wakes the reader of [Catalog.Changed].
func (c *Catalog) bumpRevision() {
	c.revision++
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (c *Catalog) registryChanged(name string) {
	c.bumpRevision()
	c.touched[Owner{Registry: name}] = true
	for p := range c.poolsOfRegistry[name] {
		c.markDirty(p)
	}
}

// sweep expires registrations and ends grace periods, until the catalog is closed.
func (c *Catalog) sweep() {
	tick := time.Tick(sweepInterval)
	lastSweep := time.Now()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-tick:
		}
		lastSweep = c.sweepOnce(lastSweep)
	}
}

// sweepOnce applies the time that has passed since the last sweep, and returns the time of this sweep.
func (c *Catalog) sweepOnce(lastSweep time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()

	expiryPaused := c.ExpiryPaused != nil && c.ExpiryPaused()
	now := time.Now() // It is read only once, because the process can be paused at any line.
	paused := pauseBetween(lastSweep, now)

	if expiryPaused {
		c.registry.skipPause(pause{length: now.Sub(lastSweep), end: now})
		c.registry.extendTTLs()
	} else {
		c.registry.skipPause(paused)
		c.registry.expire(now)
	}

	for p := range c.suspects { // The registry keeps its own grace periods.
		p.listing.suspectSince = paused.skip(p.listing.suspectSince)
		if p.listing.acceptSuspect(now, c.EmptyGracePeriod) {
			c.markDirty(p)
		}
		if p.listing.suspectSince.IsZero() {
			delete(c.suspects, p)
		}
	}
	return now
}
