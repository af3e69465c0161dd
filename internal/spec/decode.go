package spec

import (
	"cmp"
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// decoder fills a Config from YAML nodes. Unlike the library's own, it goes on
// after a fault, and remembers where each field stands so that the faults that
// validation finds later have positions too.
type decoder struct {
	nodes    map[string]*yaml.Node // Where each field stands.
	failed   map[string]bool       // Fields that have a fault already.
	structs  map[reflect.Type]structKeys
	problems Problems
	values   int  // How many nodes were read.
	textSize int  // How many bytes those nodes hold.
	stopped  bool // A limit was exceeded.
}

func (d *decoder) failf(node *yaml.Node, field, format string, args ...any) {
	if d.stopped {
		return
	}
	message := fmt.Sprintf(format, args...)
	if len(d.problems) == maxProblems {
		message = fmt.Sprintf("stopped after %d problems", maxProblems)
		d.stopped = true
	}
	d.failed[field] = true
	d.problems = append(d.problems, Problem{Line: node.Line, Column: node.Column, Field: field, Message: message})
}

// addWithPositions gives each problem the position of its field or, for a missing field,
// of the nearest parent. It drops the problems that follow from an earlier fault.
func (d *decoder) addWithPositions(problems Problems) {
	for _, p := range problems {
		field := d.nearestWritten(p.Field)
		if !d.failed[p.Field] && !d.failed[field] {
			d.failf(d.nodes[field], p.Field, "%s", p.Message)
		}
	}
}

// nearestWritten returns the field or, if the file does not have it, its nearest parent that the file has.
func (d *decoder) nearestWritten(field string) string {
	for d.nodes[field] == nil {
		field = parent(field)
	}
	return field
}

// enter follows an alias, and reports whether the limits allow going on.
func (d *decoder) enter(node *yaml.Node, depth int) (*yaml.Node, bool) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	d.values++
	d.textSize += len(node.Value)
	switch {
	case depth > maxDepth:
		d.failf(node, "", "nested deeper than the limit of %d levels, or an alias holds itself", maxDepth)
	case d.values > maxValues || d.textSize > maxText:
		d.failf(node, "", "with its aliases expanded, the file passes the limit of %d values or %d MiB", maxValues, maxText>>20)
	default:
		return node, !d.stopped
	}
	d.stopped = true
	return node, false
}

func (d *decoder) decode(node *yaml.Node, into reflect.Value, field string, depth int) {
	node, ok := d.enter(node, depth)
	if !ok || isNull(node) {
		return
	}

	if strings.Contains(node.Value, Hidden) {
		d.failf(node, field, "was hidden from the token that exported it; write the real value, or export with an admin's token")
		return
	}

	if into.Kind() == reflect.Pointer {
		// A section whose keys are all optional can be switched on or off, as in "sticky: true".
		if on, isBool := parseBool(node.Value); isBool && into.Type().Elem().Kind() == reflect.Struct {
			section := reflect.New(into.Type().Elem())
			policy, isPolicy := section.Interface().(interface{ switchOff() })
			if isPolicy && !on {
				policy.switchOff() // Unlike a missing key, this keeps a route from inheriting.
			}
			if on || isPolicy {
				into.Set(section)
			}
			return
		}
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}

	switch into.Kind() {
	case reflect.Struct:
		d.decodeStruct(node, into, field, depth)
	case reflect.Map:
		d.decodeMap(node, into, field, depth)
	case reflect.Slice:
		d.decodeList(node, into, field, depth)
	case reflect.Interface:
		d.decodeRaw(node, into, field, depth)
	default:
		d.decodeScalar(node, into, field)
	}
}

