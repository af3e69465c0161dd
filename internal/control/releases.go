package control

import (
	"errors"
	"slices"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
)

// Releases reads releases and waits for them. It tells a caller only what is stored, so no crash takes an answer back.
type Releases struct {
	head     func() *head.Head
	history  *history.History
	evidence *Evidence
	events   *Events
	drains   *fleet.Drains
	index    *releaseIndex
}

// resolveFilter returns the service to filter a list by, or "" for all.
// Its error counts only if the list is then empty, since the history still knows a service that was removed.
func resolveFilter(current *head.Head, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	service, err := current.ResolveService(name)
	if err != nil {
		return name, err
	}
	return service, nil
}

// Rows returns a page of a release's evidence.
func (r *Releases) Rows(reference string, p api.ListRows) (api.Rows, error) {
	rows, err := r.findRows(reference, p.Service)
	if err != nil {
		return api.Rows{}, err
	}
	if p.Status != "" {
		rows = slices.DeleteFunc(rows, func(row release.Row) bool { return row.Status != p.Status })
	}

	page, next := api.Cut(rows, p.Page, func(row release.Row) string { return row.ID })
	for i, row := range page {
		page[i] = row.Shown()
	}
	return api.Rows{Nodes: page, Next: next}, nil
}

// Progress returns a release's evidence in brief.
func (r *Releases) Progress(reference, service string) (release.Progress, error) {
	rows, err := r.findRows(reference, service)
	return rows.Progress(), err
}

func (r *Releases) findRows(reference, service string) (release.Rows, error) {
	found, err := r.find(reference, service)
	if err != nil {
		return nil, err
	}
	return r.history.Rows(found.Generation)
}

func isLatest(reference string) bool { return strings.EqualFold(reference, "latest") }

// find resolves "v7", an id or "latest". A service limits "latest" to its own releases.
func (r *Releases) find(reference, service string) (release.Release, error) {
	if isLatest(reference) {
		return r.latest(service)
	}

	var found release.Release
	var err error
	reference = strings.ToLower(reference)
	generation, isVersion := release.ParseVersion(reference)
	if !isVersion {
		generation, err = r.history.GenerationOf(reference)
	}
	if err == nil {
		found, err = r.upToDate(generation)
	}
	if errors.Is(err, history.ErrNotFound) {
		return found, api.NotFound.Errorf("the history has no release %.100q; name one as v7, by its id or as latest. The newest is %s",
			reference, r.head().Version())
	}
	return found, err
}

func (r *Releases) latest(service string) (release.Release, error) {
	page, err := r.List(api.ListReleases{Service: service, Page: api.Page{Limit: 1}})
	if err != nil {
		return release.Release{}, err
	}
	if len(page.Releases) == 0 {
		return release.Release{}, api.NotFound.Errorf("the history has no such release yet")
	}
	return page.Releases[0], nil
}

// upToDate returns a release with all the evidence so far.
func (r *Releases) upToDate(generation uint64) (release.Release, error) {
	r.evidence.refresh()
	return r.history.Release(generation)
}
