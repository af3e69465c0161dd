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

const pastLostAfter = 6 * time.Minute

func strays(s *sim.Site) []api.Stray { return s.Fleet.Roster.List(api.ListNodes{}).Strays }

func TestEachProcessOfASharedIDCounts(t *testing.T) {
	for name, address := range map[string]string{"on one port": "10.1.0.1", "on two machines": "10.1.0.9"} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, sim.Book, []string{"a"}, func(t *testing.T, s *sim.Site) {
				second := s.ConnectAt("a", "default", address)
				time.Sleep(time.Second)
				second.Disconnect()

				_, err := s.Switch("book", "green", sim.Wait)
				require.Error(t, err, "half the users are still on blue")
				time.Sleep(pastLostAfter)
				require.Len(t, strays(s), 1)
				assert.Equal(t, "has a process at "+address+" with no xDS stream, which still serves its old routes", strays(s)[0].Detail)

				s.Crash()
				s.Network.Remove(second) // So that it does not connect to the new server.
				s.Start()
				s.Network.Add(second)
				_, _ = s.Switch("book", "green", sim.Wait)
				assert.Contains(t, requireHeld(s, "blue"), "still serves its old routes")

				second.Kill()
				s.MustSwitch("book", "green")
				requireDrained(s, "blue")
				assert.Empty(t, strays(s))
			})
		})
	}
}

func TestAProcessThatLostItsLinkAfterTheSwitchMayHaveRequestsOpen(t *testing.T) {
	sim.Run(t, sim.Book, []string{"a"}, func(t *testing.T, s *sim.Site) {
		second := s.ConnectAt("a", "default", s.Proxy("a").Address)
		s.MustSwitch("book", "green")
		second.Disconnect()
		assert.Contains(t, requireHeld(s), "is not known to have stopped")

		require.NoError(t, s.Evidence.ForgetProxy(sim.Admin, "a"))
		requireDrained(s)
	})
}

func TestAReconnectThatOverlapsItsOldStreamHoldsNothing(t *testing.T) {
	noTraffic := strings.Replace(sim.Book, `, traffic: "http://{peer}:8080"`, "", 1)
	sim.Run(t, noTraffic, []string{"a"}, func(t *testing.T, s *sim.Site) {
		a := s.Proxy("a")
		a.Disconnect()
		old, err := s.Source.Connect(a.Proxy)
		require.NoError(t, err)
		a.Reconnect()
		time.Sleep(time.Second)
		old.Close()

		s.MustSwitch("book", "green")
		requireDrained(s)
		assert.Empty(t, strays(s))
	})
}

func TestAProxyThatLeftTheRosterHoldsTheDrainWhileItAnswers(t *testing.T) {
	for name, config := range map[string]string{
		"on its port":  sim.Book,
		"on its admin": strings.Replace(sim.Book, `, traffic: "http://{peer}:8080"`, "", 1),
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, config, two, func(t *testing.T, s *sim.Site) {
				b := s.Proxy("b")
				b.Disconnect()
				time.Sleep(pastLostAfter)
				assert.Contains(t, s.Logged(), `msg="a proxy has no xDS stream, and still serves its old routes" node=b`)

				switched := s.MustSwitch("book", "green")
				assert.Contains(t, strings.Join(switched.Warnings, ""), "the proxy b has left the roster, and still serves its old routes")
				assert.Contains(t, requireHeld(s), "the proxy b has left the roster, and still serves its old routes")
				_, err := s.Registry.AwaitInstance(t.Context(), "10.9.9.9:80", api.AwaitInstance{Until: "retired"})
				assert.Contains(t, s.Problem(api.WaitRanOut, err).Detail, "the proxy b has left the roster")

				b.CutRoute(true)
				requireDrained(s)
				require.Len(t, strays(s), 1, "silence does not show that it has stopped")
				b.CutRoute(false)
				time.Sleep(15 * time.Second)
				requireHeld(s)

				b.Reconnect()
				requireDrained(s)
				assert.Empty(t, strays(s))
				assert.Equal(t, release.Proven == switched.Status, config == sim.Book)
			})
		})
	}
}

func TestAStrayIsDroppedOnceItsPortsRefuse_OrAfterAnHourOfSilence(t *testing.T) {
	sim.Run(t, sim.Book, []string{"a", "b", "c"}, func(t *testing.T, s *sim.Site) {
		s.Proxy("b").Kill()
		s.Proxy("c").CutRoute(true)
		s.Proxy("c").Disconnect()
		time.Sleep(pastLostAfter)
		require.Len(t, strays(s), 1)
		assert.Equal(t, "c", strays(s)[0].ID)
		assert.False(t, strays(s)[0].HoldsDrains)

		time.Sleep(time.Hour)
		assert.Empty(t, strays(s))
	})
}

func TestAnIDThatMovesLeavesNoProcessUnseen(t *testing.T) {
	sim.Run(t, sim.Book, []string{"a"}, func(t *testing.T, s *sim.Site) {
		first := s.Proxy("a")
		first.Disconnect()
		s.Connect("a", "default")
		_, err := s.Switch("book", "green", sim.Wait)
		assert.Contains(t, s.Problem(api.TimedOut, err).Detail, "has a process at 10.1.0.1 with no xDS stream")

		first.Kill()
		requireDrained(s)
	})
}
