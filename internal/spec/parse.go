package spec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// The limits on a config file.
const (
	MaxFileSize  = 4 << 20
	maxDepth     = 64
	maxValues    = 500_000         // After aliases are expanded.
	maxText      = 4 * MaxFileSize // Likewise.
	maxKeyLength = 256
	maxProblems  = 200
)

// Check finds faults that the config alone does not show. It is given configs
// that have other faults too, so that all are reported together.
type Check func(*Config) Problems

// Parse reads a YAML or JSON config and fills in its defaults.
// Its error is a [Problems] that holds every fault, in the file's order.
func Parse(file string, data []byte, checks ...Check) (*Config, error) {
	root, problem := load(data)
	if root == nil {
		problem.File = file
		return nil, Problems{problem}
	}
	var config Config
	d := decoder{nodes: map[string]*yaml.Node{"": root}, failed: map[string]bool{}}
	d.decode(root, reflect.ValueOf(&config).Elem(), "", 0)
	if !d.stopped {
		config.normalize()
		d.place(config.Validate())
		for _, check := range checks {
			d.place(check(&config))
		}
	}
	if len(d.problems) == 0 {
		return &config, nil
	}
	for i := range d.problems {
		d.problems[i].File = file
	}
	slices.SortStableFunc(d.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return nil, d.problems
}

// load returns the file's one document, or else the reason why it has none.
func load(data []byte) (*yaml.Node, Problem) {
	if len(data) > MaxFileSize {
		return nil, Problem{Line: 1, Column: 1, Message: fmt.Sprintf("the file is larger than the limit of %d MiB", MaxFileSize>>20)}
	}
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, Problem{Line: 1, Column: 1, Message: `the file is empty; "controlplane init" writes a starting one`}
		case err != nil:
			return nil, syntaxProblem(err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, Problem{Line: document.Line, Column: document.Column, Message: "a second YAML document starts here; a config is one document"}
		default:
			root = document.Content[0]
		}
	}
}

var withRemedy = strings.NewReplacer("cannot start any token", "cannot start any token, such as a tab; indent with spaces")

func syntaxProblem(err error) Problem {
	if at, ok := errors.AsType[*yaml.LoadError](err); ok {
		return Problem{Line: max(1, at.Mark.Line), Column: max(1, at.Mark.Column), Message: "not valid YAML: " + withRemedy.Replace(at.Message)}
	}
	return Problem{Line: 1, Column: 1, Message: "not valid YAML: " + err.Error()}
}
