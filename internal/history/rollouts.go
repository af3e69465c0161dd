package history

import (
	"slices"
	"strings"

	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/store"
)

func addRollout(batch store.Batch, r rollout.Rollout) {
	batch[rolloutPrefix+r.ID] = r
	if r.Phase.Final() {
		batch[openPrefix+r.Service] = nil
	} else {
		batch[openPrefix+r.Service] = r.ID
	}
}

func (h *History) openRollouts() (map[string]*rollout.Rollout, error) {
	keys, err := h.store.Keys(openPrefix)
	if err != nil {
		return nil, err
	}
	open := map[string]*rollout.Rollout{}
	for _, k := range keys {
		var id string
		if err := h.store.Get(k, &id); err != nil {
			return nil, err
		}
		r, err := h.Rollout(id)
		if err != nil {
			return nil, err
		}
		open[r.Service] = &r
	}
	return open, nil
}

// Rollout returns a rollout by its id.
func (h *History) Rollout(id string) (rollout.Rollout, error) {
	var r rollout.Rollout
	err := h.store.Get(rolloutPrefix+id, &r)
	return r, err
}

// Rollouts returns up to limit rollouts, newest first, and whether there are more.
// It returns only those older than the id before, and only those of a service. Either may be "".
func (h *History) Rollouts(service, before string, limit int) (page []rollout.Rollout, more bool, err error) {
	ids, err := h.rolloutIDs()
	if err != nil {
		return nil, false, err
	}
	if before != "" {
		ids = slices.DeleteFunc(ids, func(id string) bool { return id >= before })
	}
	return newestFirst(ids, limit, h.Rollout, ofService(service))
}

// RolloutsAfter returns the limit rollouts that follow an id, newest first, and whether there are newer ones. The service may be "".
func (h *History) RolloutsAfter(service, after string, limit int) (page []rollout.Rollout, more bool, err error) {
	ids, err := h.rolloutIDs()
	if err != nil {
		return nil, false, err
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return id <= after })

	slices.Reverse(ids) // So the search starts at the oldest.
	page, more, err = newestFirst(ids, limit, h.Rollout, ofService(service))
	slices.Reverse(page)
	return page, more, err
}

func ofService(service string) func(rollout.Rollout) bool {
	return func(r rollout.Rollout) bool { return service == "" || r.Service == service }
}

// RolloutSet returns the rollouts that move together with one, itself included, in order of service. For a lone rollout it returns nil.
func (h *History) RolloutSet(r rollout.Rollout) ([]rollout.Rollout, error) {
	if r.Set == "" {
		return nil, nil
	}
	ids, err := h.rolloutIDs()
	if err != nil {
		return nil, err
	}

	// The ids of a set are made one after the other, under the writer's lock.
	first, _ := slices.BinarySearch(ids, r.Set)
	ids = ids[first:min(len(ids), first+len(r.Together))]
	set, _, err := newestFirst(ids, len(ids), h.Rollout, func(other rollout.Rollout) bool { return other.Set == r.Set })
	slices.Reverse(set)
	return set, err
}

// rolloutIDs returns the oldest first, since a UUIDv7 starts with its time.
func (h *History) rolloutIDs() ([]string, error) {
	ids, err := h.store.Keys(rolloutPrefix)
	for i, k := range ids {
		ids[i] = strings.TrimPrefix(k, rolloutPrefix)
	}
	return ids, err
}

// Series returns a rollout's weight and metrics over time.
func (h *History) Series(id string) (rollout.Series, error) {
	series := rollout.Series{Points: []rollout.Point{}}
	err := h.getIfPresent(seriesPrefix+id, &series)
	return series, err
}

// SaveSeries replaces a rollout's series.
func (h *History) SaveSeries(id string, series rollout.Series) error {
	return h.put(store.Batch{seriesPrefix + id: series})
}
