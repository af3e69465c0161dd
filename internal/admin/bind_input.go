package admin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

// input is all that a caller gave under one name, in the query and in the body. It has no type yet.
type input struct {
	texts    []string // Single values, and the single values of a list. A number or a boolean is its text.
	items    []input  // The objects and lists in a list.
	isObject bool     // True for an empty object too.
	members  []member
}

// member is one name of an object. The name may be a path with dots, like guard.max_p99.
type member struct {
	name  string
	input input
}

func (in *input) merge(other input) {
	in.texts = append(in.texts, other.texts...)
	in.items = append(in.items, other.items...)
	in.members = append(in.members, other.members...)
	in.isObject = in.isObject || other.isObject
}

func (in *input) isEmpty() bool {
	return len(in.texts) == 0 && len(in.items) == 0 && !in.isObject
}

// splitAtDot turns the member a.b into the member a, which is an object with the member b.
func (m member) splitAtDot() member {
	name, rest, hasDot := strings.Cut(m.name, ".")
	if !hasDot {
		return m
	}

	object := input{isObject: true}
	if rest != "" {
		object.members = []member{{name: rest, input: m.input}}
	}
	return member{name: name, input: object}
}

// inputsByName holds an object's members, with those of the same name merged.
type inputsByName map[string]input

func (all inputsByName) add(m member) {
	merged := all[m.name]
	merged.merge(m.input)
	all[m.name] = merged
}

func parseQuery(query string) (input, error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return input{}, api.BadRequest.Errorf("the query cannot be read: %v", err)
	}

	object := input{isObject: true}
	for _, name := range spec.Names(values) {
		object.members = append(object.members, member{name: name, input: input{texts: values[name]}})
	}
	return object, nil
}

func parseBody(data []byte) (input, error) {
	const byteOrderMark = "\ufeff"
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte(byteOrderMark)))
	if len(data) == 0 {
		return input{}, nil
	}

	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var object map[string]any
	err := decoder.Decode(&object)
	hasTrailingText := decoder.InputOffset() < int64(len(data))
	if err != nil || hasTrailingText {
		return input{}, api.BadRequest.Errorf(`the body must be a JSON object, like {"backend":"green"}; parameters can also go in the query`)
	}
	return inputFromJSON(object), nil
}

func inputFromJSON(value any) input {
	switch value := value.(type) {
	case nil:
		return input{}
	case map[string]any:
		return inputFromObject(value)
	case []any:
		return inputFromList(value)
	default:
		return input{texts: []string{fmt.Sprint(value)}}
	}
}

// inputFromObject leaves out the members that are null or an empty list, as if they were not given.
func inputFromObject(fields map[string]any) input {
	object := input{isObject: true}
	for _, name := range spec.Names(fields) {
		if field := inputFromJSON(fields[name]); !field.isEmpty() {
			object.members = append(object.members, member{name: name, input: field})
		}
	}
	return object
}

func inputFromList(values []any) input {
	var list input
	for _, value := range values {
		switch value.(type) {
		case map[string]any, []any:
			list.items = append(list.items, inputFromJSON(value))
		case nil:
			list.texts = append(list.texts, "")
		default:
			list.texts = append(list.texts, fmt.Sprint(value))
		}
	}
	return list
}
