package release

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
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
}

// Node is how a proxy stands now.
type Node struct {
	Proxy
	Connected bool                `json:"connected"`
	InSync    bool                `json:"in_sync" doc:"It has ACKed the current version of every type."`
	Since     time.Time           `json:"since" doc:"When it connected, or was lost."`
	Streams   int                 `json:"streams" doc:"More than one means a restart in progress, or proxies that share an id."`
	Types     map[string]Exchange `json:"types"`
	Problem   string              `json:"problem,omitempty" doc:"Why it is served nothing."`
}

type node struct {
	Proxy
	since     time.Time
	streams   []*Stream // The open ones.
	closed    *Stream   // The one that closed last.
	endpoints *Response // The last that it has ACKed since the server started.
	row       *Row      // The last that it was given,
	rowIn     uint64    // in this generation.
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
	// Each event looks its group up, and one shared string stays in the CPU's cache.
	proxy.Group = unique.Make(proxy.Group).Value()
	n := t.nodes[proxy.ID]
	switch {
	case n == nil && !t.makeRoom():
		return nil, fmt.Errorf("%d proxies are connected, which is the limit", t.capacity)
	case n == nil:
		n = &node{}
		t.nodes[proxy.ID] = n
	case len(n.streams) > 0 && n.View() != proxy.View():
		return nil, errors.New("a proxy of another group or kind is connected under this id; give each proxy its own")
	case len(n.streams) >= maxStreamsPerID:
		return nil, fmt.Errorf("%d streams share this id, which is the limit; give each proxy its own", maxStreamsPerID)
	}
	if n.View() == proxy.View() {
		proxy.Services = n.Services // Until it says what it calls now.
	}
	stream := &Stream{tracker: t, node: n}
	for i := range stream.flows {
		stream.flows[i] = flow{last: never, acked: never}
	}
	if !reflect.DeepEqual(n.Proxy, proxy) { // The roster is stored whole, and a mere reconnect should not cause that.
		t.rosterRevision++
	}
	if len(n.streams) == 0 {
		t.connected++
	}
	n.Proxy, n.since, n.closed, n.streams = proxy, now(), nil, append(n.streams, stream)
	t.heard = n.since
	for _, tr := range t.releases {
		tr.join(n)
	}
	return stream, nil
}

// makeRoom reports whether the roster can take one more. A full one drops the hundredth
// that has been lost longest, so that ids which never return cannot lock a new proxy out.
func (t *Tracker) makeRoom() bool {
	if len(t.nodes) < t.capacity || t.connected == len(t.nodes) {
		return len(t.nodes) < t.capacity
	}
	lost := slices.DeleteFunc(slices.Collect(maps.Values(t.nodes)), func(n *node) bool { return len(n.streams) > 0 })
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
	if t.heard = now(); len(n.streams) == 0 {
		n.since, n.closed = t.heard, s
		t.connected--
	}
	if t.stopped {
		return // The server is hanging up, which says nothing about the proxy.
	}
	for _, tr := range t.releases {
		tr.observe(n, true)
	}
}

// Forget takes a lost proxy off the roster, so that no release waits for it.
func (t *Tracker) Forget(id string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch n := t.nodes[id]; {
	case n == nil:
		return ErrUnknownProxy
	case len(n.streams) > 0:
		return ErrConnected
	}
	t.remove(id, "an operator took it off the roster")
	return nil
}

func (t *Tracker) remove(id, why string) {
	delete(t.nodes, id)
	t.heard = now()
	t.rosterRevision++
	for _, tr := range t.releases {
		tr.leave(id, why)
	}
}

// Desired gives the version of each type that the proxies of a view should hold.
type Desired func(view string) map[string]string

// Nodes returns the roster, in order of id.
func (t *Tracker) Nodes(desired Desired) []Node {
	t.mu.Lock()
	nodes := make([]Node, 0, len(t.nodes))
	for _, n := range t.nodes {
		nodes = append(nodes, n.describe(desired(n.View())))
	}
	t.mu.Unlock()
	slices.SortFunc(nodes, func(a, b Node) int { return strings.Compare(a.ID, b.ID) })
	return nodes
}

// Member is a proxy with the number of its open streams.
type Member struct {
	Proxy
	Streams int
}

// Members returns the roster, in no order.
func (t *Tracker) Members() []Member {
	t.mu.Lock()
	defer t.mu.Unlock()
	members := make([]Member, 0, len(t.nodes))
	for _, n := range t.nodes {
		members = append(members, Member{n.Proxy, len(n.streams)})
	}
	return members
}

// Node returns one proxy.
func (t *Tracker) Node(id string, desired Desired) (Node, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := t.nodes[id]; n != nil {
		return n.describe(desired(n.View())), true
	}
	return Node{}, false
}

func (n *node) describe(desired map[string]string) Node {
	described := Node{Proxy: n.Proxy, Connected: len(n.streams) > 0, InSync: n.inSync(desired), Since: n.since, Streams: len(n.streams), Types: map[string]Exchange{}}
	for _, s := range n.known() {
		for i, f := range s.flows {
			if f.last != never {
				described.Types[types[i]] = f.last.public
			}
		}
	}
	return described
}

// known returns the open streams, or else the last one.
func (n *node) known() []*Stream {
	if len(n.streams) == 0 && n.closed != nil {
		return []*Stream{n.closed}
	}
	return n.streams
}

func (n *node) inSync(desired map[string]string) bool {
	for _, s := range n.streams {
		for typ, version := range desired {
			if f := s.flow(typ); s.asks(f) && (f.rejection != nil || f.acked.Version != version || !f.acked.Complete) {
				return false
			}
		}
	}
	return len(n.streams) > 0 && len(desired) > 0
}

func (n *node) rejecting() bool {
	return slices.ContainsFunc(n.streams, func(s *Stream) bool { return s.mixed() != nil })
}

// Census counts the proxies of one group.
type Census struct {
	Connected int `json:"connected"`
	InSync    int `json:"in_sync"`
	Rejecting int `json:"rejecting" doc:"Their last reply for some type was a NACK."`
	Lost      int `json:"lost"`
}

// Add counts another group in.
func (c *Census) Add(other Census) {
	*c = Census{c.Connected + other.Connected, c.InSync + other.InSync, c.Rejecting + other.Rejecting, c.Lost + other.Lost}
}

// Census counts the roster. The function key says what to count a view under.
func (t *Tracker) Census(desired Desired, key func(view string) string) map[string]Census {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := map[string]Census{}
	for _, n := range t.nodes {
		census := all[key(n.View())]
		switch {
		case len(n.streams) == 0:
			census.Lost++
		case n.inSync(desired(n.View())):
			census.InSync++
		case n.rejecting():
			census.Rejecting++
		}
		census.Connected += min(1, len(n.streams))
		all[key(n.View())] = census
	}
	return all
}

// AllAcked reports whether each proxy of the chosen views, lost ones included,
// has ACKed each type in at least the given generation.
func (t *Tracker) AllAcked(chosen func(view string) bool, generations map[string]uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	behind := func(s *Stream) bool {
		for typ, generation := range generations {
			if f := s.flow(typ); s.asks(f) && (f.acked == never || f.acked.Generation < generation) {
				return true
			}
		}
		return false
	}
	for _, n := range t.nodes {
		if streams := n.known(); chosen(n.View()) && (len(streams) == 0 || slices.ContainsFunc(streams, behind)) {
			return false
		}
	}
	return true
}

// mixed returns the NACK that the stream has not recovered from, if any.
func (s *Stream) mixed() *exchange {
	for _, f := range s.flows {
		if f.rejection != nil {
			return f.rejection
		}
	}
	return nil
}
