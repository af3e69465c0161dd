package control

import (
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
)

// retirement finds the retired clusters of one head that no proxy can need any more.
type retirement struct {
	set     *snapshot.Set
	tracker *release.Tracker
	// answers spares a pass over the roster for each cluster: those that were retired together share one.
	answers map[retiredAt]bool
}

// retiredAt is the generations of a view's routes and listeners from which a cluster has no use.
type retiredAt struct {
	view              string
	routes, listeners uint64
}

func newRetirement(h *head.Head, tracker *release.Tracker) retirement {
	return retirement{set: h.Set, tracker: tracker, answers: map[retiredAt]bool{}}
}

func (r retirement) anyUnused() bool {
	for name, view := range r.set.Views {
		for _, cluster := range view.Retired {
			if r.unused(name, cluster) {
				return true
			}
		}
	}
	return false
}

// unused reports whether every proxy of a view, lost ones included, has ACKed routes without the cluster.
func (r retirement) unused(name string, cluster snapshot.Retired) bool {
	key := retiredAt{view: name, routes: cluster.After[snapshot.RDS], listeners: cluster.After[snapshot.LDS]}
	if answer, known := r.answers[key]; known {
		return answer
	}

	needed := cluster.After
	if view := r.set.View(name); !view.Subscribed(snapshot.RDS) {
		// The view's proxies have since lost their listeners, and will ACK no more routes.
		needed = map[snapshot.Type]uint64{snapshot.LDS: view.Types[snapshot.LDS].Version.Generation}
	}
	inView := func(proxyView string) bool { return r.set.Resolve(proxyView) == name }
	r.answers[key] = r.tracker.AllAcked(inView, needed)
	return r.answers[key]
}
