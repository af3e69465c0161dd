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
	maxWarnings  = 50
)

// Check finds faults that the config alone does not show. It is given configs
// that have other faults too, so that all are reported together.
type Check func(*Config) Problems

// Parse is [ParseWithWarnings] for a caller that shows no warnings.
func Parse(file string, data []byte, checks ...Check) (*Config, error) {
	config, _, err := ParseWithWarnings(file, data, checks...)
	return config, err
}

// ParseWithWarnings reads a YAML or JSON config and fills in its defaults.
// Its error is a [Problems] that holds every fault. Faults and warnings have positions, and are in the file's order.
func ParseWithWarnings(file string, data []byte, checks ...Check) (config *Config, warnings Problems, err error) {
	root, problem := loadDocument(data)
	if problem != nil {
		problem.File = file
		return nil, nil, Problems{*problem}
	}

	config = &Config{}
	d := decoder{nodes: map[string]*yaml.Node{"": root}, failed: map[string]bool{}, structs: map[reflect.Type]structKeys{}}
	d.decode(root, reflect.ValueOf(config).Elem(), "", 0)
	if d.stopped {
		return nil, nil, inFileOrder(file, d.problems)
	}

	config.normalize()
	if d.nodes["edition"] != nil {
		d.addWithPositions(config.editionProblems())
	}
	config.fillEditionDefaults()
	config.fillForwardedListeners()
	config.Seal()

	faults, warnings := config.examine(checks)
	d.addWithPositions(faults)
	if len(d.problems) > 0 {
		return nil, nil, inFileOrder(file, d.problems)
	}

	for i, warning := range warnings {
		node := d.nodes[d.nearestWritten(warning.Field)]
		warnings[i].Line = node.Line
		warnings[i].Column = node.Column
	}
	return config, firstWarnings(inFileOrder(file, warnings)), nil
}

// Warnings returns those of a stored config. They have no positions, since the file is not kept.
func (c *Config) Warnings(checks ...Check) Problems {
	faults, warnings := c.examine(checks)
	return firstWarnings(append(faults, warnings...)) // A fault here is one that the version which stored the config did not know.
}

// examine runs every check on a config whose defaults are filled in.
func (c *Config) examine(checks []Check) (faults, warnings Problems) {
	problems := c.Validate()
	if len(problems) == 0 {
		problems = slices.Concat(c.ruleProblems(), c.probeProblems(), c.untriedServices(), c.unguardedClients(), c.policyWarnings(),
			c.droppedHeaders())
	}
	for _, check := range checks {
		problems = append(problems, check(c)...)
	}

	for _, p := range problems {
		if c.refuses(p) {
			faults = append(faults, p)
		} else {
			warnings = append(warnings, p)
		}
	}
	return faults, warnings
}

func inFileOrder(file string, problems Problems) Problems {
	for i := range problems {
		problems[i] = problems[i].withoutReceiverSecrets()
		problems[i].File = file
	}
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return problems
}

func firstWarnings(warnings Problems) Problems {
	if len(warnings) <= maxWarnings {
		return warnings
	}
	rest := Problem{Message: fmt.Sprintf("and %d more warnings", len(warnings)-maxWarnings)}
	return append(warnings[:maxWarnings], rest)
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
			problem := syntaxProblem(err)
			problem.Message += noBreakSpaceHint(data)
			return nil, problem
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

// noBreakSpaceHint names the first no-break space in a file, or returns "". Text that is copied from a web page can have one.
// It looks like a space but is none to YAML, which often reports the fault on a later line.
func noBreakSpaceHint(data []byte) string {
	before, _, found := bytes.Cut(data, []byte("\u00a0"))
	if !found {
		return ""
	}
	line := bytes.Count(before, []byte("\n")) + 1
	return fmt.Sprintf("; line %d has a no-break space (U+00A0), which YAML does not read as a space", line)
}

func problemAt(line, column int, message string) *Problem {
	return &Problem{Line: line, Column: column, Message: message}
}
