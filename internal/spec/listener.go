package spec

import (
	"encoding/json"
	"slices"
	"strings"
)

// The values of tls_min_version.
const (
	TLS12 = "1.2"
	TLS13 = "1.3"
)

// IsEdge reports whether the listener is set up for the open internet.
func (l Listener) IsEdge() bool { return l.Edge != nil && *l.Edge }

// ServesForwardedHTTPS reports whether the listener redirects only the requests that reached its balancer without TLS,
// and serves the others. Without trusted hops Envoy overwrites X-Forwarded-Proto, so no request could say that.
func (l Listener) ServesForwardedHTTPS() bool {
	return l.RedirectToHTTPS && l.IsEdge() && l.TrustedHops > 0
}

// OnlyRedirects reports whether the listener serves no service.
func (l Listener) OnlyRedirects() bool { return l.RedirectToHTTPS && !l.ServesForwardedHTTPS() }

// RedirectTarget returns the listener, among those of one proxy, to which redirect_to_https sends clients.
func RedirectTarget(listeners []Listener) (Listener, bool) {
	i := slices.IndexFunc(listeners, func(l Listener) bool { return len(l.TLS) > 0 })
	if i < 0 {
		return Listener{}, false
	}
	return listeners[i], true
}

// fillForwardedListeners adds each listener that serves forwarded HTTPS to the services that name its redirect's target.
// All later code then finds the listener through [Service.On], like any other.
func (c *Config) fillForwardedListeners() {
	for _, l := range c.Listeners {
		if !l.ServesForwardedHTTPS() {
			continue
		}
		targets := c.redirectTargets(l)
		for name, service := range c.Services {
			// A service that one group's target lacks must not reach that group's proxies.
			namesEveryTarget := len(keepOnly(targets, service.Listeners)) == len(targets)
			if namesEveryTarget && !service.On(l) {
				service.Listeners = append(slices.Clone(service.Listeners), l.Name)
				c.Services[name] = service
			}
		}
	}
}

// redirectTargets returns the name of the listener's target in each of its groups, or "" for a group that has none.
func (c *Config) redirectTargets(l Listener) []string {
	groups := l.Groups
	if len(groups) == 0 {
		groups = append(c.Groups(), AnyGroup)
	}

	var names []string
	for _, group := range groups {
		target, _ := RedirectTarget(c.ListenersOf(group))
		names = append(names, target.Name)
	}
	return names
}

// transport checks the keys that say what a connection starts with.
func (v *validator) transport(field string, l Listener) {
	if l.TLSMinVersion != "" {
		v.oneOf(field+".tls_min_version", l.TLSMinVersion, []string{TLS12, TLS13})
		if len(l.TLS) == 0 {
			v.Addf(field+".tls_min_version", "has no effect without tls")
		}
	}

	raw, _ := json.Marshal(l.Envoy.Listener) // It came from YAML.
	if l.ProxyProtocol && strings.Contains(string(raw), "envoy.extensions.filters.listener.proxy_protocol") {
		v.Addf(field+".proxy_protocol", "envoy.listener has that filter too, so Envoy would wait for two headers; remove the raw one")
	}
}
