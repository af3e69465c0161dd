// Package store keeps values under keys, with writes that are guarded against
// a writer who has fallen behind. It is the only package that knows bbolt or etcd.
package store

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// Errors that callers tell apart.
var (
	ErrNotFound = errors.New("not found")
	ErrStale    = errors.New("another writer has changed the state since it was read")
	// ErrUnavailable means that etcd did not answer, or that this replica may no longer lead. Nothing was written.
	ErrUnavailable = errors.New("etcd is unavailable")
	// ErrUnknown means that a write may have happened. If it has, the [Term] ends, and the next term reads the write.
	ErrUnknown = errors.New("etcd did not confirm the write")
)

// MaxBatch is the most writes in one commit. It leaves room within the 128
// operations of an etcd transaction.
const MaxBatch = 120

// Format is the version of the layout of keys and values. An older store gets it with the first write of this build,
// in the same commit. So an older release takes a store that this build has only read, and refuses any other.
const Format = 2

const (
	formatKey   = "format"
	revisionKey = "revision"
)

// engine holds encoded values. It makes sure that no other process writes to them.
type engine interface {
	// get returns nil if there is no such key.
	get(key string) ([]byte, error)
	keys(prefix string) ([]string, error)
	// write makes all the values durable, or none. A nil value deletes its key.
	write(values map[string][]byte) error
	// each visits all the values as of one moment.
	each(visit func(key string, value []byte) error) error
	// doubt returns the error of [Store.LeaseErr].
	doubt() error
	close() error
}

// Store is a database: a file from [Open], or etcd for one [Term]. It is safe for concurrent use.
type Store struct {
	engine   engine
	commitMu sync.Mutex
	outdated atomic.Bool // The stored format is older than [Format].
}

// newStore returns the store on an engine whose data has the given format.
func newStore(e engine, format int) *Store {
	s := &Store{engine: e}
	s.outdated.Store(format < Format)
	return s
}

// Revision counts the guarded commits. It is 0 in a new store.
type Revision uint64

// Batch is a set of writes, by key. A nil value deletes its key.
type Batch map[string]any

// Close lets another process have the database.
func (s *Store) Close() error { return s.engine.close() }

// LeaseErr says why another process may have written since this one last did, or returns nil.
func (s *Store) LeaseErr() error { return s.engine.doubt() }

// Revision returns the guard for the next [Store.Commit].
func (s *Store) Revision() (Revision, error) {
	var revision Revision
	err := s.Get(revisionKey, &revision)
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	return revision, err
}

// Get reads one value, or fails with [ErrNotFound].
func (s *Store) Get(key string, into any) error {
	data, err := s.engine.get(key)
	if err == nil {
		err = decode(data, into)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", key, err)
	}
	return nil
}

// Keys returns the keys that start with prefix, in order.
func (s *Store) Keys(prefix string) ([]string, error) { return s.engine.keys(prefix) }

// Commit makes the whole batch durable, or none of it, and returns the new
// revision. It fails with [ErrStale] unless the store is still at guard.
func (s *Store) Commit(guard Revision, batch Batch) (Revision, error) {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()

	current, err := s.Revision()
	if err != nil {
		return guard, err
	}
	if current != guard {
		return guard, ErrStale
	}

	next := guard + 1
	if err := s.write(batch, Batch{revisionKey: next}); err != nil {
		return guard, err
	}
	return next, nil
}

// Put is a commit with no guard, for keys that the desired state does not depend on.
func (s *Store) Put(batch Batch) error { return s.write(batch, Batch{}) }

// write stores the caller's batch together with the store's own keys, which do not count towards [MaxBatch].
func (s *Store) write(batch, internal Batch) error {
	if len(batch) > MaxBatch {
		return fmt.Errorf("a commit of %d writes passes the limit of %d", len(batch), MaxBatch)
	}

	if s.outdated.Load() {
		internal[formatKey] = Format
	}

	values := map[string][]byte{}
	if err := batch.encodeInto(values); err != nil {
		return err
	}
	if err := internal.encodeInto(values); err != nil {
		return err
	}

	if err := s.engine.write(values); err != nil {
		return err
	}
	s.outdated.Store(false)
	return nil
}

func (b Batch) encodeInto(values map[string][]byte) error {
	for key, value := range b {
		if value == nil {
			values[key] = nil
			continue
		}

		encoded, err := encode(value)
		if err != nil {
			return fmt.Errorf("write %s: %w", key, err)
		}
		values[key] = encoded
	}
	return nil
}
