package xds

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	cachev3 "github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"example.com/controlplane/internal/snapshot"
)

// payload is the content of a response, shared by all streams of a feed. Only its caches change.
type payload struct {
	version     string
	resources   *snapshot.Resources // All that the version has.
	names       []string            // The names that were asked for. Some may not exist.
	complete    bool                // The body has every resource of the version.
	provisional []string            // The clusters in the body whose endpoints are provisional.
	body        mem.SliceBuffer     // A DiscoveryResponse that lacks only its nonce.

	ready atomic.Pointer[clusterState] // For routes: the last state that was found to have all their clusters.
	diffs sync.Map                     // For endpoints: the results of [payload.diffBody], by the earlier version.

	hiderOnce sync.Once
	hider     *strings.Replacer // For [payload.hideSecrets].
}

// hideSecrets removes the payload's secrets from a proxy's NACK, which every reader of the API can see.
func (p *payload) hideSecrets(text string, typ *resourceType) string {
	p.hiderOnce.Do(func() { p.hider = p.resources.SecretHider(typ.blank) })
	return p.hider.Replace(text)
}

// contains reports whether the body has a resource. A nil payload has none.
func (p *payload) contains(name string) bool {
	if p == nil {
		return false
	}
	if _, asked := slices.BinarySearch(p.names, name); !asked && !p.complete {
		return false
	}
	_, ok := p.resources.Find(name)
	return ok
}

// diffBody returns a body with only the endpoints that differ from an earlier payload for the same names.
// A proxy keeps the endpoints that a response leaves out, so a change to one instance does not send them all.
func (p *payload) diffBody(earlier *payload) mem.SliceBuffer {
	if body, ok := p.diffs.Load(earlier.version); ok {
		return body.(mem.SliceBuffer)
	}

	response := &discoveryv3.DiscoveryResponse{VersionInfo: p.version, TypeUrl: resourceTypes[eds].url}
	for _, item := range p.resources.Items {
		old, _ := earlier.resources.Find(item.Name)
		if !bytes.Equal(old.Encoded, item.Encoded) && p.contains(item.Name) {
			response.Resources = append(response.Resources, &anypb.Any{TypeUrl: response.TypeUrl, Value: item.Encoded})
		}
	}

	body := p.body // If nothing differs, the whole body is sent.
	if len(response.Resources) > 0 {
		body = encode(response)
	}
	p.diffs.Store(earlier.version, body)
	return body
}

func (c *Cache) newPayload(f *feed, response cachev3.Response) *payload {
	resources := c.set.Load().View(f.group).Types[f.typ.name]
	encoded := c.encodedCache[encodedKey{typ: f.typ, version: resources.Version}]
	p := &payload{
		version:   encoded.Version,
		resources: resources,
		names:     f.names,
		complete:  len(response.GetReturnedResources()) == len(resources.Items),
	}

	// A complete body is the same for every feed, so it is encoded only once.
	if p.complete && encoded.body != nil {
		p.body = encoded.body
	} else {
		message, _ := response.GetDiscoveryResponse() // It cannot fail, because it only copies bytes.
		p.body = encode(message)
	}
	if p.complete {
		encoded.body = p.body
	}

	for _, item := range resources.Items {
		if item.Provisional && p.contains(item.Name) {
			p.provisional = append(p.provisional, item.Name)
		}
	}
	return p
}

func encode(response *discoveryv3.DiscoveryResponse) mem.SliceBuffer {
	encoded, _ := proto.Marshal(response) // Only text that is not UTF-8 fails.
	return encoded
}
