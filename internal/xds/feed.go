package xds

import (
	"slices"
	"sync/atomic"

	cachev3 "github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	streamv3 "github.com/envoyproxy/go-control-plane/pkg/server/stream/v3"
)

// feed is one watch on the SnapshotCache, shared by all the streams of a group that ask for
// the same thing. A fleet thus costs the cache a few watches, and each response is encoded once.
type feed struct {
	topic
	names  []string // Sorted. An empty list asks for all resources.
	latest atomic.Pointer[payload]

	// The cache's lock guards the rest.
	streams      map[*stream]bool
	subscription streamv3.Subscription
	responses    chan cachev3.Response
	cancel       func()
}

// topic is what a stream asks for.
type topic struct {
	group  string
	typ    *resourceType
	digest uint64 // Of the resource names.
}

// joinFeed returns the feed for a topic. The feed wakes the stream at each change, until the matching leaveFeed.
func (c *Cache) joinFeed(s *stream, t topic, r *request) *feed {
	c.mu.Lock()
	defer c.mu.Unlock()

	f := c.feeds[t]
	if f == nil {
		names := slices.Sorted(slices.Values(r.names()))
		f = &feed{
			topic:        t,
			names:        names,
			streams:      map[*stream]bool{},
			subscription: streamv3.NewSotwSubscription(names, len(names) == 0),
			responses:    make(chan cachev3.Response, 1),
		}
		c.feeds[t] = f
		c.watch(f, "")
		c.collect(f)
	}
	f.streams[s] = true
	return f
}

func (c *Cache) leaveFeed(s *stream, f *feed) {
	if f == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(f.streams, s)
	if len(f.streams) == 0 {
		f.cancel()
		delete(c.feeds, f.topic)
	}
}

func (c *Cache) watch(f *feed, version string) {
	request := &cachev3.Request{Node: nodeOf(f.group), TypeUrl: f.typ.url, VersionInfo: version}
	f.cancel, _ = c.entries.CreateWatch(request, f.subscription, f.responses) // It fails only in the cache's ADS mode.
}

// collect makes the SnapshotCache's response a feed's latest payload, and watches for the next response.
// It reports whether there was a response.
func (c *Cache) collect(f *feed) bool {
	if len(f.responses) == 0 {
		return false
	}
	response := <-f.responses

	next := c.newPayload(f, response)
	f.latest.Store(next)
	f.subscription.SetReturnedResources(response.GetReturnedResources())
	c.watch(f, next.version)
	return true
}
