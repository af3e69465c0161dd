package spec_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

// apply returns the state after an apply, and the delta as it comes back from the store.
func apply(t *testing.T, state spec.State, config *spec.Config) (spec.State, spec.Delta) {
	next, err := state.Apply(config)
	require.NoError(t, err)
	return next, loadDelta(t, storedForm(t, state.Compare(config)))
}

func loadDelta(t *testing.T, stored string) spec.Delta {
	var delta spec.Delta
	require.NoError(t, json.Unmarshal([]byte(stored), &delta))
	return delta
}

// change is a way to change one field.
type change struct {
	path string
	make func()
}

// changesOf returns a change for each field inside value. It reaches also the fields of sections that are absent.
func changesOf(t *testing.T, value reflect.Value, path string) []change {
	// inside returns the changes of a copy of a part. After each of them, store puts the copy into value.
	inside := func(part reflect.Value, path string, store func(reflect.Value)) []change {
		copied := reflect.New(part.Type()).Elem()
		copied.Set(part)
		var changes []change
		for _, inner := range changesOf(t, copied, path) {
			changes = append(changes, change{inner.path, func() {
				inner.make()
				store(copied)
			}})
		}
		return changes
	}
	setTo := func(other any) []change {
		return []change{{path, func() { value.Set(reflect.ValueOf(other).Convert(value.Type())) }}}
	}

	var changes []change
	switch kind := value.Kind(); {
	case kind == reflect.Struct:
		for i := range value.NumField() {
			if field := value.Type().Field(i); field.IsExported() {
				changes = append(changes, changesOf(t, value.Field(i), path+"."+field.Name)...)
			}
		}
	case kind == reflect.Pointer && value.IsNil():
		return inside(reflect.Zero(value.Type().Elem()), path, func(part reflect.Value) { value.Set(part.Addr()) })
	case kind == reflect.Pointer:
		return changesOf(t, value.Elem(), path)
	case kind == reflect.Slice && value.Len() == 0:
		return inside(reflect.Zero(value.Type().Elem()), path+"[new]", func(part reflect.Value) { value.Set(reflect.Append(value, part)) })
	case kind == reflect.Slice:
		for i := range value.Len() {
			changes = append(changes, changesOf(t, value.Index(i), fmt.Sprintf("%s[%d]", path, i))...)
		}
		if value.Len() > 1 {
			changes = append(changes, change{path + "[order]", func() { reflect.Swapper(value.Interface())(0, 1) }})
		}
	case kind == reflect.Map && value.Len() == 0:
		return inside(reflect.Zero(value.Type().Elem()), path+"[new]", func(part reflect.Value) {
			value.Set(reflect.MakeMap(value.Type()))
			value.SetMapIndex(reflect.ValueOf("new").Convert(value.Type().Key()), part)
		})
	case kind == reflect.Map:
		for key, element := range value.Seq2() {
			store := func(part reflect.Value) { value.SetMapIndex(key, part) }
			changes = append(changes, inside(element, fmt.Sprintf("%s[%s]", path, key), store)...)
		}
	case kind == reflect.Interface:
		return setTo("other")
	case kind == reflect.String:
		return setTo(value.String() + "x")
	case kind == reflect.Bool:
		return setTo(!value.Bool())
	case value.CanInt():
		return setTo(value.Int() + 1)
	case value.CanUint():
		return setTo(value.Uint() + 1)
	case value.CanFloat():
		return setTo(value.Float() + 0.25)
	default:
		t.Fatalf("this test cannot change %s, which is a %s", path, kind)
	}
	return changes
}

