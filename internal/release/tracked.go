package release

import (
	"maps"
	"slices"
	"time"
)

// trackedRelease is a release under judgement. The tracker's lock guards it.
type trackedRelease struct {
	Release
	tracker *Tracker
	plan    Plan
	rows    map[string]*Row
	checks  map[string]*Check
	// unproven counts the targets that lack a stage which their group must pass.
	// Counts cannot tell, since only some groups may have something to probe.
	unproven int
	culprit  string // The proxy whose evidence failed the release.

	// until is the generation that replaced the last of its subjects, or 0.
	until      uint64
	replacedAt time.Time
	abandoned  bool

	revision, saved int
}

func newTrackedRelease(t *Tracker, receipt Receipt) *trackedRelease {
	tr := &trackedRelease{Release: receipt.Release, tracker: t, plan: *receipt.Plan, rows: make(map[string]*Row, len(t.nodes)), checks: map[string]*Check{}}
	tr.Stages, tr.Counts = slices.Clone(tr.Stages), Counts{}
	for _, row := range receipt.Rows {
		tr.rows[row.ID] = &row
		tr.count(&row, 1)
	}
	for _, n := range t.nodes {
		if len(receipt.Rows) == 0 && tr.Status.Unsettled() && tr.concerns(n.Proxy) {
			tr.add(n, true)
		}
		if row := tr.rowOf(n); row != nil && tr.Status.Unsettled() && !tr.finished(row) {
			tr.edit(row, func() { tr.read(row, n) })
		}
	}
	for _, row := range receipt.Rows {
		if t.nodes[row.ID] == nil {
			tr.leave(row.ID, "it left the roster")
		}
	}
	return tr
}

func (tr *trackedRelease) add(n *node, target bool) {
	row := &Row{ID: n.ID, Group: n.Group, Client: n.Client, Status: RowPending, Target: target}
	tr.rows[n.ID], n.row, n.rowIn = row, row, tr.Generation
	tr.count(row, 1)
}

// rowOf returns a proxy's row, or nil. A node knows its newest, which spares each event the cache misses of a large map.
func (tr *trackedRelease) rowOf(n *node) *Row {
	if n.rowIn == tr.Generation {
		return n.row
	}
	return tr.rows[n.ID]
}

func (tr *trackedRelease) count(row *Row, by int) {
	tr.Counts.add(row, by)
	if row.Target && !tr.finished(row) {
		tr.unproven += by
	}
}

// edit changes a row, and keeps the counts and its check in step.
func (tr *trackedRelease) edit(row *Row, change func()) {
	tr.count(row, -1)
	change()
	tr.count(row, 1)
	tr.revision++
	switch due := row.Target && row.acked() && !tr.finished(row) && tr.Status.Unsettled(); {
	case !due:
		tr.stopCheck(row.ID)
	case tr.checks[row.ID] == nil:
		tr.startCheck(row)
	}
}

// finished reports whether a proxy has passed all that is asked of it. It then
// keeps its evidence, whatever becomes of its connection.
func (tr *trackedRelease) finished(row *Row) bool {
	return row.acked() && (row.Client ||
		(row.ActiveAt != nil || tr.Step(Active).State == StepSkipped) && (row.VerifiedAt != nil || len(tr.plan.of(row.Group).Probes) == 0))
}

// join takes note of a proxy that has connected.
func (tr *trackedRelease) join(n *node) {
	if !tr.Status.Unsettled() {
		return
	}
	row := tr.rows[n.ID]
	if row != nil && (row.View() != n.View() || !tr.concerns(n.Proxy) && !tr.finished(row)) {
		tr.stopCheck(n.ID)
		tr.count(row, -1)
		delete(tr.rows, n.ID)
		n.rowIn = 0
		tr.revision++
	}
	if tr.rows[n.ID] == nil && tr.concerns(n.Proxy) {
		tr.add(n, row != nil && row.Target)
	}
	tr.observe(n, true)
	tr.recruit()
	tr.judge()
}

