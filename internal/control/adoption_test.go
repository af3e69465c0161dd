package control_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

const (
	holdingBook = "edition: 2" + sim.Book
	otherStore  = "0123abcd"
)

func mustAdopt(s *sim.Site) {
	s.T.Helper()
	adoption, err := s.Adopter.Adopt(sim.Admin)
	require.NoError(s.T, err)
	require.Equal(s.T, api.Adoption{Proxies: 1, Stores: []string{otherStore}}, adoption)
}

func drainBlue(s *sim.Site) (api.Drain, error) {
	return s.Fleet.Drains.Await(s.T.Context(), "book", api.AwaitDrain{Backends: []string{"blue"}, Timeout: new(spec.Duration(time.Minute))})
}

func TestAHeldProxyProvesNoDrainAndNoTraffic(t *testing.T) {
	sim.Run(t, holdingBook, []string{"a", "b"}, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("book", "green")
		s.Proxy("b").ReturnFrom(otherStore)

		assert.Equal(t, release.Census{Connected: 2, InSync: 1, Held: 1}, s.Fleet.Roster.Census(s.Head()))
		traffic, err := s.Fleet.Metrics.Traffic(t.Context(), "book", api.MeasureTraffic{})
		require.NoError(t, err)
		assert.Equal(t, 1, traffic.Unknown)
		_, err = drainBlue(s)
		assert.Contains(t, s.Problem(api.WaitRanOut, err).Drain.Reason, "the proxy b is held")

		mustAdopt(s)
		_, err = drainBlue(s)
		assert.NoError(t, err)
	})
}

func TestAHeldProxyBlocksADrainThoughThisStoreHasNoListenerForItsGroup(t *testing.T) {
	config := strings.Replace(holdingBook, `address: ":8080"`, `address: ":8080", groups: [default]`, 1)
	sim.Run(t, config, one, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("book", "green")
		s.Connect("b", "edge").ReturnFrom(otherStore)

		_, err := drainBlue(s)
		assert.Contains(t, s.Problem(api.WaitRanOut, err).Drain.Reason, "the proxy b is held")
	})
}

func TestNoBackendIsIdleWhileAProxyIsHeld(t *testing.T) {
	sim.Run(t, holdingBook, one, func(t *testing.T, s *sim.Site) {
		s.Proxy("a").ReturnFrom(otherStore)
		assert.Contains(t, s.Service("book").IdleProblem, "held")
		s.Proxy("a").Disconnect()
		assert.Contains(t, s.Service("book").IdleProblem, "held", "a lost proxy may still be serving")

		mustAdopt(s)
		assert.Empty(t, s.Service("book").IdleProblem)
	})
}

func TestNoTrialGoesThroughAHeldProxy(t *testing.T) {
	sim.Run(t, holdingBook, []string{"a", "b"}, func(t *testing.T, s *sim.Site) {
		s.Proxy("b").ReturnFrom(otherStore)
		tried := s.Fleet.Trials.Run(t.Context(), "book", "green", false)
		assert.Equal(t, []string{"a"}, tried.Proxies)
		assert.Equal(t, []string{"held proxies were not asked: 1"}, tried.Gaps)

		s.Proxy("a").ReturnFrom(otherStore)
		tried = s.Fleet.Trials.Run(t.Context(), "book", "green", false)
		assert.Equal(t, release.NotTried, tried.Outcome)
		assert.Equal(t, []string{"held proxies were not asked: 2"}, tried.Gaps)
	})
}

func TestAReleaseWaitsForAHeldProxyThatJoins(t *testing.T) {
	sim.Run(t, holdingBook, one, func(t *testing.T, s *sim.Site) {
		b := s.Connect("b", "default")
		b.Disconnect()
		require.NoError(t, s.Evidence.ForgetProxy(sim.Admin, "b"))
		s.Proxy("a").Freeze(true)
		made, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		b.ReturnFrom(otherStore)
		s.Proxy("a").Freeze(false)

		s.Eventually("the release has a verdict", func() bool { return s.Release(made.Version).Status != release.Pending })
		waiting := s.Release(made.Version)
		assert.Equal(t, release.TimedOut, waiting.Status)
		assert.Contains(t, waiting.Hint, release.HeldRemedy)

		mustAdopt(s)
		s.Eventually("both have proven it", func() bool { return s.Release(made.Version).Counts.Verified == 2 })
	})
}

func TestAGuardCountsNothingOfAHeldProxy(t *testing.T) {
	sim.Run(t, guardedInEdition2, []string{"a", "b"}, func(t *testing.T, s *sim.Site) {
		startRollout(s, api.StartRollout{Steps: []int{50}, Bake: seconds(20), Guard: &spec.Guard{}})
		s.Eventually("it bakes", func() bool { return latestRollout(s).Phase == rollout.Baking })
		s.Proxy("b").ReturnFrom(otherStore)

		r := serveUntil(s, func(r rollout.Rollout) {
			serveSplit(s.Proxy("a"), r.Weight, 0, 0)
			s.Proxy("b").Serve("book_green", 500, 500) // In the other store, this name may mean other instances.
		}, inPhase(rollout.Inconclusive))
		assert.Equal(t, rollout.Inconclusive, r.Phase)
		assert.Contains(t, r.Reason, "the proxy b is held")
	})
}
