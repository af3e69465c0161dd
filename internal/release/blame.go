package release

import (
	"fmt"
)

// blame finds the release that a NACK rejects, and fails that release.
//
// Services share resources and proxies skip versions, so every unsettled release that changed the type
// since the proxy's last ACK is a suspect. Only one is rejected: the oldest apply, or else the oldest
// suspect. Its rollback then shows whether the others were at fault too.
func (t *Tracker) blame(s *Stream, state *typeState, alreadyRejecting bool) {
	if t.knownCause(s, state) != nil {
		return
	}

	var suspect *trackedRelease
	for _, tr := range t.releases {
		if !tr.awaitsAck(s.node.ID) || !tr.mayHaveCaused(s, state) {
			continue
		}
		if state.rejection.Retiring && (alreadyRejecting || tr.Kind == Rollback) {
			// The response still has the bad cluster, which is about to be removed. The reply to the removal decides.
			continue
		}
		firstApply := suspect != nil && suspect.Kind != Apply && tr.Kind == Apply
		if suspect == nil || firstApply {
			suspect = tr
		}
	}
	if suspect == nil {
		return
	}

	row := suspect.rows[s.node.ID]
	suspect.edit(row, func() { suspect.refreshRow(row, s.node) })
	suspect.judge()
	suspect.fail(Rejected, Acked, s.node.ID)
}

// awaitsAck reports whether the release is unsettled, and the proxy is a target that has not ACKed it.
func (tr *trackedRelease) awaitsAck(id string) bool {
	row := tr.rows[id]
	return tr.Status.Unsettled() && row != nil && row.Target && !row.acked()
}

// knownCause returns a release that already explains a NACK, or nil.
// Such a release was rejected or replaced, and the NACKed version still contains its change.
func (t *Tracker) knownCause(s *Stream, state *typeState) *trackedRelease {
	for _, tr := range t.releases {
		rejectedOrReplaced := tr.Status == Rejected || tr.replacedBy != 0
		if tr.Changed && rejectedOrReplaced && tr.mayHaveCaused(s, state) {
			return tr
		}
	}
	return nil
}

// mayHaveCaused reports whether the rejected response has a change of this release that the stream had not accepted before.
func (tr *trackedRelease) mayHaveCaused(s *Stream, state *typeState) bool {
	names, changed := tr.plan.of(s.node.View()).Types[state.rejection.Type]
	if !changed || !tr.includedIn(state.rejection) {
		return false
	}
	acceptedBefore := tr.includedIn(state.acked) && state.acked.contains(names)
	return !acceptedBefore
}

// blockedPrefix starts the detail of a row whose proxy rejects the change of another release.
const blockedPrefix = "blocked by "

// explainDelay says why a stream has not accepted the release, or returns "" if the stream shows no reason.
func (tr *trackedRelease) explainDelay(s *Stream) string {
	if rejection := s.openRejection(); rejection != nil {
		text := fmt.Sprintf("it rejected %s %s: %s", rejection.Type, rejection.Version, rejection.public.Error)
		cause := tr.tracker.knownCause(s, s.state(rejection.Type))
		if cause != nil && cause != tr && cause.replacedBy == 0 {
			return fmt.Sprintf("%s%s, which was rejected and is still in place; %s", blockedPrefix, cause.Version, text)
		}
		return text
	}
	if s.holdReason != "" {
		return s.holdReason
	}

	for typ := range tr.plan.of(s.node.View()).Types {
		last := s.state(typ).last
		if last != noExchange && last.public.AckedAt == nil && !tr.includedIn(last) {
			return fmt.Sprintf("it has not answered %s %s", typ, last.Version)
		}
	}
	return ""
}
