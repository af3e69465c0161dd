package release

import (
	"fmt"
	"strings"
)

// NodeState sums up how a proxy stands.
type NodeState string

// The states of a proxy.
const (
	NodeInSync    NodeState = "in_sync"
	NodeBehind    NodeState = "behind"
	NodeRejecting NodeState = "rejecting"
	NodeHeld      NodeState = "held"
	NodeLost      NodeState = "lost"
)

func (n *node) state(desired map[string]string) NodeState {
	switch {
	case len(n.streams) == 0:
		return NodeLost
	case n.OtherStore != "":
		return NodeHeld
	case n.inSync(desired):
		return NodeInSync
	case n.rejecting():
		return NodeRejecting
	}
	return NodeBehind
}

// Lag is what a proxy lacks. It rests on the proxy's ACKs, and needs no admin.
type Lag struct {
	Has     string   `json:"has,omitempty" doc:"The newest release up to which it lacks nothing. Absent if this server has seen no ACK that tells."`
	Needs   string   `json:"needs" doc:"The newest release that changed what it lacks."`
	Changes []string `json:"changes,omitempty" doc:"What the newest 5 of the releases that it lacks did, oldest first."`
	Earlier int      `json:"earlier,omitempty" doc:"How many more releases it lacks."`
	// Accepted has an entry for each type that the proxy lacks.
	Accepted map[string]string `json:"accepted" doc:"For each type that it lacks: the version that it last ACKed, or an empty text."`
}

// String says in a sentence, with no full stop, what the proxy lacks.
func (l Lag) String() string {
	switch {
	case l.Has == "":
		return "needs " + l.Needs + "; what it has is not known, because it has not ACKed that since it or the server last connected"
	case len(l.Changes) == 0:
		return "has " + l.Has + ", but not the newest endpoints, certificates or files"
	}
	text := fmt.Sprintf("has %s, needs %s: %s", l.Has, l.Needs, strings.Join(l.Changes, "; "))
	if l.Earlier > 0 {
		text += fmt.Sprintf("; earlier releases: %d", l.Earlier)
	}
	return text
}

// lag returns a [Lag] with only Accepted set, or nil if the proxy has accepted all that is desired.
// What a held proxy has is another store's, and so cannot be compared.
func (n *node) lag(desired map[string]string) *Lag {
	if n.OtherStore != "" {
		return nil
	}

	accepted := map[string]string{}
	streams := n.knownStreams()
	for typ, version := range desired {
		var oldest *exchange
		if len(streams) == 0 {
			oldest = noExchange
		}
		for _, s := range streams {
			state := s.state(typ)
			lacks := s.asks(state) && state.acked.Version != version
			if lacks && (oldest == nil || state.acked.Generation < oldest.Generation) {
				oldest = state.acked
			}
		}
		if oldest != nil {
			accepted[typ] = oldest.Version
		}
	}

	if len(accepted) == 0 {
		return nil
	}
	return &Lag{Accepted: accepted}
}

// GenerationOf returns the generation in a version of an xDS type, like "v7-0a1b". It is 0 for an empty text.
func GenerationOf(version string) uint64 {
	name, _, _ := strings.Cut(version, "-")
	generation, _ := ParseVersion(name)
	return generation
}
