package control

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
)

// maxCertificateSeries keeps the number of series bounded.
const maxCertificateSeries = 50

// gauges are the metrics that are read from the state at each scrape.
type gauges struct {
	head         func() *head.Head
	tracker      *release.Tracker
	fleet        *fleet.Fleet
	certificates *Certificates
}

// scrape is where one scrape's metrics go.
type scrape chan<- prometheus.Metric

func (s scrape) gauge(name, help string, value int64, labels prometheus.Labels) {
	description := prometheus.NewDesc("controlplane_"+name, help, nil, labels)
	s <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(value))
}

func (s scrape) count(name, help string, value int) { s.gauge(name, help, int64(value), nil) }

func (s scrape) countByState(name, help string, counts map[string]int) {
	for state, count := range counts {
		s.gauge(name, help, int64(count), prometheus.Labels{"state": state})
	}
}

// Describe names no metric, which lets the labels change with the config.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(metrics chan<- prometheus.Metric) {
	h, out := g.head(), scrape(metrics)
	out.gauge("generation", "The newest release.", int64(h.Generation), nil)
	out.gauge("frozen", "1 while releases are frozen.", oneIf(h.Freeze != nil), nil)
	out.count("services", "Services in the config.", len(h.Traffic))
	out.count("releases_pending", "Releases that have no verdict yet.", g.tracker.Undecided())
	out.count("rollouts_open", "Rollouts and watches that have not ended.", len(h.Rollouts))

	g.collectInstances(h, out)
	g.collectServices(h, out)
	g.collectProxies(h, out)
	g.collectCertificates(h, out)
}

func (g gauges) collectInstances(h *head.Head, out scrape) {
	var ready, listed, stale, emptyLive int
	for service := range h.Traffic {
		for name, backend := range g.fleet.Gate.Backends(h, service) {
			ready += backend.Ready
			listed += backend.Instances
			if backend.Stale != "" {
				stale++
			}
			if backend.Ready == 0 && name == h.State().Live(service) && !h.State().InMaintenance(service) {
				emptyLive++
			}
		}
	}
	out.countByState("instances", "Instances of all backends.", map[string]int{"ready": ready, "not_ready": listed - ready})
	out.count("backends_stale", "Backends whose endpoints are not their source's current answer.", stale)
	out.count("services_without_instances", "Services whose live backend has no ready instance, and that are not in maintenance.", emptyLive)
}

func (g gauges) collectProxies(h *head.Head, out scrape) {
	census := g.fleet.Roster.Census(h)
	out.countByState("proxies", "Proxies on the roster.", map[string]int{
		"in_sync":   census.InSync,
		"rejecting": census.Rejecting,
		"behind":    census.Connected - census.InSync - census.Rejecting,
		"lost":      census.Lost,
	})
}

func (g gauges) collectCertificates(h *head.Head, out scrape) {
	out.count("certificate_problems", "Certificates and files of policies that cannot be served as they are on disk.", len(g.certificates.currentProblems()))

	all := g.certificates.List(h)
	byState := map[string]int{api.CertificateValid: 0, api.CertificateNotRenewed: 0, api.CertificateMissing: 0}
	for _, cert := range all {
		if cert.ACME != nil {
			byState[cert.State()]++
		}
	}
	out.countByState("acme_hosts", "Hosts that get their certificate from the CA.", byState)

	served := slices.DeleteFunc(all, func(cert api.Certificate) bool { return cert.Expires == nil })
	slices.SortStableFunc(served, func(a, b api.Certificate) int { return a.Expires.Compare(*b.Expires) })
	for _, cert := range served[:min(len(served), maxCertificateSeries)] {
		out.gauge("certificate_expiry_timestamp_seconds", "When a served certificate expires, for the 50 that expire first.",
			cert.Expires.Unix(), prometheus.Labels{"file": cert.File})
	}
}
