package replica

import (
	"sync"
)

// outbox is a queue with no limit that one goroutine empties, so whoever adds to it never waits for the network.
type outbox[T any] struct {
	mu       sync.Mutex
	items    []T
	closed   bool
	notEmpty chan struct{} // Gets a value when there is something to take.
}

func newOutbox[T any]() *outbox[T] { return &outbox[T]{notEmpty: make(chan struct{}, 1)} }

func (o *outbox[T]) add(item T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		o.items = append(o.items, item)
	}
	select {
	case o.notEmpty <- struct{}{}:
	default:
	}
}

func (o *outbox[T]) take() (items []T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	items, o.items = o.items, nil
	return items
}

func (o *outbox[T]) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.items = nil
	o.closed = true
}
