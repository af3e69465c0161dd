package spec

import (
	"maps"
	"slices"
	"strings"
)

// RuleTable holds the rules of one listener, by host name or wildcard.
type RuleTable map[string]*HostRules

// HostRules are the rules of all services that share a host.
type HostRules struct {
	Rules []*Rule // The one that wins comes first.

	// These hold positions in Rules.
	byPath  map[string][]int // The rules with a path or a prefix, by that.
	regexes []int
}

// RuleTable returns the rules of a listener as Envoy gets them: those that the config writes, and each [Refusal] that they need.
// Callers share the result, and must not change it.
func (c *Config) RuleTable(l Listener) RuleTable {
	return c.knownOn(l).tables.get(l.Name, func() RuleTable {
		table := maps.Clone(c.writtenRules(l))
		for name, host := range table {
			if all := withRefusals(host.Rules); len(all) > len(host.Rules) {
				table[name] = &HostRules{Rules: all}
				table[name].index()
			}
		}
		return table
	})
}

// writtenRules returns the rules of the services that a listener serves.
func (c *Config) writtenRules(l Listener) RuleTable {
	return c.knownOn(l).written.get(l.Name, func() RuleTable { return c.makeWrittenRules(l) })
}

func (c *Config) makeWrittenRules(l Listener) RuleTable {
	table := RuleTable{}
	add := func(host string, rules ...*Rule) {
		if table[host] == nil {
			table[host] = &HostRules{}
		}
		table[host].Rules = append(table[host].Rules, rules...)
	}

	for _, name := range Names(c.Services) {
		service := c.Services[name]
		if !service.On(l) {
			continue
		}
		rules := c.Rules(name)
		for _, host := range service.Hosts {
			add(host, rules...)
		}
		if service.Preview == nil || service.Preview.Host == "" {
			continue
		}
		for _, rule := range rules {
			preview := *rule
			preview.Preview = true
			add(service.Preview.Host, &preview)
		}
	}

	for _, host := range table {
		slices.SortStableFunc(host.Rules, compareRules)
		host.index()
	}
	return table
}

func (h *HostRules) index() {
	h.byPath = make(map[string][]int, len(h.Rules))
	h.regexes = nil
	for i, rule := range h.Rules {
		if rule.Match.Regex != "" {
			h.regexes = append(h.regexes, i)
		} else {
			h.byPath[rule.pathStart()] = append(h.byPath[rule.pathStart()], i)
		}
	}
}

// candidates returns, in order, the positions of the rules that may match a path. It spares a pass over all rules.
func (h *HostRules) candidates(path string) []int {
	found := slices.Concat(h.regexes, h.byPath[path])
	for end := 1; end < len(path); end++ {
		if path[end] == '/' || path[end-1] == '/' {
			found = append(found, h.byPath[path[:end]]...)
		}
	}
	slices.Sort(found)
	return found
}

// HostFor returns the one entry that Envoy picks for a host name: the name itself, or else the longest wildcard.
func (t RuleTable) HostFor(host string) (string, bool) {
	if t[host] == nil {
		host = nearestWildcard(host, t)
	}
	return host, t[host] != nil
}

// Find returns the rule that takes a request, or nil.
func (t RuleTable) Find(request Request) *Rule {
	return t.findFunc(request, func(rule *Rule) bool { return rule.Matches(request) })
}

func (t RuleTable) findFunc(request Request, takes func(*Rule) bool) *Rule {
	name, found := t.HostFor(request.Host)
	if !found {
		return nil
	}
	host := t[name]
	for _, i := range host.candidates(request.Path) {
		if takes(host.Rules[i]) {
			return host.Rules[i]
		}
	}
	return nil
}

// nearestWildcard returns the wildcard that would get a host's requests if the host had no services.
func nearestWildcard[V any](host string, servicesByHost map[string]V) string {
	wildcard := host
	for wildcard != "*" {
		_, domain, _ := strings.Cut(strings.TrimPrefix(wildcard, "*."), ".")
		wildcard = strings.TrimSuffix("*."+domain, ".")
		if _, ok := servicesByHost[wildcard]; ok {
			break
		}
	}
	return wildcard
}
