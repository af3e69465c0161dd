// Package control is the only writer of the desired state. It stores each
// change, publishes it, gathers its evidence, and undoes it if it fails.
package control

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/store"
	"example.com/controlplane/internal/verify"
	"example.com/controlplane/internal/xds"
)

// DefaultRetention is how many releases the history keeps.
const DefaultRetention = 1000

// Options configures a controller.
type Options struct {
	Store     *store.Store
	Log       *slog.Logger
	Certs     certs.Dir
	Retention int
	Discovery discovery.Options // Its Watch and EmptyGracePeriod; the controller sets the rest.
	// Replicated means that another replica may take over at any moment. Endpoints
	// too are then stored before they are served, so that it never serves older ones.
	Replicated bool
	// Network is the way to the proxies. Nil means the real one.
	Network fleet.Network
}

// Controller is safe for concurrent use.
type Controller struct {
	store      *store.Store
	log        *slog.Logger
	certs      certs.Dir
	retention  int
	replicated bool
	tracker    *release.Tracker
	catalog    *discovery.Catalog
	cache      *xds.Cache
	meters     *verify.Meters
	events     *events
	metrics    *metrics
	network    fleet.Network
	requests   *semaphore.Weighted // For admin reads and probes.

	// mu makes writes take turns. Readers load head, and never wait for it.
	mu   sync.Mutex
	head atomic.Pointer[head]

	saving sync.Mutex // Keeps older evidence from being written over newer.
	told   map[uint64]release.Status

	// These belong to the chores.
	pruned   *head // The last one that left nothing to prune.
	surveyed surveyed
	counted  release.Census

	checkpointing sync.Mutex
	checkpointed  atomic.Uint64 // The catalog's revision that is stored.
	registering   sync.Mutex
	restUntil     time.Time // When a call on the registry may next write.

	certProblems atomic.Pointer[map[string]string] // By file.
	proven       atomic.Pointer[map[string]*snapshot.View]
}

// Open publishes what the store holds, and resumes its open releases. Follow it with [Controller.Run].
func Open(options Options) (_ *Controller, err error) {
	c := &Controller{
		store: options.Store, log: options.Log, certs: options.Certs, retention: options.Retention, replicated: options.Replicated, cache: xds.NewCache(),
		events: newEvents(), meters: verify.NewMeters(), requests: semaphore.NewWeighted(maxRequests), told: map[uint64]release.Status{},
	}
	c.network = cmp.Or(options.Network, fleet.RealNetwork)
	c.metrics = newMetrics(c)
	c.certProblems.Store(&map[string]string{})
	c.proven.Store(&map[string]*snapshot.View{})

	var roster []release.Proxy
	if err := c.optional(rosterKey, &roster); err != nil {
		return nil, err
	}
	c.tracker = release.NewTracker(roster, c.check)

	if err := c.openCatalog(options.Discovery); err != nil {
		return nil, fmt.Errorf("load the stored endpoints: %w", err)
	}
	defer func() {
		if err != nil {
			c.tracker.Stop()
			c.catalog.Close()
		}
	}()
	if err := c.load(); err != nil {
		return nil, fmt.Errorf("load the stored state: %w", err)
	}
	if err := c.resume(); err != nil {
		return nil, fmt.Errorf("resume the open releases: %w", err)
	}
	return c, nil
}

func (c *Controller) load() (err error) {
	stored := &head{record: record{ProbeToken: rand.Text()}}
	var secrets []storedSecret
	stored.revision, err = c.store.Revision()
	if err := errors.Join(err, c.optional(headKey, &stored.record), c.optional(configKey, &stored.config),
		c.optional(floorKey, &stored.floor), c.optional(secretsKey, &secrets)); err != nil {
		return err
	}
	if stored.rollouts, err = c.openRollouts(); err != nil {
		return err
	}
	stored.set, stored.secrets = snapshot.Resume(stored.Ledger), secretsByFile(secrets)
	c.head.Store(stored)
	if stored.config == nil {
		return nil // An empty snapshot would delete every listener.
	}

	c.catalog.Configure(stored.config)
	next := *stored
	next.pools, next.poolsAt = c.catalog.Endpoints()
	next.secrets, _ = c.reloadSecrets(stored)
	if err := next.build(stored, snapshot.Input{}); err != nil {
		return err
	}
	if !next.sameVersions(stored) {
		// A certificate was renewed meanwhile, or this build encodes differently.
		if err := c.commit(&next, store.Batch{}); err != nil {
			return err
		}
	}
	if err := c.share(); err != nil {
		return err
	}
	c.publish(&next)
	return nil
}

func (c *Controller) resume() error {
	open, err := c.generations(planPrefix)
	if err != nil {
		return err
	}
	for _, generation := range open {
		var receipt release.Receipt
		if err := errors.Join(c.store.Get(key(releasePrefix, generation), &receipt.Release),
			c.store.Get(key(planPrefix, generation), &receipt.Plan), c.optional(key(rowsPrefix, generation), &receipt.Rows)); err != nil {
			return err
		}
		c.told[generation] = receipt.Release.Status
		c.tracker.Open(receipt)
		c.tracker.Cached(generation)
	}
	// A status needs the newest release, and should work while etcd is away.
	return c.optional(key(releasePrefix, c.head.Load().Generation), new(release.Release))
}

// Run judges releases, and keeps the state up to date, until ctx ends. Streams that close after that are not held against their proxies.
func (c *Controller) Run(ctx context.Context) error {
	var loops sync.WaitGroup
	for _, loop := range []func(context.Context){c.settleUntil, c.watchSecrets, c.pushEndpoints, c.keepCheckpoints, c.collectVerdicts, c.pollStats, c.steerUntil} {
		loops.Go(func() { loop(ctx) })
	}
	loops.Wait()
	c.tracker.Stop()
	c.catalog.Close()
	return errors.Join(c.save(), c.checkpoint())
}

// Ready reports whether there is a state to serve.
func (c *Controller) Ready() bool { return c.head.Load().config != nil }
