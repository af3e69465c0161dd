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
	opened       time.Time
	canary, live spec.Metrics
}

// Point is the time since the one before it.
type Point struct {
	At     time.Time `json:"at"`
	Weight uint32    `json:"weight"`
	Canary Sample    `json:"canary"`
	Live   Sample    `json:"live"`
}

// Sample is what one side served. With no requests, its rates are unknown.
type Sample struct {
	Requests int64         `json:"requests"`
	Errors   int64         `json:"errors"`
	P99      spec.Duration `json:"p99" doc:"The top of the histogram's bucket; of points that were merged, the highest."`
}

func sampleOf(f spec.Metrics) Sample {
	return Sample{f.Requests, f.Errors, spec.Duration(f.Latency.Percentile(99))}
}

func (s Sample) plus(other Sample) Sample {
	return Sample{s.Requests + other.Requests, s.Errors + other.Errors, max(s.P99, other.P99)}
}

// Add returns the series with an observation, and whether that began a new point.
func (s Series) Add(now time.Time, weight uint32, o Observation) (_ Series, began bool) {
	s.Interval, s.Points = cmp.Or(s.Interval, firstInterval), slices.Clone(s.Points)
	if began = now.Sub(s.opened) >= time.Duration(s.Interval) || s.Points[len(s.Points)-1].Weight != weight; began {
		if len(s.Points) >= maxPoints {
			s = s.halve()
		}
		s.opened, s.canary, s.live, s.Points = now, spec.Metrics{}, spec.Metrics{}, append(s.Points, Point{})
	}
	s.canary.Add(o.Canary, 1)
	s.live.Add(o.Live, 1)
	s.Points[len(s.Points)-1] = Point{now.UTC(), weight, sampleOf(s.canary), sampleOf(s.live)}
	return s, began
}

func (s Series) halve() Series {
	half := Series{Interval: 2 * s.Interval}
	for pair := range slices.Chunk(s.Points, 2) {
		merged := pair[len(pair)-1]
		if len(pair) == 2 {
			merged.Canary, merged.Live = merged.Canary.plus(pair[0].Canary), merged.Live.plus(pair[0].Live)
		}
		half.Points = append(half.Points, merged)
	}
	return half
}
