package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
)

const (
	strayTick = 250 * time.Millisecond
	// A stray that answers is asked again after answeringInterval, and a silent one after silentInterval.
	answeringInterval = 2 * time.Second
	silentInterval    = 10 * time.Second
	// forgetSilentAfter is when a stray that has not answered for so long is dropped, or after lost_after if that is longer.
	forgetSilentAfter = time.Hour
)

// Strays watches the processes that may serve without an xDS stream: see [release.Stray].
type Strays struct {
	head    func() *head.Head
	tracker *release.Tracker
	client  *client
	log     *slog.Logger

	mu       sync.Mutex
	findings map[strayKey]finding
}

type strayKey struct {
	id, address string
	since       time.Time
}

func keyOf(stray release.Stray) strayKey { return strayKey{stray.ID, stray.Address, stray.Since} }

// finding is what is known of one stray.
type finding struct {
	presence   presence
	asking     bool
	at         time.Time // When it was last asked.
	lastAnswer time.Time
	routes     string // The digest of the desired routes when it was last asked.
	ownRoutes  string // The digest of its own routes, or of those that were desired when it was first asked.
}

// Watch asks the strays' ports whether they still serve, and drops the strays that are gone. It runs until ctx ends.
func (s *Strays) Watch(ctx context.Context) {
	var asking sync.WaitGroup
	defer asking.Wait()
	loop.Every(ctx, strayTick, func() {
		h := s.head()
		if h.Config == nil {
			return
		}
		for stray, before := range s.takeDue(h) {
			asking.Go(func() { s.ask(ctx, h, *stray, before) })
		}
	})
}

// takeDue returns the strays to ask now, each with what is known of it.
func (s *Strays) takeDue(h *head.Head) map[*release.Stray]finding {
	strays := s.tracker.Strays()
	s.mu.Lock()
	defer s.mu.Unlock()

	due := map[*release.Stray]finding{}
	exists := map[strayKey]bool{}
	for _, stray := range strays {
		key := keyOf(stray)
		exists[key] = true
		if found := s.findings[key]; found.isDue(routesOf(h, stray)) {
			due[&stray] = found
			found.asking = true
			s.findings[key] = found
		}
	}
	maps.DeleteFunc(s.findings, func(key strayKey, _ finding) bool { return !exists[key] })
	return due
}

func (f finding) isDue(routes string) bool {
	switch {
	case f.asking:
		return false
	case f.presence == serving:
		return time.Since(f.at) >= answeringInterval
	case f.presence == silent:
		return time.Since(f.at) >= silentInterval
	}
	return f.presence == notAsked || f.routes != routes
}

func routesOf(h *head.Head, stray release.Stray) string {
	return h.Set.View(stray.Group).Types[snapshot.RDS].Version.Digest
}

func (s *Strays) ask(ctx context.Context, h *head.Head, stray release.Stray, before finding) {
	found := before
	found.routes = routesOf(h, stray)
	if found.presence == notAsked {
		found.lastAnswer = time.Now()
		found.ownRoutes = snapshot.DigestOf(stray.Routes)
	}
	if found.ownRoutes == "" {
		found.ownRoutes = found.routes
	}

	found.presence = s.client.findStray(ctx, h, stray)
	found.at = time.Now()
	if ctx.Err() != nil {
		return
	}
	if found.presence == likeSiblings && found.ownRoutes != found.routes {
		found.presence = gone // It could not have got these routes.
	}
	if found.presence != silent {
		found.lastAnswer = found.at
	}

	s.logChange(stray, before.presence, found.presence)
	patience := max(forgetSilentAfter, time.Duration(h.Config.Proxies.LostAfter))
	if found.presence == gone || time.Since(found.lastAnswer) > patience {
		s.tracker.DropStray(stray)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.findings[keyOf(stray)] = found
}

func (s *Strays) logChange(stray release.Stray, before, now presence) {
	log := s.log.With("node", stray.ID, "address", stray.Address)
	switch {
	case now == before:
	case now == serving:
		log.Warn("a proxy has no xDS stream, and still serves its old routes")
	case now == silent && (stray.Certain || len(stray.Siblings) == 0):
		log.Warn("a proxy has no xDS stream, and is not known to have stopped")
	case now == gone && (before != notAsked || len(stray.Siblings) == 0):
		log.Info("a proxy that had no xDS stream has stopped")
	}
}

// strayStatus is what follows from a stray now.
type strayStatus struct {
	api.Stray
	// mayHaveOldRoutes holds up its id's proof of a release. A stray that has the newest routes holds only drains.
	mayHaveOldRoutes bool
	shown            bool
}

func (s *Strays) statuses(h *head.Head) []strayStatus {
	strays := s.tracker.Strays()
	s.mu.Lock()
	defer s.mu.Unlock()
	statuses := make([]strayStatus, len(strays))
	for i, stray := range strays {
		statuses[i] = statusOf(h, stray, s.findings[keyOf(stray)])
	}
	return statuses
}

func statusOf(h *head.Head, stray release.Stray, found finding) strayStatus {
	status := strayStatus{Stray: api.Stray{ID: stray.ID, Group: stray.Group, Address: stray.Address, Since: stray.Since}}
	subject := "has left the roster, and"
	if len(stray.Siblings) > 0 {
		subject = fmt.Sprintf("has a process at %s with no xDS stream, which", stray.Address)
	}
	// A process that was seen beside another is waited for as long as a lost proxy is.
	awaited := stray.Certain && time.Since(stray.Since) < time.Duration(h.Config.Proxies.LostAfter)
	outdated := found.presence == likeSiblings && found.routes != routesOf(h, stray)

	switch {
	case found.presence == notAsked || outdated:
		status.Detail = subject + " is being asked whether it still serves"
		status.HoldsDrains = true
		status.mayHaveOldRoutes = true
	case found.presence == serving:
		status.Detail = subject + " still serves its old routes"
		status.HoldsDrains = true
		status.mayHaveOldRoutes = true
		status.shown = true
	case found.presence != gone:
		status.Detail = subject + " is not known to have stopped"
		status.HoldsDrains = awaited
		status.mayHaveOldRoutes = awaited && found.presence == silent
		status.shown = awaited || len(stray.Siblings) == 0
	}
	return status
}

// List returns the strays that an operator should know of.
func (s *Strays) List(h *head.Head) []api.Stray {
	if h.Config == nil {
		return nil
	}
	var strays []api.Stray
	for _, status := range s.statuses(h) {
		if status.shown {
			strays = append(strays, status.Stray)
		}
	}
	return strays
}

// whyUnproven says why the connected processes of an id do not speak for all of its processes, or returns "".
func (s *Strays) whyUnproven(h *head.Head, id string) string {
	if !s.tracker.CountsProcesses(id) {
		return "" // This spares each proxy of a large fleet a pass over the strays.
	}
	for _, status := range s.statuses(h) {
		if status.ID == id && status.mayHaveOldRoutes {
			return "it " + status.Detail
		}
	}
	return ""
}

// WhyBehind names a stray that may have older routes or endpoints than the connected proxies, or returns "".
func (s *Strays) WhyBehind(h *head.Head) string {
	for _, status := range s.statuses(h) {
		if status.HoldsDrains {
			return status.String()
		}
	}
	return ""
}
