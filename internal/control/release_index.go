package control

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// releaseIndex knows how the stored releases relate to each other. It lives in memory, and reads each release once,
// when a query first needs it. No write waits for it.
type releaseIndex struct {
	history *history.History

	mu        sync.Mutex
	readUpTo  uint64
	entries   map[uint64]*indexEntry
	lastMoves map[string][]*indexEntry // By service: its last move, or all the steps of its last rollout.
	repeats   map[string][]*indexEntry // By service: the releases since then that found its traffic in place.
	unmended  []*unmendedChange        // Oldest first.
}

// indexEntry is what the index keeps of a release.
type indexEntry struct {
	generation uint64
	summary    string   // What it changed, in a few words.
	types      []string // The xDS types that got a new version.
	moved      []string // The services whose traffic it really moved, in order.
	services   []string // As in [release.Release].
	rollout    string   // The rollout that it is a step of.
	succeeded  bool     // Once true, this never changes. While false, only the store knows.

	undoneBy []indexedUndo
	nextMove uint64
}

type indexedUndo struct {
	generation uint64
	only       []string // As Services in [release.Undo].
}

func newReleaseIndex(db *history.History) *releaseIndex {
	return &releaseIndex{
		history: db, entries: map[uint64]*indexEntry{}, lastMoves: map[string][]*indexEntry{}, repeats: map[string][]*indexEntry{},
	}
}

// entry returns a copy of a release's entry. It is empty if the release was pruned.
func (x *releaseIndex) entry(h *head.Head, generation uint64) (indexEntry, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.catchUp(h); err != nil || x.entries[generation] == nil {
		return indexEntry{}, err
	}

	entry := *x.entries[generation]
	isPruned := func(undo indexedUndo) bool { return x.entries[undo.generation] == nil }
	entry.undoneBy = slices.DeleteFunc(slices.Clone(entry.undoneBy), isPruned)
	return entry, nil
}

// all returns a copy of each entry, oldest first.
func (x *releaseIndex) all(h *head.Head) ([]indexEntry, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.catchUp(h); err != nil {
		return nil, err
	}

	entries := make([]indexEntry, 0, len(x.entries))
	for _, entry := range x.entries {
		entries = append(entries, *entry)
	}
	slices.SortFunc(entries, func(a, b indexEntry) int { return cmp.Compare(a.generation, b.generation) })
	return entries, nil
}

// unproven returns the releases that are in force and have not succeeded, as they stand now, by generation.
// Those are the last word on the traffic of some services, and changes of the config or of maintenance.
// Such a change lists only the services that it is still the last word on.
func (x *releaseIndex) unproven(h *head.Head, services []string) (map[uint64]release.Release, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.catchUp(h); err != nil {
		return nil, err
	}

	inForce := map[*indexEntry]*unmendedChange{} // Nil for a move.
	for _, service := range services {
		inForce[x.entries[h.Traffic[service].JudgedIn()]] = nil
	}
	for _, change := range x.unmended {
		inForce[change.entry] = change
	}

	unproven := map[uint64]release.Release{}
	for entry, change := range inForce {
		if entry == nil || entry.succeeded {
			continue
		}
		r, err := x.history.Release(entry.generation)
		switch {
		case errors.Is(err, history.ErrNotFound):
		case err != nil:
			return nil, err
		case r.Status.Succeeded():
			entry.succeeded = true
		case change != nil: // Even if it is superseded, since the later release has not sent its probes.
			r.Services = change.services
			unproven[r.Generation] = r
		case r.Status != release.Superseded:
			unproven[r.Generation] = r
		}
	}
	return unproven, nil
}

// catchUp reads the releases up to a head's, and forgets those that were pruned.
func (x *releaseIndex) catchUp(h *head.Head) error {
	if x.readUpTo >= h.Generation {
		return nil
	}
	stored, err := x.history.Generations()
	if err != nil {
		return err
	}

	for _, generation := range stored {
		if generation <= x.readUpTo {
			continue
		}
		r, err := x.history.Release(generation)
		if err == nil {
			err = x.add(r)
		}
		if err != nil && !errors.Is(err, history.ErrNotFound) {
			return err
		}
		x.readUpTo = generation
	}

	maps.DeleteFunc(x.entries, func(generation uint64, _ *indexEntry) bool {
		_, isStored := slices.BinarySearch(stored, generation)
		return !isStored
	})
	x.unmended = slices.DeleteFunc(x.unmended, func(c *unmendedChange) bool { return c.entry.succeeded || x.entries[c.entry.generation] == nil })
	return nil
}

