package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// The limits on routes.
const (
	maxRulesPerService = 1000
	maxRegexes         = 1000 // In a config.
	maxRegexLength     = 1000
	maxConditions      = 16 // Headers, parameters or methods in one match.
)

var (
	pathPattern  = regexp.MustCompile(`^/[^?#[:^graph:]]*$`)
	queryPattern = regexp.MustCompile(`^[^&#[:^graph:]]*$`)
)

// matching checks which requests a service and its routes take, and the policies of each.
func (v *validator) matching(field string, s Service) {
	switch {
	case len(s.Match) > 0 && s.Prefix != "":
		v.Addf(field+".match", "cannot go with prefix; put the prefix into the list")
	case len(s.Match) == 0 && !pathPattern.MatchString(s.Prefix):
		v.Addf(field+".prefix", "%q must start with / and be written as in a URL, with no spaces, ? or #", s.Prefix)
	}
	if s.Envoy.Route["match"] != nil && len(s.Match)+len(s.Routes) > 0 {
		v.Addf(field+".envoy.route.match", "cannot go with match or routes")
	}
	if s.Envoy.Route["match"] != nil && s.Guarded() {
		v.Addf(field+".envoy.route.match", "cannot go with an access rule, which must know the paths that it guards; use match")
	}
	if s.ruleCount() > maxRulesPerService {
		v.Addf(field, "has more than the limit of %d matches", maxRulesPerService)
		return
	}

	v.matches(field+".match", s.Match)
	v.policies(field, s.Policies)
	v.stickyKeepsRequestID(field, s.Policies, s.Sticky)
	v.prefixesToReplace(field, s)
	for i, route := range s.Routes {
		at := item(field+".routes", i)
		if len(route.Match) == 0 {
			v.Addf(at+".match", "is required, like {prefix: /api}")
		}
		v.matches(at+".match", route.Match)
		v.policies(at, route.Policies)
		v.stickyKeepsRequestID(at, route.Policies, s.Sticky)
		if route.Retries != nil && *route.Retries > maxRetries {
			v.Addf(at+".retries", "must be at most %d", maxRetries)
		}
	}
}

func (s Service) ruleCount() int {
	count := max(1, len(s.Match))
	for _, route := range s.Routes {
		count += len(route.Match)
	}
	return count
}

func (v *validator) matches(field string, matches []Match) {
	for i, m := range matches {
		at := item(field, i)
		switch {
		case countSet(m.Path, m.Prefix, m.Regex) != 1:
			v.Addf(at, "needs one of path, prefix and regex; prefix: / takes every path")
		case m.Path != "":
			v.matchPath(at+".path", m.Path)
		case m.Prefix != "":
			v.matchPath(at+".prefix", m.Prefix)
		default:
			v.matchRegex(at+".regex", m.Regex)
		}
		v.conditions(at, m)
	}
}

func (v *validator) matchPath(field, path string) {
	normal := repeatedSlashes.ReplaceAllString(normalPath(path), "/")
	switch {
	case !pathPattern.MatchString(path):
		v.Addf(field, "%q must start with / and be written as in a URL, with no spaces, ? or #", path)
	case normal != path:
		v.Addf(field, "%q can never match, since paths are normalised first; write %s", path, normal)
	}
}

func (v *validator) matchRegex(field, expression string) {
	if !v.regex(field, expression) {
		return
	}
	start, _ := regexStart(expression)
	switch {
	case start != "" && !strings.HasPrefix(start, "/"):
		v.Addf(field, "can never match: it must match the whole path, which starts with /; start it with / or .*")
	case strings.Contains(start, "?"):
		v.Addf(field, "can never match: it sees the path without the query; use the key query")
	}
}

