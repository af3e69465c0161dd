package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/spec"
)

var two = []string{"a", "b"}

func drain(s *sim.Site, backends ...string) (api.Drain, error) {
	return s.Fleet.Drains.Await(s.T.Context(), "book", api.AwaitDrain{Backends: backends, Timeout: new(spec.Duration(15 * time.Second))})
}

// requireHeld requires that a drain is not granted, and returns why.
func requireHeld(s *sim.Site, backends ...string) string {
	s.T.Helper()
	_, err := drain(s, backends...)
	return s.Problem(api.WaitRanOut, err).Drain.Reason
}

func requireDrained(s *sim.Site, backends ...string) {
	s.T.Helper()
	result, err := drain(s, backends...)
	require.NoError(s.T, err)
	require.True(s.T, result.Drained)
}

func TestADrainWaitsForEachProxysOpenWork(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		_, err := drain(s, "blue")
		s.Problem(api.Conflict, err)

		s.Proxy("b").AddStat("book_blue", "upstream_rq_active", 2)
		s.MustSwitch("book", "green")
		assert.Equal(t, "the proxy b has requests or streams open: 2", requireHeld(s))

		s.Proxy("b").AddStat("book_blue", "upstream_rq_active", -2)
		s.Proxy("a").CutAdmin(true)
		time.Sleep(5 * time.Second)
		assert.Equal(t, "the proxy a has no fresh figures from its admin", requireHeld(s))

		s.Proxy("a").CutAdmin(false)
		requireDrained(s)
	})
}

func TestADrainWaitsForAProxyWithOldRoutes_AndForALostOne(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.Proxy("b").Freeze(true)
		_, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		assert.Equal(t, "the proxy b does not show the new routes yet", requireHeld(s))

		s.Proxy("b").Disconnect()
		assert.Equal(t, "the proxy b is lost", requireHeld(s))
	})
}

func TestADrainWaitsWhileAnotherReplicaMayLead(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("book", "green")
		s.Store.SetLeaseErr(assert.AnError)
		assert.Contains(t, requireHeld(s), "another replica may have moved the traffic")
	})
}
