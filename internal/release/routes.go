package release

import "slices"

// Routes names one state of a view's route tables.
type Routes struct {
	Version  string
	Sequence uint64
}

// RouteHolders says which Envoys serve some routes.
type RouteHolders struct {
	Serving int      // How many are connected, and have ACKed them.
	Lacking []string // The ids of those that have not, lost ones included, in order.
}

// HoldersOf finds the Envoys that have ACKed the wanted routes or later ones, and all else that their listeners need.
// The function wanted gives the routes of a view, or false if the view is not concerned.
func (t *Tracker) HoldersOf(wanted func(view string) (Routes, bool)) RouteHolders {
	t.mu.Lock()
	defer t.mu.Unlock()

	var holders RouteHolders
	for _, n := range t.nodes {
		want, concerned := wanted(n.View())
		if !concerned || n.Client {
			continue
		}

		streams := n.knownStreams()
		lacksRoutes := func(s *Stream) bool { return !s.servesRoutes(want) }
		switch {
		case len(streams) == 0 || slices.ContainsFunc(streams, lacksRoutes):
			holders.Lacking = append(holders.Lacking, n.ID)
		case len(n.streams) > 0:
			holders.Serving++
		}
	}
	slices.Sort(holders.Lacking)
	return holders
}

// servesRoutes is for listeners with TLS, which Envoy opens only once it has their secrets.
func (s *Stream) servesRoutes(want Routes) bool {
	if s.state("lds").acked == noExchange || s.state("sds").acked == noExchange {
		return false
	}
	acked := s.state("rds").acked
	return acked != noExchange && acked.Complete && (acked.Sequence >= want.Sequence || acked.Version == want.Version)
}
