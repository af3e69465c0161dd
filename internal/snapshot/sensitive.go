package snapshot

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	udpa "github.com/cncf/xds/go/udpa/annotations"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"example.com/controlplane/internal/spec"
)

// A field counts as sensitive by its name, whatever its message. A stored description of a change has the names, but not the types.
var (
	// freeFormFields are not marked in Envoy's protos, but are where people put keys.
	// "value" is a header's value, and also the whole of an extension in a TypedStruct.
	freeFormFields = []string{
		"value", "raw_value", "inline_string", "inline_bytes", "inline_code", "filter_context", "filter_metadata",
		"uri", "access_token", "authorization_token", "json_key",
	}
	// matcherFields hold what a header or a query parameter is compared with.
	matcherFields = []string{
		"string_match", "exact_match", "prefix_match", "suffix_match", "contains_match", "safe_regex_match", "value_match",
	}
)

// markedFields holds the name of each field that Envoy's protos mark as sensitive.
var markedFields = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	protoregistry.GlobalTypes.RangeMessages(func(typ protoreflect.MessageType) bool {
		fields := typ.Descriptor().Fields()
		for i := range fields.Len() {
			if marked, _ := proto.GetExtension(fields.Get(i).Options(), udpa.E_Sensitive).(bool); marked {
				names[string(fields.Get(i).Name())] = true
			}
		}
		return true
	})

	// One typed_config is marked, that of a private key's provider. Hiding that name would hide every extension.
	delete(names, "typed_config")
	names["private_key_provider"] = true
	return names
})

// IsSensitive reports whether a field of Envoy's config may hold a secret.
func IsSensitive(key string, value any) bool {
	name := snakeCase(key)
	if _, isNumber := value.(float64); isNumber && name == "value" {
		return false // A percentage.
	}
	return markedFields()[name] || slices.Contains(freeFormFields, name) || slices.Contains(matcherFields, name)
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// snakeCase turns a field's JSON name into its name in the proto.
func snakeCase(key string) string {
	if strings.ToLower(key) == key {
		return key
	}
	return strings.ToLower(wordStart.ReplaceAllString(key, "${1}_${2}"))
}

// minSecretLength keeps a value like "true" or "on" from being hidden wherever those letters occur.
const minSecretLength = 6

// SecretHider returns a replacer that hides the resources' sensitive values, for text in which a proxy may quote them.
// The resources have the type of blank.
func (r *Resources) SecretHider(blank proto.Message) *strings.Replacer {
	var secrets []string
	for _, item := range r.Items {
		walkRaw(decodeToRaw(item.Encoded, blank), nil, "", func(field rawField) bool {
			sensitive := IsSensitive(field.key, field.value)
			if sensitive {
				secrets = appendTexts(secrets, field.value)
			}
			return !sensitive
		})
	}

	// A secret that starts with another secret must be tried first.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	var pairs []string
	for _, secret := range slices.Compact(secrets) {
		pairs = append(pairs, secret, "[redacted]")
	}
	return strings.NewReplacer(pairs...)
}

// decodeToRaw returns a resource in its JSON form. This package encoded the resource, so no step can fail.
func decodeToRaw(encoded []byte, blank proto.Message) spec.Raw {
	resource := blank.ProtoReflect().New().Interface()
	_ = proto.Unmarshal(encoded, resource)
	text, _ := protojson.MarshalOptions{UseProtoNames: true}.Marshal(resource)

	var raw spec.Raw
	_ = json.Unmarshal(text, &raw)
	return raw
}

// appendTexts appends each line of each string in a value, unless the line is too short to tell from other text.
func appendTexts(texts []string, value any) []string {
	switch value := value.(type) {
	case string:
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minSecretLength {
				texts = append(texts, line)
			}
		}
	case []any:
		for _, item := range value {
			texts = appendTexts(texts, item)
		}
	case spec.Raw:
		for _, item := range value {
			texts = appendTexts(texts, item)
		}
	}
	return texts
}
