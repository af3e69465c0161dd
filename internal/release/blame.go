package release

import (
	"fmt"
	"slices"
)

// blame finds the release that a NACK rejects. Services share resources and
// proxies skip versions, so the suspects are all the unsettled releases that
// changed the type since the proxy's last ACK. One of them is rejected; its
// rollback then shows whether the others were at fault too.
func (t *Tracker) blame(s *Stream, f *flow, wasMixed bool) {
	if t.knownCause(s, f) != nil {
		return
	}
	var suspect *trackedRelease
	for _, tr := range t.releases {
		row := tr.rows[s.node.ID]
		switch {
		case !tr.Status.Unsettled() || row == nil || !row.Target || row.acked() || !tr.mayHaveCaused(s, f):
		case f.rejection.Retiring && (wasMixed || tr.Kind == Rollback):
			// The bad cluster is on its way out. What follows its removal decides.
		case suspect == nil || tr.Kind == Apply && suspect.Kind != Apply:
			suspect = tr
		}
	}
	if suspect != nil {
		row := suspect.rows[s.node.ID]
		suspect.edit(row, func() { suspect.read(row, s.node) })
		suspect.judge()
		suspect.fail(Rejected, Acked, s.node.ID)
	}
}

// knownCause returns a release that accounts for a NACK already: it was
// rejected, or has been replaced, and the NACKed version still contains it.
func (t *Tracker) knownCause(s *Stream, f *flow) *trackedRelease {
	i := slices.IndexFunc(t.releases, func(tr *trackedRelease) bool {
		return tr.Changed && (tr.Status == Rejected || tr.until != 0) && tr.mayHaveCaused(s, f)
	})
	if i < 0 {
		return nil
	}
	return t.releases[i]
}

func (tr *trackedRelease) mayHaveCaused(s *Stream, f *flow) bool {
	names, changed := tr.plan.of(s.node.View()).Types[f.rejection.Type]
	return changed && tr.carries(f.rejection) && (!tr.carries(f.acked) || !f.acked.holds(names))
}

// obstacle says what keeps a stream from taking the release, as far as the stream shows.
func (tr *trackedRelease) obstacle(s *Stream) string {
	if rejection := s.mixed(); rejection != nil {
		text := fmt.Sprintf("it rejected %s %s: %s", rejection.Type, rejection.Version, rejection.public.Error)
		if cause := tr.tracker.knownCause(s, s.flow(rejection.Type)); cause != nil && cause != tr && cause.until == 0 {
			return fmt.Sprintf("blocked by %s, which was rejected and is still in place; %s", cause.Version, text)
		}
		return text
	}
	if s.waiting != "" {
		return s.waiting
	}
	for typ := range tr.plan.of(s.node.View()).Types {
		if f := s.flow(typ); f.last != never && f.last.public.AckedAt == nil && !tr.carries(f.last) {
			return fmt.Sprintf("it has not answered %s %s", typ, f.last.Version)
		}
	}
	return ""
}
