// Package control changes the desired state. A small writer (writer.go) owns the lock and the head.
// Each kind of call, and each loop, is a type beside it that hands the writer a change.
//
// Lock order: writer.mu, then endpoints' lock for checkpoints or History.receipts, then that of the outbox, then the lock of the
// release.Tracker, the discovery.Catalog or the xds.Cache. No lock is held while a proxy or an
// instance is asked anything, and the callbacks of an xDS stream take only the last three.
package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"example.com/controlplane/internal/acme"
	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/notify"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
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
	// Discovery needs its Watch and its EmptyGracePeriod. The controller sets the rest.
	Discovery discovery.Options
	// Replicated means that another replica may take over at any moment. Then endpoints
	// too are stored before they are served, so that the next leader never serves older ones.
	Replicated bool
	// Network is the way to the proxies. Nil means the real one.
	Network fleet.Network
	// Notify needs its PublicURL, and may have a Transport. The controller sets the rest.
	Notify notify.Options
}

// Controller holds the parts of a leading server, wired together. Each is safe for concurrent use.
type Controller struct {
	// These change the state.
	Traffic  *Traffic
	Configs  *Configs
	Rollouts *Rollouts
	Freezer  *Freezer
	Adopter  *Adopter
	Registry *Registry
	Issuer   *acme.Issuer

	// These read it.
	Releases     *Releases
	RolloutLog   *RolloutLog
	Status       *Status
	Troubles     *Troubles
	Actions      *Actions
	Proxies      *Proxies
	Certificates *Certificates
	Fleet        *fleet.Fleet
	History      *history.History
	Events       *Events
	Metrics      *Metrics

	Evidence *Evidence
	Notifier *notify.Notifier
	// Source is what the xDS port serves from, and reports to.
	Source *Source

	writer    *writer
	endpoints *endpoints
	loops     []func(context.Context)
}

