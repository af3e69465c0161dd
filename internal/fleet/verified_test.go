package fleet_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/release"
)

func proxies(count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprint("simulated-", i)
	}
	return ids
}

// The clock is a fake one, which moves only while everything waits.
func TestPromiseOneBadServiceHurtsNoOther_AHangingBackendDelaysNoOtherSwitch(t *testing.T) {
	sim.Run(t, sim.Book+sim.Shop, proxies(300), func(t *testing.T, s *sim.Site) {
		s.Network.Break(sim.Green, sim.Hangs)
		_, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		time.Sleep(100 * time.Millisecond)

		start := time.Now()
		s.MustSwitch("shop", "green")
		assert.Less(t, time.Since(start), time.Second, "it waited for the other service's probes")
	})
}

func TestEvidenceLongAfterTheDeadlineStillCompletesARelease(t *testing.T) {
	sim.Run(t, sim.Book, proxies(1), func(t *testing.T, s *sim.Site) {
		proxy := s.Proxy("simulated-0")
		proxy.CutAdmin(true)
		proxy.CutPort(true)
		_, err := s.Switch("book", "green", sim.Wait)
		s.Problem(api.TimedOut, err)
		time.Sleep(20 * time.Minute)

		proxy.CutAdmin(false)
		proxy.CutPort(false)
		s.Eventually("it is verified", func() bool { return s.Release("v2").Status == release.Proven })
		assert.True(t, s.Release("v2").Late)
	})
}
