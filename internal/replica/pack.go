package replica

import (
	"example.com/controlplane/internal/snapshot"
)

// packedSet is a set and the proven views. Their resources are moved to Items, so that each list of resources is sent only once.
type packedSet struct {
	Set    *snapshot.Set
	Proven map[string]*snapshot.View
	Items  resourcesByKey // Only the lists that the previous packedSet did not use.
}

// resourceKey identifies a list of resources by its type and its digest.
type resourceKey = [2]string

// resourcesByKey holds resources by their type and digest.
type resourcesByKey map[resourceKey][]snapshot.Resource

type replaceFunc func(resourceKey, []snapshot.Resource) []snapshot.Resource

// copyViews copies views. In the copies, each list of resources is replaced by what replace returns for it.
func copyViews(views map[string]*snapshot.View, replace replaceFunc) map[string]*snapshot.View {
	copies := make(map[string]*snapshot.View, len(views))
	for name, view := range views {
		copies[name] = &snapshot.View{Types: map[snapshot.Type]*snapshot.Resources{}, Retired: view.Retired}
		for t, r := range view.Types {
			items := replace(resourceKey{t, r.Version.Digest}, r.Items)
			copies[name].Types[t] = &snapshot.Resources{Version: r.Version, Sequence: r.Sequence, Items: items}
		}
	}
	return copies
}

// pack returns the message for a follower that has the resources in before, and the keys of those that it has afterwards.
func pack(set *snapshot.Set, proven map[string]*snapshot.View, before resourcesByKey) (*packedSet, resourcesByKey) {
	message := &packedSet{Items: resourcesByKey{}}
	after := resourcesByKey{}
	takeOut := func(key resourceKey, items []snapshot.Resource) []snapshot.Resource {
		if _, has := before[key]; !has {
			message.Items[key] = items
		}
		after[key] = nil // The leader needs only the keys.
		return nil
	}
	message.Set = &snapshot.Set{Generation: set.Generation, Sequence: set.Sequence, Views: copyViews(set.Views, takeOut)}
	message.Set.Ownership = set.Ownership
	message.Proven = copyViews(proven, takeOut)
	return message, after
}

// unpack puts the resources back in, and returns what the follower now holds.
func (s *packedSet) unpack(before resourcesByKey) resourcesByKey {
	after := resourcesByKey{}
	putBack := func(key resourceKey, _ []snapshot.Resource) []snapshot.Resource {
		after[key] = s.Items[key]
		if after[key] == nil {
			after[key] = before[key]
		}
		return after[key]
	}
	s.Set.Views = copyViews(s.Set.Views, putBack)
	s.Proven = copyViews(s.Proven, putBack)
	return after
}
