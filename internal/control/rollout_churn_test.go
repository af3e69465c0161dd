package control_test

import (
	"fmt"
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

func TestAGuardJudgesWhatAProxyCountedBetweenTheLastRoundAndItsLeaving(t *testing.T) {
	sim.Run(t, unprobed, []string{"a", "b"}, func(t *testing.T, s *sim.Site) {
		startRollout(s, api.StartRollout{Steps: []int{50}, Guard: &spec.Guard{}})
		awaitPhase(s, rollout.Baking, 0)
		time.Sleep(5 * time.Second)

		letGo := holdDriver(s)
		s.Proxy("b").Serve("book_green", 1000, 1000)
		time.Sleep(2 * time.Second)
		s.Proxy("b").Kill()
		_, err := s.Evidence.RetireProxy(sim.Admin, "b")
		require.NoError(t, err)
		time.Sleep(2 * time.Second)
		letGo()

		assert.Contains(t, awaitEnd(s).Reason, "1000 of 1000 requests to green failed")
	})
}

func TestAStepBakesThoughSomeProxyIsAlwaysNew(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		startRollout(s, api.StartRollout{Steps: []int{50}, Guard: &spec.Guard{}})
		awaitPhase(s, rollout.Baking, 0)

		for i := range 20 {
			s.Connect(fmt.Sprint("new-", i), "default")
			time.Sleep(time.Second)
		}
		assert.Greater(t, time.Duration(latestRollout(s).Baked), 10*time.Second)
	})
}

func TestTheRollbackOfAWaveIsProvenByTheSuccessorOfItsOnlyProxy(t *testing.T) {
	sim.Run(t, sim.Book, one, func(t *testing.T, s *sim.Site) {
		first := s.Connect("b", "early")
		time.Sleep(time.Second)
		startRollout(s, api.StartRollout{Waves: []string{"early"}})
		first.Kill()
		_, err := steer(s, control.Abort)
		require.NoError(t, err)
		_, err = s.Evidence.RetireProxy(sim.Admin, "b")
		require.NoError(t, err)

		time.Sleep(5 * time.Second)
		s.Connect("c", "early")
		time.Sleep(5 * time.Second)
		assert.Equal(t, rollout.RolledBack, latestRollout(s).Phase, s.Release("latest").Hint)
	})
}
