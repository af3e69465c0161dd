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
)

const approved = sim.Book + sim.Shop + "    approvers: [Lead, oncall]\n"

var (
	ci     = api.Grant{Name: "ci", Role: api.Releaser}
	lead   = api.Grant{Name: "lead", Role: api.Releaser}
	oncall = api.Grant{Name: "oncall", Role: api.Releaser}
	root   = api.Grant{Name: "root", Role: api.Admin}
)

func steerAs(s *sim.Site, caller api.Grant, verb control.Verb) error {
	_, err := s.Rollouts.Steer(s.T.Context(), caller, "latest", verb, api.SteerRollout{Service: "book", Force: true})
	return err
}

func switchAs(s *sim.Site, caller api.Grant) error {
	params := api.Switch{Backend: "green", Target: api.Target{Service: "book,shop"}, Options: api.Options{Force: true}}
	_, err := s.Traffic.Switch(s.T.Context(), caller, params)
	return err
}

func TestOnlyAnApproverLetsTrafficPassThePause(t *testing.T) {
	sim.Run(t, approved, one, func(t *testing.T, s *sim.Site) {
		for _, pauses := range [][]int{nil, {100}} {
			_, err := startBoth(s, ci, api.StartRollout{PauseAt: pauses, Force: true})
			assert.Contains(t, s.Problem(api.Forbidden, err).Detail, "add --pause-at")
		}
		s.Problem(api.Forbidden, switchAs(s, ci))
		assert.Contains(t, s.Problem(api.Forbidden, switchAs(s, sim.Admin)).Detail, "no tokens")

		_, err := startBoth(s, ci, api.StartRollout{PauseAt: []int{10}, Bake: seconds(1)})
		require.NoError(t, err)
		awaitBoth(s, rollout.Paused, 0, 0)
		for _, caller := range []api.Grant{ci, root} {
			s.Problem(api.Forbidden, steerAs(s, caller, control.Resume))
			s.Problem(api.Forbidden, steerAs(s, caller, control.Promote))
			s.Problem(api.Forbidden, switchAs(s, caller))
		}
		assert.Equal(t, "v2", s.Head().Version())

		require.NoError(t, steerAs(s, lead, control.Resume))
		awaitBoth(s, rollout.Done, 0, 0)
		assert.Equal(t, "lead", rolloutOf(s, "shop").Interventions[0].Actor)

		_, err = s.Traffic.Rollback(t.Context(), ci, api.Rollback{Target: api.Target{Service: "book,shop"}})
		require.NoError(t, err)
		assert.Equal(t, "blue blue", lives(s))
	})
}

func TestAnApproverCannotApproveItsOwnRollout(t *testing.T) {
	sim.Run(t, approved, one, func(t *testing.T, s *sim.Site) {
		_, err := startBoth(s, lead, api.StartRollout{PauseAt: []int{10}, Bake: seconds(1)})
		require.NoError(t, err)
		awaitBoth(s, rollout.Paused, 0, 0)

		assert.Contains(t, s.Problem(api.Forbidden, steerAs(s, lead, control.Resume)).Detail, "lead started this rollout")
		s.Problem(api.Forbidden, steerAs(s, lead, control.Promote))
		s.Problem(api.Forbidden, switchAs(s, lead))

		require.NoError(t, steerAs(s, ci, control.Abort))
		awaitBoth(s, rollout.RolledBack, 0, 0)
		require.NoError(t, switchAs(s, oncall))
	})
}

func TestOnlyAnApproverForcesARollbackToANewBuild(t *testing.T) {
	withBuilds(t, builtBook+"    approvers: [lead]\n", func(t *testing.T, s *sim.Site) {
		_, err := s.Traffic.Switch(t.Context(), lead, api.Switch{Backend: "green", Options: sim.Wait})
		require.NoError(t, err)
		s.Network.Deploy(sim.Blue, "b3")
		time.Sleep(time.Second)

		force := api.Options{Force: true}
		for _, of := range []string{"", "v2"} {
			_, err = s.Traffic.Rollback(t.Context(), ci, api.Rollback{Of: of, Options: force})
			assert.Contains(t, s.Problem(api.Forbidden, err).Detail, `is now "b3"`)
		}
		_, err = s.Traffic.Rollback(t.Context(), lead, api.Rollback{Options: force})
		require.NoError(t, err)
	})
}
