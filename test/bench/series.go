package main

import (
	"fmt"
	"slices"
	"time"
)

// series is one figure from each of several runs.
type series []float64

// addTime adds a duration, in milliseconds.
func (s *series) addTime(d time.Duration) { *s = append(*s, d.Seconds()*1000) }

// median is zero for an empty series.
func (s series) median() float64 {
	if len(s) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[len(s)/2] + sorted[(len(s)-1)/2]) / 2
}

// mean is for CPU, where a median would leave out the runs that pay for a garbage collection.
func (s series) mean() float64 {
	var mean float64
	for _, value := range s {
		mean += value / float64(len(s))
	}
	return mean
}

// noFigure is the cell of a figure that was not measured.
const noFigure = "-"

// brief gives the median.
func (s series) brief() string {
	if len(s) == 0 {
		return noFigure
	}
	return number(s.median())
}

// spread gives the median, and for several runs their range and number.
func (s series) spread() string {
	if len(s) <= 1 {
		return s.brief()
	}
	return fmt.Sprintf("%s (%s–%s, n=%d)", number(s.median()), number(slices.Min(s)), number(slices.Max(s)), len(s))
}

// ratioSpread is like spread, for figures near 1.
func (s series) ratioSpread() string {
	return fmt.Sprintf("%.2f (%.2f–%.2f, n=%d)", s.median(), slices.Min(s), slices.Max(s), len(s))
}
