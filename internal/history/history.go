// Package history keeps typed records in the store: the head, releases with their evidence, rollouts,
// and the messages for receivers. It alone knows their keys, and it alone writes receipts.
package history

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"example.com/controlplane/internal/store"
)

// ErrNotFound means that the history has no such record, or no longer has it.
var ErrNotFound = store.ErrNotFound

// CommitError means that the store refused a [Commit], or did not confirm it.
type CommitError struct{ Cause error }

func (e *CommitError) Error() string { return e.Cause.Error() }
func (e *CommitError) Unwrap() error { return e.Cause }

// History is safe for concurrent use.
type History struct {
	store        *store.Store
	failedWrites atomic.Uint64

	// receipts keeps an older state of a receipt from being written over a newer one.
	receipts sync.Mutex
	outbox   outboxKeeper
}

// New returns the history in a store.
func New(db *store.Store) *History {
	h := &History{store: db}
	h.outbox.added = make(chan struct{}, 1)
	h.outbox.current.Store(&Outbox{records: map[string]QueueRecord{}})
	return h
}

// LeaseErr says why another replica may have taken over the store, or returns nil.
func (h *History) LeaseErr() error { return h.store.LeaseErr() }

// FailedWrites counts the writes that the store has refused.
func (h *History) FailedWrites() uint64 { return h.failedWrites.Load() }

// TestWrite writes a value that nothing depends on, to show that the store takes writes.
func (h *History) TestWrite() error { return h.put(store.Batch{checkupKey: time.Now()}) }

// Backup returns the state, the history and the tokens' hashes as of one moment. It holds no private key.
func (h *History) Backup() ([]byte, error) { return h.store.Backup() }

// ReadBackup returns the contents of a new store, and the lowest generation that its next release can have.
//
// The lost store may have gone on past the backup. after is a generation that it did not pass, or 0 if
// that is unknown. Numbering then goes on from the clock, which runs faster than releases can.
func ReadBackup(backup io.Reader, after uint64) (store.Contents, uint64, error) {
	if after == 0 {
		after = uint64(time.Now().UnixMilli())
	}
	contents, err := store.ReadBackup(backup, store.Batch{minGenerationKey: after + 1})
	return contents, after + 1, err
}

// getIfPresent reads a value, and leaves into alone if there is none.
func (h *History) getIfPresent(key string, into any) error {
	err := h.store.Get(key, into)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

func (h *History) put(batch store.Batch) error {
	if len(batch) == 0 {
		return nil
	}
	return h.countFailure(h.store.Put(batch))
}

func (h *History) countFailure(err error) error {
	if err != nil {
		h.failedWrites.Add(1)
	}
	return err
}
