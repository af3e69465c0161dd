package snapshot

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"example.com/controlplane/internal/spec"
)

// Input is all that a set is built from.
type Input struct {
	State      spec.State
	Generation uint64
	ProbeToken string
	Ownership  Ownership
	// Secrets holds the files' content. One that is missing is not served: a
	// running proxy keeps its own copy, and a new one stays unready.
	Secrets map[spec.Files]spec.PEM
	// Challenges holds the answers that a CA is about to ask for, by host.
	Challenges map[string]Challenge
	// Pools holds, by cluster, the endpoints that do not follow from the config alone.
	Pools map[string]*spec.Pool
	// Prove names services, in order, whose proxies must get something to ACK:
	// where nothing else changes, their routes get a new version.
	Prove []string
	// Spare reports whether a group is left out of that. Nil spares none.
	Spare func(group string) bool
	// Advance names, by group, types that get a new version whatever their content.
	Advance map[string][]Type
	// Unused reports whether every proxy that has a view has stopped routing to
	// a retired cluster. Nil keeps them all.
	Unused func(view string, cluster Retired) bool
	// Abandoned names the groups that have no proxy. One that the state does not name either loses its views.
	Abandoned []string
}

// builder makes the resources of one set, and collects what is wrong with them.
type builder struct {
	Input
	sequence uint64
	config   *spec.Config
	waves    map[string]bool // The groups that have weights of their own.
	tables   map[tableKey]Resource
	policies []policy
	problems spec.Problems

	reuse           reuse
	parts           *parts
	samePools       bool // The discovered endpoints are those of the previous set.
	sharesResources bool // parts.resources is still the previous build's map.
}

// Build makes the set that follows previous, and builds only what has changed since. Its error is a [spec.Problems].
func Build(in Input, previous *Set) (*Set, error) {
	b := newBuilder(in, previous)

	// A group that the state no longer names keeps its views, because its proxies may hold newer versions than those of [spec.AnyGroup].
	earlier := slices.DeleteFunc(previous.Groups(), func(group string) bool { return slices.Contains(in.Abandoned, group) })
	groups := slices.Concat([]string{spec.AnyGroup}, b.config.Groups(), spec.Names(b.waves), earlier)

	set := &Set{Generation: in.Generation, Sequence: b.sequence, Views: map[string]*View{}, Ownership: in.Ownership}
	for _, group := range groups {
		if set.Views[group] == nil {
			set.Views[group] = b.envoyView(group, previous)
			set.Views[ClientPrefix+group] = b.clientView(group, previous)
		}
	}
	if len(b.problems) > 0 {
		return nil, b.problems
	}

	set.config = b.config
	set.parts = b.parts
	set.pools = in.Pools
	return set, nil
}

func newBuilder(in Input, previous *Set) *builder {
	b := &builder{
		Input:     in,
		sequence:  previous.Sequence + 1,
		config:    in.State.Config,
		waves:     map[string]bool{},
		tables:    map[tableKey]Resource{},
		policies:  policies(),
		reuse:     compare(in, previous.parts),
		samePools: maps.Equal(in.Pools, previous.pools),
	}
	b.parts = b.reuse.newParts(in)
	b.sharesResources = b.reuse.sameConfig

	for _, traffic := range in.State.Traffic {
		for _, group := range traffic.Groups() {
			b.waves[group] = true
		}
	}
	return b
}

func (b *builder) envoyView(group string, previous *Set) *View {
	items := b.listenerResources(group)
	if !b.keepsClusters(group, previous) {
		b.addClusters(items, group, previous.View(group))
	}
	return b.view(group, items, previous)
}

func (b *builder) clientView(group string, previous *Set) *View {
	name := ClientPrefix + group
	return b.view(name, b.clientResources(group, previous.View(name)), previous)
}

