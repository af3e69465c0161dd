package release

import (
	"fmt"
	"slices"
)

// Endpoints names one state of a view's endpoints, and what a caller cares about in it.
type Endpoints struct {
	Version  string
	Sequence uint64
	// An empty list selects all clusters, or all services.
	Clusters, Services []string
}

// AwaitsEndpoints says which proxy has not ACKed the wanted endpoints or later ones, or returns "" if all have.
// The function wanted gives the endpoints of a view, or false if the view is not concerned.
// As with a release, a lost proxy must answer too, and there must be at least minProxies.
func (t *Tracker) AwaitsEndpoints(minProxies int, wanted func(view string) (Endpoints, bool)) string {
	t.mu.Lock()
	defer t.mu.Unlock()

	targets := 0
	for _, n := range t.nodes {
		want, concerned := wanted(n.View())
		if !concerned || (n.Client && !want.selectsAny(n.Services)) {
			continue
		}
		targets++

		behind := n.lacksEndpoints(want)
		if len(n.streams) == 0 && (behind || n.closed == nil) {
			return fmt.Sprintf("the proxy %s is lost", n.ID)
		}
		if behind {
			return fmt.Sprintf("the proxy %s has not ACKed the new endpoints", n.ID)
		}
	}
	if targets < minProxies {
		return fmt.Sprintf("only %d of the %d proxies that proxies.min asks for are known", targets, minProxies)
	}
	return ""
}

// lacksEndpoints reports whether one of the proxy's streams needs the endpoints and has not ACKed them.
func (n *node) lacksEndpoints(want Endpoints) bool {
	for _, s := range n.knownStreams() {
		if n.Client && !want.selectsAny(s.services) {
			continue
		}
		if eds := s.state("eds"); !eds.dropped && !eds.hasEndpoints(want) {
			return true
		}
	}
	return false
}

func (e Endpoints) selectsAny(services []string) bool {
	return slices.ContainsFunc(services, func(name string) bool { return selects(e.Services, name) })
}

// selects reports whether a filter has a name. An empty filter has every name.
func selects(filter []string, name string) bool {
	return len(filter) == 0 || slices.Contains(filter, name)
}

// hasEndpoints reports whether the stream has ACKed the wanted endpoints or later ones.
// An earlier ACK of the same content counts too, unless other content has been sent since.
func (state *typeState) hasEndpoints(want Endpoints) bool {
	acked := state.acked
	if acked == noExchange {
		return false
	}
	if slices.ContainsFunc(acked.Spared, func(cluster string) bool { return selects(want.Clusters, cluster) }) {
		return false
	}
	if acked.Sequence >= want.Sequence {
		return true
	}
	return acked.Version == want.Version && state.last.Version == want.Version
}

// Spared returns the clusters whose endpoints a returning proxy still has from an earlier server.
// The answer is not known until the proxy has ACKed endpoints from this server.
func (s *Stream) Spared() (clusters []string, known bool) {
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	if last := s.node.endpoints; last != nil {
		return last.Spared, true
	}
	return nil, false
}
