package history

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/store"
)

// Message is a notification, and the queues of the receivers that have not taken it yet.
type Message struct {
	api.Notification
	Queues []string `json:"queues"`
}

// QueueRecord is what has become of the messages that have left a queue.
type QueueRecord struct {
	DeliveredAt *time.Time `json:"delivered_at,omitempty"`
	Dropped     int        `json:"dropped,omitempty"`
	DroppedAt   *time.Time `json:"dropped_at,omitempty"`
	Unreported  int        `json:"unreported,omitempty"` // The dropped messages that the receiver has not been told of.
}

// Outbox is the stored messages as of one moment. It never changes.
type Outbox struct {
	entries []outboxEntry // Oldest first.
	records map[string]QueueRecord
}

// outboxEntry is the messages of one commit. They share a key, so that any number of them fit into that commit.
type outboxEntry struct {
	number   uint64
	messages []Message
}

// outboxKeeper holds the newest [Outbox].
type outboxKeeper struct {
	current atomic.Pointer[Outbox]
	added   chan struct{}

	// writing is held over each write of messages, so that they are numbered in the order of their commits.
	writing    sync.Mutex
	lastNumber uint64
}

// Queue returns the messages that one receiver has not taken, oldest first.
func (o *Outbox) Queue(queue string) []*api.Notification {
	var waiting []*api.Notification
	for _, entry := range o.entries {
		for i := range entry.messages {
			if message := &entry.messages[i]; slices.Contains(message.Queues, queue) {
				waiting = append(waiting, &message.Notification)
			}
		}
	}
	return waiting
}

// Record returns what has become of a queue's earlier messages.
func (o *Outbox) Record(queue string) QueueRecord { return o.records[queue] }

// Queues returns the key of each queue that has a message or a record.
func (o *Outbox) Queues() []string {
	queues := map[string]bool{}
	for queue := range o.records {
		queues[queue] = true
	}
	for _, entry := range o.entries {
		for _, message := range entry.messages {
			for _, queue := range message.Queues {
				queues[queue] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(queues))
}

// LoadOutbox reads the stored messages. Call it once, before any message is stored.
func (h *History) LoadOutbox() error {
	numbers, err := h.generations(outboxPrefix)
	if err != nil {
		return err
	}

	loaded := &Outbox{entries: make([]outboxEntry, len(numbers)), records: map[string]QueueRecord{}}
	for i, number := range numbers {
		loaded.entries[i].number = number
		if err := h.store.Get(key(outboxPrefix, number), &loaded.entries[i].messages); err != nil {
			return err
		}
		h.outbox.lastNumber = number
	}
	h.outbox.current.Store(loaded)
	return h.getIfPresent(queueRecordsKey, &loaded.records)
}

// Outbox returns the messages that are durable, and not yet delivered.
func (h *History) Outbox() *Outbox { return h.outbox.current.Load() }

// MessagesAdded gets a value when messages have been stored. Bursts collapse.
func (h *History) MessagesAdded() <-chan struct{} { return h.outbox.added }

// writeWithMessages adds messages to a batch, and stores it through write.
func (h *History) writeWithMessages(batch store.Batch, messages []Message, write func(store.Batch) error) error {
	if len(messages) == 0 {
		return write(batch)
	}

	h.outbox.writing.Lock()
	defer h.outbox.writing.Unlock()

	h.outbox.lastNumber++
	batch[key(outboxPrefix, h.outbox.lastNumber)] = messages
	if err := write(batch); err != nil {
		return err
	}

	next := *h.Outbox()
	next.entries = append(slices.Clip(next.entries), outboxEntry{number: h.outbox.lastNumber, messages: messages})
	h.outbox.current.Store(&next)
	select {
	case h.outbox.added <- struct{}{}:
	default:
	}
	return nil
}

// Dequeue takes up to count of the oldest messages off a queue, as many as fit into one write, and returns how many.
// The same write sets the queue's record to what update makes of it. A zero record is deleted.
func (h *History) Dequeue(queue string, count int, update func(record QueueRecord, taken int) QueueRecord) (taken int, err error) {
	count = min(count, store.MaxBatch-1)

	h.outbox.writing.Lock()
	defer h.outbox.writing.Unlock()

	current := h.Outbox()
	next := &Outbox{records: maps.Clone(current.records)}
	batch := store.Batch{}
	for _, entry := range current.entries {
		left, removed := withoutQueue(entry.messages, queue, count-taken)
		taken += removed
		if len(left) == 0 {
			batch[key(outboxPrefix, entry.number)] = nil
			continue
		}
		if removed > 0 {
			batch[key(outboxPrefix, entry.number)] = left
		}
		next.entries = append(next.entries, outboxEntry{number: entry.number, messages: left})
	}

	next.records[queue] = update(current.records[queue], taken)
	if next.records[queue] == (QueueRecord{}) {
		delete(next.records, queue)
	}
	batch[queueRecordsKey] = next.records

	if err := h.put(batch); err != nil {
		return 0, err
	}
	h.outbox.current.Store(next)
	return taken, nil
}

// withoutQueue takes a queue out of the first messages that have it, up to limit. It leaves out those that no queue has then.
func withoutQueue(messages []Message, queue string, limit int) (left []Message, removed int) {
	if limit == 0 {
		return messages, 0
	}
	for _, message := range messages {
		if i := slices.Index(message.Queues, queue); i >= 0 && removed < limit {
			message.Queues = slices.Delete(slices.Clone(message.Queues), i, i+1)
			removed++
		}
		if len(message.Queues) > 0 {
			left = append(left, message)
		}
	}
	return left, removed
}

// Troubles returns the lasting troubles that receivers have been told of, each with its severity at that time.
func (h *History) Troubles() (map[string]int, error) {
	told := map[string]int{}
	err := h.getIfPresent(troublesKey, &told)
	return told, err
}

// SaveTroubles replaces the troubles that receivers have been told of, together with the messages that tell them.
func (h *History) SaveTroubles(told map[string]int, messages []Message) error {
	return h.writeWithMessages(store.Batch{troublesKey: told}, messages, h.put)
}
