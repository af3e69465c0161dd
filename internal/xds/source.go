package xds

import (
	"context"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
)

// Source is where a server gets what it serves, and reports what it learns:
// the controller, or on another replica the link to that.
type Source interface {
	Cache() *Cache
	// LeaseErr says why the cache may be behind what another replica has served, or returns nil.
	LeaseErr() error
	// Connect puts a proxy on the roster. If LeaseErr is nil afterwards, the cache has all that was published before.
	Connect(release.Proxy) (Recorder, error)
	// Count is told of each response ("sent") and reply ("acked", "nacked").
	Count(t snapshot.Type, event string)
	// Sink opens the stream of one node's figures, which ends with ctx.
	// What it returns takes each StreamMetricsMessage, still encoded.
	Sink(ctx context.Context, group, node string) (record func(message []byte) error)
	// Proven returns, by name, the last of each view that is safe to keep a copy of.
	Proven() map[string]*snapshot.View
}

// Recorder takes what one stream was sent, and what it replied. A [release.Stream] is one.
type Recorder interface {
	Sent(release.Response)
	Held(reason string)
	Acked(typ string)
	Nacked(typ, text string)
	Asks(typ string, names []string)
	Spared() (clusters []string, known bool)
	Close()
}

// NopRecorder is the evidence of a stream that nobody judges.
var NopRecorder Recorder = nopRecorder{}

type nopRecorder struct{}

func (nopRecorder) Sent(release.Response)    {}
func (nopRecorder) Held(string)              {}
func (nopRecorder) Acked(string)             {}
func (nopRecorder) Nacked(_, _ string)       {}
func (nopRecorder) Asks(string, []string)    {}
func (nopRecorder) Spared() ([]string, bool) { return nil, false }
func (nopRecorder) Close()                   {}

// Copy returns a source that serves a cache, and reports to nobody.
func Copy(cache *Cache) Source { return copied{cache} }

type copied struct{ cache *Cache }

func (c copied) Cache() *Cache                         { return c.cache }
func (copied) LeaseErr() error                         { return nil }
func (copied) Connect(release.Proxy) (Recorder, error) { return NopRecorder, nil }
func (copied) Count(snapshot.Type, string)             {}
func (copied) Proven() map[string]*snapshot.View       { return nil }
func (copied) Sink(context.Context, string, string) func([]byte) error {
	return func([]byte) error { return nil }
}

// use is the time in which a server has one source.
type use struct {
	Source
	over context.Context
	end  context.CancelFunc
}

// Use serves from a source from now on. It hangs up on every client, so that each starts afresh, here or on another replica.
func (s *Server) Use(source Source) {
	next := &use{Source: source}
	next.over, next.end = context.WithCancel(context.Background())
	if last := s.use.Swap(next); last != nil {
		last.end()
	}
}

// begin returns the source for a client's call, and a context that ends no later than its use.
func (s *Server) begin(call context.Context) (Source, context.Context, context.CancelCauseFunc) {
	ctx, hangUp := context.WithCancelCause(call)
	u := s.use.Load()
	forget := context.AfterFunc(u.over, func() { hangUp(status.Error(codes.Unavailable, "the replicas have changed; connect again")) })
	return u.Source, ctx, func(cause error) { forget(); hangUp(cause) }
}

// refuseBackwards sends a returning proxy on to another replica if what it has may be newer than what it would get.
func (s *stream) refuseBackwards(t snapshot.Type, has string) error {
	set := s.cache.set.Load()
	if s.doubt == nil || has == "" || set == nil {
		return nil
	}
	own := set.View(s.view).Types[t].Version
	number, _, _ := strings.Cut(strings.TrimPrefix(has, "v"), "-")
	if generation, _ := strconv.ParseUint(number, 10, 64); has == own.String() || generation < own.Generation {
		return nil
	}
	return status.Errorf(codes.Unavailable, "this replica has %s %s, which may be older than the proxy's: %v", t, own, s.doubt)
}
