package history

import (
	"errors"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/store"
)

// prefixesOfRelease are those under which a release has its generation as the key.
var prefixesOfRelease = []string{releasePrefix, rowsPrefix, planPrefix, originPrefix, drainPrefix, receiverURLsPrefix}

// Prune deletes the oldest releases and rollouts beyond the retention. It keeps the open rollouts,
// the releases that the current head came from, and the releases for which isOpen is true.
// It reports whether it is finished: if not, a later call on the same head may find more to delete.
func (h *History) Prune(current *head.Head, retention int, isOpen func(generation uint64) bool) (finished bool, err error) {
	finished, err = h.pruneReleases(current, retention, isOpen)
	if err != nil {
		return false, err
	}
	if err := h.pruneRollouts(current, retention); err != nil {
		return false, err
	}
	return finished, nil
}

func (h *History) pruneReleases(current *head.Head, retention int, isOpen func(uint64) bool) (finished bool, err error) {
	generations, err := h.generations(releasePrefix)
	if err != nil {
		return false, err
	}
	inForce := map[uint64]bool{current.ConfigIn: true}
	for service, traffic := range current.Traffic {
		inForce[current.Maintenance.Of(service).SetIn] = true
		inForce[traffic.MovedIn] = true
		inForce[traffic.RetriedIn] = true
	}

	finished = true
	batch := store.Batch{}
	for _, generation := range generations[:max(0, len(generations)-retention)] {
		if inForce[generation] {
			continue
		}
		if isOpen(generation) {
			finished = false
			continue
		}

		keys, err := h.keysOfRelease(generation)
		if err != nil {
			return false, err
		}
		if len(batch)+len(keys) > store.MaxBatch {
			if err := h.put(batch); err != nil {
				return false, err
			}
			batch = store.Batch{}
		}
		for _, k := range keys {
			batch[k] = nil
		}
	}
	return finished, h.put(batch)
}

func (h *History) keysOfRelease(generation uint64) ([]string, error) {
	r, summaryErr := h.summary(generation)
	var origin Origin
	if err := errors.Join(summaryErr, h.getIfPresent(key(originPrefix, generation), &origin)); err != nil {
		return nil, err
	}

	keys := []string{idPrefix + r.ID}
	for _, prefix := range prefixesOfRelease {
		keys = append(keys, key(prefix, generation))
	}
	if origin.RequestKey != "" {
		keys = append(keys, origin.RequestKey)
	}
	return keys, nil
}

// pruneRollouts deletes one batch at most. Each new rollout makes a new head, and so another call.
func (h *History) pruneRollouts(current *head.Head, retention int) error {
	ids, err := h.rolloutIDs()
	if err != nil {
		return err
	}
	open := map[string]bool{}
	for _, r := range current.Rollouts {
		open[r.ID] = true
	}

	batch := store.Batch{}
	for _, id := range ids[:max(0, len(ids)-retention)] {
		if !open[id] && len(batch)+2 <= store.MaxBatch {
			batch[rolloutPrefix+id] = nil
			batch[seriesPrefix+id] = nil
		}
	}
	return h.put(batch)
}
