package control

import (
	"context"
	"sync/atomic"

	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/xds"
)

// Source is the leader's [xds.Source]. None of its methods takes the writer's lock, or does I/O.
type Source struct {
	cache        *xds.Cache
	tracker      *release.Tracker
	history      *history.History
	fleetMetrics *fleet.Metrics
	metrics      *Metrics

	proven atomic.Pointer[map[string]*snapshot.View]
}

var _ xds.Source = (*Source)(nil)

// Cache holds what the proxies are served.
func (s *Source) Cache() *xds.Cache { return s.cache }

// LeaseErr says why another replica may have taken over, or returns nil.
func (s *Source) LeaseErr() error { return s.history.LeaseErr() }

// Connect puts a proxy on the roster.
func (s *Source) Connect(proxy release.Proxy) (xds.Recorder, error) {
	stream, err := s.tracker.Connect(proxy)
	if err != nil {
		return nil, err
	}
	return stream, nil
}

// Notify passes on what a proxy says of its process.
func (s *Source) Notify(_ context.Context, notice release.Notice) error {
	return s.tracker.Notify(notice)
}

// Count adds a response or a reply to the server's metrics.
func (s *Source) Count(t snapshot.Type, event string) { s.metrics.xds.WithLabelValues(t, event).Inc() }

// Sink opens the stream of one node's metrics.
func (s *Source) Sink(ctx context.Context, group, id string) func(message []byte) error {
	return s.fleetMetrics.OpenSink(ctx, group, id)
}

// Measuring reports whether anyone has a use for the proxies' metrics now.
func (s *Source) Measuring() bool { return s.fleetMetrics.Wanted() }

// Proven returns the last of each view that proxies have accepted. The map is replaced, never changed.
func (s *Source) Proven() map[string]*snapshot.View {
	if proven := s.proven.Load(); proven != nil {
		return *proven
	}
	return nil
}
