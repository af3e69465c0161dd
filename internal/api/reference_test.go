package api_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
)

// referenceRow matches a row with a key, a type, a default that may be empty, and a meaning.
var referenceRow = regexp.MustCompile("(?m)^\\| `([^`]+)` \\| [^|\n]+ \\|[^|\n]*\\| [^|\n]+ \\|$")

// schema is the part of a JSON Schema that says which keys exist.
type schema struct {
	Ref         string             `json:"$ref"`
	Definitions map[string]*schema `json:"$defs"`
	Properties  map[string]*schema `json:"properties"`
	Items       *schema            `json:"items"`
	Values      json.RawMessage    `json:"additionalProperties"` // A schema in a map, and otherwise false.
}

func TestTheConfigReferenceHasOneRowForEachKey(t *testing.T) {
	data, err := api.ConfigSchema()
	require.NoError(t, err)
	var root schema
	require.NoError(t, json.Unmarshal(data, &root))

	want := []string{"<policy>.off"}
	for _, key := range keysOf(t, root.Definitions, &root, "") {
		if !sharesARow(root.Definitions["Service"], key) {
			want = append(want, strings.TrimPrefix(key, "services.<name>."))
		}
	}

	page, err := os.ReadFile("../../docs/config.md")
	require.NoError(t, err)
	var rows []string
	for _, row := range referenceRow.FindAllStringSubmatch(string(page), -1) {
		rows = append(rows, row[1])
	}

	assert.ElementsMatch(t, want, rows, "list A has the schema's keys, and list B the rows of docs/config.md")
}

// keysOf returns the full path of every key under a schema, like listeners[].tls[].cert.
func keysOf(t *testing.T, definitions map[string]*schema, s *schema, path string) []string {
	switch {
	case s.Ref != "":
		return keysOf(t, definitions, definitions[strings.TrimPrefix(s.Ref, "#/$defs/")], path)
	case s.Items != nil:
		return keysOf(t, definitions, s.Items, path+"[]")
	case strings.HasPrefix(string(s.Values), "{"):
		var values schema
		require.NoError(t, json.Unmarshal(s.Values, &values))
		return keysOf(t, definitions, &values, path+".<name>")
	}

	var keys []string
	for name, property := range s.Properties {
		key := strings.TrimPrefix(path+"."+name, ".")
		keys = append(keys, key)
		keys = append(keys, keysOf(t, definitions, property, key)...)
	}
	return keys
}

// sharesARow is true for the keys that the reference describes only once: each policy's off, and what a route has in common with its service.
func sharesARow(service *schema, key string) bool {
	if strings.HasSuffix(key, ".off") {
		return true
	}

	inRoute, isInRoute := strings.CutPrefix(key, "services.<name>.routes[].")
	if !isInRoute || inRoute == "match" {
		return false
	}
	section, _, _ := strings.Cut(inRoute, ".")
	return service.Properties[strings.TrimSuffix(section, "[]")] != nil
}
