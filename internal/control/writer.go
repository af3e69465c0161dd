package control

import (
	"sync"
	"sync/atomic"

	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/notify"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/xds"
)

// writer is the only way to a new head.
type writer struct {
	history   *history.History
	tracker   *release.Tracker
	catalog   *discovery.Catalog
	cache     *xds.Cache
	endpoints *endpoints
	announce  *announcer

	mu   sync.Mutex // Makes writes take turns. Readers load the head, and never wait.
	head atomic.Pointer[head.Head]
}

// edit validates and builds a change of the current head, or returns nil to leave it.
// It runs under the writer's lock, so it must not wait for a proxy or an instance.
type edit func(current *head.Head) (*change, error)

// Head returns the newest state.
func (w *writer) Head() *head.Head { return w.head.Load() }

// write is the one write path: lock, read the head, edit, commit, publish, unlock.
// For a release, the edit is [releaser.decide].
func (w *writer) write(edit edit) error {
	w.mu.Lock()
	defer w.mu.Unlock()

	// The gate judges a switch by the endpoints of this moment, so those go out first.
	// If they cannot, the edit still goes ahead.
	err := w.writeLocked(w.endpoints.refresh)
	w.endpoints.logError(err)

	return w.writeLocked(edit)
}

func (w *writer) writeLocked(edit edit) error {
	current := w.Head()
	c, err := edit(current)
	if err != nil || c == nil {
		return err
	}

	err = w.commit(current, c)
	if err != nil && c.store != storeIfPossible {
		return err
	}

	w.publish(current, c)
	return err
}

// commit stores a change with its notifications. It fails if another replica has stored a head since the current one.
func (w *writer) commit(current *head.Head, c *change) (err error) {
	if c.store == storeNothing {
		return nil
	}
	commit := c.toCommit(current)
	commit.Messages = notify.OfCommit(w.history, commit, c.freezeActor)
	c.next.Revision, err = w.history.Commit(commit)
	if c.store != storeRollouts {
		c.next.Unstored = err != nil
	}
	return err
}

// publish makes a change the head, and serves it. Only a change of endpoints can get here without being stored.
func (w *writer) publish(current *head.Head, c *change) {
	if c.release != nil {
		w.tracker.Open(c.release.receipt()) // First, so that no NACK comes before the release that it rejects.
	}
	if c.next.Config != current.Config {
		w.catalog.Configure(c.next.Config)
	}

	w.head.Store(c.next)
	if c.next.Set != current.Set {
		w.cache.Publish(c.next.Set)
	}

	if c.release != nil {
		c.release.Release = w.tracker.MarkCached(c.release.Generation)
	}
	if c.verdict != nil {
		w.tracker.Recovered(c.verdict.Release.Generation, c.verdict.Release.Recovery)
	}
	w.announce.published(current, c)
}