// leave takes note of a proxy that is off the roster. The receipt still names a target.
func (tr *trackedRelease) leave(id, why string) {
	row := tr.rows[id]
	if row == nil || !tr.Status.Unsettled() || tr.finished(row) {
		return
	}
	if !row.Target && row.Status != RowLeft {
		delete(tr.rows, id)
		return
	}
	tr.edit(row, func() { row.Status, row.Target, row.Detail = RowLeft, false, why })
	tr.recruit()
	tr.judge()
}

// quorum counts the targets toward the minimum. gRPC clients count only if nothing is asked that they skip.
func (tr *trackedRelease) quorum() int {
	if tr.Step(Active).State == StepSkipped && tr.Step(Verified).State == StepSkipped {
		return tr.Counts.Targets
	}
	return tr.Counts.Due(Verified)
}

// recruit makes targets of the connected joiners, until there are enough.
func (tr *trackedRelease) recruit() {
	if tr.quorum() >= tr.plan.Min {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(tr.rows)) {
		if row := tr.rows[id]; !row.Target && row.Status != RowLeft && row.Status != RowLost && tr.quorum() < tr.plan.Min {
			tr.edit(row, func() { row.Target = true })
		}
	}
}

// observe brings a proxy's row up to date with its streams. When those have
// changed, it may be another process, and has to prove everything anew.
func (tr *trackedRelease) observe(n *node, streamsChanged bool) {
	row := tr.rowOf(n)
	switch {
	case row == nil || tr.finished(row) || row.acked() && !streamsChanged:
	case tr.Status.Unsettled():
		tr.stopCheck(n.ID)
		tr.edit(row, func() { tr.read(row, n) })
		tr.judge()
	case tr.Status.Bad() && !streamsChanged && row.Status != RowNacked:
		// The verdict is in, but it matters who else took the release.
		later := *row
		if tr.read(&later, n); later.acked() || later.Status == RowNacked {
			tr.edit(row, func() { *row = later })
		}
	}
}

// read sets a row from the proxy's stream that is furthest behind.
func (tr *trackedRelease) read(row *Row, n *node) {
	row.ActiveAt, row.VerifiedAt = nil, nil
	if len(n.streams) == 0 {
		row.Status, row.Detail = RowLost, "disconnected since "+n.since.Format(time.RFC3339)
		return
	}
	streams := n.streams
	if n.Client { // It may have a stream for each service.
		if calling := slices.DeleteFunc(slices.Clone(streams), func(s *Stream) bool { return !slices.ContainsFunc(s.services, tr.Concerns) }); len(calling) > 0 {
			streams = calling
		}
	}
	for i, s := range streams {
		status, held, detail := tr.readStream(s)
		if i == 0 || slices.Index(RowStatuses, status) < slices.Index(RowStatuses, row.Status) {
			row.Status, row.held, row.Detail = status, held, detail
		}
	}
}

func (tr *trackedRelease) readStream(s *Stream) (status RowStatus, held exchanges, detail string) {
	needs := tr.plan.of(s.node.View()).Types
	status = RowAcked
	lower := func(to RowStatus) {
		if slices.Index(RowStatuses, to) < slices.Index(RowStatuses, status) {
			status = to
		}
	}
	for i, f := range s.flows {
		switch names, needed := needs[types[i]]; {
		case !needed && f.last != never:
			held.of[i], held.inherited[i] = f.last, true
		case !needed || f.dropped:
		case tr.carries(f.acked) && f.acked.holds(names):
			held.of[i] = f.acked
		case f.rejection != nil && tr.carries(f.rejection):
			held.of[i] = f.rejection
			lower(RowNacked)
		case tr.carries(f.last) && f.last.holds(names):
			held.of[i] = f.last
			lower(RowSent)
		default:
			lower(RowPending)
		}
	}
	if status == RowPending || status == RowNacked {
		detail = tr.obstacle(s)
	}
	return status, held, detail
}

