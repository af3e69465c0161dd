// Package spectest makes configs and states for tests.
package spectest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/controlplane/internal/spec"
)

// Parse returns a config that must be valid.
func Parse(t require.TestingT, text string) *spec.Config {
	config, err := spec.Parse("test.yaml", []byte(text))
	require.NoError(t, err)
	return config
}

// Config draws a valid config. All configs draw from the same few names, so that two of them overlap.
func Config(t *rapid.T) *spec.Config {
	var text strings.Builder
	fmt.Fprintf(&text, "proxies: {min: %s}\n", pick(t, "1", "2"))

	text.WriteString("listeners:\n")
	for _, listener := range drawListeners(t) {
		fmt.Fprintf(&text, "  - %s\n", listener)
	}

	text.WriteString("services:\n")
	names := rapid.SampledFrom([]string{"a", "b", "null", "007"})
	for _, name := range rapid.SliceOfNDistinct(names, 1, 4, rapid.ID).Draw(t, "services") {
		fmt.Fprintf(&text, "  %q: %s\n", name, drawService(t, name))
	}
	return Parse(t, text.String())
}

func drawListeners(t *rapid.T) []string {
	listeners := []string{"{name: main, address: ':80'}"}
	if rapid.Bool().Draw(t, "side") {
		listeners = append(listeners, "{name: side, address: ':81', "+pick(t, "groups: [edge]", "trusted_hops: 1")+"}")
	}
	return rapid.Permutation(listeners).Draw(t, "order")
}

func drawService(t *rapid.T, name string) string {
	initial := pick(t, "blue", "green")
	option := pick(t,
		"",
		"timeout: 90s,",
		"sticky: true,",
		"protocol: grpc, verify: {path: /"+name+"},",
		"hosts: [x.test], preview: {header: p, value: 'no'},",
		"envoy: {cluster: {connect_timeout: 1s}},",
	)
	red := pick(t, "", "red: {static: '10.0.0.3:80'},")
	blue := "blue: {static: '10.0.0.1:" + pick(t, "80", "81") + "'},"
	green := "green: {static: '[::1]:80'}"
	return fmt.Sprintf("{prefix: /%s, initial: %s, %s backends: {%s %s %s}}", name, initial, option, red, blue, green)
}

// Next draws an apply, a switch, a step of a rollout or a rollback, and returns the state after it.
func Next(t *rapid.T, state spec.State, generation uint64) spec.State {
	if state.Config == nil || rapid.Bool().Draw(t, "apply") {
		next, _ := state.Apply(Config(t)) // A refused apply changes nothing.
		return next
	}

	service := pick(t, spec.Names(state.Traffic)...)
	if rapid.Bool().Draw(t, "rollout") {
		return state.Shift(service, state.Live(service), drawSplit(t, state, service), generation)
	}
	if state.RemovedPrevious(service) == "" && rapid.Bool().Draw(t, "rollback") {
		next, _ := state.Rollback(service, generation)
		return next
	}

	backend := pick(t, spec.Names(state.Config.Services[service].Backends)...)
	next, _ := state.Switch(service, backend, generation)
	return next
}

// drawSplit draws a step with no waves, a step of the first wave, or a step of the last wave.
func drawSplit(t *rapid.T, state spec.State, service string) spec.Split {
	canary := state.Traffic[service].Canary()
	if canary == "" {
		backends := spec.Names(state.Config.Services[service].Backends)
		idle := slices.DeleteFunc(backends, func(name string) bool { return name == state.Live(service) })
		canary = pick(t, idle...)
	}
	weight := pick[uint32](t, 10, 50, 100)
	group := pick(t, "edge", "east") // Only edge is ever named by a listener.

	return pick(t,
		spec.Split{Backend: canary, Weight: weight},
		spec.Split{Backend: canary, Groups: map[string]uint32{group: weight}},
		spec.Split{Backend: canary, Weight: weight, Groups: map[string]uint32{group: 100}},
	)
}

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }
