package snapshot

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

func TestOnlyAnotherStoresVersionsAreHeld(t *testing.T) {
	const unmarked = "v7-0123456789abcdef"
	marked := Ownership{Mark: "aaaaaaaa", HoldsOthers: true, Adopted: []string{"bbbbbbbb"}}
	earlierRelease := Ownership{HoldsOthers: true}

	for version, want := range map[string]struct{ byMarked, byEarlierRelease bool }{
		"":                    {},
		unmarked:              {byMarked: true},
		unmarked + "aaaaaaaa": {byEarlierRelease: true},
		unmarked + "bbbbbbbb": {byEarlierRelease: true},
		unmarked + "cccccccc": {byMarked: true, byEarlierRelease: true},
		"2024-01-01/7":        {byMarked: true, byEarlierRelease: true},
	} {
		store := StoreOf(version)
		assert.Equal(t, want.byMarked, marked.Holds(store), version)
		assert.Equal(t, want.byEarlierRelease, earlierRelease.Holds(store), version)
		assert.False(t, Ownership{Mark: "aaaaaaaa"}.Holds(store), version)
	}
}

func TestEveryVersionOfASetNamesItsStore(t *testing.T) {
	state, err := spec.State{}.Apply(spectest.Parse(t, `
listeners: {name: main, address: ":80"}
services: {s: {initial: a, backends: {a: {registry: a}, b: {registry: b}}}}`))
	require.NoError(t, err)
	mark := NewStoreMark()
	built, err := Build(Input{State: state, Generation: 1, Ownership: Ownership{Mark: mark}}, Resume(nil))
	require.NoError(t, err)
	refreshed := built.Refresh(map[string]*spec.Pool{"s_a": {Endpoints: []spec.Endpoint{{Address: "127.0.0.1:1", Weight: 1}}}})
	require.NotSame(t, built, refreshed)

	for _, set := range []*Set{built, refreshed} {
		for name, view := range set.Views {
			for typ, resources := range view.Types {
				assert.Equal(t, mark, StoreOf(resources.Version.String()), "%s of %s", typ, name)
			}
		}
	}
}
