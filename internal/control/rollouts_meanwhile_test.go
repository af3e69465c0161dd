package control_test

import (
	"strings"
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

var (
	pausedShadow = api.StartRollout{Shadow: shadowTime, PauseAt: []int{0}}
	pausedSplit  = api.StartRollout{Bake: seconds(1), PauseAt: []int{10}}
)

func TestAReleaseDuringARolloutIsProvenOnEachBackendWithUsers(t *testing.T) {
	const broken = "10.0.9.9:80"
	for name, test := range map[string]struct {
		plan     api.StartRollout
		instance string
	}{
		"blue in a shadow": {pausedShadow, sim.Blue},
		"blue in a split":  {pausedSplit, sim.Blue},
		"green in a split": {pausedSplit, sim.Green},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, sim.Book, one, func(t *testing.T, s *sim.Site) {
				startRollout(s, test.plan)
				awaitPhase(s, rollout.Paused, 0)

				s.Network.Break(broken, sim.Answers500)
				_, err := s.Apply(strings.Replace(sim.Book, test.instance, broken, 1), sim.Wait)
				assert.Equal(t, release.Restored, s.Problem(api.Failed, err).Release.Recovery.State)

				mustMaintenanceOn(s, "book", "soon")
				s.Network.Break(test.instance, sim.Answers500)
				_, err = maintenanceOff(s, "book", sim.Wait)
				s.Problem(api.Failed, err)
				assert.NotNil(t, s.Service("book").Maintenance)
			})
		})
	}
}

func TestTheProofOfAnApplyInASplitNamesBothBackends(t *testing.T) {
	sim.Run(t, sim.Book, one, func(t *testing.T, s *sim.Site) {
		startRollout(s, pausedSplit)
		awaitPhase(s, rollout.Paused, 0)
		applied := s.MustApply(sim.Book + "    timeout: 5s\n")
		rows, err := s.Releases.Rows(applied.Version, api.ListRows{})
		require.NoError(t, err)
		assert.Regexp(t, "book_blue.*book_green", rows.Nodes[0].Detail)
	})
}

func TestADeadShadowKeepsNoUserOnThePage(t *testing.T) {
	sim.Run(t, "edition: 2"+sim.Book, one, func(t *testing.T, s *sim.Site) {
		startRollout(s, pausedShadow)
		awaitPhase(s, rollout.Paused, 0)
		mustMaintenanceOn(s, "book", "soon")

		s.Network.Break(sim.Green, sim.Dead)
		off, err := maintenanceOff(s, "book", sim.Wait)
		require.NoError(t, err)
		assert.Equal(t, release.Proven, off.Status)
	})
}

func TestABuildThatGotOnlyCopiesWasNeverLive(t *testing.T) {
	withBuilds(t, builtBook, func(t *testing.T, s *sim.Site) {
		startRollout(s, pausedShadow)
		awaitPhase(s, rollout.Paused, 0)
		time.Sleep(10 * time.Second)
		_, err := steer(s, control.Abort)
		require.NoError(t, err)

		backends := s.Service("book").Backends
		assert.Empty(t, backends["green"].LiveRevisions)
		assert.Equal(t, []string{"b1"}, backends["blue"].LiveRevisions)
	})
}
