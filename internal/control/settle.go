package control

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
)

const (
	// tickInterval paces what depends on time. No stage waits for it.
	tickInterval = 250 * time.Millisecond
	// The chores go over the whole fleet, and would slow a release by a third.
	// So they wait for a lull in the evidence, but no longer than choreDelay.
	lull, choreDelay = 50 * time.Millisecond, 2 * time.Second
)

// settleUntil acts on the tracker's findings. What fails is tried again at a later tick.
func (c *Controller) settleUntil(ctx context.Context) {
	report := c.reporter("cannot store")
	for tick, quiet := time.Tick(tickInterval), time.Now(); ; {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-c.tracker.Wake():
		case now := <-tick:
			if h := c.head.Load(); h.config != nil {
				c.tracker.Tick(time.Duration(h.config.Proxies.LostAfter))
			}
			if time.Since(c.tracker.LastEvent()) < lull && now.Sub(quiet) < choreDelay {
				continue
			}
			quiet, err = now, c.chores()
		}
		for _, failed := range c.tracker.Failures() {
			err = errors.Join(err, c.recover(failed))
		}
		report(errors.Join(err, c.save()))
	}
}

func (c *Controller) chores() (err error) {
	if c.Ready() {
		err = errors.Join(c.dropRetired(), c.prune())
	}
	c.survey()
	return err
}

// save makes the tracker's evidence durable, and only then tells of it.
func (c *Controller) save() error {
	c.saving.Lock()
	defer c.saving.Unlock()
	unsaved := c.tracker.Unsaved()
	batches := []store.Batch{{}}
	if unsaved.Roster != nil {
		batches[0][rosterKey] = unsaved.Roster
	}
	for _, receipt := range unsaved.Receipts {
		if len(batches[len(batches)-1])+3 > store.MaxBatch {
			batches = append(batches, store.Batch{})
		}
		putReceipt(batches[len(batches)-1], receipt)
	}
	if len(batches[0]) == 0 {
		return nil
	}
	for _, batch := range batches {
		if err := c.store.Put(batch); err != nil {
			c.metrics.storeErrors.Inc()
			return err
		}
	}
	c.tracker.Saved(unsaved)
	for _, receipt := range unsaved.Receipts {
		c.announce(receipt.Release)
	}
	maps.DeleteFunc(c.told, func(generation uint64, _ release.Status) bool { return !c.tracker.Tracks(generation) })
	return nil
}

func (c *Controller) announce(r release.Release) {
	c.events.send(api.Event{Name: "release", Data: r})
	if r.Status == release.Pending || c.told[r.Generation] == r.Status {
		return
	}
	c.told[r.Generation] = r.Status
	c.metrics.countOutcome(r)
	if r.Status.Succeeded() || r.Status == release.Superseded {
		c.log.Info("release settled", "version", r.Version, "status", r.Status, "proxies", r.Counts.Targets, "lost", r.Lost)
	} else {
		c.log.Warn("release settled", "version", r.Version, "status", r.Status, "first_missing", *r.FirstMissing, "hint", r.Hint)
	}
}

// dropRetired removes the retired clusters that no proxy's routes can still name.
func (c *Controller) dropRetired() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.head.Load()
	type question struct {
		view          string
		routes, ports uint64
	}
	answers := map[question]bool{} // Clusters that were retired together share theirs.
	unused := func(view string, cluster snapshot.Retired) bool {
		q := question{view, cluster.After[snapshot.RDS], cluster.After[snapshot.LDS]}
		if _, ok := answers[q]; !ok {
			after := maps.Clone(cluster.After)
			if !h.set.View(view).Subscribed(snapshot.RDS) {
				// Its proxies have since lost their listeners, and will ACK no more routes.
				after = map[snapshot.Type]uint64{snapshot.LDS: h.set.View(view).Types[snapshot.LDS].Version.Generation}
			}
			answers[q] = c.tracker.AllAcked(func(group string) bool { return h.set.Resolve(group) == view }, after)
		}
		return answers[q]
	}
	if !slices.ContainsFunc(spec.Names(h.set.Views), func(view string) bool {
		return slices.ContainsFunc(h.set.Views[view].Retired, func(cluster snapshot.Retired) bool { return unused(view, cluster) })
	}) {
		return nil
	}
	next := *h
	if err := next.build(h, snapshot.Input{Unused: unused}); err != nil {
		return err
	}
	if err := c.amend(&next); err != nil {
		return err
	}
	c.log.Info("retired clusters removed", "version", h.version())
	return nil
}

// surveyed is all that a survey depends on.
type surveyed struct {
	set     *snapshot.Set
	heard   time.Time
	decided bool
}

// survey tells of a change in the count of the proxies, and notes which views they have proven, for the standbys.
func (c *Controller) survey() {
	h := c.head.Load()
	now := surveyed{h.set, c.tracker.LastEvent(), c.tracker.Undecided() == 0 && h.hasEverySecret()}
	if now == c.surveyed {
		return
	}
	var total release.Census
	proven := maps.Clone(*c.proven.Load())
	for view, census := range c.tracker.Census(h.versionsOf, h.set.Resolve) {
		if now.decided && census.InSync > 0 && census.Rejecting == 0 {
			proven[view] = h.set.Views[view]
		}
		total.Add(census)
	}
	c.proven.Store(&proven)
	if c.surveyed = now; total != c.counted {
		c.counted = total
		c.events.send(api.Event{Name: "proxies", Data: total})
	}
}
