package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
)

// Roster describes the proxies that the server knows, connected or not.
type Roster struct {
	head    func() *head.Head
	tracker *release.Tracker
	strays  *Strays
	client  *client
}

// All returns every proxy, in order of id.
func (r *Roster) All(h *head.Head) []release.Node { return r.tracker.Nodes(h.VersionsOf) }

// List returns a page of the roster.
func (r *Roster) List(p api.ListNodes) api.Nodes {
	h := r.head()
	match := strings.ToLower(p.Match)
	nodes := slices.DeleteFunc(r.All(h), func(node release.Node) bool {
		matches := strings.Contains(strings.ToLower(node.ID+" "+node.Group), match)
		return !matches || (p.OutOfSync && node.InSync)
	})

	page, next := api.Cut(nodes, p.Page, func(node release.Node) string { return node.ID })
	for i := range page {
		page[i].Problem = WhyUnserved(h, page[i])
	}
	return api.Nodes{Nodes: page, Strays: r.strays.List(h), Next: next}
}

// Get returns one proxy.
func (r *Roster) Get(id string) (release.Node, error) {
	h := r.head()
	node, known := r.tracker.Node(id, h.VersionsOf)
	if !known {
		return node, ErrUnknownProxy(id)
	}
	node.Problem = WhyUnserved(h, node)
	return node, nil
}

// Census counts the proxies of all groups.
func (r *Roster) Census(h *head.Head) release.Census {
	const all = ""
	return r.tracker.Census(h.VersionsOf, func(string) string { return all })[all]
}

// AnyHeld reports whether some proxy, connected or lost, has the config of a store that is not adopted.
func (r *Roster) AnyHeld(h *head.Head) bool {
	return h.Set.Ownership.HoldsOthers && len(r.tracker.OtherStores(h.Set.Ownership.Holds)) > 0
}

// Serving returns the proxies that route to a service, in order of id. One with another store's config may route to any.
func (r *Roster) Serving(h *head.Head, service string) []release.Member {
	hasRoute := map[string]bool{}
	for name, view := range h.Set.Views {
		hasRoute[name] = len(view.TablesOf([]string{service})) > 0
	}

	members := slices.DeleteFunc(r.tracker.Members(), func(m release.Member) bool {
		callsOthers := m.Client && !slices.Contains(m.Services, service)
		mayRoute := hasRoute[h.Set.Resolve(m.View())] || h.Set.Ownership.Holds(m.OtherStore)
		return !mayRoute || callsOthers
	})
	slices.SortFunc(members, func(a, b release.Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

// connectedEnvoys returns the proxies that have a stream and are no gRPC clients, in no order.
func (r *Roster) connectedEnvoys() []release.Member {
	return slices.DeleteFunc(r.tracker.Members(), func(m release.Member) bool { return m.Client || m.Streams == 0 })
}

// WhyUnserved says why a proxy is served nothing, or returns "".
func WhyUnserved(h *head.Head, node release.Node) string {
	if node.Held() {
		return release.HeldReason + ` until "controlplane restore" or "controlplane nodes adopt"`
	}

	listeners := h.Set.View(node.View()).Types[snapshot.LDS]
	for _, service := range node.Services {
		if _, found := listeners.Find(service); !found {
			return fmt.Sprintf("its group has no gRPC service %.200q", service)
		}
	}
	if len(listeners.Items) == 0 {
		return "no listener is for its group"
	}
	return ""
}

// ErrUnknownProxy is the answer to a call that names a proxy which is not on the roster.
func ErrUnknownProxy(id string) error {
	return api.NotFound.Errorf(`the roster has no proxy %.256q; "controlplane nodes" lists it`, id)
}

// admin is where one proxy's admin is.
type admin struct {
	id, group string
	origin    string // Empty if the config gives none.
}

func adminOf(h *head.Head, proxy release.Proxy) admin {
	return admin{id: proxy.ID, group: proxy.Group, origin: h.Config.Proxies.Of(proxy.ID, proxy.Address).Admin}
}
