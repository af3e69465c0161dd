package control_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

func TestGroupsThatComeAndGoLeaveNoViewBehind(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		for i := range 20 {
			group := fmt.Sprint("preview-", i)
			proxy := s.Connect(group, group)
			s.MustApply(strings.Replace(unprobed, "[{name: main", "[{name: own, address: ':81', groups: ["+group+"]}, {name: main", 1))
			time.Sleep(time.Second)
			proxy.Kill()
			require.NoError(t, s.Evidence.ForgetProxy(sim.Admin, group))
		}
		_, err := s.Apply(unprobed, api.Options{})
		require.NoError(t, err)
		time.Sleep(time.Second)
		assert.Equal(t, []string{"*", "grpc:*"}, spec.Names(s.Head().Set.Views))
		assert.Equal(t, []string{"*"}, spec.Names(s.Source.Proven()), "the standbys' copies go too")

		s.Crash()
		s.Start()
		assert.Len(t, s.Head().Set.Views, 2)
	})
}

func TestAGroupKeepsItsViewWhileItHasAProxy(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		first := s.Connect("first", "canary")
		startRollout(s, api.StartRollout{Bake: seconds(1), Waves: []string{"canary"}})
		awaitPhase(s, rollout.Done, 0)
		first.Disconnect()
		time.Sleep(time.Minute)
		assert.Contains(t, s.Head().Set.Views, "canary", "or the proxy could be sent an older version than it has")

		s.Eventually("the proxy has left the roster, and its view has gone", func() bool { return s.Head().Set.Views["canary"] == nil })
	})
}
