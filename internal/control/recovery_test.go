package control_test

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/snapshot"
)

func TestAFailedSwitchIsRolledBack_EvenUnderAFreeze(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.Network.Break(sim.Green, sim.Answers500)
		_, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		_, err = s.Freezer.Freeze(sim.Admin, api.Reason{})
		require.NoError(t, err)

		made, err := s.Releases.Get(t.Context(), "v2", api.GetRelease{Waiting: sim.Wait.Waiting})
		assert.Contains(t, s.Problem(api.Failed, err).Detail, "the backend answered 500")
		assert.Equal(t, &release.Recovery{State: release.Restored, Version: "v3"}, made.Recovery)
		assert.Equal(t, "blue", s.Service("book").Live)
	})
}

func TestARejectedApplyIsUndone(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		before, err := s.Configs.Get()
		require.NoError(t, err)
		s.Proxy("b").RejectChanged(snapshot.RDS)
		made, err := s.Apply(sim.Book+"    retries: 2\n", sim.Wait)
		s.Problem(api.Rejected, err)
		assert.Equal(t, release.Restored, made.Recovery.State)

		after, err := s.Configs.Get()
		require.NoError(t, err)
		assert.EqualExportedValues(t, before, after)
	})
}

func TestAnAutomaticRollbackNeverReturnsToASideThatFailed(t *testing.T) {
	sim.Run(t, sim.Book, one, func(t *testing.T, s *sim.Site) {
		s.Network.Break(sim.Green, sim.Answers500)
		made, _ := s.Switch("book", "green", hold)
		assert.Equal(t, &release.Recovery{State: release.Held, Detail: "on_failure is hold"}, made.Recovery)

		s.Network.Break(sim.Blue, sim.Answers500)
		made, _ = s.Switch("book", "blue", sim.Wait)
		assert.Equal(t, &release.Recovery{State: release.Held, Detail: "the backend that was live before had failed too"}, made.Recovery)
	})
}

func TestAnAutomaticRollbackGoesBackPastASideThatWasNeverProven(t *testing.T) {
	config := `
listeners: [{name: main, address: ":8080"}]
proxies: {traffic: "http://{peer}:8080"}
services:
  book:
    initial: blue
    backends: {blue: {static: "10.0.1.1:80"}, green: {static: "10.0.2.1:80"}, red: {static: "10.0.5.1:80"}}
    verify: {path: /}`
	sim.Run(t, config, one, func(t *testing.T, s *sim.Site) {
		s.Network.Break("10.0.5.1:80", sim.Answers500)
		s.Proxy("a").Freeze(true)
		_, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		time.AfterFunc(time.Second, func() { s.Proxy("a").Freeze(false) })
		_, err = s.Switch("book", "red", sim.Wait)
		s.Problem(api.Failed, err)
		assert.Equal(t, "blue", s.Service("book").Live)
		assert.Equal(t, release.Superseded, s.Release("v2").Status)
	})
}

func TestARecoveryThatCannotBeStoredIsTriedAgain(t *testing.T) {
	sim.Run(t, sim.Book, one, func(t *testing.T, s *sim.Site) {
		s.Network.Break(sim.Green, sim.Answers500)
		_, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		s.Store.OnWrite(func([]string) error { return errDisk })
		time.Sleep(10 * time.Second)
		assert.Equal(t, release.Pending, s.Release("v2").Status, "a verdict shows only together with its recovery")

		s.Store.OnWrite(nil)
		s.Eventually("it is rolled back", func() bool { return s.Service("book").Live == "blue" })
	})
}

// failReadsOnce makes the next read of each key that starts with a prefix fail.
func failReadsOnce(s *sim.Site, prefix string) {
	var failed sync.Map
	s.Store.OnRead(func(key string) error {
		if _, before := failed.LoadOrStore(key, true); strings.HasPrefix(key, prefix) && !before {
			return errors.New("a passing read error")
		}
		return nil
	})
}

func TestARecoveryThatCannotReadTheStoreIsTriedAgain(t *testing.T) {
	sim.Run(t, sim.Book, one, func(t *testing.T, s *sim.Site) {
		s.Proxy("a").RejectChanged(snapshot.RDS)
		failReadsOnce(s, "origin/")
		made, _ := s.Apply(sim.Book+"    retries: 2\n", sim.Wait)
		assert.Equal(t, &release.Recovery{State: release.Restored, Version: "v3"}, made.Recovery)
	})
}

func TestAFailedReadIsNeverTakenForAnAnswer(t *testing.T) {
	t.Run("that the release which made it so has not failed", func(t *testing.T) {
		sim.Run(t, sim.Book, one, func(t *testing.T, s *sim.Site) {
			s.Network.Break(sim.Green, sim.Answers500)
			_, err := s.Switch("book", "green", hold)
			s.Problem(api.Failed, err)

			failReadsOnce(s, "release/")
			_, err = s.Switch("book", "green", api.Options{SkipUnchanged: true})
			assert.ErrorContains(t, err, "a passing read error")
		})
	})
	t.Run("that a step has not passed its deadline", func(t *testing.T) {
		sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
			s.Proxy("a").Freeze(true)
			startRollout(s, api.StartRollout{Deadline: *seconds(1)})
			time.Sleep(5100 * time.Millisecond) // Between two rounds of the driver.

			failReadsOnce(s, "release/")
			_, err := steer(s, control.Resume)
			assert.ErrorContains(t, err, "a passing read error")
		})
	})
	t.Run("that a rollout's rollback is not proven", func(t *testing.T) {
		sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
			startRollout(s, api.StartRollout{})
			_, err := steer(s, control.Abort)
			require.NoError(t, err)
			time.Sleep(100 * time.Millisecond) // It is proven, and the driver has not seen that.

			failReadsOnce(s, "release/")
			_, err = s.Switch("book", "green", api.Options{})
			assert.ErrorContains(t, err, "a passing read error")
			awaitPhase(s, rollout.RolledBack, 0)
		})
	})
}
