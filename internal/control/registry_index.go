package control

import (
	"slices"

	"example.com/controlplane/internal/spec"
)

// clusterSet is some clusters, and the services that they belong to.
type clusterSet struct{ clusters, services []string }

func (s *clusterSet) add(service, cluster string) {
	s.clusters = append(s.clusters, cluster)
	s.services = append(s.services, service)
}

// sorted returns both lists in order, and each service once. The list of services is never nil.
func (s clusterSet) sorted() clusterSet {
	services := append([]string{}, s.services...)
	slices.Sort(services)
	return clusterSet{clusters: slices.Sorted(slices.Values(s.clusters)), services: slices.Compact(services)}
}

// registryIndex finds the users of a registry's name in one config, so that a heartbeat costs the same however many services there are.
type registryIndex struct {
	config *spec.Config
	users  map[string]clusterSet
}

func newRegistryIndex(config *spec.Config) *registryIndex {
	index := &registryIndex{config: config, users: map[string]clusterSet{}}
	if config == nil {
		return index
	}
	for name, service := range config.Services {
		for _, backend := range service.Backends {
			if backend.Registry != "" {
				users := index.users[backend.Registry]
				users.add(name, backend.Cluster)
				index.users[backend.Registry] = users
			}
		}
	}
	for name, users := range index.users {
		index.users[name] = users.sorted()
	}
	return index
}

// usersOf returns the backends whose source is a registry's name.
func (r *Registry) usersOf(name string) clusterSet {
	config := r.head().Config
	index := r.index.Load()
	if index == nil || index.config != config {
		index = newRegistryIndex(config)
		r.index.Store(index)
	}
	if users, used := index.users[name]; used {
		return users
	}
	return clusterSet{}.sorted()
}
