package verify

import (
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/controlplane/internal/spec"
)

const (
	// leaseTime is how long a cluster is measured after it was last read.
	leaseTime = 30 * time.Second
	// A sample is stale after three of its source's intervals, and never sooner than this.
	minStaleAfter = 3 * time.Second
	// tooLargeTime is how long a refused message is remembered.
	tooLargeTime = 10 * time.Minute
)

// Meters turns the proxies' samples into metrics. It measures a cluster only
// while someone keeps reading that cluster, so an idle fleet costs no decoding.
type Meters struct {
	mu     sync.Mutex
	leases map[lease]time.Time // When each lease was last read.
	open   map[*Meter]bool
	closed map[*Meter]time.Time // When each was closed. A reader may not have seen its last samples yet.

	tooLarge map[Node]time.Time // When each node's last message was refused for its size.
}

// lease is a reader's interest in one cluster. It ends when it has not been read for leaseTime.
type lease struct {
	cluster   string
	hangAfter time.Duration // A request with no response headers after this time counts as hanging.
}

// Meter takes the samples of one Envoy process.
type Meter struct {
	meters       *Meters
	node         Node
	accumulators map[lease]*accumulator
	lastSample   time.Time
	intervals    [2]time.Duration // The times between its last three samples.
}

// Node names a proxy. Its credentials vouch for the group.
type Node struct{ Group, ID string }

// NewMeters returns meters that measure nothing yet.
func NewMeters() *Meters {
	return &Meters{leases: map[lease]time.Time{}, open: map[*Meter]bool{}, closed: map[*Meter]time.Time{}, tooLarge: map[Node]time.Time{}}
}

// Open adds a source of samples.
func (m *Meters) Open(node Node) *Meter {
	m.mu.Lock()
	defer m.mu.Unlock()
	meter := &Meter{meters: m, node: node, accumulators: map[lease]*accumulator{}}
	m.open[meter] = true
	return meter
}

// Close ends the source. Its readings stay for leaseTime, and are never fresh.
func (m *Meter) Close() {
	m.meters.mu.Lock()
	defer m.meters.mu.Unlock()
	delete(m.meters.open, m)
	if len(m.accumulators) > 0 {
		m.meters.closed[m] = time.Now()
	}
}

// Sources counts the open sources of each node.
func (m *Meters) Sources() map[Node]int {
	m.mu.Lock()
	defer m.mu.Unlock()
	counts := make(map[Node]int, len(m.open))
	for meter := range m.open {
		counts[meter.node]++
	}
	return counts
}

// Measured returns the clusters that are being measured, in order.
func (m *Meters) Measured(now time.Time) (clusters []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.leases, func(_ lease, read time.Time) bool { return now.Sub(read) > leaseTime })
	maps.DeleteFunc(m.closed, func(_ *Meter, at time.Time) bool { return now.Sub(at) > leaseTime })
	maps.DeleteFunc(m.tooLarge, func(_ Node, at time.Time) bool { return now.Sub(at) > tooLargeTime })
	for l := range m.leases {
		clusters = append(clusters, l.cluster)
	}
	slices.Sort(clusters)
	return slices.Compact(clusters)
}

// Record takes a sample. An empty one says only that the source is alive.
func (m *Meter) Record(s Sample, at time.Time) {
	routes := s.routes()
	parent := s.parent(routes)
	m.meters.mu.Lock()
	defer m.meters.mu.Unlock()
	if _, refused := s.Values[spec.TooLargeStat]; refused {
		m.meters.tooLarge[m.node] = at
		return
	}
	if len(s.Values) > 0 {
		delete(m.meters.tooLarge, m.node)
	}

	if !m.lastSample.IsZero() {
		m.intervals = [2]time.Duration{at.Sub(m.lastSample), m.intervals[0]}
	}
	m.lastSample = at
	maps.DeleteFunc(m.accumulators, func(l lease, _ *accumulator) bool { return m.meters.leases[l].IsZero() })
	for l := range m.meters.leases {
		c, known := s.counters(l.cluster)
		if !known {
			continue
		}
		if m.accumulators[l] == nil {
			m.accumulators[l] = &accumulator{}
		}
		c.Routes = routes
		c.Parent = parent
		m.accumulators[l].add(c, s.Running, at, l.hangAfter)
	}
}

// TooLarge reports whether the last that came from a node's sink, while something was measured, was refused for its size.
func (m *Meters) TooLarge(node Node, now time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return now.Sub(m.tooLarge[node]) <= tooLargeTime
}

// Readings is what all sources have reported of one cluster.
type Readings map[Node][]Source

// Source is the reading of one Envoy process. A node can have several, if they share its id.
type Source struct {
	Reading
	Fresh bool // There are two samples in a row, and the next sample is not overdue.

	tooLarge    bool         // It has no reading, and stands for the messages that were refused.
	accumulator *accumulator // Identifies the source. It is only compared, never read.
}

// Read returns the readings of each cluster, all from the same moment. It also starts or renews each cluster's lease.
func (m *Meters) Read(now time.Time, hangAfter time.Duration, clusters ...string) []Readings {
	m.mu.Lock()
	defer m.mu.Unlock()

	all := make([]Readings, len(clusters))
	for i, cluster := range clusters {
		l := lease{cluster: cluster, hangAfter: hangAfter}
		m.leases[l] = now

		all[i] = make(Readings, len(m.open))
		for meter := range m.open {
			a := meter.accumulators[l]
			if a == nil {
				continue
			}
			fresh := a.Samples > 1 && now.Sub(a.At) <= meter.staleAfter()
			all[i][meter.node] = append(all[i][meter.node], Source{Reading: a.Reading, Fresh: fresh, accumulator: a})
		}
		for node := range m.tooLarge {
			all[i][node] = append(all[i][node], Source{tooLarge: true})
		}
		for meter := range m.closed {
			if a := meter.accumulators[l]; a != nil {
				all[i][meter.node] = append(all[i][meter.node], Source{Reading: a.Reading, accumulator: a})
			}
		}
	}
	return all
}

// staleAfter is how long the meter's last sample counts as fresh.
func (m *Meter) staleAfter() time.Duration {
	interval := min(m.intervals[0], m.intervals[1])
	return max(minStaleAfter, 3*interval)
}

// Since returns what a node has counted since earlier readings, and over how long.
func (r Readings) Since(earlier Readings, node Node) (sum spec.Metrics, over time.Duration) {
	for _, source := range r[node] {
		sum.Add(source.Total, 1)
		i := slices.IndexFunc(earlier[node], func(other Source) bool { return other.accumulator == source.accumulator })
		if i >= 0 {
			sum.Add(earlier[node][i].Total, -1)
			source.Over -= earlier[node][i].Over
		}
		over = max(over, source.Over)
	}
	return sum, over
}

// Without returns a node's readings, less the sources that are among the given ones.
func (r Readings) Without(node Node, sources []Source) Readings {
	return Readings{node: slices.DeleteFunc(slices.Clone(r[node]), func(source Source) bool {
		return slices.ContainsFunc(sources, func(other Source) bool { return other.accumulator == source.accumulator })
	})}
}

// TooLarge reports whether a node's messages are refused for their size.
func (r Readings) TooLarge(node Node) bool {
	return slices.ContainsFunc(r[node], func(s Source) bool { return s.tooLarge })
}

// Fresh returns a node's fresh sources.
func (r Readings) Fresh(node Node) []Source {
	return slices.DeleteFunc(slices.Clone(r[node]), func(s Source) bool { return !s.Fresh })
}
