package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Match selects requests. It has one of Path, Prefix and Regex, and a request must meet all that it has.
type Match struct {
	Path    string            `json:"path,omitempty" doc:"Exactly this path."`
	Prefix  string            `json:"prefix,omitempty" doc:"This path and all below it, by whole segments."`
	Regex   string            `json:"regex,omitempty" doc:"An RE2 expression for the whole path, without the query."`
	Methods []string          `json:"methods,omitempty" doc:"Any of these."`
	Headers map[string]string `json:"headers,omitempty" doc:"Names to exact values."`
	Query   map[string]string `json:"query,omitempty" doc:"Names to exact values, as they are written in the URL."`
}

// Route gives some of a service's requests policies of their own. It takes from the service each key that it does not set.
type Route struct {
	Match   []Match   `json:"match" doc:"One match, or a list of which any will do."`
	Timeout *Duration `json:"timeout,omitempty" doc:"0s is none."`
	Retries *uint32   `json:"retries,omitempty" maximum:"10"`
	Policies
}

func (m *Match) normalize() {
	if trimmed := strings.TrimRight(m.Prefix, "/"); m.Prefix != "" {
		m.Prefix = cmp.Or(trimmed, "/")
	}
	replaceEach(m.Methods, strings.ToUpper)
	slices.Sort(m.Methods)
	m.Methods = slices.Compact(m.Methods)
	m.Headers = normalHeaders(m.Headers)
	if len(m.Query) == 0 {
		m.Query = nil
	}
}

// String says in words which requests the match takes. It names headers and parameters, but not their values, which may be secrets.
func (m Match) String() string {
	text := "the prefix " + m.Prefix
	switch {
	case m.Path != "":
		text = "the path " + m.Path
	case m.Regex != "":
		text = "the regex " + m.Regex
	}
	if len(m.Methods) > 0 {
		text += " by " + strings.Join(m.Methods, " or ")
	}
	if len(m.Headers) > 0 {
		text += fmt.Sprintf(" with the header %s", List(Names(m.Headers)))
	}
	if len(m.Query) > 0 {
		text += fmt.Sprintf(" with the parameter %s", List(Names(m.Query)))
	}
	return text
}

// hasConditions reports whether the match looks at more than the path.
func (m Match) hasConditions() bool { return len(m.Methods)+len(m.Headers)+len(m.Query) > 0 }

// compareMatches orders matches as Gateway API's HTTPRoute does, the one that wins first.
func compareMatches(a, b Match) int {
	kind := func(m Match) int { return slices.Index([]bool{m.Path != "", m.Regex != "", true}, true) }
	return cmp.Or(
		cmp.Compare(kind(a), kind(b)),
		cmp.Compare(len(b.Prefix), len(a.Prefix)),
		cmp.Compare(min(1, len(b.Methods)), min(1, len(a.Methods))),
		cmp.Compare(len(b.Headers), len(a.Headers)),
		cmp.Compare(len(b.Query), len(a.Query)),
	)
}

func underPrefix(path, prefix string) bool {
	return path == prefix || strings.HasPrefix(path, strings.TrimSuffix(prefix, "/")+"/")
}
