package replica

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

func (r *Replica) newRegistry() *prometheus.Registry {
	gauge := func(name, help string, is func(role) bool) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "controlplane_" + name, Help: help}, func() float64 {
			if role, _, _ := r.current(); is(role) {
				return 1
			}
			return 0
		})
	}
	leads := func(role role) bool { return activeLeader(role) != nil && role.LeaseErr() == nil }
	cutOff := func(role role) bool { return role.LeaseErr() != nil }

	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		gauge("leader", "1 if this server leads.", leads),
		gauge("cut_off", "1 while this server cannot be sure that it serves the newest state.", cutOff),
	)
	return registry
}

// activeLeader returns the role as a leader if it is one and still takes calls, or else nil.
func activeLeader(role role) *leader {
	if l, ok := role.(*leader); ok && l.ctx.Err() == nil {
		return l
	}
	return nil
}

// Metrics returns this process's metrics. Only the leader adds those of the
// whole installation, so a sum over the replicas counts nothing twice.
func (r *Replica) Metrics() prometheus.Gatherer {
	role, _, _ := r.current()
	if l := activeLeader(role); l != nil {
		return prometheus.Gatherers{r.registry, l.controller.Metrics}
	}
	return r.registry
}