// view gives a group's resources their versions, and adds the retired clusters.
func (b *builder) view(group string, items map[Type][]Resource, previousSet *Set) *View {
	previous := previousSet.View(group)
	view := &View{Types: map[Type]*Resources{}}
	addTypes := func(types ...Type) {
		for _, t := range types {
			advance := slices.Contains(b.Advance[group], t)
			view.Types[t] = b.versioned(items[t], previous.Types[t], b.Generation, b.sequence, advance)
		}
	}
	addTypes(LDS, RDS, SDS)

	if b.keepsClusters(group, previousSet) {
		view.Retired = previous.Retired
		view.Types[CDS] = previous.Types[CDS]
		view.Types[EDS] = previous.Types[EDS]
	} else {
		view.Retired = b.retire(group, items[CDS], view, previous)
		for _, retired := range view.Retired {
			items[CDS] = append(items[CDS], retired.Cluster)
			items[EDS] = append(items[EDS], retired.Endpoints...)
		}
		addTypes(CDS, EDS)
	}

	// A release is proven by ACKs, so proxies for which nothing changes get their routes under a new version.
	spared := b.Spare != nil && b.Spare(strings.TrimPrefix(group, ClientPrefix))
	unchanged := maps.Equal(view.Versions(), previous.Versions())
	if !spared && unchanged && len(view.TablesOf(b.Prove)) > 0 {
		view.Types[RDS].Version.Generation = b.Generation
		view.Types[RDS].Sequence = b.sequence
	}
	return view
}

// listenerResources returns a group's listeners, with their routes and no more keys than they and their services need.
// So a group never holds another's keys.
func (b *builder) listenerResources(group string) map[Type][]Resource {
	items := map[Type][]Resource{}
	listeners := b.config.ListenersOf(group)
	var overTLS []string
	for _, l := range listeners {
		items[LDS] = append(items[LDS], b.memoized(LDS, l.Name, "", func() Resource { return b.listener(l) }))
		items[RDS] = append(items[RDS], b.routeTable(l, group, listeners))
		for _, cert := range l.Chains() {
			items[SDS] = b.appendSecret(items[SDS], certificateName(l, cert), l.FilesOf(cert))
		}
		overTLS = append(overTLS, b.layoutOf(l).overTLS...)
	}

	slices.Sort(overTLS)
	for _, name := range slices.Compact(overTLS) {
		tls := b.config.Services[name].UpstreamTLS
		items[SDS] = b.appendSecret(items[SDS], upstreamCAName(name), spec.Files{Cert: tls.CA})
		items[SDS] = b.appendSecret(items[SDS], upstreamCertName(name), spec.Files{Cert: tls.Cert, Key: tls.Key})
	}
	return items
}

// addClusters adds the clusters and endpoints that a group's listeners need.
func (b *builder) addClusters(items map[Type][]Resource, group string, previous *View) {
	listeners := b.config.ListenersOf(group)
	for _, name := range b.parts.services {
		service := b.config.Services[name]
		if !slices.ContainsFunc(listeners, service.On) {
			continue
		}
		for _, backendName := range spec.Names(service.Backends) {
			backend := service.Backends[backendName]
			getsCopies := b.State.Traffic[name].ShadowIn(group) == backendName
			key := backend.Cluster
			if getsCopies {
				key += " with copies"
			}
			cluster := b.memoized(CDS, key, name, func() Resource { return b.cluster(name, backend, getsCopies) })
			items[CDS] = append(items[CDS], cluster)
			if len(cluster.Uses) > 0 {
				items[EDS] = append(items[EDS], b.endpoints(name, backend, previous))
			}
		}
	}

	for name, checker := range b.checkersOn(listeners...) {
		items[CDS] = append(items[CDS], b.memoized(CDS, name, "", func() Resource { return b.checkerCluster(name, checker) }))
	}
}

// Changes returns what the proxies of each view must ACK to hold this set
// rather than previous: the types that have a new version, and in each the
// names that differ or, for routes, that hold one of the services.
func (s *Set) Changes(previous *Set, services []string) map[string]map[Type][]string {
	changes := map[string]map[Type][]string{}
	for group, view := range s.Views {
		before := previous.View(group)
		changes[group] = map[Type][]string{}
		if len(view.Types[LDS].Items)+len(before.Types[LDS].Items) == 0 {
			continue // Its proxies serve nothing, before or after.
		}
		for t, now := range view.Types {
			if now.Version == before.Types[t].Version || !view.Subscribed(t) {
				continue
			}
			names := changedNames(now, before.Types[t])
			switch t {
			case RDS:
				names = append(names, view.TablesOf(services)...)
			case LDS:
				names = append(names, changedNames(before.Types[t], now)...)
			}
			slices.Sort(names)
			changes[group][t] = slices.Compact(names)
		}
	}
	return changes
}

// changedNames returns the resources of in that from lacks, or has with other bytes.
func changedNames(in, from *Resources) []string {
	names := []string{}
	for _, item := range in.Items {
		if other, _ := from.Find(item.Name); !bytes.Equal(item.Encoded, other.Encoded) {
			names = append(names, item.Name)
		}
	}
	return names
}
