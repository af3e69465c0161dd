package release

import (
	"maps"
	"slices"
)

// join updates the release for a proxy that has connected, or for a gRPC client that now calls other services.
// A proxy that had no row is a joiner: the release shows its evidence, and does not wait for it.
func (tr *trackedRelease) join(n *node) {
	if !tr.Status.Unsettled() {
		return
	}

	row := tr.rows[n.ID]
	wasTarget := row != nil && row.Target
	if row != nil {
		viewChanged := row.View() != n.View()
		noLongerConcerned := !tr.concerns(n.Proxy) && !tr.finished(row)
		if viewChanged || noLongerConcerned {
			tr.removeRow(n, row)
		}
	}
	if tr.rows[n.ID] == nil && tr.concerns(n.Proxy) {
		tr.addRow(n, wasTarget || n.OtherStore != "") // See [trackedRelease.waitFor].
	}

	tr.observe(n, true)
	tr.promoteJoiners()
	tr.judge()
}

// leave updates the release for a proxy that is off the roster. A target's row stays, so that the receipt still names it.
func (tr *trackedRelease) leave(id, why string) {
	row := tr.rows[id]
	if row == nil || !tr.Status.Unsettled() || tr.finished(row) {
		return
	}
	if !row.Target && row.Status != RowLeft {
		delete(tr.rows, id)
		return
	}

	tr.edit(row, func() {
		row.Status = RowLeft
		row.Target = false
		row.Detail = why
	})
	tr.promoteJoiners()
	tr.judge()
}

// AwaitsView reports whether a move of traffic that can still be proven asks something of a view's proxies.
func (t *Tracker) AwaitsView(view string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.releases, func(tr *trackedRelease) bool {
		return len(tr.Moves) > 0 && tr.Status.Unsettled() && !tr.done() && len(tr.plan.Needs[view].Types) > 0
	})
}

// countedTargets returns how many targets count toward proxies.min.
// gRPC clients skip the stages active and verified, so they count only if the release skips both too.
func (tr *trackedRelease) countedTargets() int {
	if tr.Step(Active).State == StepSkipped && tr.Step(Verified).State == StepSkipped {
		return tr.Counts.Targets
	}
	return tr.Counts.Due(Verified)
}

// promoteJoiners turns connected joiners into targets, until proxies.min is met.
func (tr *trackedRelease) promoteJoiners() {
	if tr.countedTargets() >= tr.plan.Min {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(tr.rows)) {
		row := tr.rows[id]
		connectedJoiner := !row.Target && row.Status != RowLeft && row.Status != RowLost
		if connectedJoiner && tr.countedTargets() < tr.plan.Min {
			tr.edit(row, func() { row.Target = true })
		}
	}
}

func (tr *trackedRelease) addRow(n *node, target bool) {
	row := &Row{ID: n.ID, Group: n.Group, Client: n.Client, Status: RowPending, Target: target}
	tr.rows[n.ID] = row
	n.row = row
	n.rowGeneration = tr.Generation
	tr.countRow(row, 1)
}

func (tr *trackedRelease) removeRow(n *node, row *Row) {
	tr.stopCheck(n.ID)
	tr.countRow(row, -1)
	delete(tr.rows, n.ID)
	n.rowGeneration = 0
	tr.revision++
}

// rowOf returns a proxy's row, or nil. It runs for each event of each proxy, and a lookup in a large map
// misses the CPU's cache, so a node keeps a pointer to its newest row.
func (tr *trackedRelease) rowOf(n *node) *Row {
	if n.rowGeneration == tr.Generation {
		return n.row
	}
	return tr.rows[n.ID]
}

// countRow counts a row in (delta is 1) or out (delta is -1).
func (tr *trackedRelease) countRow(row *Row, delta int) {
	tr.Counts.add(row, delta)
	if row.Target && !tr.finished(row) {
		tr.unproven += delta
	}
}

// edit changes a row. It updates the counts, and starts or stops the proxy's check to match.
func (tr *trackedRelease) edit(row *Row, change func()) {
	tr.countRow(row, -1)
	change()
	tr.countRow(row, 1)
	tr.revision++

	needsCheck := row.Target && row.acked() && !tr.finished(row) && tr.Status.Unsettled()
	if !needsCheck {
		tr.stopCheck(row.ID)
	} else if tr.checks[row.ID] == nil {
		tr.startCheck(row)
	}
}

// finished reports whether a proxy has passed every stage that is asked of it.
// A finished row keeps its evidence, even if the proxy disconnects.
func (tr *trackedRelease) finished(row *Row) bool {
	if !row.acked() {
		return false
	}
	if row.Client {
		return true
	}
	if row.ActiveAt == nil && tr.Step(Active).State != StepSkipped {
		return false
	}
	return row.VerifiedAt != nil || len(tr.plan.of(row.Group).Probes) == 0
}
