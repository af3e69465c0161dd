package release

import (
	"slices"
	"time"
)

// observe updates a proxy's row after an event on one of its streams. If a stream has opened
// or closed, the proxy may be another process now, so it has to pass every stage again.
func (tr *trackedRelease) observe(n *node, streamsChanged bool) {
	row := tr.rowOf(n)
	if row == nil || tr.finished(row) {
		return
	}
	if row.acked() && !streamsChanged {
		return // Its check reports the later stages.
	}

	switch {
	case tr.Status.Unsettled():
		tr.stopCheck(n.ID)
		tr.edit(row, func() { tr.refreshRow(row, n) })
		tr.judge()
	case tr.Status.Bad() && !streamsChanged && row.Status != RowNacked:
		// The verdict is final, but the operator needs to know which other proxies accepted the release.
		updated := *row
		tr.refreshRow(&updated, n)
		if updated.acked() || updated.Status == RowNacked {
			tr.edit(row, func() { *row = updated })
		}
	}
}

// refreshRow sets a row from the proxy's stream that is furthest behind.
func (tr *trackedRelease) refreshRow(row *Row, n *node) {
	row.ActiveAt = nil
	row.VerifiedAt = nil
	row.remedy = ""
	if len(n.streams) == 0 {
		row.Status = RowLost
		row.Detail = "disconnected since " + n.since.Format(time.RFC3339)
		return
	}

	for i, s := range tr.concernedStreams(n) {
		status, evidence, detail := tr.streamStatus(s)
		if i == 0 || status.rank() < row.Status.rank() {
			row.Status = status
			row.exchanges = evidence
			row.Detail = detail
		}
	}
}

// concernedStreams returns the proxy's streams that must answer. A gRPC client may have a stream for
// each service. Then only the streams that call a service of the release count, if there are any.
func (tr *trackedRelease) concernedStreams(n *node) []*Stream {
	if !n.Client {
		return n.streams
	}
	calling := slices.DeleteFunc(slices.Clone(n.streams), func(s *Stream) bool {
		return !slices.ContainsFunc(s.services, tr.Concerns)
	})
	if len(calling) == 0 {
		return n.streams
	}
	return calling
}

// streamStatus returns how far one stream has come with the release. The type that is furthest behind decides.
func (tr *trackedRelease) streamStatus(s *Stream) (status RowStatus, evidence exchanges, detail string) {
	if s.otherStore != "" {
		return RowPending, evidence, HeldReason
	}

	if tr.cannotCheckListeners(s) {
		return RowPending, evidence, staticUncheckedReason
	}

	needs := tr.plan.of(s.node.View()).Types
	status = RowAcked
	lowerTo := func(other RowStatus) {
		if other.rank() < status.rank() {
			status = other
		}
	}

	for i, state := range s.states {
		names, needed := needs[types[i]]
		switch {
		case !needed && state.last != noExchange:
			evidence.byType[i] = state.last
			evidence.inherited[i] = true
		case !needed || state.dropped || (types[i] == "lds" && s.takesNoListeners()):
			// There is nothing to wait for, and nothing to show.
		case tr.includedIn(state.acked) && state.acked.contains(names):
			evidence.byType[i] = state.acked
		case state.rejection != nil && tr.includedIn(state.rejection):
			evidence.byType[i] = state.rejection
			lowerTo(RowNacked)
		case tr.includedIn(state.last) && state.last.contains(names):
			evidence.byType[i] = state.last
			lowerTo(RowSent)
		default:
			lowerTo(RowPending)
		}
	}

	if status == RowPending || status == RowNacked {
		detail = tr.explainDelay(s)
	}
	return status, evidence, detail
}

// includedIn reports whether the release's change is part of a response's version.
func (tr *trackedRelease) includedIn(e *exchange) bool {
	return e.Generation >= tr.Generation && (tr.replacedBy == 0 || e.Generation < tr.replacedBy)
}
