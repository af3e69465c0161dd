package spec

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxItemsDescribed is how many changed items of one list, or lines of one text, are shown.
const maxItemsDescribed = 40

// spelledOut are the keys whose changes are told value by value, also when a whole section comes or goes.
var spelledOut = []string{
	"envoy", "match", "request_headers", "response_headers", "rewrite", "redirect", "respond", "cors", "rate_limit", "basic_auth", "forward_auth",
	"notify",
}

// fieldChanges compares two JSON values, of which nil is a missing one. It quotes values, secrets too.
// The package admin reads its three forms of line to hide those from all but admins.
func fieldChanges(field string, before, after any) []string {
	if same(before, after) && (before == nil) == (after == nil) {
		return nil
	}
	before, after = asWritten(field, before), asWritten(field, after)
	was, wasMap := before.(Raw)
	is, isMap := after.(Raw)
	if wasMap && isMap {
		return mapChanges(field, was, is)
	}
	if (wasMap && after == false) || (before == false && isMap) { // A section is still told value by value.
		return slices.Concat(fieldChanges(field, before, nil), fieldChanges(field, nil, after))
	}
	if lines := partChanges(field, before, after); len(lines) > 0 {
		return lines
	}

	switch {
	case before == nil:
		return []string{fmt.Sprintf("set %s to %s", field, shortJSON(after))}
	case after == nil:
		return []string{fmt.Sprintf("remove %s, which was %s", field, shortJSON(before))}
	}
	return []string{fmt.Sprintf("change %s from %s to %s", field, shortJSON(before), shortJSON(after))}
}

// asWritten returns false for a policy that is switched off, since a file says "cors: false". It returns any other value as it is.
func asWritten(field string, value any) any {
	section, _ := value.(Raw)
	isPolicy := field != "" && !strings.Contains(field, ".")
	if isPolicy && len(section) == 1 && section["off"] == true {
		return false
	}
	return value
}

// partChanges takes apart the sections, lists of sections and texts of several lines under a key that is spelled out.
// It returns nothing for other values.
func partChanges(field string, before, after any) []string {
	key := field[:strings.IndexAny(field+".", ".[")]
	if !slices.Contains(spelledOut, key) {
		return nil
	}

	if was, is, ok := bothAs[Raw](before, after); ok {
		return mapChanges(field, was, is)
	}
	isSection := func(value any) bool {
		_, ok := value.(Raw)
		return ok
	}
	if was, is, ok := bothAs[[]any](before, after); ok && slices.ContainsFunc(slices.Concat(was, is), isSection) {
		return listChanges(field, was, is, func(i int) string { return item(field, i) })
	}
	if was, is, ok := bothAs[string](before, after); ok && max(len(linesOf(was)), len(linesOf(is))) > 1 {
		return listChanges(field, linesOf(was), linesOf(is), func(i int) string { return fmt.Sprintf("%s[line %d]", field, i+1) })
	}
	return nil
}

// bothAs returns two values as T, if each is a T or is missing.
func bothAs[T any](before, after any) (was, is T, ok bool) {
	was, wasT := before.(T)
	is, isT := after.(T)
	return was, is, (wasT || before == nil) && (isT || after == nil)
}

func linesOf(text string) []any {
	var lines []any
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines
}

func mapChanges(field string, before, after Raw) []string {
	valueOf := func(section Raw, key string) any {
		value, isSet := section[key]
		if isSet && value == nil {
			return json.RawMessage("null") // In a raw field, null differs from a missing key.
		}
		return value
	}

	keys := Raw{}
	maps.Copy(keys, before)
	maps.Copy(keys, after)
	var lines []string
	for _, key := range Names(keys) {
		lines = append(lines, fieldChanges(child(field, key), valueOf(before, key), valueOf(after, key))...)
	}
	return lines
}

// listChanges compares item with item, less the equal items at the end. So an item that is put in or taken out is one change.
func listChanges(field string, before, after []any, fieldOf func(int) string) []string {
	for len(before) > 0 && len(after) > 0 && same(before[len(before)-1], after[len(after)-1]) {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	at := func(items []any, i int) any {
		if i < len(items) {
			return items[i]
		}
		return nil
	}

	var lines []string
	changed := 0
	for i := range max(len(before), len(after)) {
		changes := fieldChanges(fieldOf(i), at(before, i), at(after, i))
		if len(changes) > 0 {
			changed++
		}
		if changed > maxItemsDescribed {
			return append(lines, "and more changes in "+field)
		}
		lines = append(lines, changes...)
	}
	return lines
}

func shortJSON(value any) string {
	const limit = 300
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It was read from JSON.

	text := []rune(strings.TrimSuffix(encoded.String(), "\n"))
	if len(text) > limit {
		return string(text[:limit]) + "…"
	}
	return string(text)
}
