package fleet_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
)

func TestAHintFitsItsCause(t *testing.T) {
	for name, c := range map[string]struct {
		cause  func(*sim.Site)
		code   api.Code
		remedy string
	}{
		"the admin is down":   {func(s *sim.Site) { s.Proxy("b").CutAdmin(true) }, api.TimedOut, `"bootstrap --admin", and the firewall.`},
		"the port is down":    {func(s *sim.Site) { s.Proxy("b").CutPort(true) }, api.TimedOut, ". Check proxies.traffic, and that the server"},
		"the backend is down": {func(s *sim.Site) { s.Network.Break(sim.Green, sim.Dead) }, api.Failed, ". Check that the backend runs"},
	} {
		sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
			c.cause(s)
			_, err := s.Switch("book", "green", sim.Wait)
			assert.Contains(t, s.Problem(c.code, err).Release.Hint, c.remedy, name)
		})
	}
}
