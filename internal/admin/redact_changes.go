package admin

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"example.com/controlplane/internal/spec"
)

// fieldChange matches a line of [spec.Delta.Describe] that quotes values. Its groups are all before the values, the field, and the values.
// The history keeps these lines as text, so this must also match what every earlier version wrote.
var fieldChange = regexp.MustCompile(`(?s)^(` + changeSubject + `: (?:set|change|remove) (.+?)(?: to | from |, which was ))(.*)$`)

// changeSubject is a listener, a service, or a route of a service. A route has the same keys as a service.
const changeSubject = `(?:service|listener) \S+(?:, route for "(?:[^"\\]|\\.)*")?`

// position is the place of an item in a list, or of a line in a text.
var position = regexp.MustCompile(`\[(?:line )?[0-9]+\]`)

func hideInChanges(changes []string) []string {
	hidden := slices.Clone(changes)
	for i, change := range hidden {
		hidden[i] = hideInChange(change)
	}
	return hidden
}

func hideInChange(change string) string {
	match := fieldChange.FindStringSubmatch(change)
	if match == nil {
		return change
	}
	start := match[1]
	path := strings.Split(position.ReplaceAllString(match[2], ""), ".")
	if !slices.Contains(sectionsWithSecrets, path[0]) {
		return change
	}

	values, ok := splitValues(match[3])
	if !ok {
		return start + spec.Hidden // A long value was cut short, so its keys cannot be read.
	}
	for i, text := range values {
		values[i] = hideInJSON(path, text)
	}
	return start + strings.Join(values, " to ")
}

// splitValues takes apart "A" or "A to B". It returns false unless A and B are whole JSON values.
func splitValues(text string) ([]string, bool) {
	var first json.RawMessage
	if err := json.NewDecoder(strings.NewReader(text)).Decode(&first); err != nil {
		return nil, false
	}
	if string(first) == text {
		return []string{text}, true
	}

	second, found := strings.CutPrefix(text, string(first)+" to ")
	return []string{string(first), second}, found && json.Valid([]byte(second))
}

func hideInJSON(path []string, text string) string {
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return spec.Hidden
	}
	hidden := hide(path, value)
	if reflect.DeepEqual(hidden, value) {
		return text
	}

	encoded, _ := json.Marshal(hidden) // It was read from JSON.
	return string(encoded)
}
