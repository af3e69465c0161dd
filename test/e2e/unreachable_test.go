package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
)

// The checks go to a port of their own, so that closing the port cuts off the server and not the proxies.
func TestFieldASideThatOnlyTheServerCannotReachKeepsItsTraffic(t *testing.T) {
	for name, kind := range map[string]string{"http": "path: /ready", "tcp": "tcp: true", "grpc": "grpc: true"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			healthPort := s.backend("health", nil)
			_, source := s.instances(3)
			s.serve(from(source, "static: [$green]") + checked(kind+", port: "+port(s.address("health"))))
			s.fleet("a")
			s.awaitReady("green", 1)
			s.awaitAnswers("i0", "i1", "i2")
			check := s.load("http://$main/", nil)

			healthPort.stop()
			s.awaitReady("blue", 0)
			s.awaitReady("green", 0)
			assert.Contains(t, s.side("blue").Stale, "connection refused")
			assert.Contains(t, s.run(0, "status"), "blue of book is stale")
			assert.Equal(t, api.NotReady, s.call(409, switchTo("green")).problem.Code)
			require.Len(t, s.spread(100), 3)

			s.server.stop(t)
			s.serve("")
			s.awaitSync("a")
			assert.Zero(t, s.side("blue").Ready)
			assert.Contains(t, s.side("blue").Stale, "connection refused")

			s.backend("health", nil)
			s.awaitReady("blue", 3)
			assert.Empty(t, s.side("blue").Stale)
			check()
		})
	}
}
