package discovery

import (
	"time"

	"example.com/controlplane/internal/spec"
)

// Checkpoint is what a restart needs to serve the same endpoints at once.
type Checkpoint struct {
	Registry map[string][]Registration `json:"registry"`
	Pools    map[string]savedPool      `json:"pools"` // By cluster.
}

type savedPool struct {
	Key       string            `json:"key"`
	Served    *spec.Pool        `json:"served"`
	InForce   bool              `json:"in_force"`
	Instances []Instance        `json:"instances,omitempty"` // Empty for a pool of the registry, which is saved apart.
	Faults    map[string]string `json:"faults,omitempty"`    // By address; "" for a ready one.
	IDs       map[string]string `json:"ids,omitempty"`       // By address: the id of the instance that was checked.

	Kept map[string]time.Time `json:"kept,omitempty"` // By address: since when an instance has been kept with no answer.
}

// Checkpoint returns the state and its revision. The state is nil if the revision still equals unless.
func (c *Catalog) Checkpoint(unless uint64) (*Checkpoint, uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.revision == unless {
		return nil, unless
	}
	c.updateDirtyPools()
	saved := &Checkpoint{Registry: map[string][]Registration{}, Pools: map[string]savedPool{}}
	for name, set := range c.registry.names {
		for _, reg := range set.byID {
			saved.Registry[name] = append(saved.Registry[name], *reg)
		}
	}
	for cluster, p := range c.pools {
		if !p.service.Fixed(p.backend) || p.service.ClientsFollowProxyChecks() {
			saved.Pools[cluster] = p.save()
		}
	}
	return saved, c.revision
}

func (p *pool) save() savedPool {
	saved := savedPool{Key: p.key, Served: p.served, InForce: p.active, Faults: map[string]string{}, IDs: map[string]string{}}
	saved.Kept = map[string]time.Time{}
	if p.backend.Registry == "" {
		saved.Instances = p.listing.instances
	}
	for address, c := range p.checks {
		if c.readiness.tried {
			saved.Faults[address] = c.unready()
			saved.IDs[address] = c.id
		}
		if kept := p.kept[c]; kept != nil {
			saved.Kept[address] = kept.since
		}
	}
	return saved
}

// restore serves the saved endpoints. It takes the saved instances and results only if the backend's settings are still the same.
func (p *pool) restore(saved savedPool) {
	p.served = saved.Served
	if saved.Key != p.key {
		return
	}

	p.active = saved.InForce
	p.listing = listing{
		instances:  saved.Instances,
		known:      saved.InForce,
		staleSince: time.Now(),
		cause:      "the source has not answered since the server started",
	}
	for address, fault := range saved.Faults {
		ready := fault == ""
		since, isKept := saved.Kept[address]
		c := &check{
			id:        saved.IDs[address],
			readiness: healthState{tried: true, passed: ready || isKept, up: ready, answered: ready, fault: fault},
		}
		p.checks[address] = c
		if isKept {
			p.kept[c] = &keptInstance{since: since}
		}
	}
}