func (d *decoder) decodeStruct(node *yaml.Node, into reflect.Value, field string, depth int) {
	keys, places := d.keysOf(into.Type())
	for _, e := range d.entries(node, field, depth, strings.ToLower) {
		if i := slices.Index(keys, e.name); i >= 0 {
			d.decode(e.value, into.FieldByIndex(places[i]), child(field, e.name), depth+1)
			d.refuseBlankAccessRule(e, child(field, e.name))
			continue
		}
		forAnchorsOrEditors := strings.HasPrefix(e.name, "x-") || e.name == "$schema"
		if field != "" || !forAnchorsOrEditors {
			d.failf(e.key, child(field, e.name), "unknown key; %s", Suggest(e.name, keys))
		}
	}
}

// structKeys are the keys of a struct, and where each has its field.
type structKeys struct {
	keys   []string
	places [][]int
}

func (d *decoder) keysOf(t reflect.Type) (keys []string, places [][]int) {
	found, known := d.structs[t]
	if !known {
		for _, f := range reflect.VisibleFields(t) {
			if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key != "" && key != "-" {
				found.keys = append(found.keys, key)
				found.places = append(found.places, f.Index)
			}
		}
		d.structs[t] = found
	}
	return found.keys, found.places
}

// refuseBlankAccessRule keeps a list whose last entry was deleted from opening a route to everyone.
func (d *decoder) refuseBlankAccessRule(e entry, field string) {
	i := slices.IndexFunc(accessKeys, func(key accessKey) bool { return key.name == e.name })
	if i >= 0 && isNull(cmp.Or(e.value.Alias, e.value)) {
		d.failf(e.key, field, "has no value; give it one, remove the key, or write %s: %s", e.name, accessKeys[i].optOut)
	}
}

func (d *decoder) decodeMap(node *yaml.Node, into reflect.Value, field string, depth int) {
	into.Set(reflect.MakeMap(into.Type()))
	for _, e := range d.entries(node, field, depth, func(name string) string { return name }) {
		value := reflect.New(into.Type().Elem()).Elem()
		d.decode(e.value, value, child(field, e.name), depth+1)
		if lower := child(field, strings.ToLower(e.name)); d.nodes[lower] == nil && holdsHeaders(field) {
			d.nodes[lower] = e.key // Validation names a header in lower case.
		}
		into.SetMapIndex(reflect.ValueOf(e.name), value)
	}
}

// holdsHeaders reports whether the keys of a map are the names of headers.
func holdsHeaders(field string) bool {
	return strings.HasSuffix(field, ".headers") || strings.HasSuffix(parent(field), "_headers")
}

// decodeList takes a lone item for a list of one.
func (d *decoder) decodeList(node *yaml.Node, into reflect.Value, field string, depth int) {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, inner := range items {
		d.nodes[item(field, i)] = inner
		d.decode(inner, into.Index(i), item(field, i), depth+1)
	}
}

// decodeRaw yields only values that JSON, and so the store, keeps unchanged.
func (d *decoder) decodeRaw(node *yaml.Node, into reflect.Value, field string, depth int) {
	var value reflect.Value
	switch {
	case node.Kind == yaml.MappingNode:
		value = reflect.New(reflect.TypeFor[Raw]()).Elem()
	case node.Kind == yaml.SequenceNode:
		value = reflect.New(reflect.TypeFor[[]any]()).Elem()
	case node.ShortTag() == "!!bool":
		value = reflect.New(reflect.TypeFor[bool]()).Elem()
	default:
		var number float64
		isNumber := node.ShortTag() != "!!str" && node.Decode(&number) == nil
		if isNumber && math.Abs(number) < 1<<53 { // A larger number would lose digits, so it stays text.
			into.Set(reflect.ValueOf(number))
		} else if !d.refusePrivateKey(node, field) {
			into.Set(reflect.ValueOf(node.Value))
		}
		return
	}
	d.decode(node, value, field, depth)
	into.Set(value)
}

