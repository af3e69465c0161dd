package control

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
	"example.com/controlplane/internal/verify"
)

const (
	// A lone change goes out at once. However many follow, the proxies get this many pushes a second.
	pushRate, pushBurst = 5, 5
	checkpointInterval  = time.Second
)

func (c *Controller) openCatalog(options discovery.Options) error {
	var saved discovery.Checkpoint
	if err := c.optional(endpointsKey, &saved); err != nil {
		return err
	}
	options.Log, options.ExpiryPaused = c.log, func() bool { return c.LeaseErr() != nil }
	options.Check = func(ctx context.Context, service spec.Service, address string, liveness bool) error {
		if liveness {
			return c.instance(service, address).Alive(ctx)
		}
		return c.instance(service, address).Ready(ctx)
	}
	c.catalog = discovery.Open(options, saved)
	return nil
}

func (c *Controller) instance(service spec.Service, address string) verify.Instance {
	i := verify.Instance{Address: address, Service: service}
	if tls := service.UpstreamTLS; tls != nil {
		i.Client = c.head.Load().secrets[spec.Files{Cert: tls.Cert, Key: tls.Key}]
	}
	return i
}

// pushEndpoints publishes each change of the endpoints, until ctx ends.
func (c *Controller) pushEndpoints(ctx context.Context) {
	var again <-chan time.Time
	for limit := rate.NewLimiter(pushRate, pushBurst); limit.Wait(ctx) == nil; {
		select {
		case <-ctx.Done():
			return
		case <-c.catalog.Changed():
		case <-again:
		}
		c.mu.Lock()
		if again = nil; c.freshHead().poolsAt != c.catalog.Revision() && c.replicated {
			again = time.After(checkpointInterval) // They may not have been stored.
		}
		c.mu.Unlock()
	}
}

// freshHead publishes the endpoints as they are now, with no
// release, and returns the head. The caller holds the lock.
func (c *Controller) freshHead() *head {
	h := c.head.Load()
	if h.config == nil {
		return h
	}
	next := *h
	next.pools, next.poolsAt = c.catalog.Endpoints()
	if next.set = h.set.Refresh(next.pools); next.set != h.set {
		if c.share() != nil {
			return h // The loop that keeps the checkpoints logs why.
		}
		next.adopt(h.recent[1:])
		// Their first change in a generation is stored. Otherwise endpoints that came back to what they were would, after a restart, get their old version.
		if !next.sameGenerations(h) && c.commit(&next, store.Batch{}) != nil && c.replicated {
			return h
		}
	}
	c.publish(&next)
	return &next
}

func (c *Controller) keepCheckpoints(ctx context.Context) {
	report := c.reporter("cannot store the endpoints")
	every(ctx, checkpointInterval, func() { report(c.checkpoint()) })
}

// share stores the endpoints so far, if another replica may have to go on from them.
func (c *Controller) share() error {
	if !c.replicated {
		return nil
	}
	return c.checkpoint()
}

// checkpoint makes the endpoints so far durable. Callers that come together share one write.
func (c *Controller) checkpoint() error {
	c.checkpointing.Lock()
	defer c.checkpointing.Unlock()
	saved, revision := c.catalog.Checkpoint(c.checkpointed.Load())
	if saved == nil {
		return nil
	}
	if err := c.store.Put(map[string]any{endpointsKey: saved}); err != nil {
		c.metrics.storeErrors.Inc()
		return err
	}
	c.checkpointed.Store(revision)
	return nil
}
