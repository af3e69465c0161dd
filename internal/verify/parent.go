package verify

import (
	"strings"

	"example.com/controlplane/internal/spec"
)

// Parent is what one sample says of the parent process in a hot restart.
// The parent sends no metrics of its own. Envoy adds them to the child's, for as long as the parent lives.
type Parent struct {
	HasParent    bool
	ParentUnseen int64 // The parent's connections whose requests the sample may miss.
}

// parent finds a parent by a limit that shows twice over. Envoy has no stat that says so: server.parent_connections
// is 0 for an idle parent, for one that has ended, and under --skip-hot-restart-parent-stats.
func (s Sample) parent(routes Routes) Parent {
	for name, value := range s.Values {
		if isNear(int64(value), 2*spec.Unlimited) && strings.HasSuffix(name, ".default.remaining_retries") {
			return Parent{HasParent: true, ParentUnseen: s.parentUnseen(routes)}
		}
	}
	return Parent{}
}

func (s Sample) parentUnseen(routes Routes) int64 {
	parents := int64(s.Values["server.parent_connections"])
	if s.Running {
		return parents // The admin has the parent's stats only as of the last flush, which may be long ago.
	}

	// The parent keeps a listener that has left the config, with routes that no release can change.
	unknown := int64(s.Values["server.total_connections"])
	for _, listener := range routes.Listeners {
		unknown -= listener.Connections
	}
	return max(0, min(parents, unknown))
}
