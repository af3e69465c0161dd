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
	"example.com/controlplane/internal/spec"
)

var (
	forgetting  = strings.Replace(sim.Book, "proxies: {", "proxies: {forget_stopped: true, ", 1)
	trafficOnly = strings.Replace(forgetting, `admin: "http://{peer}:9901", `, "", 1)
	adminOnly   = strings.Replace(forgetting, `, traffic: "http://{peer}:8080"`, "", 1)
)

// settle lets the server ask the proxies' ports.
func settle() { time.Sleep(2 * time.Second) }

func onRoster(s *sim.Site, id string) bool {
	_, err := s.Fleet.Roster.Get(id)
	return err == nil
}

// startB starts a process of the proxy b, as "controlplane envoy" does.
func startB(s *sim.Site, address, process string) *sim.Proxy {
	return s.ConnectAs(release.Proxy{ID: "b", Group: "default", Address: address, Process: process})
}

func notify(s *sim.Site, p *sim.Proxy, stopped bool) error {
	return s.Source.Notify(s.T.Context(), release.Notice{ID: p.ID, Group: p.Group, Process: p.Process, Stopped: stopped})
}

func TestOnlyAProxyThatIsSeenToHaveStoppedLeavesTheRoster(t *testing.T) {
	kill := func(_ *sim.Site, p *sim.Proxy) { p.Kill() }
	for name, c := range map[string]struct {
		config string
		event  func(*sim.Site, *sim.Proxy)
		leaves bool
	}{
		"it is killed":                {config: forgetting, event: kill, leaves: true},
		"by its traffic port alone":   {config: trafficOnly, event: kill, leaves: true},
		"by its admin alone":          {config: adminOnly, event: kill, leaves: true},
		"in edition 2":                {config: sim.Book + "edition: 2\n", event: kill, leaves: true},
		"not without the key":         {config: sim.Book, event: kill},
		"not if it is only cut off":   {config: forgetting, event: func(_ *sim.Site, p *sim.Proxy) { p.Disconnect() }},
		"not if it is silent":         {config: forgetting, event: func(_ *sim.Site, p *sim.Proxy) { p.CutRoute(true); p.Disconnect() }},
		"not while its admin answers": {config: forgetting, event: func(_ *sim.Site, p *sim.Proxy) { p.CutPort(true); p.Disconnect() }},
		"not while its port answers":  {config: forgetting, event: func(_ *sim.Site, p *sim.Proxy) { p.CutAdmin(true); p.Disconnect() }},
		"not while it is connected":   {config: forgetting, event: func(_ *sim.Site, p *sim.Proxy) { p.CutAdmin(true); p.CutPort(true) }},
		"not if its ports never answered": {config: forgetting, event: func(_ *sim.Site, p *sim.Proxy) {
			p.CutAdmin(true)
			p.CutPort(true)
			p.Reconnect()
			settle()
			p.Disconnect()
		}},
		"not while it may be finishing requests": {config: trafficOnly, event: func(s *sim.Site, p *sim.Proxy) {
			require.NoError(s.T, notify(s, p, false))
			p.CutPort(true)
			p.Disconnect()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, c.config, []string{"a"}, func(t *testing.T, s *sim.Site) {
				b := startB(s, "", "one")
				settle()
				c.event(s, b)
				settle()
				assert.Equal(t, c.leaves, !onRoster(s, "b"))
			})
		})
	}
}

func TestANoticeRetiresOnlyItsOwnProcess(t *testing.T) {
	for name, address := range map[string]string{"on one machine": "10.1.0.8", "on two": "10.1.0.9"} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, sim.Book, []string{"a"}, func(t *testing.T, s *sim.Site) {
				first, second := startB(s, "10.1.0.8", "one"), startB(s, address, "two")
				require.ErrorIs(t, notify(s, second, true), release.ErrStreamOpen)

				first.Disconnect()
				second.Kill()
				require.NoError(t, notify(s, second, true))
				require.NoError(t, notify(s, second, true), "a notice may be repeated")
				require.NoError(t, s.Source.Notify(t.Context(), release.Notice{ID: "b", Group: "other", Process: "one", Stopped: true}))
				require.True(t, onRoster(s, "b"), "the first still serves")

				first.Kill()
				require.NoError(t, notify(s, first, true))
				assert.False(t, onRoster(s, "b"))
				assert.Empty(t, strays(s))
			})
		})
	}
}

func TestAProcessThatWasReplacedUnseenOutlastsItsSuccessorsNotice(t *testing.T) {
	sim.Run(t, sim.Book, []string{"a"}, func(t *testing.T, s *sim.Site) {
		startB(s, "10.1.0.8", "one").Disconnect()
		second := startB(s, "10.1.0.8", "two")
		second.Kill()
		require.NoError(t, notify(s, second, true))

		s.MustSwitch("book", "green")
		assert.Contains(t, requireHeld(s), "the proxy b has left the roster, and still serves its old routes")
	})
}

func TestARetiredProxyThatStillServesHoldsTheDrain(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		left, err := s.Evidence.RetireProxy(sim.Admin, "b")
		require.NoError(t, err)
		require.False(t, left)
		s.Proxy("b").Disconnect()

		s.MustSwitch("book", "green")
		assert.Contains(t, requireHeld(s), "the proxy b has left the roster, and still serves its old routes")
	})
}

func TestTheClosedPortOfAProxyThatIsStoppingFailsNoRelease(t *testing.T) {
	sim.Run(t, sim.Book, []string{"a"}, func(t *testing.T, s *sim.Site) {
		b := startB(s, "", "one")
		b.Freeze(true)
		go func() {
			time.Sleep(time.Second)
			assert.NoError(t, notify(s, b, false))
			b.CutPort(true)
			b.Freeze(false)

			time.Sleep(10 * time.Second)
			b.Kill()
			assert.NoError(t, notify(s, b, true))
		}()
		applied, err := s.Apply(strings.Replace(sim.Book, "10.0.1.1:80", "10.0.1.2:80", 1), sim.Wait)
		require.NoError(t, err)
		assert.Equal(t, []string{"b"}, applied.Lost, "the receipt names it")
	})
}

func TestTheParentOfAHotRestartHoldsADrainUntilItHasTheNewRoutes(t *testing.T) {
	sim.Run(t, adminOnly, []string{"a"}, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("book", "green")
		a := s.Proxy("a")
		const remaining = "cluster.book_blue.circuit_breakers.default.remaining_retries"
		a.SetStat(remaining, 2*spec.Unlimited)
		assert.Contains(t, requireHeld(s), "its parent process is not known to have the new routes")

		twin := s.ConnectAt("a", "default", a.Address)
		twin.SetStat(remaining, 2*spec.Unlimited)
		requireDrained(s)

		a.SetStat(remaining, 2*spec.Unlimited-1)
		twin.SetStat(remaining, 2*spec.Unlimited-1)
		settle()
		assert.Contains(t, requireHeld(s), "1 are being retried")
	})
}

func TestABackendIsTriedThroughRetiredProxiesIfThereAreNoOthers(t *testing.T) {
	sim.Run(t, "edition: 2"+sim.Book, []string{"a"}, func(t *testing.T, s *sim.Site) {
		_, err := s.Evidence.RetireProxy(sim.Admin, "a")
		require.NoError(t, err)

		s.Network.Break(sim.Green, sim.Answers500)
		_, err = s.Switch("book", "green", api.Options{})
		s.Problem(api.NotReady, err)
	})
}
