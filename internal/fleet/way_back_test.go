package fleet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/release"
)

// listed returns a service as a listing has it, which checks nothing.
func listed(s *sim.Site, name string) api.Service {
	service, err := s.Status.Service(s.T.Context(), api.GetService{Service: name, SkipCheck: true})
	require.NoError(s.T, err)
	return service
}

func TestAStoppedSideIsNoWayBack(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("book", "green")
		time.Sleep(time.Minute)
		assert.True(t, listed(s, "book").CanRollBack)
		assert.True(t, listed(s, "book").RollbackChecked)

		requireDrained(s)
		assert.False(t, listed(s, "book").RollbackChecked, "a check from before the drain says nothing of a side that is being stopped")
		s.Network.Break(sim.Blue, sim.Dead)
		assert.Contains(t, s.Service("book").RollbackProblem, "blue of book fails its check (at 10.0.1.1:80 Envoy itself answered 503")

		_, err := s.Rollback("book", sim.Wait)
		refusal := s.Problem(api.NotReady, err).Detail
		assert.Contains(t, refusal, "Start blue")
		assert.NotContains(t, refusal, "force")
		assert.Equal(t, "green", listed(s, "book").Live)

		for _, fault := range []sim.Fault{sim.Healthy, sim.Hangs, sim.Healthy, sim.BreaksOff} {
			s.Network.Break(sim.Blue, fault)
			time.Sleep(10 * time.Second)
			assert.Equal(t, fault == sim.Healthy, listed(s, "book").CanRollBack, "with the fault %d", fault)
			assert.True(t, listed(s, "book").RollbackChecked)
		}
	})
}

func TestASideThatTheProxiesWouldSendNoUserToIsNoWayBack(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("book", "green")
		s.Network.Break(sim.Blue, sim.Shunned)
		time.Sleep(10 * time.Second)
		assert.Contains(t, s.Service("book").RollbackProblem, "no_healthy_upstream")

		_, err := s.Rollback("book", sim.Wait)
		assert.Contains(t, s.Problem(api.NotReady, err).Detail, "no_healthy_upstream")
	})
}

func TestTheWayBackSaysWhenItIsNotChecked(t *testing.T) {
	sim.Run(t, sim.Book+strings.Replace(sim.Shop, "    verify: {path: /shop}\n", "", 1), two, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("shop", "green")
		assert.True(t, s.Service("shop").CanRollBack)
		assert.False(t, s.Service("shop").RollbackChecked, "it has no verify and no health")

		s.MustSwitch("book", "green")
		require.True(t, s.Service("book").RollbackChecked)
		s.Proxy("a").CutPort(true)
		s.Proxy("b").CutPort(true)
		time.Sleep(11 * time.Second)
		assert.False(t, s.Service("book").RollbackChecked, "no proxy can be asked")
	})
}

func TestASideThatFailedAndWasLeftIsNoWayBack(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.Network.Break(sim.Green, sim.Answers500)
		hold := sim.Wait
		hold.OnFailure = release.Hold
		_, err := s.Switch("book", "green", hold)
		s.Problem(api.Failed, err)
		s.Network.Break(sim.Green, sim.Healthy)
		s.MustSwitch("book", "blue")

		assert.False(t, s.Service("book").CanRollBack)
		assert.Equal(t, "green of book failed when it was last live", s.Service("book").RollbackProblem)
	})
}

func TestOnlyTheServicesThatMovedLastAreCheckedInTheBackground(t *testing.T) {
	const services = 101
	var config strings.Builder
	config.WriteString(sim.Book)
	for i := range services {
		fmt.Fprintf(&config, "  s%d: {prefix: /s%[1]d, initial: blue, verify: {path: /s%[1]d}, "+
			"backends: {blue: {static: [\"10.2.0.%[1]d:80\"]}, green: {static: [\"10.3.0.%[1]d:80\"]}}}\n", i)
	}
	sim.Run(t, config.String(), []string{"a"}, func(t *testing.T, s *sim.Site) {
		for i := range services {
			s.MustSwitch(fmt.Sprint("s", i), "green")
		}
		time.Sleep(11 * time.Second)
		before := s.Network.Probes("10.2.0.0:80")
		time.Sleep(11 * time.Second)

		assert.Equal(t, before, s.Network.Probes("10.2.0.0:80"))
		assert.False(t, listed(s, "s0").RollbackChecked)
		assert.True(t, listed(s, "s1").RollbackChecked)
		assert.True(t, s.Service("s0").RollbackChecked, "a query for one service checks it then")
	})
}
