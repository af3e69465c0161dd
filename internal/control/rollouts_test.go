package control_test

import (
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

// unprobed has no verify, so a rollout's steps are proven by the admin.
const unprobed = `
listeners: [{name: main, address: ":8080"}]
proxies: {admin: "http://{peer}:9901"}
services:
  book:
    initial: blue
    backends: {blue: {static: ["10.0.1.1:80"]}, green: {static: ["10.0.2.1:80"]}}
`

func startRollout(s *sim.Site, params api.StartRollout) rollout.Rollout {
	s.T.Helper()
	params.Backend, params.Service = "green", "book"
	started, err := s.Rollouts.Start(s.T.Context(), sim.Admin, params)
	require.NoError(s.T, err)
	return started
}

func latestRollout(s *sim.Site) rollout.Rollout {
	s.T.Helper()
	found, err := s.RolloutLog.Get(s.T.Context(), "latest", api.GetRollout{})
	require.NoError(s.T, err)
	return found
}

// awaitPhase serves 100 requests to each side at each look, of which some fail on green.
func awaitPhase(s *sim.Site, phase rollout.Phase, failures float64) rollout.Rollout {
	s.T.Helper()
	s.Eventually("the rollout is "+string(phase), func() bool {
		s.Proxy("a").Serve("book_blue", 100, 0)
		s.Proxy("a").Serve("book_green", 100, failures)
		return latestRollout(s).Phase == phase
	})
	return latestRollout(s)
}

func steer(s *sim.Site, verb control.Verb) (rollout.Rollout, error) {
	return s.Rollouts.Steer(s.T.Context(), sim.Admin, "latest", verb, api.SteerRollout{Service: "book"})
}

func TestAGuardedRolloutTakesItsStepsThroughARestart(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		started := startRollout(s, api.StartRollout{Bake: seconds(5), Guard: &spec.Guard{}})
		assert.Equal(t, spec.Weights{"blue": 90, "green": 10}, s.Service("book").Weights)
		_, err := s.Switch("book", "blue", api.Options{})
		s.Problem(api.RolloutUnderway, err)
		awaitPhase(s, rollout.Baking, 0)
		s.Crash()
		s.Start()

		done := awaitPhase(s, rollout.Done, 0)
		assert.Equal(t, []string{"v2", "v3", "v4"}, done.Releases)
		assert.Equal(t, "green", s.Service("book").Live)
		series, err := s.RolloutLog.Series(started.ID, "")
		require.NoError(t, err)
		assert.EqualValues(t, 100, series.Points[len(series.Points)-1].Weight)
	})
}

func TestAGuardRollsABrokenCanaryBack(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		startRollout(s, api.StartRollout{Guard: &spec.Guard{}})
		assert.Contains(t, awaitPhase(s, rollout.RolledBack, 50).Reason, "requests to green failed")
		assert.Equal(t, spec.Weights{"blue": 100, "green": 0}, s.Service("book").Weights)
		_, err := s.RolloutLog.Get(t.Context(), "latest", api.GetRollout{AwaitPhase: api.AwaitPhase{Wait: rollout.Done}})
		s.Problem(api.RolloutFailed, err)
	})
}

func TestAGuardWatchesAPlainSwitch(t *testing.T) {
	sim.Run(t, unprobed+"    guard: {}\n", one, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("book", "green")
		_, err := steer(s, control.Pause)
		s.Problem(api.Conflict, err)
		assert.Equal(t, rollout.Watch, awaitPhase(s, rollout.RolledBack, 50).Kind)
		assert.Equal(t, "blue", s.Service("book").Live)
	})
}

func TestAnOperatorSteersARollout(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		startRollout(s, api.StartRollout{Bake: seconds(1), PauseAt: []int{50}})
		_, err := steer(s, control.Pause)
		require.NoError(t, err)
		time.Sleep(time.Minute)
		assert.EqualValues(t, 10, latestRollout(s).Weight)

		_, err = steer(s, control.Resume)
		require.NoError(t, err)
		assert.EqualValues(t, 50, awaitPhase(s, rollout.Paused, 0).Weight)
		_, err = steer(s, control.Abort)
		require.NoError(t, err)
		awaitPhase(s, rollout.RolledBack, 0)
		_, err = steer(s, control.Promote)
		s.Problem(api.RolloutOver, err)

		startRollout(s, api.StartRollout{})
		_, err = steer(s, control.Promote)
		require.NoError(t, err)
		assert.Contains(t, awaitPhase(s, rollout.Done, 0).Reason, "promoted")
		page, err := s.RolloutLog.List(api.ListRollouts{Page: api.Page{Limit: 1}})
		require.NoError(t, err)
		assert.NotEmpty(t, page.Next)
	})
}

func TestAFreezeBlocksARollout_AndAForcedSwitchEndsIt(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		startRollout(s, api.StartRollout{Bake: seconds(1)})
		_, err := s.Freezer.Freeze(sim.Admin, api.Reason{})
		require.NoError(t, err)
		awaitPhase(s, rollout.Blocked, 0)
		_, err = s.Freezer.Unfreeze(sim.Admin)
		require.NoError(t, err)

		_, err = s.Switch("book", "green", api.Options{Force: true})
		require.NoError(t, err)
		assert.Contains(t, awaitPhase(s, rollout.Failed, 0).Reason, "a forced switch to green")
	})
}

func TestResumePublishesAStepAgainThatPassedItsDeadline(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		s.Proxy("a").Freeze(true)
		startRollout(s, api.StartRollout{Deadline: *seconds(1)})
		time.Sleep(5 * time.Second)
		resumed, err := steer(s, control.Resume)
		require.NoError(t, err)
		assert.Equal(t, []string{"v2", "v3"}, resumed.Releases)
		assert.Equal(t, 1, resumed.Step)
	})
}

func TestWavesMoveOneGroupAtATime(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		s.Connect("first", "canary")
		startRollout(s, api.StartRollout{Steps: []int{50}, Bake: seconds(1), Waves: []string{"canary"}})
		service := s.Service("book")
		assert.Equal(t, spec.Weights{"blue": 100, "green": 0}, service.Weights)
		assert.Equal(t, spec.Weights{"blue": 50, "green": 50}, service.GroupWeights["canary"])
		assert.Len(t, awaitPhase(s, rollout.Done, 0).Releases, 4)
	})
}
