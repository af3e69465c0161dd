package control

import (
	"context"
	"sync"

	"example.com/controlplane/internal/api"
)

const (
	maxSubscribers = 1000
	eventBacklog   = 1024 // A subscriber that falls further behind is dropped.
)

// Events tells of changes once they are durable.
type Events struct {
	mu          sync.Mutex
	subscribers map[chan api.Event]bool
	changed     chan struct{}
}

func newEvents() *Events {
	return &Events{subscribers: map[chan api.Event]bool{}, changed: make(chan struct{})}
}

// next returns a channel that is closed at the next event.
func (e *Events) next() <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.changed
}

func (e *Events) send(event api.Event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	close(e.changed)
	e.changed = make(chan struct{})
	for subscriber := range e.subscribers {
		select {
		case subscriber <- event:
		default:
			e.drop(subscriber)
		}
	}
}

func (e *Events) drop(subscriber chan api.Event) {
	if e.subscribers[subscriber] {
		delete(e.subscribers, subscriber)
		close(subscriber)
	}
}

// Subscribe returns the events from now on. The channel is closed when ctx ends, or its reader falls behind.
func (e *Events) Subscribe(ctx context.Context) (<-chan api.Event, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.subscribers) >= maxSubscribers {
		return nil, api.Unavailable.Errorf("%d clients follow the events, which is the limit", maxSubscribers)
	}
	subscriber := make(chan api.Event, eventBacklog)
	e.subscribers[subscriber] = true
	context.AfterFunc(ctx, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.drop(subscriber)
	})
	return subscriber, nil
}
