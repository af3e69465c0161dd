package release

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unique"
)

const (
	// MaxProxies is the most that the roster holds, connected or not.
	MaxProxies = 100_000
	// maxStreamsPerID leaves a gRPC client a stream for each service that it calls.
	maxStreamsPerID = 1000
)

// Proxy is an entry of the roster.
type Proxy struct {
	ID       string   `json:"id"`
	Group    string   `json:"group"`
	Address  string   `json:"address" doc:"The IP that its xDS connection comes from."`
	Agent    string   `json:"agent,omitempty" doc:"What it says it is."`
	Client   bool     `json:"grpc_client,omitempty" doc:"It is a proxyless gRPC client."`
	Services []string `json:"services,omitempty" doc:"Those that a gRPC client calls."`
	Sink     bool     `json:"sink,omitempty" doc:"Its bootstrap makes it send its figures."`
	Process  string   `json:"process,omitempty" doc:"The name that controlplane envoy gave to its newest process."`

	OtherStore string `json:"other_store,omitempty" doc:"It has the config of this other store, and is sent nothing until that is adopted."`
	// Returning is true if a stream's first request names a version, so that its process is not a new one.
	Returning bool `json:"-"`
}

// node is the tracker's record of one proxy. The tracker's lock guards it.
type node struct {
	Proxy
	since       time.Time // When it last connected, or was lost.
	connectedAt time.Time // When its newest stream opened.
	joinedAt    time.Time // When it came onto the roster as a process that had just started, or zero.
	streams     []*Stream // The open streams.
	closed      *Stream   // The stream that closed last, while none is open.
	endpoints   *Response // The last endpoints that it has ACKed since the server started.

	paused time.Duration // How long the server has been paused since the proxy was lost.

	// Its newest row, and the generation of that row's release. See [trackedRelease.rowOf].
	row           *Row
	rowGeneration uint64
}

// Errors that callers tell apart.
var (
	ErrUnknownProxy = errors.New("no such proxy")
	ErrConnected    = errors.New("the proxy is connected")
)

// Connect puts a proxy on the roster, and returns the record of its new stream.
// Two streams can share an id, and then each must answer.
func (t *Tracker) Connect(proxy Proxy) (*Stream, error) {
	t.mu.Lock()
	defer t.mu.Unlock()

	// Each event looks up the proxy's group. If all proxies share one copy of the name, that copy stays in the CPU's cache.
	proxy.Group = unique.Make(proxy.Group).Value()
	returning := proxy.Returning
	proxy.Returning = false // It describes the stream, and is no part of the roster.
	n, err := t.admit(proxy)
	if err != nil {
		return nil, err
	}

	if n.View() == proxy.View() {
		proxy.Services = n.Services // A gRPC client keeps its services until it says which it calls now.
	}
	if !reflect.DeepEqual(n.Proxy, proxy) { // The roster is stored whole, so a plain reconnect should not cause a save.
		t.rosterRevision++
	}
	if len(n.streams) == 0 {
		t.connected++
	}

	before := n.Proxy
	n.Proxy = proxy
	stream := newStream(t, n)
	stream.otherStore = proxy.OtherStore
	n.since = now()
	n.connectedAt = n.since
	if before.ID == "" && !returning {
		n.joinedAt = n.since
	}
	n.closed = nil
	n.streams = append(n.streams, stream)
	n.OtherStore = n.heldFrom()
	t.lastEvent = n.since
	t.countNewStream(n, before, returning)

	for _, tr := range t.releases {
		tr.join(n)
	}
	return stream, nil
}

// admit returns the node that a proxy's new stream belongs to, or says why the stream is refused.
func (t *Tracker) admit(proxy Proxy) (*node, error) {
	n := t.nodes[proxy.ID]
	switch {
	case n == nil:
		if !t.makeRoom() {
			return nil, fmt.Errorf("%d proxies are connected, which is the limit", t.capacity)
		}
		n = &node{}
		t.nodes[proxy.ID] = n
	case len(n.streams) > 0 && n.View() != proxy.View():
		return nil, errors.New("a proxy of another group or kind is connected under this id; give each proxy its own")
	case len(n.streams) >= maxStreamsPerID:
		return nil, fmt.Errorf("%d streams share this id, which is the limit; give each proxy its own", maxStreamsPerID)
	}
	return n, nil
}

// makeRoom reports whether the roster can take one more proxy. A full roster drops up to 1% of its entries,
// those that have been lost longest, so that ids which never return cannot lock a new proxy out.
func (t *Tracker) makeRoom() bool {
	if len(t.nodes) < t.capacity {
		return true
	}
	if t.connected == len(t.nodes) {
		return false
	}

	var lost []*node
	for _, n := range t.nodes {
		if len(n.streams) == 0 {
			lost = append(lost, n)
		}
	}
	slices.SortFunc(lost, func(a, b *node) int { return a.since.Compare(b.since) })
	for _, n := range lost[:min(len(lost), 1+t.capacity/100)] {
		t.remove(n.ID, "it was disconnected, and the roster was full")
	}
	return true
}

// Close records the end of the stream.
func (s *Stream) Close() {
	t, n := s.tracker, s.node
	t.mu.Lock()
	defer t.mu.Unlock()
	n.streams = slices.DeleteFunc(n.streams, func(other *Stream) bool { return other == s })
	n.OtherStore = n.heldFrom()
	t.lastEvent = now()
	t.countClosedStream(s)
	if len(n.streams) == 0 {
		n.since = t.lastEvent
		n.paused = 0
		n.closed = s
		t.connected--
	} else if newest := n.streams[len(n.streams)-1]; n.Address != newest.address || n.Process != newest.process {
		n.Address = newest.address // The entry stands for a process that is connected.
		n.Process = newest.process
		t.rosterRevision++
	}
	if t.stopped {
		return // The server is hanging up, which says nothing about the proxy.
	}
	for _, tr := range t.releases {
		tr.observe(n, true)
	}
	if len(n.streams) == 0 && s.retired {
		t.removeAsStray(n, retiredByOperator)
	}
}

// Forget takes a lost proxy off the roster, so that no release waits for it. It also drops the strays of the id.
func (t *Tracker) Forget(id string) error {
	t.mu.Lock()
	defer t.mu.Unlock()

	hadStrays := false
	for _, count := range t.counts[id] {
		hadStrays = t.resetCount(count) || hadStrays
	}

	n := t.nodes[id]
	switch {
	case n != nil && len(n.streams) == 0:
		t.remove(id, "an operator took it off the roster")
	case hadStrays:
	case n == nil:
		return ErrUnknownProxy
	default:
		return ErrConnected
	}
	return nil
}

func (t *Tracker) remove(id, why string) {
	delete(t.nodes, id)
	t.lastEvent = now()
	t.rosterRevision++
	for _, tr := range t.releases {
		tr.leave(id, why)
	}
}
