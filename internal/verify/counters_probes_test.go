package verify

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/spec"
)

// countedIn returns the reading of one cluster whose stats have gone from zero to the given values.
func countedIn(stats map[string]float64, latencies map[string]spec.Latency) Reading {
	sample := newSample()
	sample.Values["cluster.c.membership_total"] = 1
	sample.Values["cluster.c.upstream_rq_active"] = 0

	var a accumulator
	first, _ := sample.counters("c")
	a.add(first, false, time.Unix(0, 0), time.Minute)

	for name, value := range stats {
		sample.Values["cluster.c."+name] = value
	}
	for name, latency := range latencies {
		sample.Latencies["cluster.c."+name] = latency
	}
	second, _ := sample.counters("c")
	a.add(second, false, time.Unix(1, 0), time.Minute)
	return a.Reading
}

func TestProbesAreTakenOutOfEveryMetric(t *testing.T) {
	reading := countedIn(map[string]float64{
		"upstream_rq_total":     30,
		"upstream_rq_completed": 30,
		"upstream_rq_5xx":       5,
		"upstream_rq_4xx":       7,
		"upstream_rq_timeout":   3,

		"controlplane_probe.upstream_rq_completed": 10,
		"controlplane_probe.upstream_rq_5xx":       2,
		"controlplane_probe.upstream_rq_504":       2,
		"controlplane_probe.upstream_rq_4xx":       3,
	}, map[string]spec.Latency{"upstream_rq_time": {25, 5}, "controlplane_probe.upstream_rq_time": {5, 5}})

	want := spec.Metrics{Started: 20, Requests: 20, Errors: 3, ClientErrors: 4, Cut: 1}
	assert.Equal(t, want, reading.Lifetime)
	want.Latency = spec.Latency{20}
	assert.Equal(t, want, reading.Total)
	assert.EqualValues(t, 30, reading.Now.Started, "a drain needs Envoy's own count")
}

func TestProbesThatFoundNoInstanceLeaveNoCountBelowZero(t *testing.T) {
	reading := countedIn(map[string]float64{
		"upstream_rq_completed": 3,
		"upstream_rq_5xx":       3,

		"controlplane_probe.upstream_rq_completed": 3,
		"controlplane_probe.upstream_rq_5xx":       3,
	}, map[string]spec.Latency{"controlplane_probe.upstream_rq_time": {1}})

	assert.Zero(t, reading.Total)
}
