package rollout

import (
	"cmp"
	"slices"
	"time"

	"example.com/controlplane/internal/spec"
)

const (
	maxPoints     = 240
	firstInterval = spec.Duration(2 * time.Second)
)

// Series is a rollout over time, for people to look at. No decision rests on it.
type Series struct {
	Interval spec.Duration `json:"interval" doc:"The longest time that a point covers. It doubles whenever there would be more than 240."`
	Points   []Point       `json:"points"`

	// Of the last point, which is still filling:
	openedAt     time.Time
	canary, live spec.Metrics
}

// Point covers the time since the previous point.
type Point struct {
	At     time.Time              `json:"at"`
	Weight uint32                 `json:"weight"`
	Copies bool                   `json:"copies,omitempty" doc:"The figures of the canary count the copies of a shadow step."`
	Canary Sample                 `json:"canary"`
	Live   Sample                 `json:"live"`
	Checks map[string]CheckSample `json:"checks,omitempty" doc:"By name: the newest result of each of the guard's own checks."`
}

// Sample is what one side served. With no requests, its rates are unknown.
type Sample struct {
	Requests int64         `json:"requests"`
	Errors   int64         `json:"errors"`
	P99      spec.Duration `json:"p99" doc:"The top of the histogram's bucket; of points that were merged, the highest."`
}

// CheckSample is the result of a check.
type CheckSample struct {
	Outcome Outcome  `json:"outcome" enum:"passed,failed,unknown"`
	Value   *float64 `json:"value"`
}

func checkSamplesOf(results []CheckResult) map[string]CheckSample {
	if len(results) == 0 {
		return nil
	}
	samples := map[string]CheckSample{}
	for _, result := range results {
		samples[result.Name] = CheckSample{Outcome: result.Outcome, Value: result.Value}
	}
	return samples
}

func sampleOf(m spec.Metrics) Sample {
	return Sample{Requests: m.Requests, Errors: m.Errors, P99: spec.Duration(m.Latency.Percentile(99))}
}

func (s Sample) plus(other Sample) Sample {
	return Sample{Requests: s.Requests + other.Requests, Errors: s.Errors + other.Errors, P99: max(s.P99, other.P99)}
}

// Add returns the series with an observation added, and whether the observation began a new point.
func (s Series) Add(now time.Time, weight uint32, o Observation) (_ Series, began bool) {
	s.Interval = cmp.Or(s.Interval, firstInterval)
	s.Points = slices.Clone(s.Points)

	intervalIsOver := now.Sub(s.openedAt) >= time.Duration(s.Interval)
	began = intervalIsOver || s.Points[len(s.Points)-1].Weight != weight
	if began {
		s = s.openPoint(now)
	}

	s.canary.Add(o.Canary, 1)
	s.live.Add(o.Live, 1)
	s.Points[len(s.Points)-1] = Point{
		At: now.UTC(), Weight: weight, Copies: o.Copies, Canary: sampleOf(s.canary), Live: sampleOf(s.live), Checks: checkSamplesOf(o.Checks),
	}
	return s, began
}

func (s Series) openPoint(now time.Time) Series {
	if len(s.Points) >= maxPoints {
		s = s.halve()
	}
	return Series{Interval: s.Interval, Points: append(s.Points, Point{}), openedAt: now}
}

// halve merges each pair of points.
func (s Series) halve() Series {
	half := Series{Interval: 2 * s.Interval}
	for pair := range slices.Chunk(s.Points, 2) {
		merged := pair[len(pair)-1]
		if len(pair) == 2 {
			merged.Copies = merged.Copies || pair[0].Copies
			merged.Canary = merged.Canary.plus(pair[0].Canary)
			merged.Live = merged.Live.plus(pair[0].Live)
		}
		half.Points = append(half.Points, merged)
	}
	return half
}
