package e2e

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc/health/grpc_health_v1"
)

// countAnswers makes 40 calls, and counts who answered.
func countAnswers(call func(...string) string) map[string]int {
	counts := map[string]int{}
	for range 40 {
		counts[call()]++
	}
	return counts
}

func (s *site) awaitCallsReach(call func(...string) string, names ...string) {
	s.t.Helper()
	eventually(s.t, "the calls reach just the given instances", func() bool {
		return slices.Equal(slices.Sorted(maps.Keys(countAnswers(call))), names)
	})
}

func TestAClientThatHasLeastRequestUsesIt(t *testing.T) {
	s := newSite(t)
	all, source := s.instances(2)
	s.serve(from(source, "static: [$green]") + "    protocol: grpc\n    balance: least_request\n")
	call := s.caller("client", "book")
	s.awaitCallsReach(call, "i0", "i1")

	all[0].fault.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		all[0].holding.Add(1)
		<-r.Context().Done()
	})))
	eventually(t, "one instance is busy", func() bool {
		go call("from", "user")
		return all[0].holding.Load() >= 3
	})

	// Of two random choices, both are the busy instance in a quarter of the calls. Round robin would give it half.
	busy := 0
	for range 10 {
		busy += countAnswers(call)["i0"]
	}
	assert.Less(t, busy, 160)
}

func TestFieldClientsCallNoInstanceThatFailsTheProxiesChecks(t *testing.T) {
	s := newSite(t)
	all, source := s.instances(2)
	config := strings.Replace(from(source, "static: [$green]"), "{path: /}", "{}", 1) + "    protocol: grpc\n" + checked("grpc: true, by: proxy")
	s.serve(config)
	e := s.fleet("a")[0]
	call := s.caller("client", "book")
	s.awaitCallsReach(call, "i0", "i1")
	endpointsOfEnvoy := s.node("a").Types["eds"].Version

	all[0].health.SetServingStatus("", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	s.awaitCallsReach(call, "i1")
	assert.Equal(t, endpointsOfEnvoy, s.node("a").Types["eds"].Version, "an Envoy goes on checking each instance")

	all[0].health.SetServingStatus("", grpc_health_v1.HealthCheckResponse_SERVING)
	all[1].health.SetServingStatus("", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	s.awaitCallsReach(call, "i0")

	e.kill()
	assert.Zero(t, s.server.stop(t))
	s.serve(config)
	assert.Equal(t, map[string]int{"i0": 40}, countAnswers(s.caller("newcomer", "book")), "a restart forgets nothing")
}
