package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/verify"
)

const notYetQuiet = "has not shown two samples in a row with no request"

// holders returns the proxies that may have something left on the sides, those with the most open first.
func (w *drainWait) holders() []api.Holder {
	sides := w.sides()
	clusters := make([]string, len(sides))
	for i, side := range sides {
		clusters[i] = w.head.Cluster(side.service, side.backend)
	}

	holders := w.strayHolders()
	for i, readings := range w.metrics.read(clusters...) {
		holders = append(holders, w.holdersOf(sides[i], readings)...)
	}

	open := func(holder api.Holder) int64 {
		if holder.Reason == notYetQuiet {
			return -1 // This one needs only time.
		}
		return *cmp.Or(holder.Open, new(int64))
	}
	slices.SortStableFunc(holders, func(a, b api.Holder) int { return cmp.Compare(open(b), open(a)) })
	return holders
}

func (w *drainWait) holdersOf(of side, readings verify.Readings) []api.Holder {
	var holders []api.Holder
	routes := map[string]newRoutes{} // By group.
	for _, member := range w.members(of.service) {
		if _, known := routes[member.Group]; !known {
			routes[member.Group] = newRoutesOf(w.head, of.service, member.Group)
		}
		holder := openWork(member, readings, routes[member.Group])
		if holder.Reason == "" {
			continue
		}

		holder.Node = member.ID
		holder.Backend = of.backend
		if !slices.Contains(w.Backends, of.backend) || of.service != w.service {
			holder.Service = of.service
			holder.Reason += fmt.Sprintf(" (for %s, which has one of its addresses)", of)
		}
		holders = append(holders, holder)
	}
	return holders
}

// strayHolders counts the strays of every group, since nothing says which services their old routes have.
func (w *drainWait) strayHolders() []api.Holder {
	if len(w.Backends) == 0 {
		return nil
	}
	var holders []api.Holder
	for _, stray := range w.strays.statuses(w.head) {
		if stray.HoldsDrains {
			reason := fmt.Sprintf(`%s; stop it, and if it is gone run "controlplane nodes forget"`, stray.Detail)
			holders = append(holders, api.Holder{Node: stray.ID, Backend: w.Backends[0], Reason: reason})
		}
	}
	return holders
}

// newRoutes tells whether a proxy's routes have a service's last traffic change.
type newRoutes struct {
	tables   []string // Those that have the service.
	versions []string // The recent ones that have the change.
	desired  *snapshot.Resources
}

func newRoutesOf(h *head.Head, service, group string) newRoutes {
	view := h.Set.View(group)
	routes := newRoutes{tables: view.TablesOf([]string{service}), desired: view.Types[snapshot.RDS]}
	for _, set := range h.RecentSets {
		if set.Generation >= h.Traffic[service].MovedIn {
			routes.versions = append(routes.versions, set.View(group).Types[snapshot.RDS].Version.String())
		}
	}
	return routes
}

// areIn reports whether a sample was taken under the new routes.
func (r newRoutes) areIn(load verify.Load) bool {
	return slices.ContainsFunc(r.versions, func(version string) bool {
		return !slices.ContainsFunc(r.tables, func(table string) bool { return !load.Under(table, version) })
	})
}

// areAcked reports whether each of a proxy's processes has ACKed the new routes.
// That is all that shows them on the parent of a hot restart, whose versions are not in the child's stats.
func (r newRoutes) areAcked(member release.Member) bool {
	isOld := func(version string) bool { return !slices.Contains(r.versions, version) }
	return len(member.Routes) > 1 && !slices.ContainsFunc(member.Routes, isOld)
}

// oldListener returns a draining listener that still has clients, and routes from before the change.
// Its table has left the config, so no release can move those clients.
func (r newRoutes) oldListener(load verify.Load) (verify.Listener, bool) {
	for _, listener := range load.Listeners {
		_, isDesired := r.desired.Find(listener.Table)
		isOld := !isDesired && !slices.ContainsFunc(r.versions, listener.Has)
		if load.Draining && isOld && listener.Connections > 0 {
			return listener, true
		}
	}
	return verify.Listener{}, false
}

// openWork says what a proxy has left on a backend. The reason is empty if there is nothing.
// That takes two samples, since Envoy's workers get new routes after its stats show them.
func openWork(member release.Member, readings verify.Readings, routes newRoutes) api.Holder {
	if why := whyUnmeasured(member, readings); why != "" {
		return api.Holder{Reason: why}
	}

	var open, retrying, unseen int64
	var draining verify.Listener
	moved, parentMoved, quiet := true, true, true
	for _, source := range readings.Fresh(nodeOf(member)) {
		open += source.Now.Open()
		retrying += source.Now.Retrying
		unseen += source.Now.ParentUnseen
		moved = moved && routes.areIn(source.Now)
		parentMoved = parentMoved && (!source.Now.HasParent || routes.areAcked(member))
		if listener, found := routes.oldListener(source.Now); found {
			draining = listener
		}
		wasIdle := routes.areIn(source.Before) && source.Before.Open() == 0
		quiet = quiet && wasIdle && source.Now.Started == source.Before.Started
	}

	holder := api.Holder{Open: &open}
	switch {
	case !moved:
		holder.Reason = "does not show the new routes yet"
	case !parentMoved:
		holder.Reason = "is in a hot restart, and its parent process is not known to have the new routes"
	case draining.Connections > 0:
		holder.Reason = fmt.Sprintf("is draining the listener %.100q, whose clients still use its old routes (connections: %d)",
			draining.Name, draining.Connections)
	case retrying > 0:
		holder.Reason = fmt.Sprintf("has requests or streams open: %d, of which %d are being retried", open, retrying)
	case open > 0:
		holder.Reason = fmt.Sprintf("has requests or streams open: %d", open)
	case unseen > 0:
		holder.Reason = fmt.Sprintf("is in a hot restart, and its parent process has connections open: %d", unseen)
	case !quiet:
		holder.Reason = notYetQuiet
	}
	return holder
}
