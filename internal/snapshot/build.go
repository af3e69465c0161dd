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
	services []string
	memo     map[[2]string]Resource
	waves    []string                  // The groups that have weights of their own.
	tables   map[[2]string]Resource    // By listener and wave.
	rules    map[string]spec.RuleTable // By listener.
	policies []policy
	problems spec.Problems
}

// Build makes the set that follows previous. Its error is a [spec.Problems].
func Build(in Input, previous *Set) (*Set, error) {
	config := in.State.Config
	b := &builder{
		Input:    in,
		sequence: previous.Sequence + 1,
		config:   config,
		services: spec.Names(config.Services),
		memo:     map[[2]string]Resource{},
		tables:   map[[2]string]Resource{},
		rules:    map[string]spec.RuleTable{},
		policies: policies(),
	}
	if previous.config == config {
		b.memo = maps.Clone(previous.memo)
	}
	for _, name := range b.services {
		b.waves = append(b.waves, in.State.Traffic[name].Groups()...)
	}

	// A group that the state no longer names keeps its views, because its proxies may hold newer versions than those of [spec.AnyGroup].
	earlier := slices.DeleteFunc(previous.Groups(), func(group string) bool { return slices.Contains(in.Abandoned, group) })
	groups := slices.Concat([]string{spec.AnyGroup}, config.Groups(), b.waves, earlier)

	set := &Set{Generation: in.Generation, Sequence: b.sequence, Views: map[string]*View{}, config: config, memo: b.memo}
	set.Ownership = in.Ownership
	for _, group := range groups {
		if set.Views[group] != nil {
			continue
		}
		envoys := previous.View(group)
		set.Views[group] = b.view(group, b.resources(group, envoys), envoys)
		clients := previous.View(ClientPrefix + group)
		set.Views[ClientPrefix+group] = b.view(ClientPrefix+group, b.clientResources(group, clients), clients)
	}
	if len(b.problems) > 0 {
		return nil, b.problems
	}
	return set, nil
}

// view gives a group's resources their versions, and adds the retired clusters.
func (b *builder) view(group string, items map[Type][]Resource, previous *View) *View {
	view := &View{Types: map[Type]*Resources{}}
	addTypes := func(types ...Type) {
		for _, t := range types {
			advance := slices.Contains(b.Advance[group], t)
			view.Types[t] = b.versioned(items[t], previous.Types[t], b.Generation, b.sequence, advance)
		}
	}
	addTypes(LDS, RDS, SDS)

	view.Retired = b.retire(group, items[CDS], view, previous)
	for _, retired := range view.Retired {
		items[CDS] = append(items[CDS], retired.Cluster)
		items[EDS] = append(items[EDS], retired.Endpoints...)
	}
	addTypes(CDS, EDS)

	// A release is proven by ACKs, so proxies for which nothing changes get their routes under a new version.
	spared := b.Spare != nil && b.Spare(strings.TrimPrefix(group, ClientPrefix))
	unchanged := maps.Equal(view.Versions(), previous.Versions())
	if !spared && unchanged && len(view.TablesOf(b.Prove)) > 0 {
		view.Types[RDS].Version.Generation = b.Generation
		view.Types[RDS].Sequence = b.sequence
	}
	return view
}

// resources returns what the config gives a group: its listeners, and no more
// than those need, so that a group never holds another's keys.
func (b *builder) resources(group string, previous *View) map[Type][]Resource {
	items := map[Type][]Resource{}
	listeners := b.config.ListenersOf(group)
	for _, l := range listeners {
		items[LDS] = append(items[LDS], b.memoized(LDS, l.Name, func() Resource { return b.listener(l) }))
		items[RDS] = append(items[RDS], b.routeTable(l, group, listeners))
		for _, cert := range l.Chains() {
			items[SDS] = b.appendSecret(items[SDS], certificateName(l, cert), l.FilesOf(cert))
		}
	}

	for _, name := range b.services {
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
			cluster := b.memoized(CDS, key, func() Resource { return b.cluster(name, backend, getsCopies) })
			items[CDS] = append(items[CDS], cluster)
			if len(cluster.Uses) > 0 {
				items[EDS] = append(items[EDS], b.endpoints(service, backend, previous))
			}
		}
		if tls := service.UpstreamTLS; tls != nil {
			items[SDS] = b.appendSecret(items[SDS], upstreamCAName(name), spec.Files{Cert: tls.CA})
			items[SDS] = b.appendSecret(items[SDS], upstreamCertName(name), spec.Files{Cert: tls.Cert, Key: tls.Key})
		}
	}

	for name, checker := range b.checkersOn(listeners...) {
		items[CDS] = append(items[CDS], b.memoized(CDS, name, func() Resource { return b.checkerCluster(name, checker) }))
	}
	return items
}

// memoized builds a resource only if the memo does not have it.
func (b *builder) memoized(t Type, name string, build func() Resource) Resource {
	key := [2]string{t, name}
	if _, ok := b.memo[key]; !ok {
		b.memo[key] = build()
	}
	return b.memo[key]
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