func (d *decoder) decodeScalar(node *yaml.Node, into reflect.Value, field string) {
	if node.Kind != yaml.ScalarNode {
		d.failf(node, field, "must be a single value; quote text that starts with { or [")
		return
	}
	if d.refusePrivateKey(node, field) {
		return
	}

	if into.Type() == reflect.TypeFor[Verbatim]() {
		into.SetString(node.Value)
		return
	}

	text := strings.TrimSpace(node.Value)
	if target, ok := into.Addr().Interface().(encoding.TextUnmarshaler); ok {
		compact := strings.ToLower(strings.ReplaceAll(text, " ", ""))
		if err := target.UnmarshalText([]byte(compact)); err != nil {
			d.failf(node, field, "%v", err)
		}
		return
	}

	if into.Type() == reflect.TypeFor[Increase]() {
		increase, err := ParseIncrease(text)
		into.SetFloat(float64(increase))
		if err != nil {
			d.failf(node, field, "%v", err)
		}
		return
	}

	if into.Type() == reflect.TypeFor[Threshold]() {
		threshold, err := parseThreshold(text)
		into.SetFloat(float64(threshold))
		if err != nil {
			d.failf(node, field, "%v", err)
		}
		return
	}

	switch into.Kind() {
	case reflect.String:
		into.SetString(text)
	case reflect.Bool:
		value, ok := parseBool(text)
		into.SetBool(value)
		if !ok {
			d.failf(node, field, "%q is not true or false", text)
		}
	case reflect.Float64:
		rate, err := ParseRate(text)
		into.SetFloat(rate)
		if err != nil {
			d.failf(node, field, "%v", err)
		}
	default:
		number, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			d.failf(node, field, "%q is not a whole number from 0 to %d", text, math.MaxInt32)
			return
		}
		into.Set(reflect.ValueOf(number).Convert(into.Type()))
	}
}

func parseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// refusePrivateKey records a problem if the node holds a private key, and reports whether it did.
// This keeps a pasted key out of the history, and out of error messages.
func (d *decoder) refusePrivateKey(node *yaml.Node, field string) bool {
	inKeyField := strings.Contains(field, ".private_key.") || strings.Contains(field, ".privateKey.")
	isInlineKey := inKeyField && strings.Contains(field, ".inline")
	if !isInlineKey && !strings.Contains(node.Value, "PRIVATE KEY-----") {
		return false
	}

	d.failf(node, field, "holds a private key, which the history would keep; name the key's file instead")
	return true
}

type entry struct {
	name       string
	key, value *yaml.Node
}

// entries returns a mapping's own entries, and those that it merges in by "<<".
func (d *decoder) entries(node *yaml.Node, field string, depth int, fold func(string) string) []entry {
	if node.Kind != yaml.MappingNode {
		d.failf(node, field, "must hold keys and values, like {key: value}")
		return nil
	}

	var entries []entry
	var merges []*yaml.Node
	seen := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, ok := d.enter(pair[0], depth)
		name := fold(strings.TrimSpace(key.Value))
		switch {
		case !ok:
			return nil
		case key.Kind != yaml.ScalarNode || len(name) > maxKeyLength:
			d.failf(key, field, "a key must be text of at most %d bytes", maxKeyLength)
		case key.ShortTag() == "!!merge" && pair[1].Kind == yaml.SequenceNode:
			merges = append(merges, pair[1].Content...)
		case key.ShortTag() == "!!merge":
			merges = append(merges, pair[1])
		case seen[name] != nil:
			d.failf(key, child(field, name), "duplicate key; the first is on line %d", seen[name].Line)
		default:
			seen[name] = key
			entries = append(entries, entry{name: name, key: key, value: pair[1]})
		}
	}

	for _, merge := range merges {
		source, ok := d.enter(merge, depth+1)
		if !ok {
			return nil
		}
		for _, e := range d.entries(source, field, depth+1, fold) {
			if seen[e.name] == nil {
				seen[e.name] = e.key
				entries = append(entries, e)
			}
		}
	}

	for _, e := range entries {
		d.nodes[child(field, e.name)] = e.key
	}
	return entries
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
