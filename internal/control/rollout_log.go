package control

import (
	"context"
	"errors"
	"slices"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/rollout"
)

// RolloutLog reads rollouts as they are stored, and waits for them.
type RolloutLog struct {
	head    func() *head.Head
	history *history.History
	events  *Events
}

// List returns a page of the rollouts, newest first.
func (l *RolloutLog) List(p api.ListReleases) (api.Rollouts, error) {
	service, unknownService := resolveFilter(l.head(), p.Service)
	found, more, err := l.history.Rollouts(service, p.Next, p.Size())
	page := api.Rollouts{Rollouts: found}
	switch {
	case err != nil:
		return api.Rollouts{}, err
	case more:
		page.Next = found[len(found)-1].ID
	case len(found) == 0 && p.Next == "":
		return page, unknownService
	}
	return page, nil
}

// Get returns one rollout, once it is in the phase that p waits for, if any.
func (l *RolloutLog) Get(ctx context.Context, reference string, p api.GetRollout) (rollout.Rollout, error) {
	ctx, cancel := context.WithTimeout(ctx, api.TimeoutOrDefault(p.Timeout))
	defer cancel()
	for {
		changed := l.events.next()
		r, err := l.find(reference, p.Service)
		if err != nil || p.Wait == "" || r.Phase == p.Wait || r.Phase == rollout.Done {
			return r, err
		}
		if r.Phase.Final() || ctx.Err() != nil {
			return r, api.Unreached(r)
		}

		reference = r.ID // A later rollout must not take its place as the latest.
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Series returns a rollout's weight and metrics over time.
func (l *RolloutLog) Series(reference, service string) (rollout.Series, error) {
	r, err := l.find(reference, service)
	if err != nil {
		return rollout.Series{}, err
	}
	return l.history.Series(r.ID)
}

// find resolves an id or "latest". A service limits "latest" to its own rollouts.
func (l *RolloutLog) find(reference, service string) (rollout.Rollout, error) {
	if isLatest(reference) {
		return l.latest(service)
	}
	r, err := l.history.Rollout(strings.ToLower(reference))
	if errors.Is(err, history.ErrNotFound) {
		return r, api.NotFound.Errorf("the history has no rollout %.100q; name one by its id, or as latest", reference)
	}
	return r, err
}

// latest takes a service, or a list of those that were rolled out together.
func (l *RolloutLog) latest(list string) (rollout.Rollout, error) {
	services, err := splitServices(l.head(), list)
	if err != nil {
		return rollout.Rollout{}, err
	}
	page, err := l.List(api.ListReleases{Service: services[0], Page: api.Page{Limit: 1}})
	if err != nil {
		return rollout.Rollout{}, err
	}
	if len(page.Rollouts) == 0 {
		return rollout.Rollout{}, api.NotFound.Errorf(`the history has no such rollout yet; "controlplane rollout start" begins one`)
	}

	latest := page.Rollouts[0]
	for _, other := range services[1:] {
		if !slices.Contains(latest.Together, other) {
			return rollout.Rollout{}, api.NotFound.Errorf("the latest rollout of %s does not move %s; name one service", latest.Service, other)
		}
	}
	return latest, nil
}
