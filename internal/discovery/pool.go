package discovery

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"

	"example.com/controlplane/internal/spec"
)

// pool follows one backend, under one source and one set of checks. The catalog's lock guards it.
type pool struct {
	catalog *Catalog
	service spec.Service
	backend spec.Backend
	key     string
	ctx     context.Context
	stop    context.CancelFunc

	listing listing
	checks  map[string]*check // By address.
	// verdicts holds what the proxies' checks say, by address: "" or why not.
	verdicts map[string]string

	// A pool takes over once its checks are in and it has an instance to offer.
	// Until then its cluster keeps what it had, so that a mistyped source or
	// check never empties a live backend.
	inForce bool
	served  *spec.Pool
	ready   int
}

// keyOf is all that a pool's findings depend on.
func keyOf(service spec.Service, backend spec.Backend) string {
	parts := []any{backend}
	if service.Health != nil {
		parts = append(parts, service.Health, service.Protocol, service.UpstreamTLS, service.Hosts[0])
	}
	key, _ := json.Marshal(parts) // A config holds only what JSON can.
	return string(key)
}

func (c *Catalog) newPool(service spec.Service, backend spec.Backend, key string, replaced *pool) *pool {
	p := &pool{catalog: c, service: service, backend: backend, key: key, checks: map[string]*check{}, served: &spec.Pool{Provisional: true}}
	p.ctx, p.stop = context.WithCancel(c.ctx)
	if replaced != nil {
		p.served = replaced.served
	} else if saved, ok := c.restored[backend.Cluster]; ok {
		p.restore(saved)
	}
	switch {
	case backend.Literal():
		instances := make([]Instance, len(backend.Static))
		for i, address := range backend.Static {
			instances[i] = Instance{Address: address, Weight: 1}
		}
		p.listing = listing{instances: slices.SortedFunc(slices.Values(instances), byAddress), known: true}
	case backend.Registry == "":
		go c.Watch(p.ctx, backend, p.report) // Not waited for: a client library may hang.
	}
	c.touch(p)
	return p
}

func (p *pool) report(instances []Instance, err error) {
	c := p.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	wasStale := !p.listing.staleSince.IsZero()
	if p.ctx.Err() != nil || !p.listing.take(instances, err) {
		return
	}
	c.touch(p)
	if isStale := !p.listing.staleSince.IsZero(); isStale && !wasStale {
		c.Log.Warn("a source is stale; its last good set stays in service", "cluster", p.backend.Cluster, "cause", p.listing.cause)
	} else if wasStale && !isStale {
		c.Log.Info("a source answers again", "cluster", p.backend.Cluster, "instances", len(p.listing.instances))
	}
}

// update works out what the pool serves.
func (p *pool) update() {
	next := &spec.Pool{}
	if name := p.backend.Registry; name != "" {
		p.listing, next.Provisional = p.catalog.registry.list(name)
	}
	checked := p.syncChecks()
	best := uint16(math.MaxUint16)
	for _, i := range p.listing.instances {
		if p.unready(i) == "" {
			best = min(best, i.Priority)
		}
	}
	p.ready = 0
	for _, i := range p.listing.instances {
		if i.Priority != best || p.unready(i) != "" {
			continue
		}
		next.Endpoints = append(next.Endpoints, spec.Endpoint{Address: i.Address, Weight: i.Weight})
		if p.refusedByProxies(i) == "" {
			p.ready++
		}
	}
	p.inForce = p.inForce || checked && len(next.Endpoints) > 0
	if p.inForce && (next.Provisional != p.served.Provisional || !slices.Equal(next.Endpoints, p.served.Endpoints)) {
		p.served = next
	}
}

// unready says why the proxies are not given an instance, or returns "".
func (p *pool) unready(i Instance) string {
	if check := p.checks[i.Address]; check != nil {
		return cmp.Or(i.Unready, check.unready())
	}
	return i.Unready
}

// refusedByProxies says why the proxies, which have an instance, would not use it.
func (p *pool) refusedByProxies(i Instance) string {
	verdict, heard := p.verdicts[i.Address]
	if p.service.CheckedBy(spec.ByProxy) && !heard {
		return "no proxy's admin has shown a check of it yet"
	}
	return verdict
}

// SetProxyChecks records what the proxies' checks say of a cluster's instances, by address: "" or why it is not ready.
func (c *Catalog) SetProxyChecks(cluster string, verdicts map[string]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.pools[cluster]; p != nil && p.service.CheckedBy(spec.ByProxy) {
		p.verdicts, c.dirty[p] = verdicts, true // They change no endpoint, so nobody is woken.
	}
}
