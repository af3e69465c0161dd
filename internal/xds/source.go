package xds

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
)

// Source is where a server gets what it serves, and where it reports what the proxies reply.
// On the leader that is the controller, and on a follower the link to the leader.
type Source interface {
	Cache() *Cache
	// LeaseErr says why the cache may be behind what another replica has served, or returns nil.
	LeaseErr() error
	// Connect puts a proxy on the roster. If LeaseErr is nil afterwards, the cache has every set that was published before the call.
	Connect(release.Proxy) (Recorder, error)
	// Notify returns once the roster has taken what a proxy says of its process: see [release.Tracker.Notify].
	Notify(context.Context, release.Notice) error
	// Count is called for each response ("sent") and reply ("acked", "nacked").
	Count(t snapshot.Type, event string)
	// Sink opens the stream of one node's metrics, which ends with ctx.
	// The function that it returns takes each StreamMetricsMessage, still encoded.
	Sink(ctx context.Context, group, node string) (record func(message []byte) error)
	// Proven returns, by name, the latest version of each view that is safe for a standby to keep.
	Proven() map[string]*snapshot.View
}

// Recorder records what one stream was sent, and what it replied. [release.Stream] implements it, and describes each method.
type Recorder interface {
	Sent(release.Response)
	Held(reason string)
	HeldFrom(store string)
	Acked(typ string)
	Nacked(typ, text string)
	Asks(typ string, names []string)
	// Spared is [release.Stream.Spared]: the clusters for which the proxy keeps the endpoints that an earlier server gave it.
	Spared() (clusters []string, known bool)
	Close()
}

// NopRecorder records nothing. It is for a stream that no release waits for.
var NopRecorder Recorder = nopRecorder{}

type nopRecorder struct{}

func (nopRecorder) Sent(release.Response) {}

func (nopRecorder) Held(string) {}

func (nopRecorder) HeldFrom(string) {}

func (nopRecorder) Acked(string) {}

func (nopRecorder) Nacked(_, _ string) {}

func (nopRecorder) Asks(string, []string) {}

func (nopRecorder) Spared() ([]string, bool) { return nil, false }

func (nopRecorder) Close() {}

// Copy returns a source that serves a cache, and reports to nobody.
func Copy(cache *Cache) Source { return cacheOnly{cache} }

type cacheOnly struct{ cache *Cache }

func (c cacheOnly) Cache() *Cache { return c.cache }

func (cacheOnly) LeaseErr() error { return nil }

func (cacheOnly) Connect(release.Proxy) (Recorder, error) { return NopRecorder, nil }

func (cacheOnly) Notify(context.Context, release.Notice) error {
	return errors.New("a standby has no roster")
}

func (cacheOnly) Count(snapshot.Type, string) {}

func (cacheOnly) Proven() map[string]*snapshot.View { return nil }

func (cacheOnly) Sink(context.Context, string, string) func([]byte) error {
	return func([]byte) error { return nil }
}

// activeSource is the source that a server uses now.
type activeSource struct {
	Source
	ctx    context.Context // Ends when the next source replaces this one.
	cancel context.CancelFunc
}

// Use serves from a source from now on. It hangs up on every client, so that each starts afresh, here or on another replica.
func (s *Server) Use(source Source) {
	next := &activeSource{Source: source}
	next.ctx, next.cancel = context.WithCancel(context.Background())
	if previous := s.active.Swap(next); previous != nil {
		previous.cancel()
	}
}

// beginCall returns the source for a client's call, a context that ends when
// that source is replaced, and a function that hangs up on the client.
func (s *Server) beginCall(call context.Context) (Source, context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(call)
	active := s.active.Load()
	stopWatching := context.AfterFunc(active.ctx, func() {
		cancel(status.Error(codes.Unavailable, "the replicas have changed; connect again"))
	})
	hangUp := func(cause error) {
		stopWatching()
		cancel(cause)
	}
	return active.Source, ctx, hangUp
}
