package control

import (
	"cmp"
	"errors"
	"slices"

	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// unmendedChange is a change of the config or of maintenance that has not succeeded, and that later releases have not wholly replaced.
// Its lists are in order, and are never edited in place.
type unmendedChange struct {
	entry         *indexEntry
	isMaintenance bool
	services      []string // Those that it changed, and is still the last word on.
	unprobed      []string // Those that it probed, and no later release has.
	shared        bool     // It changed listeners or settings, and no later apply has.
}

func (c *unmendedChange) isReplaced() bool {
	concernsOthers := c.shared && len(c.unprobed) > 0
	return len(c.services) == 0 && !concernsOthers
}

// addMaintenance takes a release's services from the earlier changes of maintenance.
func (x *releaseIndex) addMaintenance(entry *indexEntry) {
	setAgain := func(service string) bool { return hasName(entry.services, service) }
	for _, earlier := range x.unmended {
		if earlier.isMaintenance {
			earlier.services = namesWithout(earlier.services, setAgain)
		}
	}
	x.addUnmended(&unmendedChange{entry: entry, isMaintenance: true, services: entry.services, unprobed: entry.services})
}

// addApply takes from the earlier changes the services for which this apply's verdict counts from now on.
// Where an earlier change was judged by probes, only new probes replace it: an edit of an idle backend or of a guard mends nothing.
func (x *releaseIndex) addApply(r release.Release, entry *indexEntry) error {
	if entry.succeeded && len(x.unmended) == 0 {
		return nil
	}
	origin, err := x.history.Origin(r.Generation)
	if err != nil && !errors.Is(err, history.ErrNotFound) {
		return err
	}

	delta := cmp.Or(origin.Delta, &spec.Delta{})
	shared := len(r.Services) == 0 || len(delta.Listeners)+len(delta.Settings) > 0
	probesOrRemoves := func(service string) bool {
		_, removed := delta.Traffic[service]
		return removed || hasName(origin.Probed, service)
	}

	for _, earlier := range x.unmended {
		undoesIt := valueOf(r.RollbackOf) == release.Version(earlier.entry.generation)
		earlier.unprobed = namesWithout(earlier.unprobed, func(service string) bool {
			return probesOrRemoves(service) || (undoesIt && hasName(r.Services, service))
		})
		earlier.services = namesWithout(earlier.services, func(service string) bool {
			concernsIt := shared || hasName(r.Services, service) || probesOrRemoves(service)
			return concernsIt && !hasName(earlier.unprobed, service)
		})
		earlier.shared = earlier.shared && !shared
	}

	change := &unmendedChange{entry: entry, services: r.Services, shared: shared}
	if r.Step(release.Verified).State != release.StepSkipped {
		change.unprobed = origin.Probed
	}
	x.addUnmended(change)
	return nil
}

// addUnmended drops the changes that a new one has replaced, and keeps the new one unless it has succeeded.
func (x *releaseIndex) addUnmended(change *unmendedChange) {
	x.unmended = slices.DeleteFunc(x.unmended, (*unmendedChange).isReplaced)
	if !change.entry.succeeded {
		x.unmended = append(x.unmended, change)
	}
}

func hasName(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

func namesWithout(names []string, drop func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(names), drop)
}
