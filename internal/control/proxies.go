package control

import (
	"fmt"
	"math"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
)

// maxLagChanges is how many releases a [release.Lag] describes.
const maxLagChanges = 5

// Proxies reads the roster, and says which releases each proxy lacks.
type Proxies struct {
	head   func() *head.Head
	roster *fleet.Roster
	index  *releaseIndex
}

// List returns a page of the roster.
func (p *Proxies) List(params api.ListNodes) api.Nodes {
	page := p.roster.List(params)
	p.explainLags(page.Nodes...)
	return page
}

// Get returns one proxy.
func (p *Proxies) Get(id string) (release.Node, error) {
	node, err := p.roster.Get(id)
	p.explainLags(node)
	return node, err
}

// explainLags fills in the lag that each proxy points to.
func (p *Proxies) explainLags(nodes ...release.Node) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(node release.Node) bool { return node.Lag == nil })
	if len(nodes) == 0 {
		return
	}

	h := p.head()
	entries, _ := p.index.all(h) // The roster is worth reading while the store is down. A lag then names only versions.
	known := map[string]release.Lag{}
	for _, node := range nodes {
		key := fmt.Sprint(node.View(), node.Services, node.Lag.Accepted) // In a large fleet, most proxies that lag do so alike.
		if _, isKnown := known[key]; !isKnown {
			known[key] = explainLag(h, node, entries)
		}
		*node.Lag = known[key]
	}
}

func explainLag(h *head.Head, node release.Node, entries []indexEntry) release.Lag {
	lag := release.Lag{Accepted: node.Lag.Accepted}
	desired := h.VersionsOf(node.View())

	var needs uint64
	oldestAccepted := uint64(math.MaxUint64)
	for typ, version := range lag.Accepted {
		needs = max(needs, release.GenerationOf(desired[typ]))
		oldestAccepted = min(oldestAccepted, release.GenerationOf(version))
	}
	lag.Needs = release.Version(needs)
	if oldestAccepted == 0 {
		return lag
	}

	view := h.Set.View(node.View())
	missed := slices.DeleteFunc(slices.Clone(entries), func(entry indexEntry) bool {
		return !lacksTypeOf(entry, lag.Accepted, desired) || !mayRouteTo(view, node, entry.moved)
	})
	if len(missed) == 0 {
		return lagWithoutReleases(lag, desired)
	}

	// It has the newest release that it has ACKed, of those before the first that it missed.
	has := oldestAccepted
	for _, generation := range acceptedGenerations(lag.Accepted, desired) {
		if generation < missed[0].generation {
			has = max(has, generation)
		}
	}
	lag.Has = release.Version(has)
	lag.Earlier = max(0, len(missed)-maxLagChanges)
	for _, entry := range missed[lag.Earlier:] {
		lag.Changes = append(lag.Changes, entry.summary)
	}
	return lag
}

// lagWithoutReleases completes a lag for which the history has no release: either none was made, or it cannot be read any more.
func lagWithoutReleases(lag release.Lag, desired map[string]string) release.Lag {
	has := slices.Max(acceptedGenerations(lag.Accepted, desired))
	for typ, version := range lag.Accepted {
		if accepted := release.GenerationOf(version); accepted < release.GenerationOf(desired[typ]) {
			has = min(has, accepted)
			lag.Changes = []string{"a change that the history does not describe"}
		}
	}
	lag.Has = release.Version(has)
	return lag
}

// acceptedGenerations returns the generation that a proxy has of each type.
func acceptedGenerations(lacking, desired map[string]string) []uint64 {
	var generations []uint64
	for _, version := range lacking {
		generations = append(generations, release.GenerationOf(version))
	}
	for typ, version := range desired {
		if _, lacks := lacking[typ]; !lacks {
			generations = append(generations, release.GenerationOf(version))
		}
	}
	return generations
}

// lacksTypeOf reports whether a release changed some type after the version that a proxy has accepted.
func lacksTypeOf(entry indexEntry, accepted, desired map[string]string) bool {
	return slices.ContainsFunc(entry.types, func(typ string) bool {
		version, lacks := accepted[typ]
		return lacks && release.GenerationOf(version) < entry.generation && entry.generation <= release.GenerationOf(desired[typ])
	})
}

// mayRouteTo reports whether a proxy has a route to one of some services. With no services it is true.
func mayRouteTo(view *snapshot.View, node release.Node, services []string) bool {
	switch {
	case len(services) == 0:
		return true
	case node.Client:
		return slices.ContainsFunc(node.Services, func(called string) bool { return slices.Contains(services, called) })
	}
	return len(view.TablesOf(services)) > 0
}
