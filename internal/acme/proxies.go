package acme

import (
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
)

// holdersOf finds, among the proxies that the CA's request for a host could reach, those that serve a head's routes.
func holdersOf(tracker *release.Tracker, h *head.Head, host string) release.RouteHolders {
	concerned := map[string]bool{}
	return tracker.HoldersOf(func(view string) (release.Routes, bool) {
		if _, known := concerned[view]; !known {
			concerned[view] = h.Config.TakesChallenge(view, host)
		}
		routes := h.Set.View(view).Types[snapshot.RDS]
		return release.Routes{Version: routes.Version.String(), Sequence: routes.Sequence}, concerned[view]
	})
}

// connectedGroups returns the groups that have an Envoy which takes this server's config.
func connectedGroups(tracker *release.Tracker) map[string]bool {
	groups := map[string]bool{}
	for _, member := range tracker.Members() {
		if member.Streams > 0 && !member.Client && member.OtherStore == "" {
			groups[member.Group] = true
		}
	}
	return groups
}

// canAnswer reports whether a proxy in one of the groups could answer the CA's request for a host.
func canAnswer(h *head.Head, groups map[string]bool, host string) bool {
	for group := range groups {
		if h.Config.TakesChallenge(group, host) {
			return true
		}
	}
	return false
}
