package spec

import (
	"fmt"
	"slices"
	"strings"
)

// Describe says what changes in the operator's words, a line for each item or field.
func (d Delta) Describe() []string {
	listeners := describeEdits("listener", d.Listeners, func(l Listener) string { return "on " + l.Address }, describeFields)
	services := describeEdits("service", d.Services, Service.summary, describeService)

	var settings []string
	d = d.ReplaceReceiverURLs(HiddenURLs{}.Hide)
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

func describeEdits[T any](kind string, edits map[string]Edit[T], summary func(T) string, changes func(subject string, before, after T) []string) []string {
	var lines []string
	for _, name := range Names(edits) {
		edit := edits[name]
		switch {
		case edit.Before == nil:
			lines = append(lines, fmt.Sprintf("add %s %s %s", kind, name, summary(*edit.After)))
		case edit.After == nil:
			lines = append(lines, fmt.Sprintf("remove %s %s %s", kind, name, summary(*edit.Before)))
		default:
			lines = append(lines, changes(kind+" "+name, *edit.Before, *edit.After)...)
		}
	}
	return lines
}

func describeFields[T any](subject string, before, after T) []string {
	lines := fieldChanges("", toRaw(before), toRaw(after))
	replaceEach(lines, func(line string) string { return subject + ": " + line })
	return lines
}
