package discovery

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"example.com/controlplane/internal/spec"
)

// Checkpoint is what a restart needs to serve the same endpoints at once. The zero value means that there is none.
// [Join] makes one from the stored shards. Format 1 of the store had it under one key, as this JSON.
type Checkpoint struct {
	Registry map[string][]Registration `json:"registry"`
	Pools    map[string]*savedPool     `json:"pools"` // By cluster.

	// A server that starts with no checkpoint waits for the instances to report. With these, the next server goes on waiting.
	ColdStartAt time.Time       `json:"-"`
	Filling     map[string]bool `json:"-"` // By name in the registry.
}

type savedPool struct {
	Key       string            `json:"-"`   // See poolKey.
	Settings  string            `json:"key"` // Format 1 had the settings themselves in place of their digest.
	Served    *spec.Pool        `json:"served"`
	InForce   bool              `json:"in_force"`
	Instances []Instance        `json:"instances,omitempty"` // Empty for a pool of the registry, which is saved apart.
	Faults    map[string]string `json:"faults,omitempty"`    // By address; "" for a ready one.
	IDs       map[string]string `json:"ids,omitempty"`       // By address: the id of the instance that was checked.

	Kept map[string]time.Time `json:"kept,omitempty"` // By address: since when an instance has been kept with no answer.
}

// Checkpoint calls save with the shards that have changed since save last succeeded, if any have. The first time
// those are all the shards. save must store all of them or none. Checkpoint returns the revision that is then stored.
// Calls must not overlap.
func (c *Catalog) Checkpoint(save func(Shards) error) (revision uint64, _ error) {
	changes, revision := c.takeChanges()
	for owner, records := range changes {
		c.shards.replace(owner, records)
	}
	return revision, c.shards.flush(save)
}

// takeChanges returns all the records of each owner that may have changed since the last call, and the catalog's revision.
func (c *Catalog) takeChanges() (map[Owner][]*Record, uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.updateDirtyPools()

	changes := make(map[Owner][]*Record, len(c.touched))
	for owner := range c.touched {
		changes[owner] = c.recordsOf(owner)
	}
	c.touched = map[Owner]bool{}
	return changes, c.revision
}

func (c *Catalog) recordsOf(owner Owner) []*Record {
	if owner == (Owner{}) {
		return []*Record{{ColdStartAt: c.registry.coldStartAt}}
	}
	if owner.Registry != "" {
		return c.registry.records(owner.Registry)
	}
	if p := c.pools[owner.Cluster]; p != nil && p.needsCheckpoint() {
		return p.records()
	}
	return nil
}

// needsCheckpoint is false if the config alone says what the pool serves.
func (p *pool) needsCheckpoint() bool {
	return !p.service.Fixed(p.backend) || p.service.ClientsFollowProxyChecks()
}

func (r *registry) records(name string) []*Record {
	set := r.names[name]
	if set == nil {
		return nil
	}
	records := make([]*Record, 0, len(set.byAddress))
	for address, reg := range set.byAddress {
		records = append(records, &Record{Owner: Owner{Registry: name}, Address: address, Registration: new(*reg)})
	}
	if !set.fillingUntil.IsZero() {
		records = append(records, &Record{Owner: Owner{Registry: name}, Filling: true})
	}
	return records
}

// records may point into the pool's slices, because those are replaced and never edited.
func (p *pool) records() []*Record {
	byAddress := make(map[string]*Record, len(p.listing.instances)+1)
	recordOf := func(address string) *Record {
		if byAddress[address] == nil {
			byAddress[address] = &Record{Owner: Owner{Cluster: p.backend.Cluster}, Address: address}
		}
		return byAddress[address]
	}

	recordOf("").Pool = &poolState{Key: p.key, InForce: p.active, Provisional: p.served.Provisional}
	for i, endpoint := range p.served.Endpoints {
		recordOf(endpoint.Address).Served = &p.served.Endpoints[i]
	}
	if p.backend.Registry == "" {
		for i, instance := range p.listing.instances {
			recordOf(instance.Address).Listed = &p.listing.instances[i]
		}
	}
	for address, c := range p.checks {
		if !c.readiness.tried {
			continue
		}
		saved := &savedCheck{ID: c.id, Fault: c.unready()}
		if kept := p.kept[c]; kept != nil {
			saved.KeptSince = kept.since
		}
		recordOf(address).Check = saved
	}
	return slices.Collect(maps.Values(byAddress))
}

// Join returns the checkpoint that has the records of all the shards. It sorts the slice.
func Join(records []*Record) Checkpoint {
	slices.SortFunc(records, compareRecords)

	joined := Checkpoint{Registry: map[string][]Registration{}, Pools: map[string]*savedPool{}, Filling: map[string]bool{}}
	for _, r := range records {
		switch {
		case r.Owner == Owner{}:
			joined.ColdStartAt = r.ColdStartAt
		case r.Filling:
			joined.Filling[r.Registry] = true
		case r.Registration != nil:
			joined.Registry[r.Registry] = append(joined.Registry[r.Registry], *r.Registration)
		default:
			if joined.Pools[r.Cluster] == nil {
				joined.Pools[r.Cluster] = newSavedPool()
			}
			joined.Pools[r.Cluster].add(r)
		}
	}
	return joined
}

func newSavedPool() *savedPool {
	return &savedPool{Served: &spec.Pool{}, Faults: map[string]string{}, IDs: map[string]string{}, Kept: map[string]time.Time{}}
}

// add takes the records in order of address.
func (saved *savedPool) add(r *Record) {
	if r.Pool != nil {
		saved.Key = r.Pool.Key
		saved.InForce = r.Pool.InForce
		saved.Served.Provisional = r.Pool.Provisional
	}
	if r.Served != nil {
		saved.Served.Endpoints = append(saved.Served.Endpoints, *r.Served)
	}
	if r.Listed != nil {
		saved.Instances = append(saved.Instances, *r.Listed)
	}
	if r.Check != nil {
		saved.Faults[r.Address] = r.Check.Fault
		saved.IDs[r.Address] = r.Check.ID
		if !r.Check.KeptSince.IsZero() {
			saved.Kept[r.Address] = r.Check.KeptSince
		}
	}
}

// restore serves the saved endpoints. It takes the saved instances and results only if the backend's settings are still the same.
func (p *pool) restore(saved *savedPool) {
	p.served = saved.Served
	if key := cmp.Or(saved.Key, digest([]byte(saved.Settings))); key != p.key {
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
