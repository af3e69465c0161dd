package spec

import (
	"bytes"
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v4"
)

// YAML writes a value as YAML, with the names and order of its JSON form.
func YAML(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}

	// A YAML parser cannot read the JSON for us: it changes or refuses some characters, and refuses long keys.
	tokens := json.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber()
	root, err := readNode(tokens)
	if err != nil {
		return nil, err
	}

	return yaml.Dump(root, yaml.WithIndent(2), yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
}

// readNode reads the next JSON value or key as a YAML node.
func readNode(tokens *json.Decoder) (*yaml.Node, error) {
	token, err := tokens.Token()
	if err != nil {
		return nil, err
	}

	switch token := token.(type) {
	case json.Delim:
		if token == '{' {
			return readCollection(tokens, yaml.MappingNode)
		}
		return readCollection(tokens, yaml.SequenceNode)
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: token}, nil
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}, nil
	default: // A number or a boolean.
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, nil
	}
}

// readCollection reads the rest of an object or array, with its closing bracket.
func readCollection(tokens *json.Decoder, kind yaml.Kind) (*yaml.Node, error) {
	collection := &yaml.Node{Kind: kind}
	for tokens.More() {
		node, err := readNode(tokens)
		if err != nil {
			return nil, err
		}
		collection.Content = append(collection.Content, node)
	}

	_, err := tokens.Token()
	return collection, err
}
