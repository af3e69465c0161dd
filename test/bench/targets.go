package main

import "fmt"

// target is one row of the table of targets.
type target struct {
	what  string
	limit float64 // The most that meets it. Zero for a row that is only reported.
}

// The targets. Their sizes are those of the full plan.
var (
	requestCPU     = target{"Envoy's CPU for a request, over the barest static config", 1.10}
	switchCPU      = target{"The server's CPU for a switch among 2,000 services, over the released", 0.33}
	switchCPUAll   = target{"The same with `verify` on all of them", 0}
	switchVerified = target{"The time until that switch is `verified` on a real Envoy, over the released", 0.7}
	switchInEnvoy  = target{"Envoy's own CPU time in it, over the released time until `verified`", 0}
	applyCPU       = target{"The CPU for an apply that edits one of 10,000 services, over the released", 0.33}
	busyRollback   = target{"A rollback while 30 rollouts run among 2,000 services, over one at rest", 2}
	durableReceipt = target{"The durable receipt at 10,000 simulated proxies and 100 services, over the floor", 1.5}
	receiptChange  = target{"The same receipt, over the released", 0}
	churnSwitch    = target{"A switch under churn at that size, over the floor", 2}
	proxyMemory    = target{"Memory for each simulated proxy, over the floor's", 1.25}
	etcdBytes      = target{"KB written to etcd for one instance's change, among 10,000 in 100 backends", 10}
)

// targets is the rows in their order. To add one, list it here, and call record from an entry of [parts].
var targets = []target{
	durableReceipt,
	receiptChange,
	churnSwitch,
	proxyMemory,
	requestCPU,
	switchCPU,
	switchCPUAll,
	switchVerified,
	switchInEnvoy,
	applyCPU,
	busyRollback,
	etcdBytes,
}

// scores is what was measured, by target and server.
type scores map[target]map[string]float64

// record sets a server's figure for a target. The server is [ours] or [released].
func (s scores) record(t target, server string, value float64) {
	if s[t] == nil {
		s[t] = map[string]float64{}
	}
	s[t][server] = value
}

// recordRatio records nothing if either side is not positive, since such a side was not measured.
func (s scores) recordRatio(t target, server string, value, base float64) {
	if value > 0 && base > 0 {
		s.record(t, server, value/base)
	}
}

func (s scores) text(t target, server string) string {
	value, measured := s[t][server]
	if !measured {
		return noFigure
	}
	return fmt.Sprintf("%.2f", value)
}

func (s scores) verdict(t target) string {
	value, measured := s[t][ours]
	switch {
	case !measured:
		return "not measured"
	case t.limit == 0:
		return ""
	case value <= t.limit:
		return "met"
	}
	return "missed"
}

func (b *bench) printTargets() {
	rows := newTable("The targets"+b.plan.caveat, "", "Measured", "Released", "At most", "Verdict")
	for _, t := range targets {
		limit := noFigure
		if t.limit > 0 {
			limit = fmt.Sprintf("%.2f", t.limit)
		}
		rows.add(t.what, b.scores.text(t, ours), b.scores.text(t, released), limit, b.scores.verdict(t))
	}
	rows.print()
}