// Open publishes what the store holds, and resumes its open releases. Follow it with [Controller.Run].
func Open(options Options) (*Controller, error) {
	c, err := wire(options)
	if err != nil {
		return nil, err
	}
	if err := c.start(); err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

// Head returns the newest state.
func (c *Controller) Head() *head.Head { return c.writer.Head() }

// Run judges releases and keeps the state up to date, until ctx ends.
// Streams that close after that are not held against their proxies.
func (c *Controller) Run(ctx context.Context) error {
	var running sync.WaitGroup
	for _, run := range c.loops {
		running.Go(func() { run(ctx) })
	}
	running.Wait()

	c.stop()
	return errors.Join(c.Evidence.Save(), c.endpoints.checkpoint())
}

func (c *Controller) stop() {
	c.writer.tracker.Stop()
	c.writer.catalog.Close()
}

// wire makes the parts, on the stored head. Nothing is served yet.
func wire(o Options) (*Controller, error) {
	db := history.New(o.Store)
	stored, err := db.Head()
	if err != nil {
		return nil, fmt.Errorf("load the stored state: %w", err)
	}
	roster, err := db.Roster()
	if err != nil {
		return nil, fmt.Errorf("load the stored roster: %w", err)
	}
	counts, err := db.ProcessCounts()
	if err != nil {
		return nil, fmt.Errorf("load the stored roster: %w", err)
	}
	checkpoint, err := db.Endpoints()
	if err != nil {
		return nil, fmt.Errorf("load the stored endpoints: %w", err)
	}

	c := &Controller{History: db, Events: newEvents()}
	tracker := release.NewTracker(roster, func(check *release.Check) { c.Fleet.Checker.Check(check) })
	tracker.ResumeCounts(counts)
	catalog := discovery.Open(c.discoveryOptions(o), checkpoint)
	cache := xds.NewCache()
	c.Metrics = newMetrics(db)
	announce := newAnnouncer(o.Log, c.Events, c.Metrics)
	c.endpoints = newEndpoints(o, db, catalog)

	w := &writer{history: db, tracker: tracker, catalog: catalog, cache: cache, endpoints: c.endpoints, announce: announce}
	w.head.Store(stored)
	c.writer = w
	c.Fleet = fleet.New(fleet.Options{
		Head: w.Head, Tracker: tracker, Catalog: catalog, History: db, Network: cmp.Or(o.Network, fleet.RealNetwork), Log: o.Log,
	})

	answers := challenges{writer: w}
	c.Issuer, err = acme.Open(acme.Options{
		Head: w.Head, History: db, Tracker: tracker, Log: o.Log, Present: answers.present, Withdraw: answers.withdraw,
	})
	if err != nil {
		c.stop()
		return nil, fmt.Errorf("load the stored certificates: %w", err)
	}

	c.Evidence = &Evidence{head: w.Head, history: db, tracker: tracker, announce: announce, log: o.Log}
	c.Certificates = &Certificates{writer: w, dir: o.Certs, acme: acmeCertificates{issuer: c.Issuer}, log: o.Log}
	index := newReleaseIndex(db)
	c.Proxies = &Proxies{head: w.Head, roster: c.Fleet.Roster, index: index}
	c.Releases = &Releases{head: w.Head, history: db, evidence: c.Evidence, events: c.Events, drains: c.Fleet.Drains, index: index}
	c.RolloutLog = &RolloutLog{head: w.Head, history: db, events: c.Events}
	c.Status = &Status{head: w.Head, history: db, tracker: tracker, fleet: c.Fleet, releases: c.Releases, certificates: c.Certificates}
	c.Source = &Source{cache: cache, tracker: tracker, history: db, fleetMetrics: c.Fleet.Metrics, metrics: c.Metrics}
	c.Metrics.registry.MustRegister(gauges{head: w.Head, tracker: tracker, fleet: c.Fleet, certificates: c.Certificates})

	if c.Notifier, err = notify.Open(c.notifyOptions(o)); err != nil {
		c.stop()
		return nil, fmt.Errorf("load the stored notifications: %w", err)
	}
	c.Metrics.registry.MustRegister(c.Notifier)

	releaser := &releaser{writer: w, history: db, fleet: c.Fleet, releases: c.Releases, log: o.Log}
	c.Configs = &Configs{
		releaser: releaser, history: db, tracker: tracker, certificates: c.Certificates, replicated: o.Replicated, log: o.Log,
	}
	c.Traffic = &Traffic{releaser: releaser, tracker: tracker, metrics: c.Fleet.Metrics, configs: c.Configs}
	c.Rollouts = &Rollouts{releaser: releaser, fleet: c.Fleet, rolloutLog: c.RolloutLog, log: o.Log}
	c.Actions = &Actions{head: w.Head, history: db, releases: c.Releases, traffic: c.Traffic, rollouts: c.Rollouts}
	c.Troubles = &Troubles{status: c.Status, actions: c.Actions, notifier: c.Notifier}
	c.Freezer = &Freezer{writer: w, log: o.Log}
	c.Adopter = &Adopter{writer: w, log: o.Log}
	c.Registry = &Registry{head: w.Head, catalog: catalog, tracker: tracker, strays: c.Fleet.Strays, history: db, endpoints: c.endpoints}

	settler := &settler{
		writer:   w,
		evidence: c.Evidence,
		recovery: &recovery{releaser: releaser, gate: c.Fleet.Gate, configs: c.Configs},
		chores:   &chores{writer: w, source: c.Source, events: c.Events, retention: o.Retention, log: o.Log},
		log:      o.Log,
	}
	driver := &rolloutDriver{releaser: releaser, evidence: c.Evidence, fleet: c.Fleet, history: db, log: o.Log}
	c.loops = []func(context.Context){
		settler.run,
		driver.run,
		releaser.followLiveBuilds,
		c.Certificates.watch,
		c.Issuer.Run,
		c.Notifier.Run,
		func(ctx context.Context) { c.endpoints.publishChanges(ctx, w) },
		c.endpoints.keepCheckpoints,
	}
	c.loops = append(c.loops, c.Fleet.Loops()...)
	return c, nil
}

func (c *Controller) notifyOptions(o Options) notify.Options {
	options := o.Notify
	options.Head = c.Head
	options.History = c.History
	options.Certificates = c.Certificates.List
	options.Log = o.Log
	return options
}

func (c *Controller) discoveryOptions(o Options) discovery.Options {
	options := o.Discovery
	options.Log = o.Log
	options.ExpiryPaused = func() bool { return c.History.LeaseErr() != nil }
	options.HasTraffic = func(service, backend string) bool { return c.Head().HasTraffic(service, backend) }
	options.Check = func(ctx context.Context, service spec.Service, address string, liveness bool) error {
		instance := fleet.DirectTo(c.Head(), service, address)
		if liveness {
			return instance.Alive(ctx)
		}
		return instance.Ready(ctx)
	}
	return options
}
