package spec

import (
	"slices"
	"time"
)

const ms = time.Millisecond

// LatencyFloors are the lower bounds of the buckets in a [Latency].
var LatencyFloors = [...]time.Duration{
	0, 1 * ms, 2 * ms, 5 * ms, 10 * ms, 15 * ms, 20 * ms, 25 * ms, 30 * ms, 40 * ms, 50 * ms, 75 * ms,
	100 * ms, 150 * ms, 200 * ms, 250 * ms, 300 * ms, 400 * ms, 500 * ms, 750 * ms,
	1000 * ms, 1500 * ms, 2000 * ms, 2500 * ms, 3000 * ms, 5000 * ms, 10_000 * ms, 30_000 * ms, 60_000 * ms,
}

// Metrics is what some proxies counted for one backend over some time. Each try of a request counts, and probes do not.
type Metrics struct {
	Started      int64 // Sent to an instance.
	Requests     int64 // Answered, by the backend or by the proxy in its place.
	Errors       int64 // Of those: a 5xx, a failing gRPC status, or a try that had to be repeated.
	ClientErrors int64 // Of those: a 4xx.
	// Cut counts the started requests that were reset, timed out, were abandoned by the client or hang.
	// Cut and Errors overlap, so the two are never added together.
	Cut     int64
	Latency Latency
}

// Add adds other metrics if sign is 1, and subtracts them if sign is -1.
func (m *Metrics) Add(other Metrics, sign int64) {
	m.Started += sign * other.Started
	m.Requests += sign * other.Requests
	m.Errors += sign * other.Errors
	m.ClientErrors += sign * other.ClientErrors
	m.Cut += sign * other.Cut
	for i, count := range other.Latency {
		m.Latency[i] += sign * count
	}
}

// Latency counts finished requests by the last of the [LatencyFloors] that each is known to have reached.
type Latency [len(LatencyFloors)]int64

// Record counts requests that took the given time or longer.
func (l *Latency) Record(least time.Duration, count int64) {
	i, exact := slices.BinarySearch(LatencyFloors[:], least)
	if !exact {
		i--
	}
	l[max(i, 0)] += count
}

// AtLeast counts the requests that are known to have taken the given time or longer.
func (l Latency) AtLeast(least time.Duration) (count int64) {
	for i, floor := range LatencyFloors {
		if floor >= least {
			count += l[i]
		}
	}
	return count
}

// Percentile returns the upper bound of the bucket that holds the percentile, or the lower bound of the last bucket.
// With no requests it returns 0.
func (l Latency) Percentile(percent int64) time.Duration {
	total := l.AtLeast(0)
	if total <= 0 {
		return 0
	}

	var counted int64
	for i, count := range l {
		counted += count
		if counted*100 >= total*percent {
			return LatencyFloors[min(i+1, len(l)-1)]
		}
	}
	return LatencyFloors[len(l)-1]
}
