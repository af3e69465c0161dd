package control

import (
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/xds"
)

var _ xds.Source = (*Controller)(nil)

// Cache holds what the proxies are served.
func (c *Controller) Cache() *xds.Cache { return c.cache }

// LeaseErr says why another replica may have taken over, or returns nil.
func (c *Controller) LeaseErr() error { return c.store.LeaseErr() }

// Connect puts a proxy on the roster.
func (c *Controller) Connect(proxy release.Proxy) (xds.Recorder, error) {
	stream, err := c.tracker.Connect(proxy)
	if err != nil {
		return nil, err
	}
	return stream, nil
}

// Count adds a response or a reply to the metrics.
func (c *Controller) Count(t snapshot.Type, event string) {
	c.metrics.xds.WithLabelValues(t, event).Inc()
}

// Proven returns the last of each view that proxies have accepted. The map is replaced, never changed.
func (c *Controller) Proven() map[string]*snapshot.View { return *c.proven.Load() }
