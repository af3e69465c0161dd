package control

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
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
	return errors.Join(c.dropUnused(), c.prune())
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

// dropUnused removes the retired clusters that no proxy's routes can still name, and the views of groups that have gone.
func (c *chores) dropUnused() error {
	observed, tracker := c.writer.Head(), c.writer.tracker
	hasClusters := newRetirement(observed, tracker).anyUnused()
	if !hasClusters && len(abandonedGroups(observed, tracker)) == 0 {
		return nil
	}

	var groups []string
	err := c.writer.write(func(current *head.Head) (*change, error) {
		groups = abandonedGroups(current, tracker)
		retired := newRetirement(current, tracker)
		if hasClusters = retired.anyUnused(); !hasClusters && len(groups) == 0 {
			return nil, nil
		}
		next := current.Copy()
		err := next.Build(snapshot.Input{Unused: retired.unused, Abandoned: groups})
		return &change{next: next}, err
	})
	if err != nil {
		return err
	}

	if hasClusters {
		c.log.Info("retired clusters removed", "version", observed.Version())
	}
	if len(groups) > 0 {
		c.log.Info("groups removed, which have no proxy and which the config does not name", "groups", spec.List(groups))
	}
	return nil
}

// abandonedGroups returns the groups that have views, though no listener or wave names them and no proxy on the roster is in them.
// A view stays while the rollback of a wave awaits its proof there, since a new proxy of the group could not give that from another view.
func abandonedGroups(h *head.Head, tracker *release.Tracker) []string {
	inUse := map[string]bool{}
	for _, group := range h.Config.Groups() {
		inUse[group] = true
	}
	for _, traffic := range h.Traffic {
		for _, group := range traffic.Groups() {
			inUse[group] = true
		}
	}
	groups := slices.DeleteFunc(h.Set.Groups(), func(group string) bool { return inUse[group] || tracker.AwaitsView(group) })
	if len(groups) == 0 {
		return nil // That spares most calls a pass over the roster.
	}

	for _, member := range tracker.Members() {
		inUse[member.Group] = true
	}
	return slices.DeleteFunc(groups, func(group string) bool { return inUse[group] })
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
	for name, view := range c.source.Proven() {
		if current.Set.Views[name] != nil {
			proven[name] = view
		}
	}
	for view, census := range tracker.Census(current.VersionsOf, current.Set.Resolve) {
		total.Add(census)
		if input.settled && census.InSync > 0 && census.Rejecting == 0 {
			proven[view] = current.Set.Views[view]
		}
	}
	if len(tracker.OtherStores(current.Set.Ownership.Holds)) > 0 {
		clear(proven) // The standbys keep their copies, which may be what the held proxies serve.
	}
	c.source.proven.Store(&proven)

	if total != c.lastCensus {
		c.lastCensus = total
		c.events.send(api.Event{Name: "proxies", Data: total})
	}
}
