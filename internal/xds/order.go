package xds

import (
	"fmt"
	"slices"

	"example.com/controlplane/internal/snapshot"
)

// mustWait reports whether a response would do harm if it were sent now.
func (s *stream) mustWait(state *typeState, next *payload, view *snapshot.View) bool {
	if s.grpcClient {
		return false // A gRPC client learns of a cluster from its routes, and keeps its old routes until it has that cluster.
	}
	if state.starting && state.sent == nil {
		// A starting Envoy asks for the types in a safe order by itself. It reports
		// ready once it has an answer for listeners, so an empty answer is held back.
		return state.name == snapshot.LDS && len(next.resources.Items) == 0
	}
	return state.name == snapshot.RDS && s.routesMustWait(next, view)
}

// routesMustWait reports whether an Envoy lacks something that the routes need, and records what.
func (s *stream) routesMustWait(routes *payload, view *snapshot.View) bool {
	// Envoy uses new routes at once, and answers 503 for a cluster that it does not have.
	if cluster := s.clusterState(view.Types[snapshot.CDS]).missingCluster(routes); cluster != "" {
		s.recorder.Held(fmt.Sprintf("its routes are held back until it has the cluster %s and its endpoints", cluster))
		return true
	}
	if s.endpointsOlderThan(routes, view) {
		s.recorder.Held("its routes are held back until it has the current endpoints")
		return true
	}
	return false
}

// endpointsOlderThan reports whether the proxy's endpoints are out of date, and from before the routes were built.
// A switch was allowed because of the endpoints at that time. Older endpoints may have no ready instance.
func (s *stream) endpointsOlderThan(routes *payload, view *snapshot.View) bool {
	state := &s.states[eds]
	if state.answered == nil || state.feed == nil {
		return false
	}
	has := state.answered.resources
	current := view.Types[snapshot.EDS]
	return has.Sequence < min(routes.resources.Sequence, current.Sequence) && has.Version != current.Version
}

// clusterState is everything that decides which clusters a proxy can route to. Proxies in the same state have equal values.
type clusterState struct {
	clusters              *snapshot.Resources // The desired clusters.
	sent, answered, acked *payload            // The stream's responses of clusters.
	endpoints             *payload            // The last endpoints that it ACKed.
}

func (s *stream) clusterState(clusters *snapshot.Resources) clusterState {
	state := &s.states[cds]
	return clusterState{
		clusters:  clusters,
		sent:      state.sent,
		answered:  state.answered,
		acked:     state.acked,
		endpoints: s.states[eds].acked,
	}
}

// missingCluster names a cluster that the routes use and the proxy does not have yet, or returns "".
// Most proxies are in the same state, so the routes remember the last state that passed, and one scan serves a whole fleet.
func (c clusterState) missingCluster(routes *payload) string {
	if ready := routes.ready.Load(); ready != nil && *ready == c {
		return ""
	}
	for _, table := range routes.resources.Items {
		if !routes.contains(table.Name) {
			continue
		}
		if i := slices.IndexFunc(table.Uses, func(cluster string) bool { return !c.canRouteTo(cluster) }); i >= 0 {
			return table.Uses[i]
		}
	}
	routes.ready.Store(new(c))
	return ""
}

// canRouteTo reports whether the proxy has a cluster of this name, in any version, and its endpoints.
//
// A NACK of clusters counts as an answer, because Envoy keeps the valid clusters of a rejected response.
// It asks for the endpoints of only those, so an ACK of a cluster's endpoints shows that the cluster was valid.
func (c clusterState) canRouteTo(name string) bool {
	if !c.answered.contains(name) {
		return false
	}
	if c.sent != c.answered && !c.sent.contains(name) {
		return false
	}
	if cluster, _ := c.clusters.Find(name); len(cluster.Uses) == 0 {
		return c.acked.contains(name) // The cluster needs no endpoints, so only an ACK of clusters shows that it was valid.
	}
	return c.endpoints.contains(name)
}

// reportRoutesAck records a gRPC client's ACK of its routes, once the client has their clusters
// and endpoints too. The client starts to use the routes only then.
func (s *stream) reportRoutesAck() {
	if s.routesAckPending && s.clusterState(s.routesClusters).missingCluster(s.states[rds].acked) == "" {
		s.routesAckPending = false
		s.recorder.Acked(snapshot.RDS)
	}
}
