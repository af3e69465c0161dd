package fleet_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

var shopOnBooksBlue = sim.Book + strings.Replace(sim.Shop, "10.0.3.1:80", sim.Blue, 1)

func TestADrainGoesByAddress(t *testing.T) {
	rawRoute := `    envoy: {route: {route: {request_mirror_policies: [{cluster: book_blue}]}}}` + "\n"
	for name, test := range map[string]struct {
		config string
		sharer api.Sharer
	}{
		"another service": {shopOnBooksBlue, api.Sharer{Service: "shop", Backend: "blue", Address: sim.Blue}},
		"green itself": {
			strings.Replace(sim.Book, `["10.0.2.1:80"]`, `["10.0.2.1:80", "10.0.1.1:80"]`, 1),
			api.Sharer{Service: "book", Backend: "green", Address: sim.Blue},
		},
		"a raw field": {sim.Book + sim.Shop + rawRoute, api.Sharer{Service: "book", Backend: "blue", Address: sim.Blue, Raw: "the service shop"}},
		"a checker": {
			sim.Book + sim.Shop + `    forward_auth: {url: "http://10.0.1.1/auth"}`,
			api.Sharer{Service: "shop", Address: sim.Blue, Checker: true},
		},
		"a route's checker": {
			sim.Book + `    routes: [{match: {prefix: /a}, forward_auth: {url: "http://10.0.1.1:80/auth"}}]`,
			api.Sharer{Service: "book", Address: sim.Blue, Checker: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, test.config, two, func(t *testing.T, s *sim.Site) {
				_, err := s.Switch("book", "green", api.Options{Waiting: api.Waiting{Wait: release.Drained}})
				assert.Equal(t, release.Proven, s.Problem(api.NotDrained, err).Release.Status)

				start := time.Now()
				_, err = drain(s)
				assert.Equal(t, []api.Sharer{test.sharer}, s.Problem(api.Conflict, err).Drain.SharedWith)
				assert.Zero(t, time.Since(start), "it says so at once")

				result, err := s.Fleet.Drains.Await(t.Context(), "book", api.AwaitDrain{IgnoreShared: true})
				require.NoError(t, err)
				assert.True(t, result.Drained)
			})
		})
	}
}

func TestAnIdleBackendWithTheSameAddressMustBeDrainedToo(t *testing.T) {
	sim.Run(t, shopOnBooksBlue, two, func(t *testing.T, s *sim.Site) {
		s.Proxy("b").AddStat("shop_blue", "upstream_rq_active", 1)
		s.MustSwitch("book", "green")
		s.MustSwitch("shop", "green")
		assert.Equal(t, "the proxy b has requests or streams open: 1 (for blue of shop, which has one of its addresses)", requireHeld(s))

		s.Proxy("b").AddStat("shop_blue", "upstream_rq_active", -1)
		requireDrained(s)
	})
}

func TestAnAddressThatAnUnprovenApplyGaveUpIsNotDrained(t *testing.T) {
	sim.Run(t, shopOnBooksBlue, two, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("book", "green")
		s.Proxy("b").CutPort(true)
		_, err := s.Apply(sim.Book+sim.Shop, api.Options{Deadline: spec.Duration(time.Hour)})
		require.NoError(t, err)
		time.Sleep(time.Second)
		assert.Equal(t, "v3 is not proven, and its rollback would give 10.0.1.1:80 back to shop", requireHeld(s))

		s.Proxy("b").CutPort(false)
		requireDrained(s)
	})
}

func TestACheckerThatAnUnprovenApplyGaveUpIsNotDrained(t *testing.T) {
	sim.Run(t, sim.Book+sim.Shop+`    forward_auth: {url: "http://10.0.1.1/auth"}`, two, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("book", "green")
		s.Proxy("b").CutPort(true)
		_, err := s.Apply(sim.Book+sim.Shop+`    forward_auth: {url: "http://10.0.2.1/auth"}`, api.Options{Deadline: spec.Duration(time.Hour)})
		require.NoError(t, err)
		time.Sleep(time.Second)
		assert.Equal(t, "v3 is not proven, and its rollback would give 10.0.1.1:80 back to shop", requireHeld(s))

		s.Proxy("b").CutPort(false)
		requireDrained(s)
	})
}

