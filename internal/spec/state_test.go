package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

func anyState(t *rapid.T) (state spec.State) {
	for generation := range rapid.Uint64Range(1, 8).Draw(t, "releases") {
		state = spectest.Next(t, state, generation+1)
	}
	return state
}

func TestAnApplyMovesNoTrafficAndCanBeUndone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, config := anyState(t), spectest.Config(t)
		after, err := before.Apply(config)
		if err != nil {
			require.Regexp(t, "(is live|has a share of the traffic), and an apply never moves traffic", err.Error())
			return
		}
		for name, traffic := range after.Traffic {
			if was, existed := before.Traffic[name]; existed {
				require.Equal(t, was, traffic)
			}
		}
		delta := before.Compare(config)
		require.Equal(t, delta.Empty(), len(delta.Describe()) == 0, "every change has words")
		undone, kept, err := after.Undo(delta, 9)
		require.NoError(t, err)
		require.Empty(t, kept)
		require.EqualExportedValues(t, before, undone)
	})
}

func TestARollbackNeverFlipsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := anyState(t)
		service := spec.Names(before.Traffic)[0]
		switched, _ := before.Switch(service, before.Idle(service), 9)
		repeated, changed := switched.Switch(service, before.Idle(service), 10)
		require.False(t, changed)
		once, _ := repeated.Rollback(service, 11)
		twice, changed := once.Rollback(service, 12)
		require.False(t, changed)
		require.Equal(t, before.Live(service), twice.Live(service))
	})
}

func TestAnUndoLeavesWhatHasChangedSince(t *testing.T) {
	const shop = "  shop: {initial: a, backends: {a: {static: '[::1]:1'}, b: {static: '[::1]:2'}}}\n"
	state, _ := spec.State{}.Apply(spectest.Parse(t, clean))
	delta := state.Compare(spectest.Parse(t, clean+"    retries: 1\n"+shop))
	state, _ = state.Apply(spectest.Parse(t, clean+"    retries: 2\n"+shop))

	undone, kept, err := state.Undo(delta, 2)
	require.NoError(t, err)
	assert.Equal(t, []string{"service book"}, kept)
	assert.EqualExportedValues(t, spectest.Parse(t, clean+"    retries: 2\n"), undone.Config)
}
