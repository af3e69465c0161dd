package release

import (
	"slices"
	"sync"
	"time"
)

// trackedRelease is a release that still takes evidence, or is not saved yet. The tracker's lock guards it.
type trackedRelease struct {
	Release
	tracker *Tracker
	plan    Plan
	rows    map[string]*Row   // By proxy id.
	checks  map[string]*Check // The running checks, by proxy id.
	shared  sync.Map          // See [Check.Shared].
	// unproven counts the targets that have not passed every stage of their group.
	// Counts cannot give this number, because only some groups may have something to probe.
	unproven int
	culprit  string // The proxy whose evidence failed the release.

	replacedBy uint64 // The generation that replaced the release's last subject, or 0.
	replacedAt time.Time
	abandoned  bool

	revision      int // Grows with each change.
	savedRevision int
}

func newTrackedRelease(t *Tracker, receipt Receipt) *trackedRelease {
	tr := &trackedRelease{
		Release: receipt.Release,
		tracker: t,
		plan:    *receipt.Plan,
		rows:    make(map[string]*Row, len(t.nodes)),
		checks:  map[string]*Check{},
	}
	tr.Stages = slices.Clone(tr.Stages)
	tr.Counts = Counts{}
	for _, row := range receipt.Rows {
		tr.rows[row.ID] = &row
		tr.countRow(&row, 1)
	}

	// A new release takes its targets from the roster. A resumed release keeps those that it had.
	isNew := len(receipt.Rows) == 0
	for _, n := range t.nodes {
		if isNew && tr.Status.Unsettled() && tr.concerns(n.Proxy) {
			tr.addRow(n, true)
		}
		if row := tr.rowOf(n); row != nil && tr.Status.Unsettled() && !tr.finished(row) {
			tr.edit(row, func() { tr.refreshRow(row, n) })
		}
	}

	for _, row := range receipt.Rows {
		if t.nodes[row.ID] == nil {
			tr.leave(row.ID, "it left the roster")
		}
	}
	return tr
}

// replace records that a later release has set some subjects again. The subjects are sorted.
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

	// A release stays in place while it has a subject left. A rejected release is the exception:
	// a change to any of its subjects may be the fix, so a further NACK is blamed on the new release.
	if len(left) > 0 && tr.Status != Rejected {
		return
	}
	tr.replacedBy = generation
	tr.replacedAt = now()
	switch tr.Status {
	case Pending:
		tr.SupersededBy = Version(generation)
		tr.conclude(Superseded)
	case TimedOut:
		tr.abandon()
	}
}

// abandon stops taking evidence for a release. A pending release ends as timed out.
func (tr *trackedRelease) abandon() {
	if tr.Status == Pending {
		tr.conclude(TimedOut)
	}
	tr.stopChecks()
	tr.abandoned = true
	tr.revision++
}

func (tr *trackedRelease) awaitsRecovery() bool { return tr.Status.Bad() && tr.Recovery == nil }

// done reports whether a restart can do without the release.
func (tr *trackedRelease) done() bool {
	if tr.abandoned || tr.replacedBy != 0 {
		return true
	}
	if tr.Status == Rejected {
		return !tr.Changed // A rejected change that is still in place explains the NACKs of later releases.
	}
	return tr.Status.Succeeded() || tr.Status == Failed
}

// expired reports whether the tracker can drop the release once it is saved.
func (tr *trackedRelease) expired() bool {
	if tr.abandoned {
		return true
	}
	if tr.replacedBy != 0 {
		return now().Sub(tr.replacedAt) > keepReplacedFor
	}
	return tr.done()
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
