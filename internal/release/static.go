package release

import "strings"

// An Envoy may keep the listeners of its bootstrap, and take only routes and clusters. It then ACKs no listener,
// and only its admin can show that its own do what the config asks.

// StaticGapPrefix starts the detail of a row whose proxy has a static listener that does not fit the config.
const StaticGapPrefix = "its static listener "

// StaticRemedy says what to do about such a listener.
const StaticRemedy = `Change its bootstrap as "controlplane nodes diff" says, and restart it.`

const staticUncheckedReason = "it takes no listeners from this server, and without proxies.admin nothing shows that its own fit the config"

// takesNoListeners reports whether the stream is of an Envoy that has accepted routes, and never asked for the listeners that use them.
func (s *Stream) takesNoListeners() bool {
	return !s.node.Client && s.state("lds").last == noExchange && s.state("rds").acked != noExchange
}

// TakesNoListeners reports whether the proxy is an Envoy that has accepted routes, and never asked for listeners.
func (n Node) TakesNoListeners() bool {
	_, hasListeners := n.Types["lds"]
	return !n.Client && !hasListeners && n.Types["rds"].AckedAt != nil
}

// cannotCheckListeners reports whether a release depends on the stream's static listeners, and has no way to see them.
func (tr *trackedRelease) cannotCheckListeners(s *Stream) bool {
	if !s.takesNoListeners() || tr.Step(Active).State != StepSkipped {
		return false
	}
	needs := tr.plan.of(s.node.View())
	_, changesListeners := needs.Types["lds"]
	return changesListeners || needs.Filters
}

// hasStaticGap reports whether the row's detail is about a static listener.
func (r *Row) hasStaticGap() bool { return strings.HasPrefix(r.Detail, StaticGapPrefix) }
