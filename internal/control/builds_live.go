package control

import (
	"context"
	"sync"
	"time"

	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
)

// maxBuildAge is how old an answer may be, and still say what a backend runs at the moment of a release.
const maxBuildAge = 30 * time.Second

// followLiveBuilds stores the build of each backend that has users, whenever it changes, until ctx ends.
func (r *releaser) followLiveBuilds(ctx context.Context) {
	var mu sync.Mutex // A slow round may end together with the next.
	logError := loop.ErrorLogger(r.log, "cannot store the live builds")
	r.fleet.Builds.Watch(ctx, func(services []string) {
		mu.Lock()
		defer mu.Unlock()
		logError(r.writer.write(func(current *head.Head) (*change, error) { return r.liveBuildsChange(current, services), nil }))
	})
}

// liveBuildsChange returns nil if the stored builds of some services are up to date.
func (r *releaser) liveBuildsChange(current *head.Head, services []string) *change {
	next := current.Copy()
	changed := false
	for _, service := range services {
		for backend := range current.Config.Services[service].Backends {
			if !fleet.ReadsBuilds(current, service) || !current.HasUsers(service, backend) {
				continue
			}
			// A backend that does not answer keeps the build that it had.
			if now := r.fleet.Gate.Latest(current, service, backend); now.Revisions() != nil || now.Unnamed {
				changed = next.SetLiveRevisions(service, backend, now.Revisions()) || changed
			}
		}
	}
	if !changed {
		return nil
	}
	return &change{next: next}
}

// recordBuilds stores with a release the builds of the backends that have users before or after it.
// For a backend that loses its users, that is the last word: a rollback is compared with it.
func (r *releaser) recordBuilds(current *head.Head, d *draft) {
	if d.next.Config != current.Config {
		d.next.DropOutdatedBuilds()
		return
	}
	if d.Builds == nil {
		d.Builds = buildsOf(r.fleet.Gate, current, d)
	}

	for _, service := range d.MovedServices() {
		for backend := range current.Config.Services[service].Backends {
			hadUsers := current.HasUsers(service, backend)
			if current.Config.Services[service].RevisionHeader() == "" || (!hadUsers && !d.next.HasUsers(service, backend)) {
				continue
			}

			// A backend that is down keeps the build that it had. One that could not be asked may have any by now.
			now := r.fleet.Gate.LastRead(current, service, backend, time.Now().Add(-maxBuildAge))
			wasAsked := now.Ready == 0 || now.Unasked < now.Ready
			isDown := wasAsked && now.Revisions() == nil && !now.Unnamed
			if !hadUsers || !isDown {
				d.next.SetLiveRevisions(service, backend, now.Revisions())
			}
		}
	}
}
