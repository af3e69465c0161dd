package release

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const maxLostNames = 20

// NackRemedy says what to do about a NACK.
const NackRemedy = "Correct the part of the config that Envoy's error names; the proxy's log has more."

// summary returns a copy of the release, with its diagnosis.
func (tr *trackedRelease) summary() Release {
	r := tr.Release
	r.Stages = slices.Clone(r.Stages)
	lost, worst := tr.findGaps()
	r.Lost = lost

	first := slices.IndexFunc(r.Stages, func(s Step) bool { return s.State == StepFailed })
	if first < 0 {
		first = slices.IndexFunc(r.Stages, func(s Step) bool { return s.State == StepPending })
	}
	if first < 0 {
		r.FirstMissing = nil
		r.Hint = ""
		return r
	}
	r.FirstMissing = new(r.Stages[first].Stage)
	r.Hint = tr.hint(cmp.Or(tr.rows[tr.culprit], worst))
	return r
}

// findGaps returns the first ids of the lost proxies, and the unfinished target that is furthest behind.
func (tr *trackedRelease) findGaps() (lost []string, worst *Row) {
	if tr.unproven == 0 && tr.Counts.Targets == len(tr.rows) {
		return nil, nil // Every row is a finished target. A caller is waiting, so the rows are not scanned.
	}

	for _, row := range tr.rows {
		lostTarget := row.Target && row.Status == RowLost
		if lostTarget || row.Status == RowLeft {
			lost = append(lost, row.ID)
		}
		unfinishedTarget := row.Target && !tr.finished(row)
		if unfinishedTarget && (worst == nil || furtherBehind(row, worst)) {
			worst = row
		}
	}
	slices.Sort(lost)
	return lost[:min(len(lost), maxLostNames)], worst
}

func furtherBehind(a, b *Row) bool {
	return cmp.Or(cmp.Compare(a.Status.rank(), b.Status.rank()), cmp.Compare(a.ID, b.ID)) < 0
}

// hint says what the first gap is, and what to check.
func (tr *trackedRelease) hint(worst *Row) string {
	const connect = `Check that Envoy was started by "controlplane envoy" or from the file of "controlplane bootstrap", ` +
		`reaches the xDS port, and is in a group that serves this change.`
	switch {
	case tr.Status == Superseded:
		return fmt.Sprintf("%s replaced it before it was proven. See that release.", tr.SupersededBy)
	case tr.Counts.Targets == 0:
		return "No proxy that this release concerns is connected. " + connect
	case worst == nil && tr.countedTargets() < tr.plan.Min:
		return fmt.Sprintf("Only %d of the %d proxies that proxies.min asks for are known. %s", tr.countedTargets(), tr.plan.Min, connect)
	case worst == nil:
		return "No proxy that serves the probed services is connected. " + connect
	}
	what, remedy := tr.diagnose(worst)
	if worst.Detail != "" {
		what += ": " + strings.TrimSuffix(worst.Detail, ".")
	}
	if others := tr.unproven - 1; others > 0 && !tr.Status.Bad() {
		remedy += fmt.Sprintf(" Other proxies that have not proven it: %d.", others)
	}
	return fmt.Sprintf("The proxy %s %s. %s", worst.ID, what, remedy)
}

func (tr *trackedRelease) diagnose(row *Row) (what, remedy string) {
	switch {
	case row.Status == RowLost:
		return "is lost", `Check its process and its link to the xDS port; if it is gone for good, run "controlplane nodes forget".`
	case strings.HasPrefix(row.Detail, blockedPrefix):
		return "cannot accept this release", `Undo the rejected release with "controlplane rollback --of", or apply a corrected config.`
	case row.Status == RowNacked:
		return "sent a NACK", NackRemedy
	case row.hasStaticGap():
		return "cannot serve this config", StaticRemedy
	case row.Detail == staticUncheckedReason:
		return "cannot be proven", "Set proxies.admin."
	case row.Status == RowFailed:
		return "took the route, but its probes failed", cmp.Or(row.remedy, "Check the backend, and the service's verify.")
	case row.Detail == HeldReason:
		return "is held", HeldRemedy
	case row.Status == RowPending:
		return "has not been sent the release", `Check its log, and "controlplane nodes diff" for listeners or clusters that it lacks.`
	case row.Status == RowSent:
		return "was sent the release and has not replied", "Check that it is not frozen or overloaded, and its link to the xDS port."
	case row.ActiveAt == nil && tr.Step(Active).State != StepSkipped:
		return "has ACKed, but its admin does not show the release as active",
			cmp.Or(row.remedy, "The server is still reading its admin.")
	}
	return "is not verified yet", cmp.Or(row.remedy, "The server is still sending probes through it.")
}
