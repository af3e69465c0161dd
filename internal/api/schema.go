package api

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"example.com/controlplane/internal/spec"
)

// ConfigSchema returns the JSON Schema of the config file, for editors.
func ConfigSchema() ([]byte, error) {
	definitions := huma.NewMapRegistry("#/$defs/", SchemaName)
	root := *definitions.Schema(reflect.TypeFor[spec.Config](), false, "")
	delete(definitions.Map(), "Config")
	root.Title = "controlplane config"
	root.Extensions = map[string]any{
		"$schema":           "https://json-schema.org/draft/2020-12/schema",
		"$defs":             definitions.Map(),
		"patternProperties": map[string]any{`^(x-|\$schema$)`: true},
	}
	data, err := json.MarshalIndent(&root, "", "  ")
	return append(data, '\n'), err
}

// SchemaName names the schema of a type. A service's guard has the name under which generated clients know it.
func SchemaName(t reflect.Type, hint string) string {
	return strings.Replace(huma.DefaultSchemaNamer(t, hint), "ServiceGuard", "Guard", 1)
}