func TestACheckerIsKnownByTheNameOfABackend(t *testing.T) {
	config := strings.Replace(sim.Book, `{static: ["10.0.2.1:80"]}`, `{dns: "green.test:80"}`, 1)
	synctest.Test(t, func(t *testing.T) {
		s := sim.New(t)
		s.Options.Discovery.Watch = func(context.Context, spec.Backend, discovery.Report) {} // The name is never resolved.
		s.Start()
		s.Connect("a", "default")
		s.MustApply(config + `    forward_auth: {url: "http://Green.test/auth"}`)

		_, err := drain(s)
		assert.Contains(t, s.Problem(api.Conflict, err).Detail, "green.test:80 is the checker that the forward_auth of book asks")
	})
}

func TestAnAddressIsNotDrainedWhileAProxyHasOlderEndpoints(t *testing.T) {
	config := sim.Book + strings.Replace(sim.Shop, `{static: ["10.0.3.1:80"]}`, `{registry: shop}`, 1)
	config = strings.Replace(config, "    verify: {path: /shop}\n", "", 1)
	sim.Run(t, config, two, func(t *testing.T, s *sim.Site) {
		for _, address := range []string{sim.Blue, "10.0.3.1:80"} {
			_, err := s.Registry.Register(t.Context(), sim.Admin, "shop", address, api.Register{Address: address, TTL: new(spec.Duration(time.Hour))})
			require.NoError(t, err)
		}
		s.MustSwitch("book", "green")
		s.Proxy("b").Freeze(true)
		_, err := s.Registry.Deregister(t.Context(), sim.Admin, "shop", sim.Blue, api.AwaitAck{})
		require.NoError(t, err)
		time.Sleep(time.Second)
		assert.Equal(t, "the proxy b has not ACKed the new endpoints", requireHeld(s))

		s.Proxy("b").Freeze(false)
		requireDrained(s)
	})
}

func TestADrainingListenerWithOldRoutesHoldsTheDrain(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		b := s.Proxy("b")
		b.SetStat("http.old.rds.old_routes.version", 1)
		b.SetStat("http.old.downstream_cx_active", 3)
		s.MustSwitch("book", "green")
		requireDrained(s) // With no listener draining, this is a listener of the proxy's own.

		b.SetStat("listener_manager.total_listeners_draining", 1)
		time.Sleep(2 * time.Second)
		assert.Equal(t, `the proxy b is draining the listener "old", whose clients still use its old routes (connections: 3)`, requireHeld(s))

		b.SetStat("http.old.downstream_cx_active", 0)
		requireDrained(s)
	})
}

func TestNoDrainClearsTheWayBackFromAFailedRelease(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.Network.Break(sim.Green, sim.Answers500)
		hold := sim.Wait
		hold.OnFailure = release.Hold
		_, err := s.Switch("book", "green", hold)
		s.Problem(api.Failed, err)
		assert.Contains(t, requireHeld(s), "v2 has failed, and blue of book is the way back")

		repeat := sim.Wait
		repeat.SkipUnchanged = true
		_, err = s.Switch("book", "green", repeat)
		s.Problem(api.Failed, err)
		assert.Contains(t, requireHeld(s), "v3 has failed")

		s.Network.Break(sim.Green, sim.Healthy)
		_, err = s.Switch("book", "green", repeat)
		require.NoError(t, err)
		s.Crash()
		s.Start()
		requireDrained(s)
	})
}

func TestNoDrainClearsTheWayBackFromAnUnprovenRelease(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.Proxy("b").CutPort(true)
		_, err := s.Switch("book", "green", sim.Wait)
		s.Problem(api.TimedOut, err)
		assert.Contains(t, requireHeld(s), "v2 is not proven, and blue of book is the way back")

		s.Proxy("b").CutPort(false)
		requireDrained(s)
	})
}
