package notify

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/loop"
)

const (
	// MaxQueued is how many messages wait for one receiver. Beyond that, the oldest are dropped.
	MaxQueued = 1000

	dispatchInterval = time.Second
	firstRetry       = time.Second
	maxRetry         = time.Minute
	maxRetryAfter    = 10 * time.Minute
	// giveUpAfter is how long a message that the receiver calls invalid may hold up those behind it.
	giveUpAfter = time.Hour
	// keepRemovedFor is how long the queue of a removed receiver stays, since the apply may be rolled back.
	keepRemovedFor = time.Hour
)

// Options configures a [Notifier].
type Options struct {
	Head         func() *head.Head
	History      *history.History
	Certificates func(*head.Head) []api.Certificate
	Log          *slog.Logger
	// PublicURL is where people reach the server. Links start with it.
	PublicURL string
	// Transport is the way to the receivers. Nil means the real one.
	Transport http.RoundTripper
}

// Notifier delivers the stored messages. Each receiver has one attempt under way at most, and waits for no other.
type Notifier struct {
	options  Options
	client   *http.Client
	troubles *troubleWatch
	wake     chan struct{}

	mu      sync.Mutex
	senders map[string]*sender // By queue.
}

// sender is how the attempts on one queue stand. It is not stored, so a new leader tries at once.
type sender struct {
	to           target
	busy         bool // A goroutine works on the queue.
	lastError    string
	retryAt      time.Time
	backoff      time.Duration
	refusedSince time.Time // Since when the receiver has called the first message invalid.
	removedSince time.Time // Since when the config has lacked the receiver.
}

// Open reads the stored messages. Call it before any message is stored, and follow it with [Notifier.Run].
func Open(options Options) (*Notifier, error) {
	if err := options.History.LoadOutbox(); err != nil {
		return nil, err
	}
	told, err := options.History.Troubles()
	if err != nil {
		return nil, err
	}
	return &Notifier{
		options:  options,
		client:   newClient(options.Transport),
		troubles: &troubleWatch{Options: options, told: told},
		wake:     make(chan struct{}, 1),
		senders:  map[string]*sender{},
	}, nil
}

// Run delivers messages and watches for troubles, until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { n.troubles.run(ctx) })

	tick := time.Tick(dispatchInterval)
	for ctx.Err() == nil {
		// A leader whose lease is in doubt sends nothing: its successor may be further down the queue.
		if n.options.History.LeaseErr() == nil {
			n.dispatch(ctx, &running)
		}
		select {
		case <-ctx.Done():
		case <-tick:
		case <-n.wake:
		case <-n.options.History.MessagesAdded():
		}
	}
}

// dispatch starts the work that is due on each queue.
func (n *Notifier) dispatch(ctx context.Context, running *sync.WaitGroup) {
	n.mu.Lock()
	defer n.mu.Unlock()

	targets := n.syncSenders()
	for _, queue := range n.options.History.Outbox().Queues() {
		s := n.senderOf(queue)
		if s.busy {
			continue
		}
		isConfigured := slices.ContainsFunc(targets, func(t target) bool { return t.queue == queue })
		if work := n.dueWork(ctx, queue, s, isConfigured); work != nil {
			s.busy = true
			running.Go(func() {
				work()
				n.mu.Lock()
				defer n.mu.Unlock()
				s.busy = false
				n.signal()
			})
		}
	}
}

// syncSenders gives each configured receiver its sender, and returns the receivers. The caller holds the lock.
func (n *Notifier) syncSenders() []target {
	targets := targetsOf(n.options.Head())
	for _, t := range targets {
		s := n.senderOf(t.queue)
		s.removedSince = time.Time{}
		if s.to != t { // A mended URL or secret is tried at once.
			s.to = t
			s.reset()
		}
	}
	return targets
}

func (n *Notifier) senderOf(queue string) *sender {
	if n.senders[queue] == nil {
		n.senders[queue] = &sender{}
	}
	return n.senders[queue]
}

