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
	root, problem := loadDocument(data)
	if problem != nil {
		problem.File = file
		return nil, Problems{*problem}
	}

	var config Config
	d := decoder{nodes: map[string]*yaml.Node{"": root}, failed: map[string]bool{}}
	d.decode(root, reflect.ValueOf(&config).Elem(), "", 0)
	if !d.stopped {
		config.normalize()
		if d.nodes["edition"] != nil {
			d.addWithPositions(config.editionProblems())
		}
		config.fillEditionDefaults()
		d.addWithPositions(config.Validate())
		for _, check := range checks {
			d.addWithPositions(check(&config))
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

// loadDocument returns the file's one YAML document, or else the reason why it has none.
func loadDocument(data []byte) (*yaml.Node, *Problem) {
	if len(data) > MaxFileSize {
		return nil, problemAt(1, 1, fmt.Sprintf("the file is larger than the limit of %d MiB", MaxFileSize>>20))
	}

	var root *yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, syntaxProblem(err)
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			return nil, problemAt(document.Line, document.Column, "a second YAML document starts here; a config is one document")
		}
		root = document.Content[0]
	}

	if root == nil {
		return nil, problemAt(1, 1, `the file is empty; "controlplane init" writes a starting one`)
	}
	return root, nil
}

var withRemedy = strings.NewReplacer("cannot start any token", "cannot start any token, such as a tab; indent with spaces")

func syntaxProblem(err error) *Problem {
	if loadErr, ok := errors.AsType[*yaml.LoadError](err); ok {
		return problemAt(max(1, loadErr.Mark.Line), max(1, loadErr.Mark.Column), "not valid YAML: "+withRemedy.Replace(loadErr.Message))
	}
	return problemAt(1, 1, "not valid YAML: "+err.Error())
}

func problemAt(line, column int, message string) *Problem {
	return &Problem{Line: line, Column: column, Message: message}
}
