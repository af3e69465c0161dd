package control_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
)

func awaitIdle(s *sim.Site) {
	s.Eventually("the idle backend is free", func() bool { return s.Service("book").IdleProblem == "" })
}

func TestABackendIsNotIdleUntilEveryProxyHasLeftIt(t *testing.T) {
	sim.Run(t, sim.Book+sim.Shop, two, func(t *testing.T, s *sim.Site) {
		s.Proxy("b").Freeze(true)
		_, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		assert.Contains(t, s.Service("book").IdleProblem, "some proxies have not accepted v2, and may still send requests to blue")
		assert.Empty(t, s.Service("shop").IdleProblem)

		s.Eventually("v2 times out", func() bool { return s.Release("v2").Status == release.TimedOut })
		assert.Contains(t, s.Service("book").IdleProblem, "v2")

		s.Proxy("b").Freeze(false)
		awaitIdle(s)

		s.Proxy("b").Freeze(true)
		_, err = s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		assert.Empty(t, s.Service("book").IdleProblem, "a repeat puts no user back on blue")
	})
}

func TestARejectedSwitchThatIsHeldLeavesUsersOnTheOldBackend(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.Proxy("b").RejectChanged(snapshot.RDS)
		hold := sim.Wait
		hold.OnFailure = release.Hold
		_, err := s.Switch("book", "green", hold)
		require.Error(t, err)
		assert.Contains(t, s.Service("book").IdleProblem, "may still send requests to blue")

		s.Proxy("b").Kill()
		s.Eventually("b leaves the roster", func() bool { return len(s.Fleet.Roster.All(s.Head())) == 1 })
		s.MustSwitch("book", "green")
		awaitIdle(s)
	})
}

func TestABackendIsNotIdleWhileAStrayServesOldRoutes(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.Proxy("b").Disconnect()
		time.Sleep(6 * time.Minute)
		assert.Empty(t, s.Service("book").IdleProblem, "green has never had users")

		s.MustSwitch("book", "green")
		assert.Contains(t, s.Service("book").IdleProblem, "still serves its old routes")

		s.Proxy("b").Kill()
		awaitIdle(s)
	})
}
