package history

import (
	"errors"
	"slices"
	"time"

	"example.com/controlplane/internal/release"
)

// Filter chooses releases. A field that is not set chooses all.
type Filter struct {
	Service string
	Status  release.Status
	Since   time.Time // Inclusive.
	Until   time.Time // Exclusive.
}

func (f Filter) matches(r release.Release) bool {
	switch {
	case f.Service != "" && !r.Concerns(f.Service):
		return false
	case f.Status != "" && r.Status != f.Status:
		return false
	case !f.Until.IsZero() && !r.CreatedAt.Before(f.Until):
		return false
	}
	return !r.CreatedAt.Before(f.Since)
}

// Generations returns those of the stored releases, oldest first.
func (h *History) Generations() ([]uint64, error) { return h.generations(releasePrefix) }

// ReleasesBefore returns the newest releases below a generation, newest first, and whether there are older ones.
func (h *History) ReleasesBefore(before uint64, filter Filter, limit int) (page []release.Release, more bool, err error) {
	generations, err := h.Generations()
	if err != nil {
		return nil, false, err
	}
	generations = slices.DeleteFunc(generations, func(generation uint64) bool { return generation >= before })
	return newestFirst(generations, limit, h.Release, filter.matches)
}

// ReleasesAfter returns the oldest releases above a generation, newest first, and whether there are newer ones.
func (h *History) ReleasesAfter(after uint64, filter Filter, limit int) (page []release.Release, more bool, err error) {
	generations, err := h.Generations()
	if err != nil {
		return nil, false, err
	}
	generations = slices.DeleteFunc(generations, func(generation uint64) bool { return generation <= after })

	slices.Reverse(generations)
	page, more, err = newestFirst(generations, limit, h.Release, filter.matches)
	slices.Reverse(page)
	return page, more, err
}

// newestFirst reads records from the last key on, until it has one more than the limit.
func newestFirst[K, R any](keys []K, limit int, read func(K) (R, error), wanted func(R) bool) (page []R, more bool, err error) {
	page = []R{}
	for _, k := range slices.Backward(keys) {
		record, err := read(k)
		switch {
		case errors.Is(err, ErrNotFound): // It was pruned just now.
		case err != nil:
			return nil, false, err
		case !wanted(record):
		case len(page) == limit:
			return page, true, nil
		default:
			page = append(page, record)
		}
	}
	return page, false, nil
}
