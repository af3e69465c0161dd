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

// Metrics is what some proxies counted for one backend over some time. Each try of a request counts.
type Metrics struct {
	Started  int64 // Sent to an instance.
	Requests int64 // Answered, by the backend or by the proxy in its place.
	Errors   int64 // Of those: a 5xx, a failing gRPC status, or a try that had to be repeated.
	// Cut counts the started ones that were reset, timed out, were given up on or hang.
	// It overlaps with Errors, and so is never added to that.
	Cut     int64
	Latency Latency
}

// Add counts other figures in (by 1) or out (by -1).
func (f *Metrics) Add(other Metrics, by int64) {
	f.Started += by * other.Started
	f.Requests += by * other.Requests
	f.Errors += by * other.Errors
	f.Cut += by * other.Cut
	for i, count := range other.Latency {
		f.Latency[i] += by * count
	}
}

// Latency counts finished requests by the last of the [LatencyFloors] that each is known to have reached.
type Latency [len(LatencyFloors)]int64

// Record counts requests that took at least so long.
func (l *Latency) Record(least time.Duration, count int64) {
	i, exact := slices.BinarySearch(LatencyFloors[:], least)
	if !exact {
		i--
	}
	l[max(i, 0)] += count
}

// AtLeast counts the requests that are known to have taken so long.
func (l Latency) AtLeast(least time.Duration) (count int64) {
	for i, floor := range LatencyFloors {
		if floor >= least {
			count += l[i]
		}
	}
	return count
}

// Percentile returns the top of the bucket that holds it, or for the last bucket its floor. With no requests it is 0.
func (l Latency) Percentile(percent int64) time.Duration {
	all, below := l.AtLeast(0), int64(0)
	for i := 0; all > 0; i++ {
		if below += l[i]; below*100 >= all*percent {
			return LatencyFloors[min(i+1, len(l)-1)]
		}
	}
	return 0
}
