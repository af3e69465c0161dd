package discovery

import (
	"reflect"

	"example.com/controlplane/internal/spec"
)

// Configure follows the backends of this config from now on. A backend that has not changed keeps its pool.
// The config must not change afterwards.
func (c *Catalog) Configure(config *spec.Config) {
	c.mu.Lock()
	defer c.mu.Unlock()

	changed := changedServices(c.services, config.Services)

	// A cluster may move to another service, so all the old pools are taken out before any new one is put in.
	previous := map[string]*pool{}
	for _, name := range changed {
		for _, backend := range c.services[name].Backends {
			previous[backend.Cluster] = c.pools[backend.Cluster]
			delete(c.pools, backend.Cluster)
		}
	}
	for _, name := range changed {
		c.addPools(name, config.Services[name], previous)
	}
	for cluster, p := range previous {
		if c.pools[cluster] != p {
			c.endPool(p)
		}
	}

	c.services = config.Services
	c.restored = nil
	c.bumpRevision()
}

// changedServices returns the names of the services that are new or gone, or whose pools may have to be replaced.
func changedServices(before, after map[string]spec.Service) []string {
	var changed []string
	for name, service := range after {
		old, existed := before[name]
		same := existed && reflect.DeepEqual(old.Backends, service.Backends) && reflect.DeepEqual(checkSettings(old), checkSettings(service))
		if !same {
			changed = append(changed, name)
		}
	}
	for name := range before {
		if _, exists := after[name]; !exists {
			changed = append(changed, name)
		}
	}
	return changed
}

// addPools gives each backend of a service its previous pool, or a new one.
func (c *Catalog) addPools(name string, service spec.Service, previous map[string]*pool) {
	for backendName, backend := range service.Backends {
		p := previous[backend.Cluster]
		if key := poolKey(service, backend); p == nil || p.key != key {
			p = c.newPool(service, backend, key, p)
			c.outdated[backend.Cluster] = true
		}
		p.serviceName = name
		p.backendName = backendName
		c.pools[backend.Cluster] = p

		if backend.Registry != "" {
			if c.poolsOfRegistry[backend.Registry] == nil {
				c.poolsOfRegistry[backend.Registry] = map[*pool]bool{}
			}
			c.poolsOfRegistry[backend.Registry][p] = true
		}
	}
}

// endPool stops a pool that was removed or replaced.
func (c *Catalog) endPool(p *pool) {
	p.stop()
	delete(c.dirty, p)
	delete(c.suspects, p)
	delete(c.poolsOfRegistry[p.backend.Registry], p)
	if len(c.poolsOfRegistry[p.backend.Registry]) == 0 {
		delete(c.poolsOfRegistry, p.backend.Registry)
	}

	c.outdated[p.backend.Cluster] = true
	if p.needsCheckpoint() {
		c.touched[Owner{Cluster: p.backend.Cluster}] = true
	}
}
