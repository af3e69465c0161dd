package xds

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	cachev3 "github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"example.com/controlplane/internal/snapshot"
)

// Cache holds what is served. It wraps go-control-plane's SnapshotCache, which has an entry for each group that has a stream.
// Here the gRPC clients of a group count as a group of their own: see [release.Proxy.View].
type Cache struct {
	entries cachev3.SnapshotCache
	set     atomic.Pointer[snapshot.Set] // Nil until the first set is published.

	mu           sync.Mutex
	streams      map[string]int // How many are open, by group.
	feeds        map[topic]*feed
	encodedCache map[encodedKey]*encodedVersion
	replaced     chan struct{} // Closed when the next set is published.
}

type encodedKey struct {
	typ     *resourceType
	version snapshot.Version
}

// encodedVersion is one version of one type in the current set. All groups that have this version share it.
type encodedVersion struct {
	cachev3.Resources
	body mem.SliceBuffer // The encoded response with all the resources, or nil until a feed has needed it.
}

// byGroup makes the SnapshotCache keep one entry for each group, not for each node.
type byGroup struct{}

func (byGroup) ID(node *corev3.Node) string { return node.GetCluster() }

func nodeOf(group string) *corev3.Node { return &corev3.Node{Cluster: group} }

// NewCache returns a cache that has nothing to serve yet.
func NewCache() *Cache {
	// In its ADS mode, the SnapshotCache never answers a proxy that names only some of the resources.
	const adsMode = false
	return &Cache{
		entries:  cachev3.NewSnapshotCache(adsMode, byGroup{}, nil),
		streams:  map[string]int{},
		feeds:    map[topic]*feed{},
		replaced: make(chan struct{}),
	}
}

// Set returns what is being served, or nil, and a channel that is closed when that is replaced.
func (c *Cache) Set() (*snapshot.Set, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.set.Load(), c.replaced
}

// Streams counts the proxies' streams.
func (c *Cache) Streams() (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, streams := range c.streams {
		count += streams
	}
	return count
}

// Publish makes set what every proxy is served.
func (c *Cache) Publish(set *snapshot.Set) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.set.Swap(set)
	ownershipChanged := last != nil && !last.Ownership.Equal(set.Ownership) // That may end the hold of a stream.
	close(c.replaced)
	c.replaced = make(chan struct{})

	previous := c.encodedCache
	c.encodedCache = map[encodedKey]*encodedVersion{}
	for group := range c.streams {
		c.setSnapshot(group, previous)
	}

	// Every feed is updated before any stream is woken, so that a woken stream finds all types of the new set.
	var due []*stream
	for _, f := range c.feeds {
		if c.collect(f) || ownershipChanged {
			due = slices.AppendSeq(due, maps.Keys(f.streams))
		}
	}
	go wakeInBatches(due)
}

// wakeInBatches lets each batch of streams write before it wakes the next. After a small message, gRPC's writer
// yields while it holds a buffer of 32 KB. If a whole fleet were woken at once, every connection would hold one.
func wakeInBatches(streams []*stream) {
	const batchSize = 128
	for batch := range slices.Chunk(streams, batchSize) {
		for _, s := range batch {
			s.wake()
		}
		runtime.Gosched()
	}
}

// enterGroup counts a group's new stream, and makes sure that the group has an entry until the matching leaveGroup.
func (c *Cache) enterGroup(group string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.streams[group] == 0 && len(c.streams) >= maxGroups {
		return fmt.Errorf("proxies of %d groups are connected, which is the limit", maxGroups)
	}
	if c.set.Load() != nil && c.streams[group] == 0 {
		c.setSnapshot(group, nil)
	}
	c.streams[group]++
	return nil
}

func (c *Cache) leaveGroup(group string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.streams[group]--
	if c.streams[group] == 0 {
		delete(c.streams, group)
		c.entries.ClearSnapshot(group)
	}
}

// setSnapshot gives a group's entry the current set. A version that is in reusable is not encoded again.
func (c *Cache) setSnapshot(group string, reusable map[encodedKey]*encodedVersion) {
	var entry cachev3.Snapshot
	for i := range resourceTypes {
		typ := &resourceTypes[i]
		resources := c.set.Load().View(group).Types[typ.name]
		key := encodedKey{typ: typ, version: resources.Version}

		encoded := cmp.Or(c.encodedCache[key], reusable[key])
		if encoded == nil {
			encoded = &encodedVersion{Resources: cacheResources(resources, typ.blank)}
		}
		c.encodedCache[key] = encoded
		entry.Resources[cachev3.GetResponseType(typ.url)] = encoded.Resources
	}
	_ = c.entries.SetSnapshot(context.Background(), group, &entry) // It fails only when its context ends.
}

// cacheResources converts resources for the SnapshotCache. They are encoded already, so each one's bytes go into
// the unknown fields of an empty message. When the library marshals that message, it only copies the bytes.
func cacheResources(resources *snapshot.Resources, blank proto.Message) cachev3.Resources {
	items := make(map[string]types.ResourceWithTTL, len(resources.Items))
	for _, item := range resources.Items {
		message := blank.ProtoReflect().New()
		message.SetUnknown(item.Encoded)
		items[item.Name] = types.ResourceWithTTL{Resource: message.Interface()}
	}
	return cachev3.Resources{Version: resources.Version.String(), Items: items}
}
