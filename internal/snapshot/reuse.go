package snapshot

import (
	"bytes"
	"maps"
	"reflect"

	"example.com/controlplane/internal/spec"
)

// parts are the pieces of one build that the next may use again, and what they were built from.
// Using them never changes a result: a property test holds that against building everything anew.
type parts struct {
	state      spec.State
	probeToken string
	secrets    map[spec.Files]spec.PEM
	challenged bool

	services     []string               // In order.
	layouts      map[string]*layout     // By listener.
	resources    map[[2]string]Resource // What depends on the config alone, by type and name.
	hosts        map[hostKey]*builtHost
	clientTables map[[2]string]Resource // By service and group.
}

// reuse says which of the previous build's parts still hold.
type reuse struct {
	from *parts
	// sameConfig is true if the config is the very same, so that all that follows from it alone still holds.
	sameConfig bool
	// routes is false if something has changed that any route may depend on.
	routes bool
	// stale holds the services whose routes may differ, and edited those among them whose clusters may too.
	stale, edited map[string]bool
	// mirrors is true if a stale service has or had a shadow, which changes a cluster.
	mirrors bool
}

// compare finds what the input changes against the previous build, which is nil if there was none in this process.
func compare(in Input, from *parts) reuse {
	config := in.State.Config
	if from == nil || !reflect.DeepEqual(config.Listeners, from.state.Config.Listeners) {
		return reuse{from: &parts{}}
	}

	r := reuse{from: from, sameConfig: config == from.state.Config, stale: map[string]bool{}, edited: map[string]bool{}}
	challenged := from.challenged || len(in.Challenges) > 0
	r.routes = in.ProbeToken == from.probeToken && samePlainFiles(in.Secrets, from.secrets) && !challenged

	if !r.sameConfig {
		for name, before := range from.state.Config.Services {
			if after, stays := config.Services[name]; !stays || !reflect.DeepEqual(&before, &after) {
				r.edited[name] = true
				r.stale[name] = true
			}
		}
	}
	for name, after := range in.State.Traffic {
		before := from.state.Traffic[name]
		sameTraffic := maps.Equal(before.Weights, after.Weights) && reflect.DeepEqual(before.Split, after.Split)
		if !sameTraffic || !in.State.Maintenance.Of(name).SameReply(from.state.Maintenance.Of(name)) {
			r.stale[name] = true
			r.mirrors = r.mirrors || before.Shadow() != "" || after.Shadow() != ""
		}
	}
	return r
}

func samePlainFiles(a, b map[spec.Files]spec.PEM) bool {
	isIn := func(these, those map[spec.Files]spec.PEM) bool {
		for files, content := range these {
			if other, found := those[files]; files.IsPlain() && (!found || !bytes.Equal(content.Plain, other.Plain)) {
				return false
			}
		}
		return true
	}
	return isIn(a, b) && isIn(b, a)
}

// newParts starts a build's parts with those of the previous build that still hold. It shares no map that the build writes to,
// except resources: see [builder.memoized].
func (r reuse) newParts(in Input) *parts {
	p := &parts{
		state: in.State, probeToken: in.ProbeToken, secrets: in.Secrets, challenged: len(in.Challenges) > 0,
		layouts: map[string]*layout{}, hosts: make(map[hostKey]*builtHost, len(r.from.hosts)), clientTables: map[[2]string]Resource{},
	}
	if r.sameConfig {
		p.services = r.from.services
		p.resources = r.from.resources
		maps.Copy(p.layouts, r.from.layouts)
		return p
	}

	p.services = spec.Names(in.State.Config.Services)
	p.resources = make(map[[2]string]Resource, len(r.from.resources))
	for key, resource := range r.from.resources {
		if resource.service != "" && !r.edited[resource.service] {
			p.resources[key] = resource
		}
	}
	return p
}

// memoized builds a resource only if no build has yet. The service is the only one that the resource depends on.
// It is "" for a resource that depends on more of the config.
func (b *builder) memoized(t Type, name, service string, build func() Resource) Resource {
	key := [2]string{t, name}
	if resource, found := b.parts.resources[key]; found {
		return resource
	}

	if b.sharesResources {
		b.parts.resources = maps.Clone(b.parts.resources)
		b.sharesResources = false
	}
	resource := build()
	resource.service = service
	b.parts.resources[key] = resource
	return resource
}

// reusedClientTable builds the route table of a service's gRPC clients only if the service has changed.
func (b *builder) reusedClientTable(service, group string) Resource {
	key := [2]string{service, group}
	table, found := b.reuse.from.clientTables[key]
	if !found || b.reuse.stale[service] {
		table = b.clientRouteTable(service, group)
	}
	b.parts.clientTables[key] = table
	return table
}

// keepsClusters reports whether a view that the previous set has needs no other clusters and endpoints than it had.
func (b *builder) keepsClusters(view string, previous *Set) bool {
	sameInput := b.reuse.sameConfig && !b.reuse.mirrors && b.samePools && b.Ownership.Mark == previous.Ownership.Mark
	return sameInput && previous.Views[view] != nil && b.Unused == nil && len(b.Advance[view]) == 0
}
