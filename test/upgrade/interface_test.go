package upgrade

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
)

// The released commands and flags are checked in cmd/controlplane, since no other package can see them all.

func TestTheReleasedInterfaceIsStillThere(t *testing.T) {
	forEachRelease(t, func(t *testing.T, dir string) {
		s := newServer(t)
		s.start("--config", filepath.Join(dir, "listeners/tls.yaml"))

		t.Run("routes, parameters, reply fields and enum values", func(t *testing.T) {
			assertCompatible(t, readFile(t, filepath.Join(dir, "openapi.json")), s.get(t, "/openapi.json"))
		})

		t.Run("config keys", func(t *testing.T) {
			assertCompatible(t, readFile(t, filepath.Join(dir, "config.schema.json")), s.get(t, "/config/schema.json"))
		})

		t.Run("metrics", func(t *testing.T) {
			assertNoneMissing(t, readLines(t, filepath.Join(dir, "metrics.txt")), s.metrics(t))
		})
	})
}

func TestEachReleasedProblemCodeKeepsItsStatus(t *testing.T) {
	forEachRelease(t, func(t *testing.T, dir string) {
		for _, line := range readLines(t, filepath.Join(dir, "problems.txt")) {
			var code api.Code
			var status int
			_, err := fmt.Sscan(line, &code, &status)
			require.NoError(t, err)

			assert.Equal(t, status, code.Status(), code)
			if status == api.Code("unknown").Status() {
				assert.Equal(t, api.Internal, code, "an unknown code has this status too")
			}
		}
	})
}

func readLines(t *testing.T, path string) []string {
	return strings.Split(strings.TrimSpace(string(readFile(t, path))), "\n")
}

func assertNoneMissing(t *testing.T, released, today []string) {
	require.NotEmpty(t, released)
	for _, fact := range released {
		if !slices.Contains(today, fact) {
			t.Errorf("released, and now gone or changed: %s", fact)
		}
	}
}

// assertCompatible compares two OpenAPI documents or JSON schemas. Today's may add anything but a required input.
func assertCompatible(t *testing.T, releasedJSON, todayJSON []byte) {
	released := flatten(t, releasedJSON)
	today := flatten(t, todayJSON)
	// Without a lower bound, all that was valid still is.
	droppedBound := func(fact string) bool {
		path, _, isBound := strings.Cut(fact, "/minProperties = ")
		hasBound := func(other string) bool { return strings.HasPrefix(other, path+"/minProperties = ") }
		return isBound && !slices.ContainsFunc(today.facts, hasBound)
	}
	assertNoneMissing(t, slices.DeleteFunc(released.facts, droppedBound), today.facts)

	for input, owner := range today.requiredInputs {
		_, wasRequired := released.requiredInputs[input]
		if released.objects[owner] && !wasRequired {
			t.Errorf("required now, and not in the release: %s", input)
		}
	}
}

// document is a JSON document as flat lists, in which order does not matter.
type document struct {
	facts          []string          // Each is "path = value".
	objects        map[string]bool   // The path of each object.
	requiredInputs map[string]string // Parameters, bodies and config keys, each with the path of the operation or object that needs it.
}

// mayChange lists the keywords whose values are prose, or otherwise no promise.
var mayChange = []string{"description", "summary", "title", "version"}

// configObject matches the paths of the config's schemas, in both kinds of document.
var configObject = regexp.MustCompile(`^$|^/\$defs/|^/components/schemas/Config`)

func flatten(t *testing.T, text []byte) *document {
	var root map[string]any
	require.NoError(t, json.Unmarshal(text, &root))

	d := &document{objects: map[string]bool{}, requiredInputs: map[string]string{}}
	d.add("", root)
	return d
}

func (d *document) add(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		d.addObject(path, value)
	case []any:
		for _, item := range value {
			d.add(path+parameterName(item), item)
		}
	default:
		d.facts = append(d.facts, fmt.Sprintf("%s = %v", path, value))
	}
}

func (d *document) addObject(path string, object map[string]any) {
	d.objects[path] = true
	if len(object) == 0 {
		d.facts = append(d.facts, path+" = {}")
	}

	for key, value := range object {
		_, isText := value.(string)
		names, isList := value.([]any)
		switch {
		case isText && slices.Contains(mayChange, key):
		case key == "required" && value == true: // A parameter or a body.
			d.requiredInputs[path] = path[:strings.LastIndex(path, "/")]
		case key == "required" && isList && configObject.MatchString(path):
			for _, name := range names {
				d.requiredInputs[fmt.Sprintf("%s/%v", path, name)] = path
			}
		default:
			d.add(path+"/"+key, value)
		}
	}
}

// parameterName tells the parameters of one operation apart. It returns "" for any other item of a list.
func parameterName(item any) string {
	object, _ := item.(map[string]any)
	if object["in"] == nil {
		return ""
	}
	return fmt.Sprintf("[%v %v]", object["in"], object["name"])
}

// metrics returns the types of the project's own metrics, and each series with its labels.
func (s *server) metrics(t *testing.T) []string {
	var facts []string
	for line := range strings.Lines(string(s.get(t, "/metrics"))) {
		switch {
		case strings.HasPrefix(line, "# TYPE controlplane_"):
			facts = append(facts, strings.TrimSpace(line))
		case strings.HasPrefix(line, "controlplane_") && !strings.Contains(line, "_bucket{"):
			facts = append(facts, line[:strings.LastIndex(line, " ")])
		}
	}
	return facts
}
