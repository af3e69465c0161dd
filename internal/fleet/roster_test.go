package fleet_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/release"
)

func TestAProxyThatIsBehindIsListedAndItsDifferenceShown(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.Proxy("b").Freeze(true)
		_, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		time.Sleep(time.Second)

		behind := s.Fleet.Roster.List(api.ListNodes{OutOfSync: true}).Nodes
		require.Len(t, behind, 1)
		assert.Equal(t, "b", behind[0].ID)
		assert.Equal(t, release.Census{Connected: 2, InSync: 1, Behind: 1}, s.Fleet.Roster.Census(s.Head()))

		diff, err := s.Fleet.Roster.Diff(t.Context(), "b")
		require.NoError(t, err)
		require.Len(t, diff.Differences, 1)
		assert.Equal(t, []string{"rds", "outdated"}, []string{diff.Differences[0].Type, diff.Differences[0].State})

		s.Proxy("a").CutAdmin(true)
		_, err = s.Fleet.Roster.Diff(t.Context(), "a")
		s.Problem(api.AdminUnreachable, err)
		_, err = s.Fleet.Roster.Get("c")
		s.Problem(api.NotFound, err)
	})
}

func TestTrafficLeavesOutAProxyThatDoesNotReport(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.Proxy("b").CutAdmin(true)
		time.AfterFunc(2*time.Second, func() { s.Proxy("a").Serve("book_blue", 40, 4) })
		traffic, err := s.Fleet.Metrics.Traffic(t.Context(), "book", api.MeasureTraffic{})
		require.NoError(t, err)
		assert.Equal(t, 1, traffic.Unknown)
		assert.Equal(t, []int64{40, 4}, []int64{traffic.Backends["blue"].Requests, traffic.Backends["blue"].Errors})
	})
}

func TestTheProxiesHealthChecksDecideTheGate(t *testing.T) {
	config := strings.Replace(sim.Book, "verify: {path: /}", "health: {by: proxy}", 1)
	sim.Run(t, config, two, func(t *testing.T, s *sim.Site) {
		s.Network.Break(sim.Green, sim.Answers500)
		time.Sleep(2 * time.Second)
		_, err := s.Switch("book", "green", sim.Wait)
		assert.Contains(t, s.Problem(api.NotReady, err).Detail, "fails the health check of the proxy")

		list, err := s.Fleet.Instances.List(t.Context(), "book", api.ListEndpoints{})
		require.NoError(t, err)
		assert.Equal(t, []bool{true, false}, []bool{list.Endpoints[0].Ready, list.Endpoints[1].Ready})

		s.Network.Break(sim.Green, sim.Healthy)
		time.Sleep(2 * time.Second)
		s.MustSwitch("book", "green")
	})
}
