package control_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
)

// smokeTest is the URL of a guard's check.
type smokeTest struct {
	fails atomic.Bool
	guard string // The key to add to a service.
}

// newSmokeTest must be called outside of [sim.Run].
func newSmokeTest(t *testing.T) *smokeTest {
	smoke := new(smokeTest)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close") // An idle connection would stop the fake clock.
		if smoke.fails.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	smoke.guard = fmt.Sprintf("    guard: {watch: 1m, checks: [{name: smoke, url: %q}]}\n", server.URL)
	return smoke
}

func TestACheckDoesNotJudgeASwitchBehindThePage(t *testing.T) {
	smoke := newSmokeTest(t)
	sim.Run(t, sim.Book+smoke.guard, one, func(t *testing.T, s *sim.Site) {
		mustMaintenanceOn(s, "book", "soon")
		smoke.fails.Store(true) // It gets the page too.
		s.MustSwitch("book", "green")
		time.Sleep(30 * time.Second)
		require.Equal(t, "green", s.Service("book").Live, latestRollout(s).Reason)

		_, err := maintenanceOff(s, "book", sim.Wait)
		require.NoError(t, err)
		assert.Contains(t, awaitPhase(s, rollout.RolledBack, 0).Reason, "has failed the check smoke 3 times")
	})
}

func TestACheckFromBeforeMaintenancePassesNoStepAfterIt(t *testing.T) {
	smoke := newSmokeTest(t)
	sim.Run(t, sim.Book+smoke.guard, one, func(t *testing.T, s *sim.Site) {
		startRollout(s, api.StartRollout{Bake: seconds(1)})
		_, err := s.Freezer.Freeze(sim.Admin, api.Reason{})
		require.NoError(t, err)
		awaitPhase(s, rollout.Blocked, 0)
		_, err = s.Freezer.Unfreeze(sim.Admin)
		require.NoError(t, err)

		mustMaintenanceOn(s, "book", "soon")
		time.Sleep(time.Second)
		smoke.fails.Store(true)
		_, err = maintenanceOff(s, "book", sim.Wait)
		require.NoError(t, err)
		assert.Equal(t, 1, awaitPhase(s, rollout.RolledBack, 0).Step)
	})
}

func TestChecksGuardAnEarlierWaveDuringTheNextOnesShadow(t *testing.T) {
	smoke := newSmokeTest(t)
	sim.Run(t, unprobed+smoke.guard, one, func(t *testing.T, s *sim.Site) {
		early := s.Connect("b", "early")
		s.Eventually("both are in sync", func() bool { return len(early.Holds()) > 0 })
		awaitPause := func(step int) {
			s.Eventually("it is paused", func() bool {
				early.Serve("book_green", 100, 0)
				s.Proxy("a").Serve("book_green", 100, 0)
				return latestRollout(s).Phase == rollout.Paused && latestRollout(s).Step == step
			})
		}

		smoke.fails.Store(true)
		startRollout(s, api.StartRollout{Shadow: shadowTime, Steps: []int{100}, Bake: seconds(1), PauseAt: []int{0}, Waves: []string{"early"}})
		awaitPause(1)
		assert.Empty(t, latestRollout(s).Checks, "green has no users yet")

		smoke.fails.Store(false)
		_, err := steer(s, control.Resume)
		require.NoError(t, err)
		awaitPause(3)
		smoke.fails.Store(true)
		time.Sleep(30 * time.Second)
		assert.Equal(t, rollout.RolledBack, latestRollout(s).Phase)
	})
}

func TestASwitchSaysThatHoldLeavesItUnwatched(t *testing.T) {
	sim.Run(t, sim.Book+"    guard: {}\n", one, func(t *testing.T, s *sim.Site) {
		made, err := s.Switch("book", "green", api.Options{OnFailure: release.Hold})
		require.NoError(t, err)
		assert.Contains(t, made.Warnings, "the guard of book does not watch this switch, because on_failure is hold")
	})
}
