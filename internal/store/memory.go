package store

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// Memory holds values in memory, and fails on demand. It is for tests of the store's users.
// The zero value is empty and ready to use.
type Memory struct {
	mu       sync.Mutex
	values   map[string][]byte
	onRead   func(key string) error
	onWrite  func(keys []string) error
	leaseErr error
	written  int
}

// Open returns a store on the values. Opening them again is like a restart.
func (m *Memory) Open() *Store { return &Store{engine: m} }

// OnRead sets a function that runs before each read. Its error fails the read. Nil removes the function.
func (m *Memory) OnRead(hook func(key string) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.onRead = hook
}

// OnWrite sets a function that runs before each write. Its error fails the write. Nil removes the function.
func (m *Memory) OnWrite(hook func(keys []string) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.onWrite = hook
}

// SetLeaseErr sets what [Store.LeaseErr] returns.
func (m *Memory) SetLeaseErr(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.leaseErr = err
}

// BytesWritten counts the bytes of the keys and values in all the writes so far.
func (m *Memory) BytesWritten() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.written
}

func (m *Memory) get(key string) ([]byte, error) {
	m.mu.Lock()
	hook := m.onRead
	m.mu.Unlock()
	if hook != nil {
		if err := hook(key); err != nil {
			return nil, err
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key], nil
}

func (m *Memory) keys(prefix string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := slices.Sorted(maps.Keys(m.values))
	return slices.DeleteFunc(all, func(key string) bool { return !strings.HasPrefix(key, prefix) }), nil
}

func (m *Memory) write(values map[string][]byte) error {
	m.mu.Lock()
	hook := m.onWrite
	m.mu.Unlock()
	if hook != nil {
		if err := hook(slices.Sorted(maps.Keys(values))); err != nil {
			return err
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[string][]byte{}
	}
	for key, value := range values {
		m.written += len(key) + len(value)
	}
	maps.Copy(m.values, values)
	maps.DeleteFunc(m.values, func(_ string, value []byte) bool { return value == nil })
	return nil
}

func (m *Memory) each(visit func(key string, value []byte) error) error {
	m.mu.Lock()
	values := maps.Clone(m.values)
	m.mu.Unlock()

	for _, key := range slices.Sorted(maps.Keys(values)) {
		if err := visit(key, values[key]); err != nil {
			return err
		}
	}
	return nil
}

func (m *Memory) doubt() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.leaseErr
}

func (m *Memory) close() error { return nil }
