package fleet

import (
	"context"
	"slices"
	"sync"
)

// Each queue gets an equal share of sharedSlots, but no more than maxShare and no less than minShare.
// Slots are never taken away, so the total can pass sharedSlots for a while. It never passes maxSlots.
const (
	sharedSlots = 1024
	maxShare    = 256
	minShare    = 4
	maxSlots    = 4096
)

// limiter bounds the requests in flight. Each service has a queue of its own, so that the requests
// to one which hangs delay no other. The zero value is ready to use.
type limiter struct {
	mu       sync.Mutex
	queues   map[string]*queue // Those with a request in flight or waiting.
	inFlight int
}

type queue struct {
	inFlight int
	waiting  []chan struct{} // Oldest first. Closing one gives it a slot.
}

// acquire waits for a slot in the named queue. Unless it fails, the caller must call release.
func (l *limiter) acquire(ctx context.Context, name string) (release func(), err error) {
	granted := l.enqueue(name)
	release = func() { l.leave(name, granted) }
	select {
	case <-granted:
		return release, nil
	case <-ctx.Done():
		release()
		return nil, ctx.Err()
	}
}

func (l *limiter) enqueue(name string) chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queues == nil {
		l.queues = map[string]*queue{}
	}
	if l.queues[name] == nil {
		l.queues[name] = &queue{}
	}

	granted := make(chan struct{})
	q := l.queues[name]
	q.waiting = append(q.waiting, granted)
	l.grant(q)
	return granted
}

// leave gives up a slot, or a place in the queue.
func (l *limiter) leave(name string, granted chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	q := l.queues[name]
	wasFull := l.inFlight == maxSlots
	select {
	case <-granted:
		q.inFlight--
		l.inFlight--
	default:
		q.waiting = slices.DeleteFunc(q.waiting, func(other chan struct{}) bool { return other == granted })
	}
	if q.inFlight+len(q.waiting) == 0 {
		delete(l.queues, name)
	}

	if wasFull { // Any queue may be waiting for this slot. A map's order is random, so none is favoured.
		for _, other := range l.queues {
			l.grant(other)
		}
	}
	l.grant(q)
}

// grant gives slots to a queue's oldest requests, as far as the limits allow.
func (l *limiter) grant(q *queue) {
	share := min(maxShare, max(minShare, sharedSlots/max(1, len(l.queues))))
	for len(q.waiting) > 0 && q.inFlight < share && l.inFlight < maxSlots {
		close(q.waiting[0])
		q.waiting = q.waiting[1:]
		q.inFlight++
		l.inFlight++
	}
}
