package snapshot

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

func build(t require.TestingT, state spec.State, generation uint64, previous *Set) *Set {
	set, err := Build(Input{State: state, Generation: generation, ProbeToken: "TOKEN"}, previous)
	require.NoError(t, err)
	return set
}

// history calls check after each of a random run of releases.
func history(t *rapid.T, check func(state spec.State, previous, set *Set)) {
	state, previous := spec.State{}, Resume(nil)
	for generation := range rapid.Uint64Range(1, 6).Draw(t, "releases") {
		state = spectest.Next(t, state, generation+1)
		set := build(t, state, generation+1, previous)
		check(state, previous, set)
		previous = set
	}
}

func TestPromiseAVersionNeverNamesTwoContents(t *testing.T) {
	contents := map[string][]Resource{} // Over all runs, as if the database were wiped between them.
	rapid.Check(t, func(t *rapid.T) {
		history(t, func(_ spec.State, _, set *Set) {
			for _, view := range set.Views {
				for name, resources := range view.Types {
					key := name + resources.Version.String()
					if earlier, seen := contents[key]; seen {
						require.Equal(t, earlier, resources.Items)
					}
					contents[key] = resources.Items
				}
			}
		})
	})
}

func TestPromiseNoRequestIsLostToARelease_ClustersStayAndListenersHoldStill(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		history(t, func(state spec.State, previous, set *Set) {
			for group, view := range set.Views {
				for _, table := range slices.Concat(view.Types[RDS].Items, previous.View(group).Types[RDS].Items) {
					for _, cluster := range table.Uses {
						_, hasCluster := view.Types[CDS].Find(cluster)
						_, hasEndpoints := view.Types[EDS].Find(cluster)
						require.True(t, hasCluster && hasEndpoints, cluster)
					}
				}
				delta := spec.State{Config: previous.config}.Compare(state.Config)
				if !strings.HasPrefix(group, ClientPrefix) && len(delta.Listeners) == 0 {
					require.Equal(t, previous.View(group).Types[LDS], view.Types[LDS])
				}
			}
		})
	})
}

func TestARestartBuildsTheSameVersions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		history(t, func(state spec.State, _, set *Set) {
			stored, err := json.Marshal([]any{state, set.Ledger()})
			require.NoError(t, err)
			var loaded spec.State
			var ledger Ledger
			require.NoError(t, json.Unmarshal(stored, &[]any{&loaded, &ledger}))
			for group, view := range build(t, loaded, set.Generation, Resume(ledger)).Views {
				require.Equal(t, set.Views[group].Versions(), view.Versions())
			}
		})
	})
}

func TestASwitchChangesRoutesAloneAndARollbackRestoresTheirBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state := spectest.Next(t, spec.State{}, 1)
		service, first := spec.Names(state.Traffic)[0], build(t, state, 1, Resume(nil))
		state, _ = state.Switch(service, state.Idle(service), 2)
		second := build(t, state, 2, first)
		require.Equal(t, []Type{RDS}, spec.Names(second.Changes(first, nil)[spec.AnyGroup]))
		state, _ = state.Rollback(service, 3)
		require.Equal(t, first.View("edge").Types[RDS].Items, build(t, state, 3, second).View("edge").Types[RDS].Items)
	})
}

func TestBadRawFieldsAreRefused(t *testing.T) {
	for raw, want := range map[string]string{
		"cluster: {name: other}":             "envoy.cluster.name",
		"cluster: {connect_timeout: soon}":   "envoy.cluster.connect_timeout",
		"cluster: {connect_timeout: -1s}":    "Envoy would reject this",
		"route: {route: {timeuot: 1s}}":      `did you mean "timeout"?`,
		"route: {route: {cluster: nowhere}}": `no backend on this listener has the cluster "nowhere"`,
		"route: {typed_per_filter_config: {f: {'@type': type.googleapis.com/no.Such}}}": "TypedStruct",
	} {
		_, err := spec.Parse("f", []byte(`
listeners: {name: main, address: ":80"}
services:
  s: {initial: a, backends: {a: {static: "[::1]:1"}, b: {static: "[::1]:2"}}, envoy: {`+raw+"}}"), Check)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "f:4:")
	}
}
