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
	At         time.Time     `json:"at"`
	Unobserved spec.Duration `json:"unobserved,omitempty" doc:"How much of its time the server did not watch, as when it was stopped. Draw a gap."`
	Weight     uint32        `json:"weight"`
	Waves      []uint32      `json:"waves,omitempty" doc:"The backend's weight in each of the rollout's waves."`
	Unproven   bool          `json:"unproven,omitempty" doc:"Some proxies may have had other weights."`
	Incomplete bool          `json:"incomplete,omitempty" doc:"The guard lacked the figures of some proxy."`

	Copies bool                   `json:"copies,omitempty" doc:"The figures of the canary count the copies of a shadow step."`
	Canary Sample                 `json:"canary"`
	Live   Sample                 `json:"live"`
	Checks map[string]CheckSample `json:"checks,omitempty" doc:"By name: the newest result of each of the guard's own checks."`
}

// continues reports whether a point can be part of an earlier one.
func (p Point) continues(earlier Point) bool {
	sameWeights := p.Weight == earlier.Weight && slices.Equal(p.Waves, earlier.Waves)
	return sameWeights && p.Unproven == earlier.Unproven && p.Incomplete == earlier.Incomplete && p.Unobserved == 0
}

// Sample is what one side served. With no requests, its rates are unknown.
type Sample struct {
	Requests     int64         `json:"requests"`
	Errors       int64         `json:"errors"`
	ClientErrors int64         `json:"client_errors,omitempty" doc:"Of the requests: a 4xx."`
	Started      int64         `json:"started,omitempty" doc:"Sent to an instance."`
	Cut          int64         `json:"cut,omitempty" doc:"Reset, timed out, given up on or hanging. They may have started in an earlier point."`
	P99          spec.Duration `json:"p99" doc:"The top of the histogram's bucket; of points that were merged, the highest."`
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
	return Sample{
		Requests:     m.Requests,
		Errors:       m.Errors,
		ClientErrors: m.ClientErrors,
		Started:      m.Started,
		Cut:          m.Cut,
		P99:          spec.Duration(m.Latency.Percentile(99)),
	}
}

func (s Sample) plus(other Sample) Sample {
	s.Requests += other.Requests
	s.Errors += other.Errors
	s.ClientErrors += other.ClientErrors
	s.Started += other.Started
	s.Cut += other.Cut
	s.P99 = max(s.P99, other.P99)
	return s
}

// Add returns the series with an observation of a rollout added, and whether the observation began a new point.
func (s Series) Add(now time.Time, r Rollout, o Observation) (_ Series, began bool) {
	s.Interval = cmp.Or(s.Interval, firstInterval)
	s.Points = slices.Clone(s.Points)

	point := Point{
		At:         now.UTC(),
		Unobserved: s.unobservedUntil(now, r),
		Weight:     r.Weight,
		Waves:      r.waveWeights(),
		Unproven:   o.Proof != Proven,
		Incomplete: o.Blind != "" && !o.Warming,
		Copies:     o.Copies,
		Checks:     checkSamplesOf(o.Checks),
	}
	if r.Phase == RollingBack {
		point.Weight = 0 // Earlier versions stored the weight of the step.
	}

	intervalIsOver := now.Sub(s.openedAt) >= time.Duration(s.Interval)
	began = intervalIsOver || !point.continues(s.Points[len(s.Points)-1])
	if began {
		s = s.openPoint(now)
	}

	s.canary.Add(o.Canary, 1)
	s.live.Add(o.Live, 1)
	point.Canary = sampleOf(s.canary)
	point.Live = sampleOf(s.live)

	last := &s.Points[len(s.Points)-1]
	point.Unobserved += last.Unobserved
	*last = point
	return s, began
}

// unobservedUntil returns the time since the last observation, if the server has restarted or stood still since then.
func (s Series) unobservedUntil(now time.Time, r Rollout) spec.Duration {
	last := r.CreatedAt
	restarted := false
	if len(s.Points) > 0 {
		last = s.Points[len(s.Points)-1].At
		restarted = s.openedAt.IsZero()
	}

	if silence := now.Sub(last); restarted || silence > maxObservationGap {
		return spec.Duration(max(0, silence))
	}
	return 0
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
			merged.Unobserved += pair[0].Unobserved
			merged.Unproven = merged.Unproven || pair[0].Unproven
			merged.Incomplete = merged.Incomplete || pair[0].Incomplete
			merged.Copies = merged.Copies || pair[0].Copies
			merged.Canary = merged.Canary.plus(pair[0].Canary)
			merged.Live = merged.Live.plus(pair[0].Live)
		}
		half.Points = append(half.Points, merged)
	}
	return half
}
