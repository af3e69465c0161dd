package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"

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
func (l *RolloutLog) List(p api.ListRollouts) (api.Rollouts, error) {
	cursor, err := cursorOf(p)
	if err != nil {
		return api.Rollouts{}, err
	}
	service, unknownService := resolveFilter(l.head(), p.Service)

	// The page that gave the cursor lies in the other direction.
	var page api.Rollouts
	hasOlder := p.Previous != ""
	hasNewer := p.Next != ""
	if p.Previous != "" {
		page.Rollouts, hasNewer, err = l.history.RolloutsAfter(service, cursor, p.Size())
	} else {
		page.Rollouts, hasOlder, err = l.history.Rollouts(service, cursor, p.Size())
	}
	switch {
	case err != nil:
		return api.Rollouts{}, err
	case len(page.Rollouts) == 0 && cursor == "":
		return page, unknownService
	case len(page.Rollouts) == 0:
		return page, nil
	}

	if hasOlder {
		page.Next = page.Rollouts[len(page.Rollouts)-1].ID
	}
	if hasNewer {
		page.Previous = page.Rollouts[0].ID
	}
	return page, nil
}

// cursorOf returns the id that a page starts from, or "" for the first page.
func cursorOf(p api.ListRollouts) (string, error) {
	cursor := cmp.Or(p.Next, p.Previous)
	if cursor == "" {
		return "", nil
	}
	if p.Next != "" && p.Previous != "" {
		return "", api.BadRequest.Errorf("next cannot go with previous")
	}

	id, err := uuid.Parse(cursor)
	if err != nil {
		return "", api.BadRequest.Errorf("a page cannot start from %.100q, which is not the id of a rollout", cursor)
	}
	return id.String(), nil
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
	page, err := l.List(api.ListRollouts{Service: services[0], Page: api.Page{Limit: 1}})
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
