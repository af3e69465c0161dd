package spec

import (
	"cmp"
	"fmt"
	"slices"
)

// Warnings names the effects that an operator might not expect from the delta, which takes the state to the next config.
func (d Delta) Warnings(s State, next *Config) []string {
	known := shadowWarnings(s.Config)
	warnings := slices.DeleteFunc(shadowWarnings(next), func(warning string) bool {
		_, isKnown := slices.BinarySearch(known, warning)
		return isKnown
	})

	for _, name := range Names(d.Listeners) {
		if connections := drainedConnections(d.Listeners[name]); connections != "" {
			warnings = append(warnings, fmt.Sprintf("listener %s: %s will be drained, and closed after Envoy's drain time", name, connections))
		}
		if replacesSocket(d.Listeners[name]) {
			warnings = append(warnings, "listener "+name+": it gets a new socket, so a connection that is being opened at that moment may be reset")
		}
	}

	for _, name := range Names(d.Services) {
		edit := d.Services[name]
		for _, warning := range append(serviceWarnings(edit, s.Traffic[name]), checkerWarnings(edit, next, name)...) {
			warnings = append(warnings, "service "+name+": "+warning)
		}
	}
	return warnings
}

func serviceWarnings(edit Edit[Service], traffic Traffic) []string {
	before, after := edit.Before, edit.After
	if before == nil || after == nil {
		return nil
	}
	live := traffic.Weights.Live()
	canary := traffic.Canary()

	var warnings []string
	if before.CanSwitch() && before.Initial != after.Initial && after.Initial != live {
		warnings = append(warnings, live+" stays live; initial counts only when a service is created")
	}
	if !same(before.Backends[live], after.Backends[live]) {
		warnings = append(warnings, live+" is live, so its change reaches users at once")
	}
	if !same(before.Backends[canary], after.Backends[canary]) && !traffic.HasOnlyCopies(canary) {
		warnings = append(warnings, canary+" is being rolled out, so its change reaches users at once")
	}
	if !same(before.Health, after.Health) && after.CheckedBy(ByProxy) {
		warnings = append(warnings, "if its instances fail the proxies' new checks, users get 503 at once")
	}

	couldRollBack := before.missingBackend(traffic.Previous) == ""
	missing := after.missingBackend(traffic.Previous)
	if couldRollBack && missing != "" {
		warnings = append(warnings, "without "+missing+", its last switch cannot be rolled back")
	}
	return warnings
}

// checkerWarnings names each checker that is new to a service, and that its verify request does not meet.
func checkerWarnings(edit Edit[Service], next *Config, name string) []string {
	if edit.After == nil {
		return nil
	}
	var known, warnings []string
	if edit.Before != nil {
		known = edit.Before.CheckerAddresses()
	}
	if rule := next.ProbeRule(name, Listener{}); rule != nil && next.Probes(name) {
		known = append(known, Service{Policies: rule.Policies}.CheckerAddresses()...)
	}
	for _, address := range edit.After.CheckerAddresses() {
		if !slices.Contains(known, address) {
			warnings = append(warnings, "no probe asks the checker at "+address+"; if it does not answer, users get 503 even though the release is verified")
		}
	}
	return warnings
}

// shadowWarnings returns a sorted warning for each host that hides a path of a service on a wildcard host.
// Envoy picks the most specific host first, and never falls back to a wildcard.
func shadowWarnings(c *Config) []string {
	if c == nil {
		return nil
	}

	var warnings []string
	for _, l := range c.Listeners {
		table := c.writtenRules(l)
		for host, own := range table {
			hidden := firstHidden(table[nearestWildcard(host, table)], own)
			if hidden == nil {
				continue
			}
			const format = "service %s: %s%s gets 404, since that host has services of its own; add it to the hosts of %[1]s to keep it"
			warnings = append(warnings, fmt.Sprintf(format, hidden.Service, host, hidden.pathStart()))
		}
	}

	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// firstHidden returns the rule of a wildcard, first by its service's name, whose path none of a host's own rules takes, or nil.
func firstHidden(wildcard, own *HostRules) *Rule {
	if wildcard == nil || wildcard == own || slices.ContainsFunc(own.Rules, func(rule *Rule) bool { return rule.Preview }) {
		return nil
	}

	takes := func(path string) bool {
		return slices.ContainsFunc(own.candidates(path), func(i int) bool { return own.Rules[i].matchesPath(path) })
	}
	if slices.ContainsFunc(own.byPath["/"], func(i int) bool { return own.Rules[i].Match.Prefix == "/" }) {
		return nil
	}

	var first *Rule
	for _, rule := range wildcard.Rules {
		isEarlier := first == nil || rule.Service < first.Service
		if isEarlier && rule.Route == OwnMatch && rule.Match.Regex == "" && !takes(rule.pathStart()) {
			first = rule
		}
	}
	return first
}

// drainedConnections names the connections that Envoy drains for an edit, or returns "".
func drainedConnections(edit Edit[Listener]) string {
	if edit.Before == nil {
		return ""
	}
	if edit.After == nil {
		return "all its connections"
	}
	before, after := *edit.Before, *edit.After

	if !same(sharedByAllChains(before), sharedByAllChains(after)) {
		return "all its connections"
	}

	wasEverywhere := len(before.Groups) == 0
	losesGroup := len(keepOnly(before.Groups, after.Groups)) < len(before.Groups)
	if len(after.Groups) > 0 && (wasEverywhere || losesGroup) {
		return "its connections on proxies outside " + List(after.Groups)
	}

	if hosts := drainedHosts(before.Chains(), after.Chains()); len(hosts) > 0 {
		return "its connections for " + List(hosts)
	}
	return ""
}

// replacesSocket reports whether Envoy must bind the same address anew, as it does when TCP keepalive is switched.
// The kernel resets the connections that the old socket has not accepted yet.
func replacesSocket(edit Edit[Listener]) bool {
	before, after := edit.Before, edit.After
	return before != nil && after != nil && before.Address == after.Address && before.IsEdge() != after.IsEdge()
}

// sharedByAllChains returns the part of a listener whose change drains all its connections.
// It takes away the keys that are known to drain less, so a new key warns unless it is listed here.
func sharedByAllChains(l Listener) Listener {
	l.Groups = nil
	l.RedirectToHTTPS = false // It is in the route table.
	l.TLS = make([]Certificate, min(len(l.TLS), 1))

	// Writing out a default changes nothing.
	l.Edge = new(l.IsEdge())
	l.TLSMinVersion = cmp.Or(l.TLSMinVersion, TLS12)
	return l
}

// drainedHosts returns the hosts whose filter chain is replaced.
// Each certificate is a filter chain, and an unchanged chain keeps its connections.
func drainedHosts(before, after []Certificate) []string {
	var hosts []string
	for _, cert := range before {
		stays := slices.ContainsFunc(after, func(other Certificate) bool { return slices.Equal(cert.Hosts, other.Hosts) })
		if stays {
			continue
		}
		hosts = append(hosts, cert.Hosts...)
		if len(cert.Hosts) == 0 {
			hosts = append(hosts, "names without a certificate of their own")
		}
	}
	return hosts
}
