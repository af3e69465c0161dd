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
	minFreshness = 3 * time.Second
)

// Meters turns the proxies' samples into figures. It measures a cluster only
// while someone keeps reading it, so an idle fleet costs no decoding.
type Meters struct {
	mu     sync.Mutex
	leases map[lease]time.Time // When each was last read.
	meters map[*Meter]bool
}

type lease struct {
	cluster   string
	hangAfter time.Duration
}

// Meter takes the samples of one Envoy process.
type Meter struct {
	all     *Meters
	node    Node
	tallies map[lease]*tally
	heard   time.Time
	gaps    [2]time.Duration // Between its last three samples.
}

// Node names a proxy. Its credentials vouch for the group.
type Node struct{ Group, ID string }

// NewMeters returns meters that measure nothing yet.
func NewMeters() *Meters { return &Meters{leases: map[lease]time.Time{}, meters: map[*Meter]bool{}} }

// Open adds a source of samples.
func (m *Meters) Open(node Node) *Meter {
	m.mu.Lock()
	defer m.mu.Unlock()
	meter := &Meter{all: m, node: node, tallies: map[lease]*tally{}}
	m.meters[meter] = true
	return meter
}

// Close removes the source, and its readings with it.
func (m *Meter) Close() {
	m.all.mu.Lock()
	defer m.all.mu.Unlock()
	delete(m.all.meters, m)
}

// Sources counts the open sources of each node.
func (m *Meters) Sources() map[Node]int {
	m.mu.Lock()
	defer m.mu.Unlock()
	counts := make(map[Node]int, len(m.meters))
	for meter := range m.meters {
		counts[meter.node]++
	}
	return counts
}

// Measured returns the clusters that are being measured, in order.
func (m *Meters) Measured(now time.Time) (clusters []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.leases, func(_ lease, read time.Time) bool { return now.Sub(read) > leaseTime })
	for l := range m.leases {
		clusters = append(clusters, l.cluster)
	}
	slices.Sort(clusters)
	return slices.Compact(clusters)
}

// Record takes a sample. An empty one says only that the source is alive.
func (m *Meter) Record(s Sample, at time.Time) {
	routes := s.routes()
	m.all.mu.Lock()
	defer m.all.mu.Unlock()
	if !m.heard.IsZero() {
		m.gaps = [2]time.Duration{at.Sub(m.heard), m.gaps[0]}
	}
	m.heard = at
	maps.DeleteFunc(m.tallies, func(l lease, _ *tally) bool { return m.all.leases[l].IsZero() })
	for l := range m.all.leases {
		c, known := s.counters(l.cluster)
		if !known {
			continue
		}
		if m.tallies[l] == nil {
			m.tallies[l] = &tally{}
		}
		c.routes = routes
		m.tallies[l].add(c, s.Running, at, l.hangAfter)
	}
}

// Readings is what all sources have reported of one cluster.
type Readings map[Node][]Source

// Source is the reading of one Envoy process. A node has two during a hot restart.
type Source struct {
	Reading
	Fresh bool // It has two samples in a row, and the next is not overdue.

	tally *tally // Only to tell it from others.
}

// Read returns the readings of each cluster, all of one moment, and goes on measuring them for a while.
func (m *Meters) Read(now time.Time, hangAfter time.Duration, clusters ...string) []Readings {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := make([]Readings, len(clusters))
	for i, cluster := range clusters {
		l := lease{cluster, hangAfter}
		m.leases[l], all[i] = now, make(Readings, len(m.meters))
		for meter := range m.meters {
			if t := meter.tallies[l]; t != nil {
				fresh := t.Samples > 1 && now.Sub(t.At) <= max(minFreshness, 3*min(meter.gaps[0], meter.gaps[1]))
				all[i][meter.node] = append(all[i][meter.node], Source{t.Reading, fresh, t})
			}
		}
	}
	return all
}

// Since returns what a node has counted since earlier readings, and over how long.
func (r Readings) Since(earlier Readings, node Node) (sum spec.Metrics, over time.Duration) {
	for _, source := range r[node] {
		sum.Add(source.Total, 1)
		if i := slices.IndexFunc(earlier[node], func(other Source) bool { return other.tally == source.tally }); i >= 0 {
			sum.Add(earlier[node][i].Total, -1)
			source.Over -= earlier[node][i].Over
		}
		over = max(over, source.Over)
	}
	return sum, over
}

// Fresh returns those of a node's sources that are.
func (r Readings) Fresh(node Node) []Source {
	return slices.DeleteFunc(slices.Clone(r[node]), func(s Source) bool { return !s.Fresh })
}
