package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Describe says what changes in the operator's words, a line for each item or field.
func (d Delta) Describe() []string {
	listeners := describeEdits("listener", d.Listeners, func(l Listener) string { return "on " + l.Address })
	services := describeEdits("service", d.Services, func(s Service) string {
		return s.summary()
	})

	var settings []string
	if edit := d.Settings[settingsKey]; edit.Before != nil && edit.After != nil {
		settings = fieldChanges("", toRaw(edit.Before), toRaw(edit.After))
	}
	return slices.Concat(listeners, describeOrder(d.ListenerOrder), services, settings)
}

func (s Service) summary() string {
	var paths []string
	for _, match := range s.ownMatches() {
		paths = append(paths, match.Path+match.Prefix+match.Regex)
	}
	backends := "no backend"
	if len(s.Backends) > 0 {
		backends = "backends " + List(Names(s.Backends))
	}
	return fmt.Sprintf("for %s at %s, with %s", List(s.Hosts), List(paths), backends)
}

func describeOrder(order Order) []string {
	if !order.changed() {
		return nil
	}
	common := order.common()
	before, after := strings.Join(common.Before, ", "), strings.Join(common.After, ", ")
	return []string{fmt.Sprintf("change the order of the listeners from %s to %s", before, after)}
}

func describeEdits[T any](kind string, edits map[string]Edit[T], summary func(T) string) []string {
	var lines []string
	for _, name := range Names(edits) {
		edit := edits[name]
		switch {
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

// fieldChanges quotes values, secrets too. The package admin reads its three forms of line to hide those from all but admins.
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
		return []string{fmt.Sprintf("set %s to %s", field, shortJSON(after))}
	case after == nil:
		return []string{fmt.Sprintf("remove %s, which was %s", field, shortJSON(before))}
	}
	return []string{fmt.Sprintf("change %s from %s to %s", field, shortJSON(before), shortJSON(after))}
}

func shortJSON(value any) string {
	const limit = 300
	text := []rune(string(toJSON(value)))
	if len(text) > limit {
		return string(text[:limit]) + "…"
	}
	return string(text)
}