// add changes nothing if it fails.
func (x *releaseIndex) add(r release.Release) error {
	entry := newIndexEntry(r)
	if r.Maintenance != nil {
		x.addMaintenance(entry)
	}
	if setsConfig(r) {
		if err := x.addApply(r, entry); err != nil {
			return err
		}
	}
	x.entries[r.Generation] = entry

	if r.Kind == release.Rollback && r.Changed && r.RollbackOf != nil {
		x.addUndo(r, entry)
	}
	for _, move := range r.Moves {
		if hasName(entry.moved, move.Service) {
			x.addMove(move.Service, entry)
		} else {
			x.repeats[move.Service] = append(x.repeats[move.Service], entry)
		}
	}
	return nil
}

func newIndexEntry(r release.Release) *indexEntry {
	entry := &indexEntry{generation: r.Generation, summary: summarize(r), services: r.Services, succeeded: r.Status.Succeeded()}
	if r.Kind == release.Rollout {
		entry.rollout = r.Rollout
	}
	for typ, version := range r.Versions {
		if release.GenerationOf(version) == r.Generation {
			entry.types = append(entry.types, typ)
		}
	}
	for _, move := range r.Moves {
		foundThere := move.From == "" && len(r.Moves) > 1
		if r.Changed && !foundThere {
			entry.moved = append(entry.moved, move.Service)
		}
	}
	slices.Sort(entry.moved)
	return entry
}

// setsConfig reports whether a release is an apply, or the rollback of one.
func setsConfig(r release.Release) bool {
	return len(r.Moves) == 0 && r.Maintenance == nil
}

// addUndo marks what a rollback takes back: the release that it names, and each service's last move or rollout.
func (x *releaseIndex) addUndo(r release.Release, rollback *indexEntry) {
	generation, _ := release.ParseVersion(*r.RollbackOf)
	named := x.entries[generation]
	if named == nil {
		return // It was pruned, so the last moves that are known may not be the last that were made.
	}

	undone := map[*indexEntry][]string{}
	for _, service := range rollback.moved {
		for _, move := range x.lastMoves[service] {
			undone[move] = append(undone[move], service)
		}
	}
	if len(rollback.moved) == 0 {
		undone[named] = rollback.services
	}

	for entry, services := range undone {
		undo := indexedUndo{generation: r.Generation}
		if len(services) < len(entry.moved)+len(entry.services) {
			undo.only = services
		}
		entry.undoneBy = append(entry.undoneBy, undo)
	}
}

func (x *releaseIndex) addMove(service string, move *indexEntry) {
	for _, repeat := range x.repeats[service] {
		repeat.nextMove = cmp.Or(repeat.nextMove, move.generation)
	}
	delete(x.repeats, service)

	earlier := x.lastMoves[service]
	if len(earlier) > 0 {
		last := earlier[len(earlier)-1]
		last.nextMove = cmp.Or(last.nextMove, move.generation)
		if move.rollout == "" || move.rollout != last.rollout {
			earlier = nil
		}
	}
	x.lastMoves[service] = append(earlier, move)
}

// maxSummarizedMoves is how many moves a summary names.
const maxSummarizedMoves = 3

// summarize says what a release changed, like "shop from blue to green".
func summarize(r release.Release) string {
	switch {
	case !r.Changed:
		return r.Version + ", which changed nothing"
	case r.Maintenance != nil && r.Kind == release.Rollback:
		return "a rollback " + r.DescribeMaintenance()
	case r.Maintenance != nil:
		return "maintenance " + r.DescribeMaintenance()
	case r.Kind == release.Rollout:
		return "a step of " + spec.List(r.MovedServices()) + " towards " + r.Backend
	case len(r.Moves) == 0 && len(r.Services) == 0:
		return "new listeners or settings"
	case len(r.Moves) == 0:
		return "a new config of " + spec.List(r.Services)
	case len(r.Moves) > maxSummarizedMoves:
		return "a " + string(r.Kind) + " of " + spec.List(r.MovedServices())
	}

	var moves []string
	for _, move := range r.Moves {
		if move.From == "" {
			moves = append(moves, move.Service+" on "+move.To)
		} else {
			moves = append(moves, move.Service+" from "+move.From+" to "+move.To)
		}
	}
	return strings.Join(moves, ", ")
}
