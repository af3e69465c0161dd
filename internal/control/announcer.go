package control

import (
	"log/slog"
	"maps"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
)

// announcer tells the log, the event stream and the metrics of changes that are durable.
type announcer struct {
	log     *slog.Logger
	events  *Events
	metrics *Metrics

	// verdicts holds the last status that was announced for each open release, so that each verdict counts once.
	// The history calls [announcer.saved] one call at a time, and that guards the map.
	verdicts map[uint64]release.Status
}

func newAnnouncer(log *slog.Logger, events *Events, metrics *Metrics) *announcer {
	return &announcer{log: log, events: events, metrics: metrics, verdicts: map[uint64]release.Status{}}
}

// published announces a change of the head.
func (a *announcer) published(before *head.Head, c *change) {
	if d := c.release; d != nil {
		a.log.Info("release published",
			"version", d.Version, "kind", d.Kind, "service", strings.Join(d.MovedServices(), ","), "backend", d.Backend, "actor", d.Actor, "reason", d.Reason)
	}
	if c.freezeActor != "" {
		a.events.send(api.Event{Name: "freeze", Data: api.FreezeState{Freeze: c.next.Freeze}})
	}
	for _, r := range c.rollouts {
		a.rollout(before.Rollouts[r.Service], r)
	}
}

func (a *announcer) rollout(before *rollout.Rollout, r rollout.Rollout) {
	a.events.send(api.Event{Name: "rollout", Data: r})
	if before == nil || before.Phase != r.Phase || before.Step != r.Step {
		a.log.Info("rollout",
			"rollout", r.ID, "service", r.Service, "version", r.Release(), "weight", r.Weight, "phase", r.Phase, "reason", r.Reason)
	}
	if r.Phase.Final() {
		a.metrics.countRollout(r)
	}
}

// resumed records that a release's status was announced before the server started.
func (a *announcer) resumed(r release.Release) { a.verdicts[r.Generation] = r.Status }

// saved announces new evidence.
func (a *announcer) saved(receipts []release.Receipt, tracker *release.Tracker) {
	for _, receipt := range receipts {
		r := receipt.Release
		a.events.send(api.Event{Name: "release", Data: r})
		if r.Status != release.Pending && r.Status != a.verdicts[r.Generation] {
			a.verdicts[r.Generation] = r.Status
			a.verdict(r)
		}
	}
	maps.DeleteFunc(a.verdicts, func(generation uint64, _ release.Status) bool { return !tracker.Tracks(generation) })
}

func (a *announcer) verdict(r release.Release) {
	a.metrics.countVerdict(r)
	if r.Status.Succeeded() || r.Status == release.Superseded {
		a.log.Info("release settled", "version", r.Version, "status", r.Status, "proxies", r.Counts.Targets, "lost", r.Lost)
	} else {
		a.log.Warn("release settled", "version", r.Version, "status", r.Status, "first_missing", *r.FirstMissing, "hint", r.Hint)
	}
}
