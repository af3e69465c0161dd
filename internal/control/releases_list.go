package control

import (
	"math"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
)

// List returns a page of the history, newest first.
func (r *Releases) List(p api.ListReleases) (api.Releases, error) {
	filter, err := filterOf(p)
	if err != nil {
		return api.Releases{}, err
	}
	var unknownService error
	filter.Service, unknownService = resolveFilter(r.head(), p.Service)

	r.evidence.refresh()
	var page api.Releases
	if p.Previous != "" {
		page, err = r.newerPage(p, filter)
	} else {
		page, err = r.olderPage(p, filter)
	}
	if err != nil {
		return api.Releases{}, err
	}

	// An empty page of a search by status or date does not show that the history lacks the service.
	if len(page.Releases) == 0 && p.Next == "" && p.Previous == "" && unknownService != nil {
		if known, _, err := r.history.ReleasesBefore(math.MaxUint64, history.Filter{Service: filter.Service}, 1); len(known) == 0 && err == nil {
			return page, unknownService
		}
	}

	for i := range page.Releases {
		if err := r.addSequel(&page.Releases[i]); err != nil {
			return api.Releases{}, err
		}
	}
	return page, nil
}

// olderPage returns the first page, or the one that p.Next names.
func (r *Releases) olderPage(p api.ListReleases, filter history.Filter) (api.Releases, error) {
	before := uint64(math.MaxUint64)
	if p.Next != "" {
		var isVersion bool
		if before, isVersion = release.ParseVersion(p.Next); !isVersion {
			return api.Releases{}, api.BadRequest.Errorf("next (--before) must be a version like v7, as the previous page gives it")
		}
	}

	found, hasOlder, err := r.history.ReleasesBefore(before, filter, p.Size())
	page := api.Releases{Releases: found}
	if err != nil || len(found) == 0 {
		return page, err
	}
	if hasOlder {
		page.Next = found[len(found)-1].Version
	}
	if p.Next == "" {
		return page, nil
	}

	newer, _, err := r.history.ReleasesAfter(found[0].Generation, filter, 1)
	if len(newer) > 0 {
		page.Previous = found[0].Version
	}
	return page, err
}

// newerPage returns the page that p.Previous names.
func (r *Releases) newerPage(p api.ListReleases, filter history.Filter) (api.Releases, error) {
	after, isVersion := release.ParseVersion(p.Previous)
	if !isVersion || p.Next != "" {
		return api.Releases{}, api.BadRequest.Errorf("previous must be the previous of a later page, and cannot be given with next")
	}

	found, hasNewer, err := r.history.ReleasesAfter(after, filter, p.Size())
	page := api.Releases{Releases: found}
	if err != nil || len(found) == 0 {
		return page, err
	}
	if hasNewer {
		page.Previous = found[0].Version
	}

	oldest := found[len(found)-1]
	older, _, err := r.history.ReleasesBefore(oldest.Generation, filter, 1)
	if len(older) > 0 {
		page.Next = oldest.Version
	}
	return page, err
}

// filterOf returns the filter for all but the service.
func filterOf(p api.ListReleases) (history.Filter, error) {
	since, _, err := parsePeriod("since", p.Since)
	if err != nil {
		return history.Filter{}, err
	}
	_, until, err := parsePeriod("until", p.Until)
	if err != nil {
		return history.Filter{}, err
	}
	if !until.IsZero() && !since.Before(until) {
		return history.Filter{}, api.BadRequest.Errorf("since (%s) is after until (%s)", p.Since, p.Until)
	}
	return history.Filter{Status: p.Status, Since: since, Until: until}, nil
}

// parsePeriod returns the start and the end of a day in UTC, or of a second. Both are zero for an empty text.
func parsePeriod(name, text string) (start, end time.Time, err error) {
	if text == "" {
		return start, end, nil
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day, day.AddDate(0, 0, 1), nil
	}
	if second, err := time.Parse(time.RFC3339, text); err == nil {
		return second, second.Add(time.Second), nil
	}
	return start, end, api.BadRequest.Errorf("%s: %.100q is not a date or a time; write it like 2030-01-31 or 2030-01-31T15:04:05Z", name, text)
}

// addSequel adds to a release what later releases did to it.
func (r *Releases) addSequel(found *release.Release) error {
	current := r.head()
	if found.Generation >= current.Generation {
		return nil
	}
	entry, err := r.index.entry(current, found.Generation)
	if err != nil && r.history.LeaseErr() == nil { // Without the lease, every reply says that it may be out of date.
		return err
	}

	found.UndoneBy = nil
	if entry.nextMove != 0 {
		found.NextMove = release.Version(entry.nextMove)
	}
	for _, undo := range entry.undoneBy {
		rollback, err := r.history.Release(undo.generation)
		if err != nil {
			return err
		}
		found.UndoneBy = append(found.UndoneBy, release.Undo{
			Version: rollback.Version, Status: rollback.Status, Actor: rollback.Actor, Reason: rollback.Reason, Services: undo.only,
		})
	}
	return nil
}
