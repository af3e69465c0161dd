package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
)

// maxCachedSize is the size of the largest value that stays in memory. A large fleet's evidence is read from etcd each time.
const maxCachedSize = 16 << 10

// etcdEngine is the engine on etcd, for one term. No other replica writes during the term, so the
// engine caches what it has read or written, and answers from the cache even while etcd is unreachable.
//
// Lock order: writeMu, then mu. No call to etcd is made under mu.
type etcdEngine struct {
	*Etcd
	ctx     context.Context // Ends with the term.
	endTerm context.CancelCauseFunc
	lease   etcd.LeaseID
	ttl     time.Duration
	term    int64

	writeMu    sync.Mutex          // Allows one write at a time, and guards the next two fields.
	writeCount int                 // The number in the fence.
	parts      map[string][]string // The names of the parts in etcd, by the key of their value.

	mu              sync.Mutex
	cache           map[string]*cacheEntry // Has an entry for every key that exists.
	leaseValidUntil time.Time
	renewErr        error // From the last renewal of the lease.
	// unconfirmedErr is set while the outcome of the last write is unknown. It changes only under both locks.
	unconfirmedErr error
}

// cacheEntry has a nil value if the value is large or was not read yet. A write replaces the
// whole entry, so a slow read that fills the old entry cannot hide the new value.
type cacheEntry struct{ value []byte }

// loadKeys reads the names of all values and parts, before the engine is first used.
func (e *etcdEngine) loadKeys(revision int64) error {
	const pageSize = 5000

	dataErr := e.scan(e.ctx, dataPrefix, revision, pageSize, func(key string, _ []byte) error {
		e.cache[strings.TrimPrefix(key, dataPrefix)] = &cacheEntry{}
		return nil
	}, etcd.WithKeysOnly())

	partsErr := e.scan(e.ctx, partPrefix, revision, pageSize, func(name string, _ []byte) error {
		e.rememberPart(name)
		return nil
	}, etcd.WithKeysOnly())

	return errors.Join(dataErr, partsErr)
}

func (e *etcdEngine) keys(prefix string) ([]string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()

	var keys []string
	for key := range e.cache {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys, nil
}

func (e *etcdEngine) get(key string) ([]byte, error) {
	entry, cached := e.lookUp(key)
	if entry == nil || cached != nil {
		return cached, nil
	}

	if err := e.doubt(); err != nil {
		return nil, err
	}
	reply, err := e.read(e.ctx, dataPrefix+key)
	if err != nil {
		return nil, e.unavailable(err)
	}
	if len(reply.Kvs) == 0 {
		return nil, nil
	}
	value, err := e.joinParts(e.ctx, reply.Kvs[0].Value, reply.Header.Revision)
	if err != nil {
		return nil, err
	}

	if len(value) <= maxCachedSize {
		e.mu.Lock()
		entry.value = value
		e.mu.Unlock()
	}
	return value, nil
}

// lookUp returns the entry of a key and its cached value. The entry is nil if the key does not exist.
func (e *etcdEngine) lookUp(key string) (*cacheEntry, []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()

	entry := e.cache[key]
	if entry == nil {
		return nil, nil
	}
	return entry, entry.value
}

func (e *etcdEngine) each(visit func(key string, value []byte) error) error {
	_, revision, err := e.readLeader(e.ctx)
	if err != nil {
		return err
	}

	const pageSize = 50
	return e.scan(e.ctx, dataPrefix, revision, pageSize, func(key string, stored []byte) error {
		value, err := e.joinParts(e.ctx, stored, revision)
		if err != nil {
			return err
		}
		return visit(strings.TrimPrefix(key, dataPrefix), value)
	})
}

func (e *etcdEngine) write(values map[string][]byte) error {
	e.writeMu.Lock()
	defer e.writeMu.Unlock()

	if err := e.doubt(); err != nil {
		return err
	}

	var oldParts []string
	for key := range values {
		oldParts = append(oldParts, e.parts[key]...)
	}

	operations, newParts := e.planWrite(values)
	if err := e.writeParts(newParts); err != nil {
		return err
	}
	if err := e.commit(operations); err != nil {
		return err
	}

	e.updateCache(values)
	e.deleteParts(oldParts)
	return nil
}

func (e *etcdEngine) updateCache(values map[string][]byte) {
	e.mu.Lock()
	defer e.mu.Unlock()

	for key, value := range values {
		switch {
		case key == formatKey: // It is not among the data.
		case value == nil:
			delete(e.cache, key)
		case len(value) <= maxCachedSize:
			e.cache[key] = &cacheEntry{value: value}
		default:
			e.cache[key] = &cacheEntry{}
		}
	}
}

func (e *etcdEngine) writeParts(parts []part) error {
	for _, part := range parts {
		e.rememberPart(part.name) // First, because a write that fails may still have happened.
		if err := e.doIfLeader(e.putOp(part.name, string(part.content))); err != nil {
			return e.unavailable(err)
		}
	}
	return nil
}

// deleteParts deletes parts that no value refers to. If that fails, the next write of the same key deletes them.
func (e *etcdEngine) deleteParts(names []string) {
	for _, name := range names {
		if err := e.doIfLeader(e.deleteOp(name)); err != nil {
			return
		}
		e.forgetPart(name)
	}
}

func (e *etcdEngine) rememberPart(name string) {
	key := keyOfPart(name)
	e.parts[key] = append(e.parts[key], name)
}

func (e *etcdEngine) forgetPart(name string) {
	key := keyOfPart(name)
	e.parts[key] = slices.DeleteFunc(e.parts[key], func(other string) bool { return other == name })
	if len(e.parts[key]) == 0 {
		delete(e.parts, key)
	}
}
