package fleet

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/verify"
)

// lookForParentFor is how long the metrics of twins are read for a sign of a hot restart. It covers the longest stats interval.
const lookForParentFor = 90 * time.Second

// hotRestarts tells the parent of a hot restart from another process with the same id. The child's metrics include
// the parent's for exactly as long as the parent lives. So they show that a parent whose stream has closed is no stray.
type hotRestarts struct {
	head    func() *head.Head
	tracker *release.Tracker
	metrics *Metrics
	log     *slog.Logger
}

func (r *hotRestarts) watch(ctx context.Context) {
	loop.Every(ctx, strayTick, func() {
		if h := r.head(); h.Config != nil {
			r.findParents(h)
			r.dropEndedParents(h)
		}
	})
}

func (r *hotRestarts) findParents(h *head.Head) {
	sources := r.newReader(h)
	for _, twins := range r.tracker.UnexplainedTwins() {
		if time.Since(twins.Since) > lookForParentFor {
			continue
		}
		showsParent := func(source verify.Source) bool { return source.Now.HasParent && source.At.After(twins.Since) }
		if slices.ContainsFunc(sources(twins.Proxy), showsParent) {
			r.tracker.FoundParent(twins)
			r.log.Info("a proxy is in a hot restart", "node", twins.ID)
		}
	}
}

func (r *hotRestarts) dropEndedParents(h *head.Head) {
	sources := r.newReader(h)
	for _, stray := range r.tracker.Strays() {
		if !stray.HasParent || !slices.Contains(stray.Siblings, stray.Address) {
			continue
		}
		// Each connected process must have shown, since the stream closed, that it has no parent.
		alone := 0
		for _, source := range sources(stray.Proxy) {
			if source.Fresh && source.At.After(stray.Since) && !source.Now.HasParent {
				alone++
			}
		}
		if alone >= len(stray.Siblings) {
			r.tracker.DropParent(stray)
			r.log.Info("the parent of a hot restart has ended", "node", stray.ID)
		}
	}
}

// newReader returns a function that gives a proxy's sources of metrics. It reads the meters once for each group.
func (r *hotRestarts) newReader(h *head.Head) func(release.Proxy) []verify.Source {
	byGroup := map[string]verify.Readings{}
	return func(proxy release.Proxy) []verify.Source {
		if _, read := byGroup[proxy.Group]; !read {
			byGroup[proxy.Group] = r.readAnyCluster(h, proxy.Group)
		}
		return byGroup[proxy.Group][verify.Node{Group: proxy.Group, ID: proxy.ID}]
	}
}

// readAnyCluster returns the readings of one of a group's backends. Each of them shows a parent.
func (r *hotRestarts) readAnyCluster(h *head.Head, group string) verify.Readings {
	for _, endpoints := range h.Set.View(group).Types[snapshot.EDS].Items {
		return r.metrics.read(endpoints.Name)[0]
	}
	return nil
}
