package spec

import (
	"cmp"
	"slices"
)

// Rule is one match of a service or of one of its routes, with all that applies to the requests that it takes.
type Rule struct {
	RuleID
	Match   Match
	Timeout Duration
	Retries uint32
	// Policies are those in force: inherited ones are filled in, and those that are switched off are nil.
	Policies
	// Preview is true for a rule on the service's preview host, which leads to the idle backend.
	Preview bool
	// CheckerHeaders are those that forward_auth copies anywhere in the service. No client may send them to its backends.
	CheckerHeaders []string
	// Refusal is nil for a rule that the config writes.
	Refusal *Refusal

	own     *Policies // What the route sets itself, or for the service's own match what the service sets.
	regex   func() *pathRegex
	targets []func() *pathRegex // The refusal's, compiled.
	// replacedPrefix is what a rewrite.prefix or a redirect.prefix replaces.
	replacedPrefix string
}

// RuleID names a rule by its place in the config.
type RuleID struct {
	Service string
	Route   int // The index in the service's routes, or [OwnMatch].
	Index   int // The index in the list of matches.
}

// OwnMatch is the Route of a rule that comes from the service's prefix or match.
const OwnMatch = -1

// Field returns the path of the service or route that the rule comes from.
func (id RuleID) Field() string {
	if id.Route == OwnMatch {
		return "services." + id.Service
	}
	return item("services."+id.Service+".routes", id.Route)
}

// ReachesBackend is false if the proxy answers the rule's requests itself.
func (r *Rule) ReachesBackend() bool { return r.Redirect == nil && r.Respond == nil }

// LimitsBody reports whether max_body is in force. A proxy that answers itself reads no body.
func (r *Rule) LimitsBody() bool { return r.MaxBody != nil && r.ReachesBackend() }

// ownMatches returns the service's match or else its prefix.
func (s Service) ownMatches() []Match {
	if len(s.Match) > 0 {
		return s.Match
	}
	return []Match{{Prefix: s.Prefix}}
}

// Rules returns the rules of a service, the one that wins first.
func (c *Config) Rules(name string) []*Rule {
	return slices.Clone(c.known().rules.get(name, func() []*Rule { return c.makeRules(name) }))
}

func (c *Config) makeRules(name string) []*Rule {
	service := c.Services[name]
	var rules []*Rule
	add := func(index int, route Route, own *Policies) {
		for i, match := range route.Match {
			rules = append(rules, &Rule{
				RuleID:   RuleID{Service: name, Route: index, Index: i},
				Match:    match,
				Timeout:  *cmp.Or(route.Timeout, &service.Timeout),
				Retries:  *cmp.Or(route.Retries, &service.Retries),
				Policies: route.over(service.Policies),
				own:      own,
				regex:    newPathRegex(match.Regex),

				replacedPrefix: service.replacedPrefix(match, *own),
			})
		}
	}

	for i, route := range service.Routes {
		add(i, route, &service.Routes[i].Policies)
	}
	add(OwnMatch, Route{Match: service.ownMatches()}, &service.Policies)
	slices.SortStableFunc(rules, compareRules)

	inheritAccessRules(rules)
	checkerHeaders := service.checkerHeaders()
	for _, rule := range rules {
		rule.CheckerHeaders = checkerHeaders
		rule.dropSwitchedOff()
	}
	return rules
}

// compareRules is for a stable sort of rules that are in the order of their services' names, and then of the file.
func compareRules(a, b *Rule) int { return compareMatches(a.Match, b.Match) }

// matchesPath reports whether the rule takes a path, as far as the path decides that.
func (r *Rule) matchesPath(path string) bool {
	switch {
	case r.Match.Path != "":
		return path == r.Match.Path
	case r.Match.Regex != "":
		return r.regex().MatchString(path)
	}
	return underPrefix(path, r.Match.Prefix)
}

// Matches reports whether the rule takes a request, if no other rule comes first.
func (r *Rule) Matches(request Request) bool {
	for _, target := range r.targets {
		if !target().MatchString(request.Target()) {
			return false
		}
	}
	methods := r.Match.Methods
	methodMatches := len(methods) == 0 || slices.Contains(methods, request.Method)
	return methodMatches && hasAll(request.Headers, r.Match.Headers) && hasAll(request.Query, r.Match.Query) && r.matchesPath(request.Path)
}

// hasAll reports whether values has each of the wanted entries.
func hasAll(values, wanted map[string]string) bool {
	for name, want := range wanted {
		if value, ok := values[name]; !ok || value != want {
			return false
		}
	}
	return true
}
