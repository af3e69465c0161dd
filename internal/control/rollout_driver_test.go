package control_test

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// holdDriver stops the driver's next round after it has read the head, at its read of the rollout's release.
func holdDriver(s *sim.Site) (letGo func()) {
	var held atomic.Bool
	resume := make(chan struct{})
	s.Store.OnRead(func(key string) error {
		if strings.HasPrefix(key, "release/") && held.CompareAndSwap(false, true) {
			<-resume
		}
		return nil
	})
	s.Eventually("the driver is held", held.Load)
	return func() { close(resume) }
}

// onSeriesWrite runs a function before each write of a series. Its error fails the write.
func onSeriesWrite(s *sim.Site, hook func() error) {
	isSeries := func(key string) bool { return strings.HasPrefix(key, "series/") }
	s.Store.OnWrite(func(keys []string) error {
		if slices.ContainsFunc(keys, isSeries) {
			return hook()
		}
		return nil
	})
}

func awaitEnd(s *sim.Site) rollout.Rollout {
	s.T.Helper()
	s.Eventually("the rollout has ended", func() bool { return latestRollout(s).Phase.Final() })
	return latestRollout(s)
}

func TestAGuardDoesNotRollBackToASideThatEmptiesAfterItsDecision(t *testing.T) {
	config := strings.Replace(unprobed, `{static: ["10.0.1.1:80"]}`, "{registry: web}", 1)
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		require.NoError(t, register(s, sim.Blue, ""))
		s.MustApply(config)
		startRollout(s, api.StartRollout{Steps: []int{100}, Guard: &spec.Guard{}})
		awaitPhase(s, rollout.Baking, 0)
		time.Sleep(5 * time.Second)

		letGo := holdDriver(s)
		s.Proxy("a").Serve("book_green", 1000, 1000)
		time.Sleep(2 * time.Second)
		onSeriesWrite(s, func() error { // This comes between the decision and its commit.
			_, err := s.Registry.Deregister(t.Context(), sim.Admin, "web", sim.Blue, api.AwaitAck{})
			return err
		})
		letGo()

		r := awaitEnd(s)
		assert.Equal(t, rollout.Failed, r.Phase)
		assert.Contains(t, r.Reason, "It was not rolled back: blue of book has no ready instance")
		assert.Equal(t, "green", s.Service("book").Live)
	})
}

func TestARolloutIsNotDoneIfAnApplyRemovesItsServiceAfterTheDecision(t *testing.T) {
	listeners, _, _ := strings.Cut(sim.Book, "  book:")
	sim.Run(t, sim.Book+"    guard: {}\n"+sim.Shop, one, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("book", "green")
		_, err := steer(s, control.Promote)
		require.NoError(t, err)

		letGo := holdDriver(s)
		s.MustApply(listeners + sim.Shop)
		letGo()

		r := awaitEnd(s)
		assert.Equal(t, rollout.Failed, r.Phase)
		assert.Equal(t, "an apply has removed the service", r.Reason)
		assert.Empty(t, r.Traffic)
	})
}

func TestASeriesIsCompleteWhenItsRolloutEnds(t *testing.T) {
	for phase, failures := range map[rollout.Phase]float64{rollout.Done: 0, rollout.Failed: 50} {
		sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
			onSeriesWrite(s, func() error {
				time.Sleep(time.Second) // The disk is slow.
				return nil
			})
			startRollout(s, api.StartRollout{Steps: []int{100}, Bake: seconds(5), Guard: &spec.Guard{}, OnFailure: "hold"})
			awaitPhase(s, phase, failures)
			atTheEnd, err := s.RolloutLog.Series("latest", "")
			require.NoError(t, err)

			time.Sleep(time.Minute)
			later, err := s.RolloutLog.Series("latest", "")
			require.NoError(t, err)
			assert.NotEmpty(t, later.Points, phase)
			assert.Equal(t, later, atTheEnd, phase)
		})
	}
}

func TestASeriesThatCannotBeStoredDoesNotHoldUpARollback(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		onSeriesWrite(s, func() error { return errors.New("no room for a series") })
		startRollout(s, api.StartRollout{Guard: &spec.Guard{}})
		awaitPhase(s, rollout.RolledBack, 50)
		assert.Contains(t, s.Logged(), "no room for a series")
	})
}

func TestAGuardRollsBackDuringAFreeze(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		startRollout(s, api.StartRollout{Guard: &spec.Guard{}})
		_, err := s.Freezer.Freeze(sim.Admin, api.Reason{})
		require.NoError(t, err)

		awaitPhase(s, rollout.RolledBack, 50)
		assert.Equal(t, spec.Weights{"blue": 100, "green": 0}, s.Service("book").Weights)
	})
}
