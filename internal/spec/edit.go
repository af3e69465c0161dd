package spec

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
)

// Edit is one item before and after an apply. Nil means that the item did not exist.
type Edit[T any] struct {
	Before *T `json:"before,omitempty"`
	After  *T `json:"after,omitempty"`
}

// editsBetween returns an edit for each item that was added, changed or removed.
func editsBetween[T any](before, after map[string]T) map[string]Edit[T] {
	all := maps.Clone(before)
	maps.Copy(all, after)

	edits := map[string]Edit[T]{}
	for name := range all {
		edit := Edit[T]{Before: find(before, name), After: find(after, name)}
		if !reflect.DeepEqual(edit.Before, edit.After) && !same(edit.Before, edit.After) { // The first test is the faster one.
			edits[name] = edit
		}
	}
	return edits
}

// revertEdits undoes edits in items. It leaves the items that have changed again since, and returns those as "kind name".
func revertEdits[T any](items map[string]T, edits map[string]Edit[T], kind string) (kept []string) {
	for _, name := range Names(edits) {
		edit := edits[name]
		current := find(items, name)
		switch {
		case same(current, edit.Before): // It is undone already.
		case !same(current, edit.After):
			kept = append(kept, kind+" "+name)
		case edit.Before == nil:
			delete(items, name)
		default:
			items[name] = *edit.Before
		}
	}
	return kept
}

// editsOver makes each edit start where the earlier edit of the same item started.
// An item that the earlier edit added is an exception: undoing a change to the item must not remove it.
func editsOver[T any](edits, earlier map[string]Edit[T]) map[string]Edit[T] {
	edits = maps.Clone(edits)
	for name, edit := range edits {
		first := earlier[name]
		follows := first.Before != nil && same(first.After, edit.Before)
		if follows && !same(first.Before, edit.After) {
			edits[name] = Edit[T]{Before: first.Before, After: edit.After}
		}
	}
	return edits
}

func find[T any](m map[string]T, name string) *T {
	if value, ok := m[name]; ok {
		return &value
	}
	return nil
}

// same compares stored forms, in which an empty list equals an absent one.
func same(a, b any) bool { return bytes.Equal(toJSON(a), toJSON(b)) }

// toJSON cannot fail: the decoder lets into a config only what JSON can hold.
func toJSON(value any) []byte {
	data, _ := json.Marshal(value)
	return data
}

// toRaw returns the JSON form of a struct or map.
func toRaw(value any) Raw {
	var raw Raw
	_ = json.Unmarshal(toJSON(value), &raw) // It reads what was just written.
	return raw
}
