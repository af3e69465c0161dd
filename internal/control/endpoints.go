package control

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/loop"
)

const (
	// A lone change goes out at once. However many follow, the proxies get at most pushesPerSecond.
	pushesPerSecond    = 5
	pushBurst          = 5
	checkpointInterval = time.Second
)

// endpoints serves what discovery finds, with no release, and keeps checkpoints of it for a restart.
type endpoints struct {
	history    *history.History
	catalog    *discovery.Catalog
	replicated bool
	log        *slog.Logger
	logError   func(error) // For the writer to call, under its lock.

	checkpointing sync.Mutex    // Makes checkpoints take turns.
	checkpointed  atomic.Uint64 // The catalog's revision that is stored.
}

func newEndpoints(o Options, db *history.History, catalog *discovery.Catalog) *endpoints {
	logError := loop.ErrorLogger(o.Log, "cannot commit a change of the endpoints")
	return &endpoints{history: db, catalog: catalog, replicated: o.Replicated, log: o.Log, logError: logError}
}

// refresh is the [edit] that brings the head's endpoints up to date. The writer runs it before every other edit.
func (e *endpoints) refresh(current *head.Head) (*change, error) {
	if len(current.RecentSets) == 0 {
		return nil, nil // Nothing has been built yet.
	}
	pools, revision := e.catalog.Endpoints()
	if revision == current.PoolsRevision && !current.Unstored {
		return nil, nil
	}

	next := current.Copy()
	next.SetPools(pools, revision)
	if next.Set == current.Set && !current.Unstored {
		return &change{next: next, store: storeNothing}, nil
	}
	if err := e.checkpointForReplicas(); err != nil {
		return nil, err
	}

	// Only the first change in a generation is committed. Without that commit,
	// endpoints that came back to what they were would get their old version after a restart.
	switch {
	case next.SameEndpointGenerations(current) && !current.Unstored:
		return &change{next: next, store: storeNothing}, nil
	case e.replicated:
		return &change{next: next}, nil
	}
	return &change{next: next, store: storeIfPossible}, nil // A full disk must not keep a dead instance in service.
}

// publishChanges publishes each change of the endpoints, until ctx ends.
func (e *endpoints) publishChanges(ctx context.Context, w *writer) {
	noFurtherChange := func(*head.Head) (*change, error) { return nil, nil }
	limiter := rate.NewLimiter(pushesPerSecond, pushBurst)
	var retry <-chan time.Time
	for limiter.Wait(ctx) == nil {
		select {
		case <-ctx.Done():
			return
		case <-e.catalog.Changed():
		case <-retry:
		}

		_ = w.write(noFurtherChange) // Only the refresh can fail, and the writer logs that.

		retry = nil
		unpublished := e.replicated && w.Head().PoolsRevision != e.catalog.Revision()
		if unpublished || w.Head().Unstored {
			retry = time.After(checkpointInterval) // The store has refused them.
		}
	}
}

// keepCheckpoints stores the endpoints once a second, until ctx ends.
func (e *endpoints) keepCheckpoints(ctx context.Context) {
	logError := loop.ErrorLogger(e.log, "cannot store the endpoints")
	loop.Every(ctx, checkpointInterval, func() { logError(e.checkpoint()) })
}

// checkpointForReplicas makes the endpoints durable if another replica may have to go on from them.
func (e *endpoints) checkpointForReplicas() error {
	if !e.replicated {
		return nil
	}
	return e.checkpoint()
}

// checkpoint makes the endpoints so far durable. Callers that come together share one write.
func (e *endpoints) checkpoint() error {
	e.checkpointing.Lock()
	defer e.checkpointing.Unlock()

	if e.catalog.Revision() == e.checkpointed.Load() {
		return nil
	}
	revision, err := e.catalog.Checkpoint(e.history.SaveEndpoints)
	if err != nil {
		return err
	}
	e.checkpointed.Store(revision)
	return nil
}
