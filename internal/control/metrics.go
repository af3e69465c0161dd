package control

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/snapshot"
)

// Metrics is the installation's Prometheus metrics. No label names a proxy or a release, and only so many name a service.
type Metrics struct {
	prometheus.Gatherer
	registry  *prometheus.Registry
	verdicts  *prometheus.CounterVec
	rollouts  *prometheus.CounterVec
	xds       *prometheus.CounterVec
	proofTime prometheus.Histogram
}

func newMetrics(db *history.History) *Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: "controlplane_" + name, Help: help}, labels)
	}
	registry := prometheus.NewRegistry()
	m := &Metrics{
		Gatherer: registry,
		registry: registry,
		verdicts: counter("releases_total", "Verdicts on releases. One that times out and then completes counts under both.", "kind", "status"),
		rollouts: counter("rollouts_total", "Rollouts and watches that have ended.", "kind", "phase"),
		xds:      counter("xds_responses_total", "Responses that were sent, acked and nacked.", "type", "event"),
		proofTime: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "controlplane_release_seconds",
			Help:    "From a request until its release is proven.",
			Buckets: prometheus.ExponentialBuckets(0.005, 3, 11),
		}),
	}
	storeErrors := prometheus.NewCounterFunc(
		prometheus.CounterOpts{Name: "controlplane_store_errors_total", Help: "Writes to the store that failed."},
		func() float64 { return float64(db.FailedWrites()) },
	)
	registry.MustRegister(m.verdicts, m.rollouts, m.xds, m.proofTime, storeErrors)
	m.startAtZero()
	return m
}

// startAtZero creates the series that alerts use. A series that appears with its first event hides that event from increase().
func (m *Metrics) startAtZero() {
	verdicts := []release.Status{release.Converged, release.Proven, release.Rejected, release.Failed, release.TimedOut, release.Superseded}
	for _, kind := range []release.Kind{release.Apply, release.Switch, release.Rollback, release.Rollout, release.Maintenance} {
		for _, status := range verdicts {
			m.verdicts.WithLabelValues(string(kind), string(status))
		}
	}
	for _, phase := range []rollout.Phase{rollout.Done, rollout.RolledBack, rollout.Failed} {
		m.rollouts.WithLabelValues(string(rollout.Gradual), string(phase))
		m.rollouts.WithLabelValues(string(rollout.Watch), string(phase))
	}
	for _, t := range snapshot.Types {
		m.xds.WithLabelValues(t, "nacked")
	}
}

func (m *Metrics) countVerdict(r release.Release) {
	m.verdicts.WithLabelValues(string(r.Kind), string(r.Status)).Inc()
	if r.Status.Succeeded() {
		m.proofTime.Observe(time.Since(r.CreatedAt).Seconds())
	}
}

func (m *Metrics) countRollout(r rollout.Rollout) {
	m.rollouts.WithLabelValues(string(r.Kind), string(r.Phase)).Inc()
}