// dueWork returns what to do next on a queue, or nil. The caller holds the lock.
func (n *Notifier) dueWork(ctx context.Context, queue string, s *sender, isConfigured bool) func() {
	outbox := n.options.History.Outbox()
	waiting := outbox.Queue(queue)
	to := s.to
	if !isConfigured && s.removedSince.IsZero() {
		s.removedSince = time.Now()
	}

	switch {
	case !isConfigured && time.Since(s.removedSince) >= keepRemovedFor:
		return func() { n.discard(ctx, queue, len(waiting)) }
	case !isConfigured || len(waiting) == 0:
		return nil
	case len(waiting) > MaxQueued:
		s.refusedSince = time.Time{}
		return func() { n.drop(ctx, to, len(waiting)-MaxQueued, "its queue is full") }
	case time.Now().Before(s.retryAt):
		return nil
	}

	notification := *waiting[0]
	notification.DroppedBefore = outbox.Record(queue).Unreported
	return func() { n.deliver(ctx, to, notification) }
}

// deliver makes one attempt with the first message of a queue.
func (n *Notifier) deliver(ctx context.Context, to target, notification api.Notification) {
	failed := n.post(ctx, to, notification)
	if failed != nil && ctx.Err() != nil {
		return // The server is stopping.
	}

	if giveUp := n.recordAttempt(to, failed); giveUp {
		n.drop(ctx, to, 1, "for an hour, "+failed.text)
	} else if failed == nil {
		n.dequeue(ctx, to.queue, 1, func(record history.QueueRecord, _ int) history.QueueRecord {
			record.DeliveredAt = new(time.Now().UTC())
			record.Unreported = 0
			return record
		})
	}
}

// recordAttempt sets the time of the next attempt, and reports whether to give the message up instead.
func (n *Notifier) recordAttempt(to target, failed *failure) (giveUp bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := n.senderOf(to.queue)
	if s.to != to {
		return false // The config has changed meanwhile, so the attempt says nothing of the receiver.
	}
	if failed == nil {
		if s.lastError != "" {
			n.options.Log.Info("a receiver takes notifications again", "receiver", to.name)
		}
		s.reset()
		return false
	}

	if failed.text != s.lastError {
		n.options.Log.Warn("a receiver takes no notification; this is tried again until it works", "receiver", to.name, "error", failed.text)
	}
	s.lastError = failed.text
	s.backoff = min(max(firstRetry, 2*s.backoff), maxRetry)
	s.retryAt = time.Now().Add(max(s.backoff, min(failed.retryAfter, maxRetryAfter)))

	switch {
	case !failed.blamesMessage():
		s.refusedSince = time.Time{}
	case s.refusedSince.IsZero():
		s.refusedSince = time.Now()
	case time.Since(s.refusedSince) >= giveUpAfter:
		s.refusedSince = time.Time{}
		return true
	}
	return false
}

func (s *sender) reset() {
	s.lastError = ""
	s.retryAt = time.Time{}
	s.backoff = 0
	s.refusedSince = time.Time{}
}

// drop gives up the oldest messages of a queue, and counts them.
func (n *Notifier) drop(ctx context.Context, to target, count int, why string) {
	n.options.Log.Warn("notifications dropped", "receiver", to.name, "count", count, "why", why)
	n.dequeue(ctx, to.queue, count, func(record history.QueueRecord, taken int) history.QueueRecord {
		record.Dropped += taken
		record.Unreported += taken
		record.DroppedAt = new(time.Now().UTC())
		return record
	})
}

// discard deletes the queue of a receiver that the config no longer has.
func (n *Notifier) discard(ctx context.Context, queue string, count int) {
	if count > 0 {
		n.options.Log.Warn("notifications dropped", "count", count, "why", "their receiver is no longer in the config")
	}
	n.dequeue(ctx, queue, count, func(history.QueueRecord, int) history.QueueRecord { return history.QueueRecord{} })
}

// dequeue tries until the store has taken the write, so that a store in trouble makes no receiver get a message over and over.
func (n *Notifier) dequeue(ctx context.Context, queue string, count int, update func(history.QueueRecord, int) history.QueueRecord) {
	logError := loop.ErrorLogger(n.options.Log, "cannot take a notification off its queue")
	for {
		taken, err := n.options.History.Dequeue(queue, count, update)
		count -= taken
		finished := err == nil && (count == 0 || taken == 0)
		if finished || ctx.Err() != nil {
			return
		}

		logError(err)
		if err != nil {
			loop.Sleep(ctx, dispatchInterval)
		}
	}
}

func (n *Notifier) signal() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}
