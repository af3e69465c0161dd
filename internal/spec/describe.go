package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Describe says what changes in the operator's words, a line for each item or field.
func (d Delta) Describe() []string {
	lines := describe("listener", d.Listeners, func(l Listener) string { return "on " + l.Address })
	if d.ListenerOrder.changed() {
		order := d.ListenerOrder.common()
		before, after := strings.Join(order.Before, ", "), strings.Join(order.After, ", ")
		lines = append(lines, fmt.Sprintf("change the order of the listeners from %s to %s", before, after))
	}
	lines = append(lines, describe("service", d.Services, func(s Service) string {
		return fmt.Sprintf("for %s at %s, with backends %s", List(s.Hosts), s.Prefix, List(Names(s.Backends)))
	})...)
	if edit := d.Settings[settingsKey]; edit.Before != nil && edit.After != nil {
		lines = append(lines, fieldChanges("", toRaw(edit.Before), toRaw(edit.After))...)
	}
	return lines
}

func describe[T any](kind string, edits map[string]Edit[T], summary func(T) string) []string {
	var lines []string
	for _, name := range Names(edits) {
		switch edit := edits[name]; {
		case edit.Before == nil:
			lines = append(lines, fmt.Sprintf("add %s %s %s", kind, name, summary(*edit.After)))
		case edit.After == nil:
			lines = append(lines, fmt.Sprintf("remove %s %s %s", kind, name, summary(*edit.Before)))
		default:
			for _, change := range fieldChanges("", toRaw(edit.Before), toRaw(edit.After)) {
				lines = append(lines, fmt.Sprintf("%s %s: %s", kind, name, change))
			}
		}
	}
	return lines
}

func fieldChanges(field string, before, after any) []string {
	was, wasMap := before.(Raw)
	is, isMap := after.(Raw)
	switch {
	case wasMap && isMap:
		keys := maps.Clone(was)
		maps.Copy(keys, is)
		var lines []string
		for _, key := range Names(keys) {
			lines = append(lines, fieldChanges(child(field, key), was[key], is[key])...)
		}
		return lines
	case same(before, after):
		return nil
	case before == nil:
		return []string{fmt.Sprintf("set %s to %s", field, brief(after))}
	case after == nil:
		return []string{fmt.Sprintf("remove %s, which was %s", field, brief(before))}
	}
	return []string{fmt.Sprintf("change %s from %s to %s", field, brief(before), brief(after))}
}

func brief(value any) string {
	const most = 300
	text := []rune(string(toJSON(value)))
	if len(text) > most {
		return string(text[:most]) + "…"
	}
	return string(text)
}

// Warnings names the effects that an operator might not expect from the delta, which takes the state to the next config.
func (d Delta) Warnings(s State, next *Config) []string {
	known := shadows(s.Config)
	warnings := slices.DeleteFunc(shadows(next), func(warning string) bool { _, old := slices.BinarySearch(known, warning); return old })
	for _, name := range Names(d.Listeners) {
		if which := drained(d.Listeners[name]); which != "" {
			warnings = append(warnings, fmt.Sprintf("listener %s: %s will be drained, and closed after Envoy's drain time", name, which))
		}
	}
	for _, name := range Names(d.Services) {
		before, after, live := d.Services[name].Before, d.Services[name].After, s.Live(name)
		if before == nil || after == nil {
			continue
		}
		if before.Initial != after.Initial && after.Initial != live {
			warnings = append(warnings, fmt.Sprintf("service %s: %s stays live; initial counts only when a service is created", name, live))
		}
		if !same(before.Backends[live], after.Backends[live]) {
			warnings = append(warnings, fmt.Sprintf("service %s: %s is live, so its change reaches users at once", name, live))
		}
		if canary := s.Traffic[name].Canary(); !same(before.Backends[canary], after.Backends[canary]) {
			warnings = append(warnings, fmt.Sprintf("service %s: %s is being rolled out, so its change reaches users at once", name, canary))
		}
		if !same(before.Health, after.Health) && after.CheckedBy(ByProxy) {
			warnings = append(warnings, fmt.Sprintf("service %s: if its instances fail the proxies' new checks, users get 503 at once", name))
		}
		if previous := s.Traffic[name].Previous; before.missingBackend(previous) == "" && after.missingBackend(previous) != "" {
			warnings = append(warnings, fmt.Sprintf("service %s: without %s, its last switch cannot be rolled back", name, after.missingBackend(previous)))
		}
	}
	return warnings
}

// shadows tells, in order, of each host that takes paths from a service on a wider one and does not serve them.
// Envoy picks the most specific host first, and never falls back.
func shadows(c *Config) (warnings []string) {
	if c == nil {
		return nil
	}
	names := Names(c.Services)
	for _, l := range c.Listeners {
		byHost := map[string][]string{}
		for _, name := range names {
			service := c.Services[name]
			for _, host := range service.Hosts {
				if service.On(l) {
					byHost[host] = append(byHost[host], name)
				}
			}
		}
		for host, own := range byHost {
			if slices.ContainsFunc(own, func(name string) bool { return c.Services[name].Prefix == "/" }) {
				continue
			}
			wider := host
			for wider != "*" && (wider == host || byHost[wider] == nil) {
				_, rest, _ := strings.Cut(strings.TrimPrefix(wider, "*."), ".")
				wider = strings.TrimSuffix("*."+rest, ".")
			}
			for _, name := range byHost[wider] {
				if prefix := c.Services[name].Prefix; !slices.ContainsFunc(own, func(other string) bool { return under(prefix, c.Services[other].Prefix) }) {
					warnings = append(warnings, fmt.Sprintf("service %s: %s%s gets 404, since that host has services of its own; add it to the hosts of %[1]s to keep it", name, host, prefix))
					break
				}
			}
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// drained names the connections that Envoy drains for an edit, or returns "".
// Each certificate is a filter chain, and an unchanged chain keeps its connections.
func drained(edit Edit[Listener]) string {
	if edit.Before == nil {
		return ""
	}
	if edit.After == nil {
		return "all its connections"
	}
	before, after := *edit.Before, *edit.After
	shape := func(l Listener) any {
		return []any{l.Address, l.Routes, l.AccessLog, l.TrustedHops, l.Envoy, len(l.TLS) > 0}
	}
	if !same(shape(before), shape(after)) {
		return "all its connections"
	}
	if len(after.Groups) > 0 && (len(before.Groups) == 0 ||
		slices.ContainsFunc(before.Groups, func(group string) bool { return !slices.Contains(after.Groups, group) })) {
		return "its connections on proxies outside " + List(after.Groups)
	}
	var hosts []string
	for _, cert := range before.TLS {
		if slices.ContainsFunc(after.TLS, func(other Certificate) bool { return slices.Equal(cert.Hosts, other.Hosts) }) {
			continue
		}
		if hosts = append(hosts, cert.Hosts...); len(cert.Hosts) == 0 {
			hosts = append(hosts, "names without a certificate of their own")
		}
	}
	if len(hosts) == 0 {
		return ""
	}
	return "its connections for " + List(hosts)
}
