package control_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/release"
)

var (
	untilDrained = api.Options{Waiting: api.Waiting{Wait: release.Drained}}
	bookWithRed  = strings.Replace(sim.Book, "backends: {", "backends: {red: {static: ['10.0.9.1:80']}, ", 1)
)

// drainedStage returns the state of a release's stage "drained", or "" if the release does not list it.
func drainedStage(s *sim.Site, version string) release.State {
	for _, step := range s.Release(version).Stages {
		if step.Stage == release.Drained {
			return step.State
		}
	}
	return ""
}

// switchWithoutDraining waits in vain for the drain of a switch to green. Then the request that held the drain ends.
func switchWithoutDraining(s *sim.Site, services string) (version string) {
	s.Proxy("a").AddStat("book_blue", "upstream_rq_active", 1)
	_, err := s.Switch(services, "green", untilDrained)
	version = s.Problem(api.WaitRanOut, err).Release.Version
	require.Equal(s.T, release.StepPending, drainedStage(s, version))

	s.Proxy("a").AddStat("book_blue", "upstream_rq_active", -1)
	return version
}

func mustDrain(s *sim.Site, services string, p api.AwaitDrain) {
	s.T.Helper()
	_, err := s.Releases.AwaitDrain(s.T.Context(), services, p)
	require.NoError(s.T, err)
}

func TestTheStageDrainedFollowsLaterDrains(t *testing.T) {
	sim.Run(t, sim.Book, one, func(t *testing.T, s *sim.Site) {
		moved := switchWithoutDraining(s, "book")
		repeated := switchWithoutDraining(s, "book")

		mustDrain(s, "book", api.AwaitDrain{})
		assert.Equal(t, release.StepPassed, drainedStage(s, moved))
		assert.Equal(t, release.StepPassed, drainedStage(s, repeated))
		assert.Nil(t, s.Release(moved).FirstMissing)

		s.Proxy("a").Disconnect()
		_, err := s.Releases.AwaitDrain(t.Context(), "book", api.AwaitDrain{})
		assert.Equal(t, s.Problem(api.WaitRanOut, err).Detail, s.Release(moved).Hint)
		assert.Equal(t, release.StepPending, drainedStage(s, moved), "a drain that fails takes the claim back")
	})
}

func TestTheStageDrainedNeedsADrainOfAllThatTheReleaseLeft(t *testing.T) {
	sim.Run(t, bookWithRed+sim.Shop, one, func(t *testing.T, s *sim.Site) {
		version := switchWithoutDraining(s, "book,shop")
		mustDrain(s, "shop", api.AwaitDrain{})
		assert.Equal(t, release.StepPending, drainedStage(s, version), "one of its two services")
		mustDrain(s, "book,shop", api.AwaitDrain{IgnoreShared: true})
		mustDrain(s, "book,shop", api.AwaitDrain{SkipClients: true})
		assert.Equal(t, release.StepPending, drainedStage(s, version), "drains that left something out")
		mustDrain(s, "shop,book", api.AwaitDrain{})
		assert.Equal(t, release.StepPassed, drainedStage(s, version))
	})

	sim.Run(t, bookWithRed, one, func(t *testing.T, s *sim.Site) {
		version := switchWithoutDraining(s, "book")
		mustDrain(s, "book", api.AwaitDrain{Backends: []string{"red"}})
		assert.Equal(t, release.StepPending, drainedStage(s, version), "another backend")

		later := s.MustSwitch("book", "red")
		mustDrain(s, "book", api.AwaitDrain{Backends: []string{"blue", "green"}})
		assert.Equal(t, release.StepPending, drainedStage(s, version), "the traffic has moved since")
		assert.Empty(t, drainedStage(s, later.Version), "nobody has waited for this one")
	})
}

func TestARemovedBackendIsNeverReportedAsDrained(t *testing.T) {
	sim.Run(t, bookWithRed, one, func(t *testing.T, s *sim.Site) {
		version := switchWithoutDraining(s, "book")
		s.MustApply(strings.NewReplacer(`blue: {static: ["10.0.1.1:80"]}, `, "", "initial: blue", "initial: green").Replace(bookWithRed))

		mustDrain(s, "book", api.AwaitDrain{}) // This is now about red.
		_, err := s.Releases.Get(t.Context(), version, api.GetRelease{Waiting: untilDrained.Waiting})
		assert.Contains(t, s.Problem(api.Superseded, err).Detail, "blue is no longer a backend of book")
		assert.Equal(t, release.StepPending, drainedStage(s, version))
	})
}
