package release

import (
	"slices"
	"strings"
	"time"
)

// Node is how a proxy stands now.
type Node struct {
	Proxy
	State     NodeState           `json:"state" enum:"in_sync,behind,rejecting,held,lost"`
	Lag       *Lag                `json:"lag,omitempty" doc:"What it lacks, if anything. Absent for a held proxy."`
	Connected bool                `json:"connected"`
	InSync    bool                `json:"in_sync" doc:"It has ACKed the current version of every type."`
	Since     time.Time           `json:"since" doc:"When it connected, or was lost."`
	Streams   int                 `json:"streams" doc:"More than one means a restart in progress, or proxies that share an id."`
	Types     map[string]Exchange `json:"types"`
	Stopping  bool                `json:"stopping,omitempty" doc:"It has said that it is stopping, or an operator has retired it."`
	Problem   string              `json:"problem,omitempty" doc:"Why it is served nothing."`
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

// Node returns one proxy.
func (t *Tracker) Node(id string, desired Desired) (Node, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := t.nodes[id]; n != nil {
		return n.describe(desired(n.View())), true
	}
	return Node{}, false
}

// Member is a proxy with the number of its open streams.
type Member struct {
	Proxy
	Streams     int
	Stopping    bool      // As in [Node].
	ConnectedAt time.Time // When its newest stream opened.
	JoinedAt    time.Time // When it came onto the roster as a process that had just started, or zero.
	// Routes has the version that each stream last ACKed, if there are several streams.
	Routes []string
}

// Members returns the roster, in no order.
func (t *Tracker) Members() []Member {
	t.mu.Lock()
	defer t.mu.Unlock()
	members := make([]Member, 0, len(t.nodes))
	for _, n := range t.nodes {
		members = append(members, n.member())
	}
	return members
}

func (n *node) member() Member {
	member := Member{Proxy: n.Proxy, Streams: len(n.streams), Stopping: n.stopping(), ConnectedAt: n.connectedAt, JoinedAt: n.joinedAt}
	if len(n.streams) > 1 {
		for _, s := range n.streams {
			member.Routes = append(member.Routes, s.state("rds").acked.Version)
		}
	}
	return member
}

// AllAcked reports whether each proxy of the chosen views, lost ones included,
// has ACKed each type in at least the given generation.
func (t *Tracker) AllAcked(chosen func(view string) bool, generations map[string]uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()

	behind := func(s *Stream) bool {
		for typ, generation := range generations {
			state := s.state(typ)
			acked := state.acked != noExchange && state.acked.Generation >= generation
			if s.asks(state) && !acked {
				return true
			}
		}
		return false
	}
	for _, n := range t.nodes {
		if !chosen(n.View()) {
			continue
		}
		streams := n.knownStreams()
		if len(streams) == 0 || slices.ContainsFunc(streams, behind) {
			return false
		}
	}
	return true
}

func (n *node) describe(desired map[string]string) Node {
	described := Node{
		Proxy:     n.Proxy,
		State:     n.state(desired),
		Lag:       n.lag(desired),
		Connected: len(n.streams) > 0,
		InSync:    n.inSync(desired),
		Since:     n.since,
		Streams:   len(n.streams),
		Stopping:  n.stopping(),
		Types:     map[string]Exchange{},
	}
	for _, s := range n.knownStreams() {
		for i, state := range s.states {
			if state.last != noExchange {
				described.Types[types[i]] = state.last.public
			}
		}
	}
	return described
}

// knownStreams returns the open streams or, for a lost proxy, the stream that closed last.
func (n *node) knownStreams() []*Stream {
	if len(n.streams) == 0 && n.closed != nil {
		return []*Stream{n.closed}
	}
	return n.streams
}

// inSync reports whether the proxy is connected, and each of its streams has accepted the whole desired version of each type.
func (n *node) inSync(desired map[string]string) bool {
	for _, s := range n.streams {
		for typ, version := range desired {
			state := s.state(typ)
			current := state.rejection == nil && state.acked.Version == version && state.acked.Complete
			if s.asks(state) && !current {
				return false
			}
		}
	}
	return len(n.streams) > 0 && len(desired) > 0 && n.OtherStore == ""
}

func (n *node) rejecting() bool {
	return slices.ContainsFunc(n.streams, func(s *Stream) bool { return s.openRejection() != nil })
}
