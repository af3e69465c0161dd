package discovery

import (
	"context"
	"errors"
	"time"

	"example.com/controlplane/internal/spec"
)

// firstChecksInterval is how often [Catalog.Refresh] looks whether the new instances have been checked.
const firstChecksInterval = 5 * time.Millisecond

// Lookup asks a source for its whole answer, and says when to ask again. Its calls never overlap.
type Lookup func(ctx context.Context) (instances []Instance, askAgainIn time.Duration, err error)

// poller lets a caller have a pool's next lookup run at once. The catalog's lock guards it.
type poller struct {
	wake     chan struct{}
	nextDone chan struct{} // It is closed when the next lookup to start has been reported.
}

func foundByName(backend spec.Backend) bool {
	return backend.DNS != "" || backend.SRV != "" || (len(backend.Static) > 0 && !backend.Literal())
}

// startPolling runs one lookup after another until the pool ends, so an older answer never replaces a newer one.
func (p *pool) startPolling(lookup Lookup) {
	p.poller = &poller{wake: make(chan struct{}, 1), nextDone: make(chan struct{})}
	go func() {
		for {
			done := p.beginLookup()
			instances, askAgainIn, err := lookup(p.ctx)
			p.report(instances, err)
			close(done)

			select {
			case <-p.ctx.Done():
				return
			case <-p.poller.wake:
			case <-time.After(askAgainIn):
			}
		}
	}()
}

// beginLookup returns the channel of all who have asked for a lookup so far.
func (p *pool) beginLookup() chan struct{} {
	p.catalog.mu.Lock()
	defer p.catalog.mu.Unlock()
	select {
	case <-p.poller.wake:
	default:
	}
	done := p.poller.nextDone
	p.poller.nextDone = make(chan struct{})
	return done
}

// requestLookup returns a channel that is closed when a lookup that starts after this call has been reported.
func (p *pool) requestLookup() <-chan struct{} {
	p.catalog.mu.Lock()
	defer p.catalog.mu.Unlock()
	select {
	case p.poller.wake <- struct{}{}:
	default:
	}
	return p.poller.nextDone
}

// NeedsRefresh reports whether a cluster's source may have changed unnoticed, because it tells nobody of its changes.
func (c *Catalog) NeedsRefresh(cluster string) bool { return c.polledPool(cluster) != nil }

// Refresh looks a cluster's names up again, and waits for the first check of each new instance, until ctx ends.
// The error says why the cluster's instances may not be those of this moment. They stay in service all the same.
func (c *Catalog) Refresh(ctx context.Context, cluster string) error {
	p := c.polledPool(cluster)
	if p == nil {
		return c.SourceError(cluster)
	}

	select {
	case <-p.requestLookup():
	case <-p.ctx.Done():
		return c.refreshReplacement(ctx, cluster)
	case <-ctx.Done():
		return errors.New("its DNS server did not answer in time")
	}
	if err := c.SourceError(cluster); err != nil {
		return err
	}

	for p.awaitsFirstChecks() {
		select {
		case <-ctx.Done():
			return nil // An instance that has no result is not ready.
		case <-time.After(firstChecksInterval):
		}
	}
	return nil
}

// refreshReplacement goes on with the pool that a new config has put in the place of the old one.
func (c *Catalog) refreshReplacement(ctx context.Context, cluster string) error {
	if c.ctx.Err() != nil {
		return errors.New("the server is stopping")
	}
	return c.Refresh(ctx, cluster)
}

func (c *Catalog) polledPool(cluster string) *pool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.pools[cluster]; p != nil && p.poller != nil {
		return p
	}
	return nil
}

// SourceError says why a cluster's instances are not the current answer of its DNS, Kubernetes or Nacos, or returns nil.
func (c *Catalog) SourceError(cluster string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.pools[cluster]; p != nil && p.backend.Registry == "" && p.listing.stale() {
		return errors.New(p.listing.cause)
	}
	return nil
}

func (p *pool) awaitsFirstChecks() bool {
	p.catalog.mu.Lock()
	defer p.catalog.mu.Unlock()
	p.catalog.updateDirtyPools() // This starts the checks.
	for _, c := range p.checks {
		if !c.readiness.tried {
			return p.ctx.Err() == nil
		}
	}
	return false
}
