package spec

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Problem is one fault in a config.
type Problem struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Column  int    `json:"column,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`

	severity severity
}

// severity says when a problem keeps a config from being used.
type severity int

const (
	fault   severity = iota // Always.
	unsound                 // From edition 2 on. A config without an edition must still start, so there it is a warning.
	warning                 // Never.
)

// String returns "file:line:column: field: message", less what is unknown.
func (p Problem) String() string {
	text := p.Message
	if p.Field != "" {
		text = p.Field + ": " + text
	}
	if p.File != "" {
		text = fmt.Sprintf("%s:%d:%d: %s", p.File, p.Line, p.Column, text)
	}
	return text
}

// Problems is every fault in a config. As an error, it has a line for each.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Addf records a fault in a field, such as "services.book.hosts[0]".
func (ps *Problems) Addf(field, format string, args ...any) {
	*ps = append(*ps, Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

// Unsoundf records something that cannot work as written, but that was accepted before there were editions.
func (ps *Problems) Unsoundf(field, format string, args ...any) {
	*ps = append(*ps, Problem{Field: field, Message: fmt.Sprintf(format, args...), severity: unsound})
}

// Warnf records something that works, but probably not as the operator expects.
func (ps *Problems) Warnf(field, format string, args ...any) {
	*ps = append(*ps, Problem{Field: field, Message: fmt.Sprintf(format, args...), severity: warning})
}

// Suggest names the valid word nearest to a mistyped one. If none is near,
// it lists the first few.
func Suggest(typed string, valid []string) string {
	const maxLength = 64 // The cost of a distance is the product of the two lengths.
	typed = strings.ToLower(typed[:min(len(typed), maxLength)])

	nearest := ""
	nearestDistance := len(typed)/3 + 2
	for _, word := range valid {
		distance := levenshtein.ComputeDistance(typed, strings.ToLower(word))
		if distance < nearestDistance {
			nearest = word
			nearestDistance = distance
		}
	}

	if nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "valid: " + List(valid)
}

// List joins names for a message, and cuts a long list short.
func List(names []string) string {
	const limit = 40
	if len(names) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
	}
	return strings.Join(names, ", ")
}

func item(field string, i int) string { return field + "[" + strconv.Itoa(i) + "]" }

func child(field, key string) string {
	if field == "" {
		return key
	}
	return field + "." + key
}

// parent returns the field that holds this one, or "" at the top.
func parent(field string) string { return field[:max(0, strings.LastIndexAny(field, ".["))] }
