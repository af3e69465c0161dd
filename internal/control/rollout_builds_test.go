package control_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	ct "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// rollOutB2 starts a rollout of green, which must be the build "b2".
func rollOutB2(s *ct.Site, steps []int, pauseAt ...int) rollout.Rollout {
	started, err := s.Rollouts.Start(s.T.Context(), ct.Admin, api.StartRollout{
		Backend: "green", Revision: new("b2"), Steps: steps, PauseAt: pauseAt, Bake: new(spec.Duration(time.Second)),
	})
	require.NoError(s.T, err)
	return started
}

func awaitBuildPhase(s *ct.Site, id string, phase rollout.Phase) (r rollout.Rollout) {
	s.Eventually("the rollout is "+string(phase), func() bool {
		r, _ = s.RolloutLog.Get(s.T.Context(), id, api.GetRollout{})
		return r.Phase == phase || r.Phase.Final()
	})
	require.Equal(s.T, phase, r.Phase, r.Reason)
	return r
}

func TestARolloutKeepsToItsRevision(t *testing.T) {
	for _, steps := range [][]int{{10, 100}, {100}} {
		t.Run(fmt.Sprint(steps), func(t *testing.T) {
			withBuilds(t, builtBook, func(t *testing.T, s *ct.Site) {
				started := rollOutB2(s, steps)
				time.Sleep(900 * time.Millisecond)
				s.Network.Deploy(secondGreen, "b3")

				ended := awaitBuildPhase(s, started.ID, rollout.RolledBack)
				assert.Contains(t, ended.Reason, `of the build "b2": it is "b3" at 10.0.2.2:80`)
				assert.Len(t, ended.Releases, 2, "the first step, and the rollback")
			})
		})
	}
}

func TestARolloutWaitsForAnUnknownBuild(t *testing.T) {
	withBuilds(t, builtBook, func(t *testing.T, s *ct.Site) {
		started := rollOutB2(s, []int{10, 100})
		s.Network.Deploy(secondGreen, "")
		time.Sleep(time.Minute)
		assert.Contains(t, awaitBuildPhase(s, started.ID, rollout.Inconclusive).Reason, "unknown at 10.0.2.2:80")
		_, err := s.Rollouts.Steer(t.Context(), ct.Admin, started.ID, control.Promote, api.SteerRollout{Force: true})
		s.Problem(api.WrongRevision, err)

		s.Network.Deploy(secondGreen, "b2")
		awaitBuildPhase(s, started.ID, rollout.Done)
		assert.Equal(t, []string{"b1"}, s.Head().LiveRevisions("book", "blue"))
	})
}

func TestARolloutHasNoWayBackToARedeployedBackend(t *testing.T) {
	withBuilds(t, builtBook, func(t *testing.T, s *ct.Site) {
		started := rollOutB2(s, []int{100})
		time.Sleep(900 * time.Millisecond)
		s.Network.Deploy(ct.Blue, "b3")
		deployGreen(s, "b4")
		assert.Contains(t, awaitBuildPhase(s, started.ID, rollout.Failed).Reason, "It was not rolled back: blue of book was redeployed")
	})
}

func TestASplitCanBeAbortedWhateverTheOldBackendRuns(t *testing.T) {
	withBuilds(t, builtBook, func(t *testing.T, s *ct.Site) {
		started := rollOutB2(s, []int{10, 100}, 10)
		awaitBuildPhase(s, started.ID, rollout.Paused)
		s.Network.Deploy(ct.Blue, "b3")
		time.Sleep(300 * time.Millisecond)
		assert.True(t, s.Service("book").CanRollBack)

		_, err := s.Rollouts.Steer(t.Context(), ct.Admin, started.ID, control.Abort, api.SteerRollout{})
		require.NoError(t, err)
		awaitBuildPhase(s, started.ID, rollout.RolledBack)
	})
}
