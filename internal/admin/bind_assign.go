package admin

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

// parameter is a field of a parameters struct that a caller can set.
type parameter struct {
	reflect.StructField
	name string
}

func parametersOf(t reflect.Type) []parameter {
	var parameters []parameter
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" && name != "-" {
			parameters = append(parameters, parameter{StructField: field, name: name})
		}
	}
	return parameters
}

// target is the place in a parameters struct that an input is assigned to.
type target struct {
	value     reflect.Value
	path      string // For messages, like moves[1].guard.max_p99. It is empty for the whole struct.
	depth     int    // How many objects and lists are around the value.
	choices   string // The tag "enum" of the field.
	isElement bool   // The value is in a list or a map.
}

func (t target) pathOf(name string) string {
	if t.path == "" {
		return name
	}
	return t.path + "." + name
}

func (t target) field(p parameter) target {
	return target{value: t.value.FieldByIndex(p.Index), path: t.pathOf(p.name), depth: t.depth + 1, choices: p.Tag.Get("enum")}
}

// newElement returns a zero value that can then be put into the target, which is a list or a map.
func (t target) newElement(path string) target {
	value := reflect.New(t.value.Type().Elem()).Elem()
	return target{value: value, path: path, depth: t.depth + 1, choices: t.choices, isElement: true}
}

// allocate returns the value behind any pointer. It makes that value if the pointer is nil.
func allocate(value reflect.Value) reflect.Value {
	if value.Kind() != reflect.Pointer {
		return value
	}
	if value.IsNil() {
		value.Set(reflect.New(value.Type().Elem()))
	}
	return value.Elem()
}

// kindOf returns the kind of the type behind any pointer.
func kindOf(t reflect.Type) reflect.Kind {
	if t.Kind() == reflect.Pointer {
		return t.Elem().Kind()
	}
	return t.Kind()
}

func isScalar(t reflect.Type) bool {
	kind := kindOf(t)
	return kind != reflect.Struct && kind != reflect.Map && kind != reflect.Slice
}

// assign sets the target from the input. The target's type decides how the input is read.
func assign(t target, in input) error {
	if isScalar(t.value.Type()) {
		return assignScalar(t, in)
	}
	if t.depth >= api.MaxDepth {
		return api.BadRequest.Errorf("%s is nested too deeply; the limit is %d levels of objects and lists", t.path, api.MaxDepth)
	}

	t.value = allocate(t.value)
	switch {
	case t.value.Kind() == reflect.Struct:
		return assignStruct(t, in)
	case t.value.Kind() == reflect.Map:
		return assignMap(t, in)
	case isScalar(t.value.Type().Elem()):
		return assignScalarList(t, in)
	default:
		return assignNestedList(t, in)
	}
}

func assignStruct(t target, in input) error {
	// A bare ?guard, or guard=true, asks for the object with its defaults.
	wantsDefaults := len(in.texts) == 1 && (in.texts[0] == "" || strings.EqualFold(in.texts[0], "true"))
	hasOtherText := len(in.texts) > 0 && !wantsDefaults
	if hasOtherText || len(in.items) > 0 {
		return api.BadRequest.Errorf("%s must be an object, or true for its defaults", t.path)
	}

	fields := inputsByName{}
	for _, m := range in.members {
		fields.add(m.splitAtDot())
	}

	parameters := parametersOf(t.value.Type())
	for _, name := range spec.Names(fields) {
		i := slices.IndexFunc(parameters, func(p parameter) bool { return p.name == strings.ToLower(name) })
		if i < 0 {
			return unknownParameter(t.pathOf(name), name, parameters)
		}
		if err := assign(t.field(parameters[i]), fields[name]); err != nil {
			return err
		}
	}
	return nil
}

func unknownParameter(path, name string, parameters []parameter) error {
	if len(parameters) == 0 {
		return api.BadRequest.Errorf("%.100q is not a parameter; this call takes none", path)
	}

	names := make([]string, len(parameters))
	for i, p := range parameters {
		names[i] = p.name
	}
	return api.BadRequest.Errorf("%.100q is not a parameter of this call; %s", path, spec.Suggest(name, names))
}

// assignMap fills a map whose keys are text. A key is the caller's data, so it keeps its letter case and its dots.
func assignMap(t target, in input) error {
	if len(in.texts) > 0 || len(in.items) > 0 {
		return api.BadRequest.Errorf("%s must be an object", t.path)
	}

	elementKind := kindOf(t.value.Type().Elem())
	holdsObjects := elementKind == reflect.Struct || elementKind == reflect.Map
	entries := inputsByName{}
	for _, m := range in.members {
		// The query names a field of an entry as key.field.
		if holdsObjects && !m.input.isObject {
			m = m.splitAtDot()
		}
		entries.add(m)
	}

	if t.value.IsNil() {
		t.value.Set(reflect.MakeMap(t.value.Type()))
	}
	for _, name := range spec.Names(entries) {
		key := reflect.ValueOf(validText(name)).Convert(t.value.Type().Key())
		element := t.newElement(fmt.Sprintf("%s[%.100q]", t.path, name))
		if t.value.MapIndex(key).IsValid() {
			return api.BadRequest.Errorf("%s: give it one value", element.path)
		}
		if err := assign(element, entries[name]); err != nil {
			return err
		}
		t.value.SetMapIndex(key, element.value)
	}
	return nil
}

// assignNestedList fills a list of objects or of lists. A lone object counts as a list of one.
func assignNestedList(t target, in input) error {
	if len(in.texts) > 0 {
		return api.BadRequest.Errorf("%s must be a list of objects or lists, and not of single values", t.path)
	}

	items := in.items
	if in.isObject {
		items = append([]input{{isObject: true, members: in.members}}, items...)
	}
	for _, item := range items {
		element := t.newElement(fmt.Sprintf("%s[%d]", t.path, t.value.Len()))
		if err := assign(element, item); err != nil {
			return err
		}
		t.value.Set(reflect.Append(t.value, element.value))
	}
	return nil
}

// assignScalarList fills a list of single values. Each text may hold several values, between commas.
func assignScalarList(t target, in input) error {
	if err := requireTexts(t, in); err != nil {
		return err
	}

	for _, text := range in.texts {
		for item := range strings.SplitSeq(strings.ReplaceAll(text, " ", ""), ",") {
			element := t.newElement(t.path)
			if err := element.parse(item); err != nil {
				return api.BadRequest.Errorf("%s: %v", t.path, err)
			}
			t.value.Set(reflect.Append(t.value, element.value))
		}
	}
	return nil
}

// assignScalar sets a single value. The query and the body may both give it, if they agree.
func assignScalar(t target, in input) error {
	if err := requireTexts(t, in); err != nil {
		return err
	}

	alreadySet := !t.value.IsZero() // Under the same name in another letter case.
	if alreadySet || len(slices.Compact(in.texts)) != 1 {
		return api.BadRequest.Errorf("%s: give it one value", t.path)
	}
	if err := t.parse(strings.TrimSpace(in.texts[0])); err != nil {
		return api.BadRequest.Errorf("%s: %v", t.path, err)
	}
	return nil
}

func requireTexts(t target, in input) error {
	if len(in.items) > 0 {
		return api.BadRequest.Errorf("%.100q must be text, a number, true or false", t.path)
	}
	if in.isObject {
		return api.BadRequest.Errorf("%s takes no object", t.path)
	}
	return nil
}
