package spec

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// AnyGroup stands for every proxy group that the config does not name.
const AnyGroup = "*"

// Groups returns the proxy groups that listeners name, in order.
func (c *Config) Groups() []string {
	var groups []string
	for _, l := range c.Listeners {
		groups = append(groups, l.Groups...)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// ListenersOf returns the listeners that a group's proxies get.
func (c *Config) ListenersOf(group string) []Listener {
	return slices.DeleteFunc(slices.Clone(c.Listeners), func(l Listener) bool {
		return len(l.Groups) > 0 && !slices.Contains(l.Groups, group)
	})
}

// Port returns the port of a valid listener.
func (l Listener) Port() uint16 {
	address, _ := netip.ParseAddrPort(l.Address)
	return address.Port()
}

// On reports whether the listener serves the service.
func (s Service) On(l Listener) bool {
	return !l.OnlyRedirects() && (len(s.Listeners) == 0 || slices.Contains(s.Listeners, l.Name))
}

// RetriesSafeMethods reports whether a retry may repeat a GET, HEAD or OPTIONS that a backend may have seen.
func (s Service) RetriesSafeMethods() bool { return s.RetrySafeMethods != nil && *s.RetrySafeMethods }

// ReadsAdmins reports whether the stage "active" is enabled.
func (p Proxies) ReadsAdmins() bool {
	return p.anyAddresses(func(a Addresses) bool { return a.Admin != "" })
}

// Probes reports whether the stage "verified" is enabled for a service.
func (c *Config) Probes(service string) bool {
	return c.Services[service].Verify != nil && c.Proxies.TakesProbes()
}

// TakesProbes reports whether any proxy has a traffic URL.
func (p Proxies) TakesProbes() bool {
	return p.anyAddresses(func(a Addresses) bool { return a.Traffic != "" })
}

// Adopts reports whether the server takes over every proxy, whichever store its versions came from.
func (p Proxies) Adopts() bool { return p.Adopt == nil || *p.Adopt }

// ForgetsStopped reports whether a proxy that is seen to have stopped leaves the roster.
func (p Proxies) ForgetsStopped() bool { return p.ForgetStopped != nil && *p.ForgetStopped }

func (p Proxies) anyAddresses(has func(Addresses) bool) bool {
	for _, addresses := range p.Nodes {
		if has(addresses) {
			return true
		}
	}
	return has(Addresses{Admin: p.Admin, Traffic: p.Traffic})
}

// Of returns the URLs of one proxy, whose xDS connection comes from peer.
func (p Proxies) Of(node, peer string) Addresses {
	if strings.Contains(peer, ":") {
		peer = "[" + url.PathEscape(peer) + "]" // A zone's % needs escaping.
	}
	expand := func(own, common string) string {
		return strings.TrimSuffix(strings.ReplaceAll(cmp.Or(own, common), "{peer}", peer), "/")
	}
	own := p.Nodes[node]
	return Addresses{Admin: expand(own.Admin, p.Admin), Traffic: expand(own.Traffic, p.Traffic)}
}
