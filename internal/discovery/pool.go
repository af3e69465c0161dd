package discovery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"

	"example.com/controlplane/internal/spec"
)

// pool follows the instances of one backend. A change to the backend's source or checks makes a new pool.
// The catalog's lock guards it.
type pool struct {
	catalog *Catalog
	service spec.Service
	backend spec.Backend
	key     string // See poolKey.
	ctx     context.Context
	stop    context.CancelFunc

	serviceName string
	backendName string

	listing listing
	poller  *poller           // Nil unless the backend is found by name.
	checks  map[string]*check // By address.
	// verdicts holds the results of the proxies' checks, by address: "" for a ready instance, or why it is not ready.
	verdicts    map[string]string
	proxyChecks proxyChecks

	// See unreachable.go.
	kept           map[*check]*keptInstance
	reachedAgainAt time.Time     // When the last outage ended.
	recheck        chan struct{} // A value makes one instance's next check run at once.

	// A pool becomes active once each check has a result and an instance is ready. Until then the cluster
	// keeps its earlier endpoints, so that a mistyped source or check never empties a live backend.
	active bool
	served *spec.Pool // What the proxies are given.
	ready  int        // How many instances could take traffic.
}

// poolKey is a digest of every setting that a pool's results depend on.
func poolKey(service spec.Service, backend spec.Backend) string {
	settings, _ := json.Marshal(append([]any{backend}, checkSettings(service)...)) // A config holds only what JSON can.
	return digest(settings)
}

// checkSettings returns the settings of a service that the checks of its instances depend on.
func checkSettings(service spec.Service) []any {
	if service.Health == nil {
		return nil
	}
	return []any{service.Health, service.Protocol, service.UpstreamTLS, service.Hosts[0]}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

func (c *Catalog) newPool(service spec.Service, backend spec.Backend, key string, replaced *pool) *pool {
	p := &pool{
		catalog: c,
		service: service,
		backend: backend,
		key:     key,
		checks:  map[string]*check{},
		kept:    map[*check]*keptInstance{},
		recheck: make(chan struct{}, 1),
		served:  &spec.Pool{Provisional: true},
	}
	p.ctx, p.stop = context.WithCancel(c.ctx)
	if replaced != nil {
		p.served = replaced.served
	} else if saved, ok := c.restored[backend.Cluster]; ok {
		p.restore(saved)
	}

	switch {
	case backend.Literal():
		p.listing = staticListing(backend.Static)
	case foundByName(backend) && c.NewLookup != nil:
		p.startPolling(c.NewLookup(backend))
	case backend.Registry == "":
		go c.Watch(p.ctx, backend, p.report) // Close does not wait for this goroutine, because a client library may hang.
	}
	c.markDirty(p)
	return p
}

// report is the pool's [Report].
func (p *pool) report(instances []Instance, err error) {
	c := p.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.ctx.Err() != nil {
		return
	}

	wasStale := p.listing.stale()
	if changed := p.listing.update(instances, err); !changed {
		return
	}
	c.markDirty(p)
	if !p.listing.suspectSince.IsZero() {
		c.suspects[p] = true
	}

	switch {
	case p.listing.stale() && !wasStale:
		c.Log.Warn("a source is stale; its last good set stays in service", "cluster", p.backend.Cluster, "cause", p.listing.cause)
	case !p.listing.stale() && wasStale:
		c.Log.Info("a source answers again", "cluster", p.backend.Cluster, "instances", len(p.listing.instances))
	}
}

// update works out what the pool serves: the ready and the kept instances of the best priority.
func (p *pool) update() {
	next := &spec.Pool{}
	if name := p.backend.Registry; name != "" {
		p.listing, next.Provisional = p.catalog.registry.list(name)
	}
	allChecked := p.syncChecks()

	priority := p.bestPriority()
	p.ready = 0
	for _, i := range p.listing.instances {
		if i.Priority != priority || !p.usable(i) {
			continue
		}
		next.Endpoints = append(next.Endpoints, spec.Endpoint{Address: i.Address, Weight: i.Weight})
		if p.unready(i) == "" && p.refusedByProxies(i) == "" {
			p.ready++
		}
	}

	if p.service.ClientsFollowProxyChecks() {
		p.proxyChecks.withhold(next.Endpoints, p.served.Endpoints)
	}

	if allChecked && len(next.Endpoints) > 0 {
		p.active = true
	}
	if !p.active {
		return
	}
	if next.Provisional != p.served.Provisional || !slices.Equal(next.Endpoints, p.served.Endpoints) {
		p.served = next
	}
}

// bestPriority returns the lowest priority that has a usable instance.
func (p *pool) bestPriority() uint16 {
	best := uint16(math.MaxUint16)
	for _, i := range p.listing.instances {
		if p.usable(i) {
			best = min(best, i.Priority)
		}
	}
	return best
}

// usable reports whether the proxies may be given an instance: it is ready, or it is kept.
func (p *pool) usable(i Instance) bool {
	isKept := p.kept[p.checks[i.Address]] != nil
	return p.unready(i) == "" || (isKept && i.Unready == "")
}

// unready says why an instance is not ready, or returns "".
func (p *pool) unready(i Instance) string {
	if check := p.checks[i.Address]; check != nil {
		return cmp.Or(i.Unready, check.unready())
	}
	return i.Unready
}

// refusedByProxies says why the proxies' own checks keep them from using an instance, or returns "".
func (p *pool) refusedByProxies(i Instance) string {
	verdict, reported := p.verdicts[i.Address]
	if p.service.CheckedBy(spec.ByProxy) && !reported {
		return "no proxy's admin has shown a check of it yet"
	}
	return verdict
}

// SetProxyChecks records the results of the proxies' checks of a cluster's instances, by address:
// "" for a ready instance, or why it is not ready.
func (c *Catalog) SetProxyChecks(cluster string, verdicts map[string]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.pools[cluster]; p != nil && p.service.CheckedBy(spec.ByProxy) && !maps.Equal(p.verdicts, verdicts) {
		p.verdicts = verdicts
		c.dirty[p] = true // Not markDirty: the results change no endpoint, so nobody needs to be woken.
	}
}
