package release

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const maxLostNames = 20

// summary returns a copy of the release, with its diagnosis.
func (tr *trackedRelease) summary() Release {
	r := tr.Release
	r.Stages, r.Lost = slices.Clone(r.Stages), nil
	var worst *Row
	for _, row := range tr.rows {
		if tr.unproven == 0 && tr.Counts.Targets == len(tr.rows) {
			break // All is well, and the caller is waiting.
		}
		if row.Status == RowLeft || row.Status == RowLost && row.Target {
			r.Lost = append(r.Lost, row.ID)
		}
		if row.Target && !tr.finished(row) && (worst == nil || worse(row, worst)) {
			worst = row
		}
	}
	slices.Sort(r.Lost)
	r.Lost = r.Lost[:min(len(r.Lost), maxLostNames)]

	first := slices.IndexFunc(r.Stages, func(s Step) bool { return s.State == StepFailed })
	if first < 0 {
		first = slices.IndexFunc(r.Stages, func(s Step) bool { return s.State == StepPending })
	}
	if first < 0 {
		r.FirstMissing, r.Hint = nil, ""
		return r
	}
	r.FirstMissing, r.Hint = new(r.Stages[first].Stage), tr.hint(cmp.Or(tr.rows[tr.culprit], worst))
	return r
}

func worse(a, b *Row) bool {
	return cmp.Or(cmp.Compare(slices.Index(RowStatuses, a.Status), slices.Index(RowStatuses, b.Status)), cmp.Compare(a.ID, b.ID)) < 0
}

// hint says what the first gap is, and what to check.
func (tr *trackedRelease) hint(worst *Row) string {
	const connect = `Check that Envoy runs with the file from "controlplane bootstrap", reaches the xDS port, and is in a group that serves this change.`
	switch {
	case tr.Status == Superseded:
		return fmt.Sprintf("%s replaced it before it was proven. See that release.", tr.SupersededBy)
	case tr.Counts.Targets == 0:
		return "No proxy that this release concerns is connected. " + connect
	case worst == nil && tr.quorum() < tr.plan.Min:
		return fmt.Sprintf("Only %d of the %d proxies that proxies.min asks for are known. %s", tr.quorum(), tr.plan.Min, connect)
	case worst == nil:
		return "No proxy that serves the probed services is connected. " + connect
	}
	what, remedy := tr.diagnose(worst)
	if worst.Detail != "" {
		what += ": " + strings.TrimSuffix(worst.Detail, ".")
	}
	if others := tr.unproven - 1; others > 0 && !tr.Status.Bad() {
		remedy += fmt.Sprintf(" Other proxies with a gap: %d.", others)
	}
	return fmt.Sprintf("The proxy %s %s. %s", worst.ID, what, remedy)
}

func (tr *trackedRelease) diagnose(row *Row) (what, remedy string) {
	switch {
	case row.Status == RowLost:
		return "is lost", `Check its process and its link to the xDS port; if it is gone for good, run "controlplane nodes forget".`
	case row.Status == RowNacked:
		return "sent a NACK", "Correct what that text names; the proxy's log has more."
	case row.Status == RowFailed:
		return "took the route, but its probes failed", "Check that the backend runs at its addresses and answers the service's verify request."
	case row.Status == RowPending:
		return "has not been sent the release", `Check its log, and "controlplane nodes diff" for listeners or clusters that it lacks.`
	case row.Status == RowSent:
		return "was sent the release and has not replied", "Check that it is not frozen or overloaded, and its link to the xDS port."
	case row.ActiveAt == nil && tr.Step(Active).State != StepSkipped:
		return "has ACKed, but its admin does not show the release as active", `Check proxies.admin, and "controlplane nodes diff" for what is warming.`
	}
	return "has passed no probe yet", "Check what that names, the service's verify, and that the server reaches the proxy at proxies.traffic."
}