// regex checks an expression that Envoy must compile.
func (v *validator) regex(field, expression string) bool {
	v.regexes++
	switch {
	case v.regexes > maxRegexes:
		if v.regexes == maxRegexes+1 {
			v.Addf(field, "is over the limit of %d regular expressions in a config", maxRegexes)
		}
		return false
	case len(expression) > maxRegexLength:
		v.Addf(field, "is longer than the limit of %d bytes", maxRegexLength)
		return false
	}
	if _, err := regexp.Compile(expression); err != nil {
		v.Addf(field, "is not a regular expression of RE2: %s", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
		return false
	}
	if _, err := regexp.Compile(wholeText(expression)); err != nil {
		v.Addf(field, `has a \Q with no \E after it`)
		return false
	}
	if size := RegexSize(expression); size > MaxRegexSize {
		v.Addf(field, "compiles to about %d steps, and the limit is %d; use smaller counts in {}", size, MaxRegexSize)
		return false
	}
	return true
}

func (v *validator) conditions(field string, m Match) {
	if max(len(m.Methods), len(m.Headers), len(m.Query)) > maxConditions {
		v.Addf(field, "the limit is %d each of methods, headers and query parameters", maxConditions)
		return
	}
	for _, method := range m.Methods {
		if !httpguts.ValidHeaderFieldName(method) || method == "CONNECT" {
			v.Addf(field+".methods", "%q is not a method that a route can take; list them like [GET, POST]", method)
		}
	}
	for _, name := range Names(m.Headers) {
		at := child(field+".headers", name)
		switch {
		case name == "host" || name == ":authority":
			v.Addf(at, "cannot be matched here; use the service's hosts")
		case !httpguts.ValidHeaderFieldName(name):
			v.Addf(at, "%q is not a header's name", name)
		case name != strings.ToLower(name):
			v.Addf(at, "is given twice; letter case does not count in a header's name")
		case strings.HasPrefix(name, "x-controlplane-"):
			v.Addf(at, "names that start with x-controlplane- are reserved")
		case !httpguts.ValidHeaderFieldValue(m.Headers[name]):
			v.Addf(at, "a header's value cannot hold a line break or another control character")
		}
	}
	for _, name := range Names(m.Query) {
		if name == "" || strings.Contains(name, "=") || !queryPattern.MatchString(name+m.Query[name]) {
			v.Addf(child(field+".query", name), "must be written as in a URL, with no spaces, & or #")
		}
	}
}

// ruleProblems holds the rules that share a host against each other. The config must be valid otherwise.
func (c *Config) ruleProblems() Problems {
	var problems Problems
	for _, l := range c.Listeners {
		table := c.writtenRules(l)
		for _, name := range Names(table) {
			host := table[name]
			for i := 0; i < len(host.Rules) && len(problems) <= maxProblems; i++ {
				c.checkRule(host, i, fmt.Sprintf("the host %s on the listener %s", name, l.Name), &problems)
			}
			problems = firstOfEach(problems)
		}
	}
	return problems
}

func (c *Config) checkRule(host *HostRules, position int, place string, problems *Problems) {
	rule := host.Rules[position]
	others := host.candidates(rule.pathStart())
	if rule.Match.Regex != "" {
		others = slices.Clone(host.regexes)
		for i := position + 1; i < len(host.Rules); i++ {
			if host.Rules[i].Match.Regex == "" {
				others = append(others, i)
			}
		}
	}

	for _, i := range others {
		if i > position {
			c.checkAccessKept(host, position, i, problems)
		} else if i < position && c.checkNotHidden(rule, host.Rules[i], place, problems) {
			return
		}
	}
}

// checkNotHidden reports whether an earlier rule takes all of a rule's requests.
func (c *Config) checkNotHidden(rule, earlier *Rule, place string, problems *Problems) bool {
	hasRawMatch := c.hasRawMatch(earlier.Service) || c.hasRawMatch(rule.Service)
	if hasRawMatch || !earlier.contains(rule) {
		return false
	}
	isOtherService := rule.Service != earlier.Service
	switch {
	case isOtherService && rule.contains(earlier):
		problems.Addf(rule.Field(), "%s of %s is already claimed by %s", rule.Match, place, earlier.Field())
	case isOtherService || rule.Route != OwnMatch: // A service's routes may well take all that its own match would.
		problems.Unsoundf(rule.Field(), "%s can never match: %s of %s comes first, and takes all its requests",
			rule.Match, earlier.Match, earlier.Field())
	}
	return true
}

// firstOfEach drops the problems that another host or listener has shown already.
func firstOfEach(problems Problems) Problems {
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(problems, func(p Problem) bool {
		gist, _, _ := strings.Cut(p.Message, " of the host ")
		key := [2]string{p.Field, gist}
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}
