package discovery

import (
	"maps"
	"slices"
	"time"

	"example.com/controlplane/internal/spec"
)

// maxProxySilence is how long the proxies may show no checks of a backend, before its gRPC clients stop waiting for them.
const maxProxySilence = 10 * time.Second

// proxyChecks is what the proxies' health checks mean for a backend's gRPC clients, which run no checks of their own.
type proxyChecks struct {
	passes      map[string]bool // By address, for the instances that were checked: whether some proxy finds it ready.
	silentSince time.Time       // Zero while some proxy shows its checks.
	absent      bool            // The silence has lasted for maxProxySilence.
}

// SetPassesForClients records, by cluster and address, whether each checked instance passes the check of some proxy.
// A cluster is missing if no proxy has shown it. One proxy that is cut off from an instance takes it from no client.
func (c *Catalog) SetPassesForClients(passes map[string]map[string]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for cluster, p := range c.pools {
		if !p.service.ClientsFollowProxyChecks() {
			continue
		}
		shown, isShown := passes[cluster]
		if changed := p.proxyChecks.record(shown, isShown); changed {
			c.markDirty(p)
		}
	}
}

// record takes the result of one poll of the proxies, and reports whether it is news.
func (c *proxyChecks) record(passes map[string]bool, isShown bool) bool {
	before := *c
	switch {
	case isShown:
		*c = proxyChecks{passes: passes}
	case c.silentSince.IsZero():
		c.silentSince = time.Now()
	default:
		c.absent = time.Since(c.silentSince) >= maxProxySilence
	}
	return c.absent != before.absent || !maps.Equal(c.passes, before.passes)
}

// withhold marks the endpoints that gRPC clients must not get. The previous endpoints are in order of address.
//
// An instance with no result yet keeps its mark, and a new one waits for its first result.
// That wait is given up where clients would have nothing else, or no proxy is there to end it.
func (c *proxyChecks) withhold(endpoints, previous []spec.Endpoint) {
	var waiting []int
	for i, e := range endpoints {
		if passes, checked := c.passes[e.Address]; checked {
			endpoints[i].Withheld = !passes
			continue
		}
		at, isKnown := slices.BinarySearchFunc(previous, e.Address, spec.Endpoint.CompareAddress)
		if !isKnown || previous[at].Withheld {
			endpoints[i].Withheld = true
			waiting = append(waiting, i)
		}
	}

	if c.absent || allWithheld(endpoints) {
		for _, i := range waiting {
			endpoints[i].Withheld = false
		}
	}
	if c.absent && allWithheld(endpoints) { // No proxy would say that an instance has recovered.
		for i := range endpoints {
			endpoints[i].Withheld = false
		}
	}
}

func allWithheld(endpoints []spec.Endpoint) bool {
	return !slices.ContainsFunc(endpoints, func(e spec.Endpoint) bool { return !e.Withheld })
}
