package snapshot

import (
	"fmt"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"example.com/controlplane/internal/spec"
)

// rawField is one key of the raw fields, at any depth.
type rawField struct {
	at         string // Its place in the config, like "listeners[0].envoy.http.server_name".
	key        string
	value      any
	descriptor protoreflect.FieldDescriptor // Nil inside an extension whose type is not known.
	siblings   spec.Raw                     // The object that holds the key.
}

// walkRaw calls visit for each key of an object, and looks inside the key's value if visit returns true.
// The object's type is nil if it is not known.
func walkRaw(raw spec.Raw, typ protoreflect.MessageDescriptor, at string, visit func(rawField) bool) {
	if url, ok := raw["@type"].(string); ok {
		typ = messageNamed(url)
	}

	for _, key := range spec.Names(raw) {
		field := rawField{at: at + "." + key, key: key, value: raw[key], descriptor: fieldNamed(typ, key), siblings: raw}
		if !visit(field) {
			continue
		}

		switch {
		case field.descriptor == nil:
			walkValue(field.value, nil, field.at, visit)
		case field.descriptor.IsMap():
			entries, _ := field.value.(spec.Raw)
			for _, name := range spec.Names(entries) {
				walkValue(entries[name], field.descriptor.MapValue().Message(), field.at+"."+name, visit)
			}
		case typ.Name() == "TypedStruct":
			url, _ := rawValue(raw, "type_url").(string)
			walkValue(field.value, messageNamed(url), field.at, visit)
		default:
			walkValue(field.value, field.descriptor.Message(), field.at, visit)
		}
	}
}

func walkValue(value any, typ protoreflect.MessageDescriptor, at string, visit func(rawField) bool) {
	switch value := value.(type) {
	case spec.Raw:
		walkRaw(value, typ, at, visit)
	case []any:
		for i, item := range value {
			walkValue(item, typ, fmt.Sprintf("%s[%d]", at, i), visit)
		}
	}
}

// messageNamed returns the type that a type URL names, or nil.
func messageNamed(url string) protoreflect.MessageDescriptor {
	typ, err := protoregistry.GlobalTypes.FindMessageByURL(url)
	if err != nil {
		return nil
	}
	return typ.Descriptor()
}

// fieldNamed finds a field by either of its spellings, like filter_chains or filterChains. It returns nil if there is none.
func fieldNamed(typ protoreflect.MessageDescriptor, key string) protoreflect.FieldDescriptor {
	if typ == nil {
		return nil
	}
	if field := typ.Fields().ByName(protoreflect.Name(key)); field != nil {
		return field
	}
	return typ.Fields().ByJSONName(key)
}

// rawValue returns the value of a field under either of its spellings.
func rawValue(raw spec.Raw, name string) any {
	for key, value := range raw {
		if snakeCase(key) == name {
			return value
		}
	}
	return nil
}
