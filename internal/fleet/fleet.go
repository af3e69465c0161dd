// Package fleet is what the server sees of its proxies and instances: admins, probes, metrics and
// drains. It reads the head, which never changes, and it writes no state.
package fleet

import (
	"context"
	"log/slog"

	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/verify"
)

// Options are what a fleet is observed through.
type Options struct {
	Head    func() *head.Head // Returns the newest.
	Tracker *release.Tracker
	Catalog *discovery.Catalog
	History *history.History
	Network Network
	Log     *slog.Logger
}

// Fleet has one observer for each question. Each is safe for concurrent use.
type Fleet struct {
	Roster    *Roster    // Which proxies are there, and what do they hold?
	Strays    *Strays    // Does a process still serve without an xDS stream?
	Checker   *Checker   // Is a release active on a proxy, and does a real request pass?
	Trials    *Trials    // Does a backend answer, before users reach it?
	Gate      *Gate      // Can a backend take traffic?
	Instances *Instances // Is each instance alive, ready and answering?
	Metrics   *Metrics   // What does each backend serve?
	Drains    *Drains    // May a backend be stopped?
	WayBack   *WayBack   // Would a rollback work?
	Builds    *Builds    // Which build does each backend run?

	stopped     *stoppedProxies
	hotRestarts *hotRestarts
}

// New returns the observers. The caller runs their [Fleet.Loops].
func New(o Options) *Fleet {
	client := newClient(o.Network)
	strays := &Strays{head: o.Head, tracker: o.Tracker, client: client, log: o.Log, findings: map[strayKey]finding{}}
	roster := &Roster{head: o.Head, tracker: o.Tracker, strays: strays, client: client}
	gate := &Gate{catalog: o.Catalog, answers: &client.answers}
	metrics := &Metrics{head: o.Head, roster: roster, client: client, meters: verify.NewMeters()}
	wayBack := newWayBack(o.Head, roster, gate, client)
	return &Fleet{
		Roster:    roster,
		Strays:    strays,
		Checker:   &Checker{head: o.Head, gate: gate, strays: strays, client: client},
		Trials:    &Trials{head: o.Head, roster: roster, gate: gate, client: client},
		Gate:      gate,
		Instances: &Instances{head: o.Head, roster: roster, gate: gate, catalog: o.Catalog, client: client},
		Metrics:   metrics,
		Drains:    &Drains{head: o.Head, roster: roster, gate: gate, strays: strays, metrics: metrics, wayBack: wayBack, history: o.History},
		WayBack:   wayBack,
		Builds:    &Builds{head: o.Head, roster: roster, gate: gate, wayBack: wayBack, client: client},

		stopped:     &stoppedProxies{head: o.Head, tracker: o.Tracker, client: client, log: o.Log},
		hotRestarts: &hotRestarts{head: o.Head, tracker: o.Tracker, metrics: metrics, log: o.Log},
	}
}

// Loops returns the functions that observe in the background. Each runs until its context ends.
func (f *Fleet) Loops() []func(context.Context) {
	return []func(context.Context){
		f.Metrics.Poll, f.Instances.PollProxyChecks, f.Strays.Watch, f.WayBack.Watch, f.stopped.watch, f.hotRestarts.watch,
	}
}
