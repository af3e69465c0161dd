package spec

import (
	"cmp"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxPathLength is the limit on a path that a policy writes.
const maxPathLength = 1024

// Rewrite changes the URL that the backend gets. It has at most one of Prefix, Path and Regex. The query stays.
type Rewrite struct {
	Prefix string `json:"prefix,omitempty" doc:"Replaces the matched prefix."`
	Path   string `json:"path,omitempty" doc:"Replaces the whole path."`
	Regex  string `json:"regex,omitempty" doc:"An RE2 expression. Each part of the path that it matches is replaced with to."`
	To     string `json:"to,omitempty" doc:"What replaces regex; $1 or \\1 is its first group."`
	Host   string `json:"host,omitempty" doc:"Replaces the Host header."`
	Switch
}

func (r *Rewrite) normalize() {
	if r == nil {
		return
	}
	r.Prefix = normalPrefix(r.Prefix)
	r.Host = strings.ToLower(r.Host)
}

// normalPrefix drops the slashes at the end, which do not count.
func normalPrefix(prefix string) string {
	if prefix == "" {
		return ""
	}
	return cmp.Or(strings.TrimRight(prefix, "/"), "/")
}

// PathEdit replaces each match of an RE2 expression in a path. In Substitution, \1 is the first group.
type PathEdit struct {
	Pattern      string
	Substitution string
}

var (
	groupReference = regexp.MustCompile(`[$\\]([0-9])`)
	re2Group       = regexp.MustCompile(`\\([0-9])`)
	// A backslash is no part of a URL, and would be an escape to RE2.
	newPathPattern = regexp.MustCompile(`^/[^?#\\[:^graph:]]*$`)
)

// PathEdit returns what the rule's rewrite or redirect does to the path, and false if that takes no expression.
func (r *Rule) PathEdit() (PathEdit, bool) {
	switch {
	case r.Redirect != nil && r.Redirect.Prefix != "":
		return replacePrefix(r.replacedPrefix, r.Redirect.Prefix), true
	case r.Rewrite == nil || !r.ReachesBackend():
		return PathEdit{}, false
	case r.Rewrite.Prefix != "":
		return replacePrefix(r.replacedPrefix, r.Rewrite.Prefix), true
	case r.Rewrite.Path != "":
		return PathEdit{Pattern: "^/.*$", Substitution: r.Rewrite.Path}, true
	}
	return PathEdit{Pattern: r.Rewrite.Regex, Substitution: groupReference.ReplaceAllString(r.Rewrite.To, `\$1`)}, r.Rewrite.Regex != ""
}

// replacePrefix follows the table of Gateway API's ReplacePrefixMatch. Envoy's prefix_rewrite would double or drop a slash.
func replacePrefix(old, replacement string) PathEdit {
	switch {
	case replacement == "/":
		return PathEdit{Pattern: "^" + regexp.QuoteMeta(strings.TrimSuffix(old, "/")) + "/*", Substitution: "/"}
	case old == "/":
		return PathEdit{Pattern: "^/", Substitution: replacement + "/"}
	}
	return PathEdit{Pattern: "^" + regexp.QuoteMeta(old), Substitution: replacement}
}

// apply edits a path as Envoy does.
func (e PathEdit) apply(path string) string {
	pattern, err := regexp.Compile(e.Pattern)
	if err != nil {
		return path
	}
	template := strings.ReplaceAll(e.Substitution, "$", "$$")
	template = re2Group.ReplaceAllString(template, "$${$1}") // Go writes ${1} for \1.
	return pattern.ReplaceAllString(path, template)
}

// replacedPrefix returns the prefix that the rewrite or redirect of a match replaces, or "" if there is none.
// A route that inherits the policy replaces the service's prefix, so that adding a route changes no URL.
func (s Service) replacedPrefix(match Match, own Policies) string {
	policies := own.over(s.Policies)
	policies.dropSwitchedOff()
	if policies.Rewrite == nil && policies.Redirect == nil {
		return ""
	}
	isInherited := own.Rewrite == nil
	if policies.Redirect != nil {
		isInherited = own.Redirect == nil
	}
	if !isInherited {
		return match.Prefix
	}

	start, isWhole := match.Path+match.Prefix, true
	if match.Regex != "" {
		start, _ = regexStart(match.Regex)
		isWhole = false
	}
	longest := ""
	for _, outer := range s.ownMatches() {
		isBelow := outer.Prefix == "/" || strings.HasPrefix(start, outer.Prefix+"/") || (isWhole && start == outer.Prefix)
		if isBelow && len(outer.Prefix) > len(longest) {
			longest = outer.Prefix
		}
	}
	return cmp.Or(longest, match.Prefix)
}

// VerifyAtBackend returns the service's verify request, which it must have, as a proxy passes it on.
func (s Service) VerifyAtBackend() Verify {
	verify := *s.Verify
	alone := &Config{Services: map[string]Service{"": s}}
	rule := alone.ProbeRule("", Listener{})
	if rule == nil {
		return verify
	}

	if edit, ok := rule.PathEdit(); ok {
		path, _, _ := strings.Cut(verify.Path, "?")
		verify.Path = edit.apply(path) + verify.Path[len(path):]
	}
	if rule.Rewrite != nil {
		verify.Host = cmp.Or(rule.Rewrite.Host, verify.Host)
	}
	if changes := rule.RequestHeaders; changes != nil {
		verify.Headers = changes.values()
		for name, value := range s.Verify.Headers {
			if !changes.touches(name) {
				verify.Headers[name] = value
			}
		}
	}
	return verify
}

func (v *validator) rewrite(field string, r *Rewrite) {
	if r == nil {
		return
	}
	switch paths := countSet(r.Prefix, r.Path, r.Regex); {
	case paths > 1:
		v.Addf(field, "takes only one of prefix, path and regex")
	case paths == 0 && r.Host == "" && r.To == "":
		v.Addf(field, "needs prefix, path, regex or host")
	}
	v.newPath(field+".prefix", r.Prefix)
	v.newPath(field+".path", r.Path)
	v.substitution(field, r)

	host := r.Host
	if _, port, err := net.SplitHostPort(host); err == nil && isPort(port) {
		host = strings.TrimSuffix(host, ":"+port)
	}
	if r.Host != "" && !isURLHost(host) {
		v.Addf(field+".host", "%q is not a host, like app.internal or app.internal:8080", r.Host)
	}
}

func countSet(texts ...string) int {
	return len(slices.DeleteFunc(texts, func(text string) bool { return text == "" }))
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

// isURLHost reports whether text is a name or an IP as a URL has it, with no port.
func isURLHost(text string) bool {
	if inner, ok := strings.CutPrefix(text, "["); ok {
		ip, err := netip.ParseAddr(strings.TrimSuffix(inner, "]"))
		return err == nil && ip.Is6() && ip.Zone() == "" && strings.HasSuffix(inner, "]")
	}
	return len(text) <= 253 && hostPattern.MatchString(text) && !strings.Contains(text, "*")
}

// newPath checks a path that a policy writes, if there is one.
func (v *validator) newPath(field, path string) {
	switch {
	case len(path) > maxPathLength:
		v.Addf(field, "is longer than the limit of %d bytes", maxPathLength)
	case path != "" && !newPathPattern.MatchString(path):
		v.Addf(field, `%q must start with / and be written as in a URL, with no spaces, \, ? or #`, path)
	}
}

func (v *validator) substitution(field string, r *Rewrite) {
	if (r.Regex == "") != (r.To == "") {
		v.Addf(field, "regex and to go together, like {regex: ^/old/(.*)$, to: /new/$1}")
	}
	if r.Regex == "" || !v.regex(field+".regex", r.Regex) {
		return
	}

	pattern := regexp.MustCompile(r.Regex)
	for _, reference := range groupReference.FindAllStringSubmatch(r.To, -1) {
		if group, _ := strconv.Atoi(reference[1]); group > pattern.NumSubexp() {
			v.Addf(field+".to", "names the group %d, but the regex has %d", group, pattern.NumSubexp())
			return
		}
	}

	text := groupReference.ReplaceAllString(r.To, "/")
	replacesFirstSlash := strings.HasPrefix(r.Regex, "^")
	switch {
	case len(r.To) > maxPathLength:
		v.Addf(field+".to", "is longer than the limit of %d bytes", maxPathLength)
	case !newPathPattern.MatchString("/" + text):
		v.Addf(field+".to", `%q must be written as in a URL, with no spaces, ? or #, and \ only before a group's number`, r.To)
	case replacesFirstSlash && text != "" && !strings.HasPrefix(text, "/"):
		v.Addf(field+".to", "%q must start with /, since it replaces the start of the path", r.To)
	}
}

// prefixesToReplace checks that each match under a rewrite.prefix or a redirect.prefix has a prefix to replace.
func (v *validator) prefixesToReplace(field string, s Service) {
	check := func(at string, matches []Match, own Policies) {
		inForce := own.over(s.Policies)
		inForce.dropSwitchedOff()
		key, isInherited := "", false
		switch {
		case inForce.Redirect != nil && inForce.Redirect.Prefix != "":
			key, isInherited = "redirect", own.Redirect == nil
		case inForce.Redirect == nil && inForce.Respond == nil && inForce.Rewrite != nil && inForce.Rewrite.Prefix != "":
			key, isInherited = "rewrite", own.Rewrite == nil
		}

		i := slices.IndexFunc(matches, func(m Match) bool { return countSet(m.Path, m.Regex) == 1 && s.replacedPrefix(m, own) == "" })
		switch {
		case key == "" || i < 0:
		case isInherited:
			v.Addf(at, "inherits %s.prefix, but %s is under no prefix of the service; give the route its own %[1]s, or %[1]s: false", key, matches[i])
		default:
			v.Addf(at+"."+key+".prefix", "replaces a matched prefix, but %s is none; use path", matches[i])
		}
	}

	check(field, s.ownMatches(), s.Policies)
	for i, route := range s.Routes {
		check(item(field+".routes", i), route.Match, route.Policies)
	}
}
