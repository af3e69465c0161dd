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
	Samples     int           // In a row.
	At          time.Time     // Of the last one.
}

// tally adds up one Envoy's samples of one cluster.
type tally struct {
	Reading
	last counters

	// No counter shows a request that hangs, so those are inferred from the gap between started and answered.
	started, answered int64
	unanswered        int64 // The most so far, so that each counts once.
	earlier           []mark
}

type mark struct {
	at      time.Time
	started int64
}

func (t *tally) add(c counters, running bool, at time.Time, hangAfter time.Duration) {
	if figures, continues := c.since(t.last); continues && t.Samples > 0 {
		if figures.Latency = c.latency; running {
			for i, count := range t.last.latency {
				figures.Latency[i] = max(0, figures.Latency[i]-count)
			}
		}
		figures.Cut += t.newlyUnanswered(figures, c.Active, at, hangAfter)
		t.Total.Add(figures, 1)
		t.Over += at.Sub(t.At)
	} else {
		// What happened between the samples is unknown.
		*t = tally{Reading: Reading{Total: t.Total, Over: t.Over}}
	}
	t.last, t.Lifetime, t.Now, t.Before, t.At = c, c.lifetime(), c.Load, t.Now, at
	t.Samples++
}

// newlyUnanswered counts the requests that have had no response headers for too long, or whose clients have given up.
func (t *tally) newlyUnanswered(f spec.Metrics, active int64, at time.Time, hangAfter time.Duration) int64 {
	t.started, t.answered = t.started+f.Started, t.answered+f.Requests
	t.earlier = append(t.earlier, mark{at, t.started})
	least := t.started - t.answered - active
	for ; at.Sub(t.earlier[0].at) >= hangAfter; t.earlier = t.earlier[1:] {
		least = max(least, t.earlier[0].started-t.answered)
	}
	more := max(0, least-t.unanswered)
	t.unanswered += more
	return more
}
