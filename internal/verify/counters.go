package verify

import (
	"example.com/controlplane/internal/spec"
)

// Load is what one Envoy had open on one cluster in one sample.
type Load struct {
	Active   int64 // Requests, WebSockets and gRPC streams.
	Pending  int64 // Waiting for a connection.
	Retrying int64 // Waiting to be tried again, or being tried again.
	Started  int64 // Since the Envoy started.

	Routes
	Parent
}

// Open counts what would fail if the backend stopped.
func (l Load) Open() int64 { return max(l.Active+l.Pending, l.Retrying) }

// counters is what one sample says of one cluster.
type counters struct {
	Load
	// Envoy counts a request as completed at its response headers, and only its last try.
	completed, retries    int64
	httpErrors, rpcErrors int64
	clientErrors          int64
	// A reply that breaks off counts as a 2xx. HTTP/1 shows it as a lost connection, HTTP/2 as a reset.
	lostConnections, resets int64
	timeouts                int64
	latency                 spec.Latency // Without the probes.

	probes probeCounters // The counters above include these.
}

// The gRPC statuses that blame the server: unknown, deadline exceeded,
// resource exhausted, unimplemented, internal, unavailable and data loss.
var failingCodes = []string{"2", "4", "8", "12", "13", "14", "15"}

// counters returns what the sample says of one cluster. Envoy leaves out the stats that it has never used,
// and those count as 0. The result is false if a stat may be missing for another reason.
func (s Sample) counters(cluster string) (counters, bool) {
	prefix := "cluster." + cluster + "."
	stat := func(name string) int64 { return int64(s.Values[prefix+name]) }
	has := func(name string) bool {
		_, ok := s.Values[prefix+name]
		return ok
	}

	c := counters{
		Load: Load{
			Active:  stat("upstream_rq_active"),
			Pending: stat("upstream_rq_pending_active"),
			Started: stat("upstream_rq_total"),
		},
		completed:       stat("upstream_rq_completed"),
		retries:         stat("upstream_rq_retry"),
		httpErrors:      stat("upstream_rq_5xx"),
		clientErrors:    stat("upstream_rq_4xx"),
		lostConnections: stat("upstream_cx_destroy_remote_with_active_rq"),
		resets:          stat("upstream_rq_rx_reset"),
		timeouts:        stat("upstream_rq_timeout"),
		latency:         s.usersLatency(cluster),
		probes:          s.probeCounters(cluster),
	}
	for _, code := range failingCodes {
		c.rpcErrors += stat("grpc." + code)
	}
	// The open retries are the circuit breaker's limit minus what remains of it.
	// A config's raw fields can set a much lower limit, and then the number is unknown.
	// In a hot restart Envoy adds the parent's gauges to the child's, so twice the limit remains.
	switch remaining := stat("circuit_breakers.default.remaining_retries"); {
	case isNear(remaining, spec.Unlimited):
		c.Retrying = spec.Unlimited - remaining
	case isNear(remaining, 2*spec.Unlimited):
		c.Retrying = 2*spec.Unlimited - remaining
	}

	activeIsKnown := has("upstream_rq_active") || !has("upstream_rq_total")
	return c, has("membership_total") && activeIsKnown
}

// isNear reports whether remaining is what open retries could have left of a limit.
func isNear(remaining, limit int64) bool { return remaining <= limit && remaining > limit-1_000_000 }

// since returns the metrics between two samples, with the probes, and without latency and hanging requests.
// The result is false if the counters have restarted in between.
func (c counters) since(before counters) (spec.Metrics, bool) {
	retries := c.retries - before.retries
	httpErrors := c.httpErrors - before.httpErrors
	rpcErrors := c.rpcErrors - before.rpcErrors
	lostConnections := c.lostConnections - before.lostConnections
	resets := c.resets - before.resets
	timeouts := c.timeouts - before.timeouts

	metrics := spec.Metrics{
		Started:      c.Started - before.Started,
		Requests:     c.completed - before.completed + retries,
		Errors:       max(httpErrors, rpcErrors) + retries, // Not the sum: Envoy's own 503 to a gRPC call is in both counters.
		ClientErrors: c.clientErrors - before.clientErrors,
		Cut:          max(lostConnections, resets) + timeouts,
	}
	return metrics, !c.restartedSince(before)
}

// restartedSince reports whether any counter has gone down.
func (c counters) restartedSince(before counters) bool {
	return c.Started < before.Started ||
		c.completed < before.completed ||
		c.retries < before.retries ||
		c.httpErrors < before.httpErrors ||
		c.rpcErrors < before.rpcErrors ||
		c.clientErrors < before.clientErrors ||
		c.probes.completed < before.probes.completed ||
		c.lostConnections < before.lostConnections ||
		c.resets < before.resets ||
		c.timeouts < before.timeouts
}

// lifetime returns the metrics of users' requests since the Envoy started.
func (c counters) lifetime() spec.Metrics {
	all, _ := c.since(counters{})
	all.Cut += max(0, all.Started-all.Requests-c.Active)
	return withoutProbes(all, c.probes)
}
