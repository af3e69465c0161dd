package spec

import (
	"slices"
	"strings"
)

// contains reports whether the rule matches every request that another matches. Where that is not known, it reports false.
func (r *Rule) contains(other *Rule) bool {
	own, its := r.Match, other.Match
	lacksMethod := func(method string) bool { return !slices.Contains(own.Methods, method) }
	hasMethods := len(own.Methods) == 0 || (len(its.Methods) > 0 && !slices.ContainsFunc(its.Methods, lacksMethod))
	return hasMethods && hasAll(its.Headers, own.Headers) && hasAll(its.Query, own.Query) && r.containsPaths(other)
}

func (r *Rule) containsPaths(other *Rule) bool {
	own, its := r.Match, other.Match
	switch {
	case its.Path != "":
		return r.matchesPath(its.Path)
	case own.Path != "":
		return false
	case own.Regex != "":
		return own.Regex == its.Regex || (r.regex().takesAllAfter && strings.HasPrefix(other.pathStart(), r.regex().start))
	case its.Regex != "":
		return own.Prefix == "/" || strings.HasPrefix(other.pathStart(), strings.TrimSuffix(own.Prefix, "/")+"/")
	}
	return underPrefix(its.Prefix, own.Prefix)
}

// mayOverlap reports whether some request matches both rules. Where that is not known, it reports true.
func (r *Rule) mayOverlap(other *Rule) bool {
	own, its := r.Match, other.Match
	shareMethod := len(own.Methods) == 0 || len(its.Methods) == 0 || len(keepOnly(own.Methods, its.Methods)) > 0
	return shareMethod && agree(own.Headers, its.Headers) && agree(own.Query, its.Query) && r.pathsMayOverlap(other)
}

func (r *Rule) pathsMayOverlap(other *Rule) bool {
	own, its := r.Match, other.Match
	switch {
	case own.Path != "":
		return other.matchesPath(own.Path)
	case its.Path != "":
		return r.matchesPath(its.Path)
	case own.Regex == "" && its.Regex == "":
		return underPrefix(own.Prefix, its.Prefix) || underPrefix(its.Prefix, own.Prefix)
	case own.Regex == "":
		return other.pathsMayOverlap(r)
	}

	if its.Regex == "" {
		return r.matchesPath(its.Prefix) || r.regex().mayStartWith(strings.TrimSuffix(its.Prefix, "/")+"/")
	}
	return r.regex().mayStartWith(other.pathStart()) && other.regex().mayStartWith(r.pathStart())
}

// agree reports whether no name has two values.
func agree(a, b map[string]string) bool {
	for name, value := range a {
		if other, ok := b[name]; ok && other != value {
			return false
		}
	}
	return true
}

// pathStart returns text that each path of the rule starts with.
func (r *Rule) pathStart() string {
	if r.Match.Regex == "" {
		return r.Match.Path + r.Match.Prefix
	}
	return r.regex().start
}