// carries reports whether a response is of a version that contains the release.
func (tr *trackedRelease) carries(e *exchange) bool {
	return e.Generation >= tr.Generation && (tr.until == 0 || e.Generation < tr.until)
}

// judge sets the stages from the counts, and concludes when none is missing.
func (tr *trackedRelease) judge() {
	if !tr.Status.Unsettled() {
		return
	}
	reached := tr.Step(Cached).State == StepPassed
	for i, step := range tr.Stages {
		count, perProxy := tr.Counts.Of(step.Stage)
		if !perProxy || step.State == StepSkipped {
			continue
		}
		due := tr.Counts.Due(step.Stage)
		reached = reached && due >= tr.plan.Min && (count == due || step.Stage == Verified && tr.unproven == 0 && count > 0)
		switch {
		case reached && step.State != StepPassed:
			tr.Pass(step.Stage, now())
			if tr.revision++; step.Stage != Sent { // Nobody waits for that, and a save now would delay the one for the last ACK.
				tr.tracker.signal()
			}
		case !reached:
			tr.Stages[i] = Step{Stage: step.Stage, State: StepPending}
		}
	}
	switch {
	case !reached:
	case tr.Step(Verified).State == StepSkipped:
		tr.conclude(Converged)
	default:
		tr.conclude(Proven)
	}
}

func (tr *trackedRelease) conclude(status Status) {
	tr.Late = tr.Status == TimedOut && status != Superseded
	tr.Status = status
	if !status.Unsettled() {
		tr.stopChecks()
	}
	tr.revision++
	tr.tracker.signal()
}

// fail ends the release on one proxy's evidence.
func (tr *trackedRelease) fail(status Status, stage Stage, proxy string) {
	*tr.Step(stage) = Step{stage, StepFailed, new(now())}
	tr.culprit = proxy
	tr.conclude(status)
}

// replace takes note that a later release has set some subjects anew.
func (tr *trackedRelease) replace(subjects []string, generation uint64) {
	if tr.done() {
		return
	}
	left := slices.DeleteFunc(slices.Clone(tr.plan.Subjects), func(subject string) bool {
		_, replaced := slices.BinarySearch(subjects, subject)
		return replaced
	})
	if len(left) == len(tr.plan.Subjects) {
		return
	}
	tr.plan.Subjects = left
	tr.revision++
	// Any change to what a rejected release set may be its cure, and is judged on its own.
	if len(left) > 0 && tr.Status != Rejected {
		return
	}
	tr.until, tr.replacedAt = generation, now()
	switch tr.Status {
	case Pending:
		tr.SupersededBy = Version(generation)
		tr.conclude(Superseded)
	case TimedOut:
		tr.abandon()
	}
}

// abandon stops taking evidence for a release, with no verdict from it.
func (tr *trackedRelease) abandon() {
	if tr.Status == Pending {
		tr.conclude(TimedOut)
	}
	tr.stopChecks()
	tr.abandoned = true
	tr.revision++
}

func (tr *trackedRelease) unrecovered() bool { return tr.Status.Bad() && tr.Recovery == nil }

// done reports whether a restart can do without the release. A rejected release
// that stays in place is not done: it explains the NACKs of later ones.
func (tr *trackedRelease) done() bool {
	return tr.abandoned || tr.until != 0 || tr.Status.Succeeded() || tr.Status == Failed || tr.Status == Rejected && !tr.Changed
}

func (tr *trackedRelease) over() bool {
	return tr.abandoned || tr.done() && (tr.until == 0 || now().Sub(tr.replacedAt) > linger)
}

func (tr *trackedRelease) receipt() Receipt {
	receipt := Receipt{Release: tr.summary(), Rows: make([]Row, 0, len(tr.rows)), revision: tr.revision}
	for _, row := range tr.rows {
		receipt.Rows = append(receipt.Rows, *row)
	}
	if !tr.done() {
		receipt.Plan = new(tr.plan)
	}
	return receipt
}
