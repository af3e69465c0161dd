package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

// withListeners returns a config with a TLS listener for each letter. A capital is the same listener with an access log.
func withListeners(t *testing.T, letters string) *spec.Config {
	text := "listeners:\n"
	for _, letter := range strings.Split(letters, "") {
		name := strings.ToLower(letter)
		accessLog := ""
		if letter != name {
			accessLog = "stdout"
		}
		text += fmt.Sprintf("  - {name: %s, address: ':%d', tls: {cert: c, key: k}, access_log: '%s'}\n", name, name[0], accessLog)
	}
	_, services, _ := strings.Cut(clean, "services:")
	return spectest.Parse(t, text+"services:"+services)
}

// applyAll applies configs that differ in their listeners, like "ab ba". The first config gets no delta.
func applyAll(t *testing.T, history string) (spec.State, []spec.Delta) {
	var state spec.State
	var deltas []spec.Delta
	for letters := range strings.FieldsSeq(history) {
		next, delta := apply(t, state, withListeners(t, letters))
		state = next
		deltas = append(deltas, delta)
	}
	return state, deltas[1:]
}

func TestListenersThatChangePlacesAreARelease(t *testing.T) {
	before, _ := applyAll(t, "ab")
	after, delta := apply(t, before, withListeners(t, "ba"))

	assert.False(t, delta.Empty())
	assert.Equal(t, []string{"change the order of the listeners from a, b to b, a"}, delta.Describe())
	assert.Equal(t, []string{"listener-order"}, delta.Subjects())
	assert.Equal(t, []string{"book"}, delta.Touches(after), "its probes go to another listener")
	assert.Empty(t, delta.Warnings(before, after.Config))
	assert.Empty(t, delta.Removals())
}

func TestAddingOrRemovingAListenerIsNoChangeOfOrder(t *testing.T) {
	_, deltas := applyAll(t, "abc xac")

	assert.Equal(t, []string{"listener/b", "listener/x"}, deltas[0].Subjects())
	assert.Len(t, deltas[0].Describe(), 2)
}

func TestAnUndoRestoresTheOrderOfListeners(t *testing.T) {
	// The first change of each history is undone.
	for name, c := range map[string]struct {
		history, want string
		kept          []string
	}{
		"a swap":                          {history: "ab ba", want: "ab"},
		"the first was removed":           {history: "ab b", want: "ab"},
		"several were removed":            {history: "dcba b", want: "dcba"},
		"all were replaced":               {history: "ba xy", want: "ba"},
		"removed, added and moved":        {history: "abc cxa", want: "abc"},
		"one was added since":             {history: "ab ba bxa", want: "axb"},
		"one was removed since":           {history: "abc cba ca", want: "ac"},
		"one was edited since":            {history: "ab ba bA", want: "Ab"},
		"one was put first since":         {history: "ab b xb", want: "xab"},
		"the rest have moved since":       {history: "axb ab ba", want: "bax"},
		"the order is back already":       {history: "ab ba ab", want: "ab"},
		"the order has changed again":     {history: "abc bac cba", want: "cba", kept: []string{"the order of the listeners"}},
		"an edit, and a later swap stays": {history: "ab Ab bA", want: "ba"},
	} {
		t.Run(name, func(t *testing.T) {
			state, deltas := applyAll(t, c.history)

			undone, kept, err := state.Undo(deltas[0], 2)

			require.NoError(t, err)
			assert.Equal(t, c.kept, kept)
			assert.EqualExportedValues(t, withListeners(t, c.want), undone.Config)
		})
	}
}

func TestAnUndoOverAnEarlierApplyRestoresTheOrderBeforeBoth(t *testing.T) {
	for name, c := range map[string]struct{ history, want string }{
		"both moved listeners":                {"abc bac cba", "abc"},
		"three moved listeners":               {"abc bac cba cab", "abc"},
		"the earlier also added one":          {"abc xbac cxba", "xabc"},
		"only the earlier moved listeners":    {"ab ba bax", "ba"},
		"only the later moved listeners":      {"ab abx bax", "abx"},
		"the later put the order back":        {"ab ba ab", "ba"},
		"removed, then added with an edit":    {"ab b bA", "ab"},
		"removed, then added somewhere else":  {"ab b ba", "ab"},
		"removed, then added just as it was":  {"ab b ab", "b"},
		"edited, then removed from the front": {"ab Ab b", "ab"},
	} {
		t.Run(name, func(t *testing.T) {
			state, deltas := applyAll(t, c.history)
			merged := deltas[0]
			for _, delta := range deltas[1:] {
				merged = loadDelta(t, storedForm(t, delta.Over(merged)))
			}

			undone, kept, err := state.Undo(merged, 9)

			require.NoError(t, err)
			assert.Empty(t, kept)
			assert.EqualExportedValues(t, withListeners(t, c.want), undone.Config)
		})
	}
}
