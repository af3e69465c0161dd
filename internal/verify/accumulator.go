package verify

import (
	"time"

	"example.com/controlplane/internal/spec"
)

// Reading is what one Envoy has reported of one cluster since the measuring began.
type Reading struct {
	Total       spec.Metrics
	Over        time.Duration // The time that Total covers.
	Lifetime    spec.Metrics  // Since the Envoy started, with no latency.
	Now, Before Load          // In its last two samples.
	Samples     int           // How many have come in a row, with no restart of the counters.
	At          time.Time     // When the last sample came.
}

// accumulator adds up one Envoy's samples of one cluster.
type accumulator struct {
	Reading
	last counters

	// No counter shows a request that hangs, so hanging requests are inferred from the gap between started and answered.
	started, answered int64
	unanswered        int64  // The largest gap so far. Only growth beyond it is counted, so each request counts once.
	recent            []mark // The samples of the last hangAfter, oldest first.
}

// mark is how many requests had started by some time.
type mark struct {
	at      time.Time
	started int64
}

// add takes the next sample. For running, see [Sample.Running].
func (a *accumulator) add(c counters, running bool, at time.Time, hangAfter time.Duration) {
	metrics, continuous := c.since(a.last)
	if continuous && a.Samples > 0 {
		metrics.Latency = c.latency
		if running {
			for i, count := range a.last.latency {
				metrics.Latency[i] = max(0, metrics.Latency[i]-count)
			}
		}
		metrics.Cut += a.newlyUnanswered(metrics, c.Active, at, hangAfter)
		a.Total.Add(withoutProbes(metrics, c.probes.since(a.last.probes)), 1)
		a.Over += at.Sub(a.At)
	} else {
		// What happened between the samples is unknown, so only the totals are kept.
		*a = accumulator{Reading: Reading{Total: a.Total, Over: a.Over}}
	}

	a.last = c
	a.Lifetime = c.lifetime()
	a.Before = a.Now
	a.Now = c.Load
	a.At = at
	a.Samples++
}

// newlyUnanswered counts the requests that have had no response headers for too long, or whose clients have given up.
func (a *accumulator) newlyUnanswered(metrics spec.Metrics, active int64, at time.Time, hangAfter time.Duration) int64 {
	a.started += metrics.Started
	a.answered += metrics.Requests
	a.recent = append(a.recent, mark{at: at, started: a.started})

	// A request that is neither answered nor active was given up by its client.
	unanswered := a.started - a.answered - active
	// If more requests had started hangAfter ago than are answered now, the rest hang.
	for at.Sub(a.recent[0].at) >= hangAfter {
		unanswered = max(unanswered, a.recent[0].started-a.answered)
		a.recent = a.recent[1:]
	}

	added := max(0, unanswered-a.unanswered)
	a.unanswered += added
	return added
}
