package history

import (
	"errors"
	"slices"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/store"
)

const writesPerReceipt = 3

func addReceipt(batch store.Batch, receipt release.Receipt) {
	generation := receipt.Release.Generation
	batch[key(releasePrefix, generation)] = receipt.Release
	batch[key(rowsPrefix, generation)] = receipt.Rows
	if receipt.Plan == nil {
		batch[key(planPrefix, generation)] = nil // An untyped nil deletes the key.
	} else {
		batch[key(planPrefix, generation)] = receipt.Plan
	}
}

// SaveEvidence stores all that a tracker has not saved, and then calls saved with the releases among that.
// The calls of saved come one at a time, in the order of the writes.
// What messagesOf returns for a release is stored in the same write. It is called while the store has the earlier state.
func (h *History) SaveEvidence(tracker *release.Tracker, messagesOf func(release.Release) []Message, saved func([]release.Receipt)) error {
	h.receipts.Lock()
	defer h.receipts.Unlock()

	unsaved := tracker.Unsaved()
	batch := store.Batch{}
	if unsaved.Roster != nil {
		batch[rosterKey] = unsaved.Roster
		batch[processesKey] = nil
		if len(unsaved.Counts) > 0 {
			batch[processesKey] = unsaved.Counts
		}
	}
	if len(batch)+len(unsaved.Receipts) == 0 {
		return nil
	}

	room := store.MaxBatch - len(batch) - 1 // One write is for the messages.
	for receipts := range slices.Chunk(unsaved.Receipts, room/writesPerReceipt) {
		var messages []Message
		for _, receipt := range receipts {
			addReceipt(batch, receipt)
			messages = append(messages, messagesOf(receipt.Release)...)
		}
		if err := h.writeWithMessages(batch, messages, h.put); err != nil {
			return err
		}
		batch = store.Batch{}
	}
	if err := h.put(batch); err != nil {
		return err
	}

	tracker.Saved(unsaved)
	saved(unsaved.Receipts)
	return nil
}

// Roster returns the proxies that were known when the server last ran.
func (h *History) Roster() ([]release.Proxy, error) {
	var roster []release.Proxy
	err := h.getIfPresent(rosterKey, &roster)
	return roster, err
}

// ProcessCounts returns the counts that were stored with the roster.
func (h *History) ProcessCounts() ([]release.ProcessCount, error) {
	var counts []release.ProcessCount
	err := h.getIfPresent(processesKey, &counts)
	return counts, err
}

// OpenReceipts returns the releases that evidence can still change, oldest first.
func (h *History) OpenReceipts() ([]release.Receipt, error) {
	generations, err := h.generations(planPrefix)
	if err != nil {
		return nil, err
	}
	receipts := make([]release.Receipt, len(generations))
	for i, generation := range generations {
		var summaryErr, rowsErr error
		receipt := &receipts[i]
		receipt.Release, summaryErr = h.summary(generation)
		receipt.Rows, rowsErr = h.Rows(generation)
		if err := errors.Join(summaryErr, rowsErr, h.store.Get(key(planPrefix, generation), &receipt.Plan)); err != nil {
			return nil, err
		}
	}
	return receipts, nil
}
