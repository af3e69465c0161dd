package control

import (
	"errors"
	"log/slog"
	"maps"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
)

// chores is the housekeeping that no caller waits for. Only the settler's goroutine runs it.
type chores struct {
	writer    *writer
	source    *Source
	events    *Events
	retention int
	log       *slog.Logger

	prunedAt   *head.Head // The last head that left nothing to prune.
	countedAt  censusInput
	lastCensus release.Census
}

func (c *chores) do() error {
	defer c.countProxies()
	if c.writer.Head().Config == nil {
		return nil
	}
	return errors.Join(c.dropRetiredClusters(), c.prune())
}

func (c *chores) prune() error {
	current := c.writer.Head()
	if current == c.prunedAt {
		return nil
	}
	finished, err := c.writer.history.Prune(current, c.retention, c.writer.tracker.Tracks)
	if finished {
		c.prunedAt = current
	}
	return err
}

// dropRetiredClusters removes the retired clusters that no proxy's routes can still name.
func (c *chores) dropRetiredClusters() error {
	if !newRetirement(c.writer.Head(), c.writer.tracker).anyUnused() {
		return nil
	}
	err := c.writer.write(func(current *head.Head) (*change, error) {
		next := current.Copy()
		err := next.Build(snapshot.Input{Unused: newRetirement(current, c.writer.tracker).unused})
		return &change{next: next}, err
	})
	if err == nil {
		c.log.Info("retired clusters removed", "version", c.writer.Head().Version())
	}
	return err
}

// censusInput is all that a count of the proxies depends on.
type censusInput struct {
	set       *snapshot.Set
	lastEvent time.Time
	settled   bool // No release awaits a verdict, and no certificate is missing.
}

// countProxies announces a change in the count, and records for the standbys which views the proxies have proven.
func (c *chores) countProxies() {
	current, tracker := c.writer.Head(), c.writer.tracker
	input := censusInput{set: current.Set, lastEvent: tracker.LastEvent(), settled: tracker.Undecided() == 0 && current.HasEverySecret()}
	if input == c.countedAt {
		return
	}
	c.countedAt = input

	var total release.Census
	proven := map[string]*snapshot.View{}
	maps.Copy(proven, c.source.Proven())
	for view, census := range tracker.Census(current.VersionsOf, current.Set.Resolve) {
		total.Add(census)
		if input.settled && census.InSync > 0 && census.Rejecting == 0 {
			proven[view] = current.Set.Views[view]
		}
	}
	c.source.proven.Store(&proven)

	if total != c.lastCensus {
		c.lastCensus = total
		c.events.send(api.Event{Name: "proxies", Data: total})
	}
}
