package verify

import "example.com/controlplane/internal/spec"

// probeCounters is the probes' part of a cluster's counters. Envoy counts a probe apart only by its status and its time.
// A probe that breaks off in mid-body, or has a failing gRPC status, therefore still counts as a user's failure.
type probeCounters struct {
	completed    int64
	serverErrors int64
	clientErrors int64
	timeouts     int64
}

func probePrefix(cluster string) string { return "cluster." + cluster + "." + spec.ProbeStatName + "." }

func (s Sample) probeCounters(cluster string) probeCounters {
	prefix := probePrefix(cluster)
	return probeCounters{
		completed:    int64(s.Values[prefix+"upstream_rq_completed"]),
		serverErrors: int64(s.Values[prefix+"upstream_rq_5xx"]),
		clientErrors: int64(s.Values[prefix+"upstream_rq_4xx"]),
		timeouts:     int64(s.Values[prefix+"upstream_rq_504"]),
	}
}

func (p probeCounters) since(before probeCounters) probeCounters {
	p.completed -= before.completed
	p.serverErrors -= before.serverErrors
	p.clientErrors -= before.clientErrors
	p.timeouts -= before.timeouts
	return p
}

// withoutProbes takes the probes out of metrics that cover the same time. No count goes below zero:
// a probe may have started in an earlier sample, and one that found no instance has never started.
func withoutProbes(m spec.Metrics, probes probeCounters) spec.Metrics {
	m.Started = max(0, m.Started-probes.completed)
	m.Requests = max(0, m.Requests-probes.completed)
	m.Errors = max(0, m.Errors-probes.serverErrors)
	m.ClientErrors = max(0, m.ClientErrors-probes.clientErrors)
	m.Cut = max(0, m.Cut-probes.timeouts)
	return m
}

// usersLatency returns a cluster's histogram without the probes.
func (s Sample) usersLatency(cluster string) spec.Latency {
	latency := s.Latencies["cluster."+cluster+"."+latencyStat]
	for i, probes := range s.Latencies[probePrefix(cluster)+latencyStat] {
		latency[i] = max(0, latency[i]-probes)
	}
	return latency
}