func TestDiffAndUndoCoverEveryFieldOfAConfig(t *testing.T) {
	original, _ := apply(t, spec.State{}, spectest.Parse(t, everything))

	for _, field := range changesOf(t, reflect.ValueOf(spectest.Parse(t, everything)).Elem(), "Config") {
		t.Run(field.path, func(t *testing.T) {
			config := new(*spectest.Parse(t, everything)) // A copy is not sealed, and may change.
			for _, c := range changesOf(t, reflect.ValueOf(config).Elem(), "Config") {
				if c.path == field.path {
					c.make()
				}
			}

			changed, delta := apply(t, original, config)
			require.False(t, delta.Empty())
			require.NotEmpty(t, delta.Describe())
			require.NotEmpty(t, delta.Subjects())

			undone, kept, err := changed.Undo(delta, 2)
			require.NoError(t, err)
			require.Empty(t, kept)
			require.EqualExportedValues(t, original, undone)

			// An undo that only dropped the field would pass so far, if the original does not set it.
			restored, back := apply(t, changed, original.Config)
			undone, _, err = restored.Undo(back, 3)
			if problems := config.Validate(); len(problems) > 0 {
				require.ErrorContains(t, err, problems[0].String())
				return
			}
			require.NoError(t, err)
			require.EqualExportedValues(t, changed, undone)
		})
	}
}

func TestTheOrderInsideAListenerOrServiceIsComparedAndRestored(t *testing.T) {
	const template = `
listeners: {name: main, address: ":443", tls: [{hosts: [a.test, b.test], cert: a, key: a}, {cert: any, key: any}]}
services:
  book: {initial: blue, hosts: [a.test, c.test], backends: {blue: {static: "[::1]:1"}, green: {static: "[::1]:2"}}}
`
	for name, pair := range map[string][2]string{
		"the first host gets the probes": {"a.test", "c.test"},
		"a certificate's hosts":          {"a.test", "b.test"},
		"certificates":                   {"{hosts: [a.test, b.test], cert: a, key: a}", "{cert: any, key: any}"},
	} {
		t.Run(name, func(t *testing.T) {
			swapped := strings.Replace(template, pair[0]+", "+pair[1], pair[1]+", "+pair[0], 1)
			before, _ := apply(t, spec.State{}, spectest.Parse(t, template))
			after, delta := apply(t, before, spectest.Parse(t, swapped))
			assert.Len(t, delta.Describe(), 1)

			undone, _, err := after.Undo(delta, 2)
			require.NoError(t, err)
			assert.EqualExportedValues(t, before, undone)
		})
	}
}

// releasedDelta was stored by a version that kept no order, and knew two settings.
const releasedDelta = `{
  "listeners": {"old": {"before": {"name": "old", "address": "0.0.0.0:81", "routes": "old_routes"}}},
  "settings": {"settings": {
    "before": {"proxies": {"min": 2, "lost_after": "5m0s"}, "default_service": "book"},
    "after": {"proxies": {"min": 1, "lost_after": "5m0s"}}}}}`

func TestADeltaOfTheReleasedVersionIsUndone(t *testing.T) {
	state, _ := apply(t, spec.State{}, spectest.Parse(t, clean))
	delta := loadDelta(t, releasedDelta)
	assert.False(t, delta.First())
	assert.Equal(t, []string{"listener/old", "settings"}, delta.Subjects())

	undone, kept, err := state.Undo(delta, 2)
	require.NoError(t, err)
	assert.Empty(t, kept)
	want := strings.Replace(clean, "services:", "  - {name: old, address: ':81'}\nservices:", 1) + "proxies: {min: 2}\ndefault_service: book\n"
	assert.EqualExportedValues(t, spectest.Parse(t, want), undone.Config)

	assert.True(t, loadDelta(t, `{"settings": {"settings": {"after": {"proxies": {"min": 1, "lost_after": "5m0s"}}}}}`).First())
}

func TestAnUndoLeavesSettingsThatHaveChangedSince(t *testing.T) {
	first, _ := apply(t, spec.State{}, spectest.Parse(t, clean))
	second, delta := apply(t, first, spectest.Parse(t, clean+"proxies: {min: 2}\n"))

	for _, later := range []string{"proxies: {min: 3}\n", "proxies: {min: 2}\ndefault_service: book\n"} {
		third, _ := apply(t, second, spectest.Parse(t, clean+later))
		undone, kept, err := third.Undo(delta, 2)
		require.NoError(t, err)
		assert.Equal(t, []string{"the settings"}, kept)
		assert.EqualExportedValues(t, third, undone)
	}
}
