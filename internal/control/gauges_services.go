package control

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/spec"
)

// These keep the number of series bounded.
const (
	maxServicesWithSeries = 200
	maxBackendsWithSeries = 8 // For each service.
)

// urgency is a service's claim to series of its own. The lowest comes first.
type urgency int

const (
	withoutInstances urgency = iota
	inMaintenance
	inRollout
	ordinary
)

// The states of a service's way back.
const (
	rollbackWorks      = "works"
	rollbackBlocked    = "blocked"
	rollbackNotChecked = "not_checked"
	rollbackNone       = "none"
)

// collectServices reads only what is already known. It sends no request.
func (g gauges) collectServices(h *head.Head, out scrape) {
	services := g.servicesWithSeries(h)
	out.count("services_without_series", "Services that are past the limit for series by service.", len(h.Traffic)-len(services))

	anyHeld := len(services) > 0 && g.fleet.Roster.AnyHeld(h)
	for _, service := range services {
		labels := prometheus.Labels{"service": service}
		out.gauge("service_moved_generation", "The release that last moved the service's traffic, or 0.", int64(h.Traffic[service].MovedIn), labels)
		out.gauge("service_maintenance", "1 while the service is set to answer its users with a page.", oneIf(h.State().InMaintenance(service)), labels)

		current := g.rollbackState(h, service, anyHeld)
		for _, state := range []string{rollbackWorks, rollbackBlocked, rollbackNotChecked, rollbackNone} {
			out.gauge("service_rollback", "1 for the state of the service's way back. Only works rests on a check, at most 10 s old, that passed.",
				oneIf(state == current), prometheus.Labels{"service": service, "state": state})
		}

		weights := h.Traffic[service].Highest()
		for _, backend := range backendsWithSeries(h, service) {
			labels := prometheus.Labels{"service": service, "backend": backend}
			out.gauge("backend_weight_percent", "The backend's highest share of its service's traffic in any proxy group.", int64(weights[backend]), labels)
			out.gauge("backend_ready_instances", "The backend's ready instances.", int64(g.fleet.Gate.Status(h, service, backend).Ready), labels)
		}
	}
}

// servicesWithSeries returns the most urgent services, and among equals those that moved last.
func (g gauges) servicesWithSeries(h *head.Head) []string {
	type candidate struct {
		name    string
		urgency urgency
		movedIn uint64
	}
	candidates := make([]candidate, 0, len(h.Traffic))
	for name, traffic := range h.Traffic {
		candidates = append(candidates, candidate{name, g.urgencyOf(h, name), traffic.MovedIn})
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.urgency, b.urgency), cmp.Compare(b.movedIn, a.movedIn), cmp.Compare(a.name, b.name))
	})

	names := make([]string, min(len(candidates), maxServicesWithSeries))
	for i := range names {
		names[i] = candidates[i].name
	}
	return names
}

func (g gauges) urgencyOf(h *head.Head, service string) urgency {
	if h.State().InMaintenance(service) {
		return inMaintenance
	}
	for backend := range h.Traffic[service].Highest() {
		if g.fleet.Gate.Status(h, service, backend).Ready == 0 {
			return withoutInstances
		}
	}
	if h.Rollouts[service] != nil {
		return inRollout
	}
	return ordinary
}

// backendsWithSeries prefers the backends that have traffic, then the way back, and then the idle one.
func backendsWithSeries(h *head.Head, service string) []string {
	traffic := h.Traffic[service]
	preferred := []string{traffic.Weights.Live(), traffic.Canary(), traffic.Previous.Live(), h.State().Idle(service)}

	var backends []string
	for _, name := range slices.Concat(preferred, spec.Names(h.Config.Services[service].Backends)) {
		_, exists := h.Config.Services[service].Backends[name]
		if exists && len(backends) < maxBackendsWithSeries && !slices.Contains(backends, name) {
			backends = append(backends, name)
		}
	}
	return backends
}

func (g gauges) rollbackState(h *head.Head, service string, anyHeld bool) string {
	problem, checked := g.fleet.WayBack.Status(h, service)
	switch {
	case h.Traffic[service].Previous == nil:
		return rollbackNone
	case problem != "" || anyHeld:
		return rollbackBlocked
	case !checked:
		return rollbackNotChecked
	}
	return rollbackWorks
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
