package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// envoyWithFigures starts the proxy "a" with messages of figures of about this size. A few clusters with very long
// names stand in for thousands of busy ones, which would take Envoy minutes and gigabytes.
func (s *site) envoyWithFigures(mebibytes int) {
	const statsPerCluster = 5
	var padding strings.Builder
	for i := range mebibytes {
		fmt.Fprintf(&padding, "    - {name: pad%d, alt_stat_name: pad%[1]d%s, load_assignment: {cluster_name: pad, endpoints: [{lb_endpoints: "+
			"[{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 1}}}}]}]}}\n", i, strings.Repeat("x", 1<<20/statsPerCluster))
	}
	bootstrap := s.run(0, "bootstrap --node a --admin $admin_a --xds $xds")
	require.Contains(s.t, bootstrap, "\n  clusters:\n    - ")
	s.write("a.yaml", strings.Replace(bootstrap, "\n  clusters:\n", "\n  clusters:\n"+padding.String(), 1))
	s.startEnvoy("a")
	s.ok("GET /releases/latest?wait=last")
}

func TestFieldADrainWorksWithTheFiguresOfThousandsOfServices(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	s.envoyWithFigures(36)
	s.run(0, "drain book --backend green --timeout 50s")
}

func TestFiguresPastTheLimitAreNamed(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	s.envoyWithFigures(66)
	s.server.awaitOutput(t, "figures are refused")

	drain := s.start("drain book --backend green")
	eventually(t, "doctor names the cause", func() bool {
		return strings.Contains(s.ok("GET /checkup").body, "a sends messages of figures that pass the limit of 64 MiB")
	})
	assert.Contains(t, s.run(5, "drain book --backend green --timeout 1s"), "pass the limit of 64 MiB")
	assert.NotContains(t, drain.output(), "may be stopped")
	assert.Equal(t, 1, strings.Count(s.server.output(), "figures are refused"))
}
