package e2e

import (
	"slices"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/release"
)

// The claims that the truth can contradict, each with its promise.
const (
	trialClaim    = `2, in the claim "passed its trial"`
	verifiedClaim = `2, in the claim "verified"`
	drainedClaim  = `2, in the claim "drained"`
	rollBackClaim = `2, in the claim "can roll back"`
	noUserIsTest  = "9, no user is the test"
)

// audit holds what was said about the service "shop" against what happened.
type audit struct {
	verdict
	truth    *truth
	said     *testimony
	switches []storedSwitch // Oldest first.
}

// storedSwitch is a release of "shop". It was committed before the next release of any service was created.
type storedSwitch struct {
	release.Release
	committedBy time.Time
}

// judged counts a check's work: the claims that were made, and the answers at a time when the claim was false.
type judged struct{ claims, traps int }

func (j *judged) count(isClaim, isTrap bool) {
	if isClaim {
		j.claims++
	}
	if isTrap {
		j.traps++
	}
}

func (v verdict) checkClaims(tr *truth, said *testimony, calls []call, stored ledger) {
	a := audit{verdict: v, truth: tr, said: said}
	for i, r := range stored.releases {
		if r.Kind != release.Switch || r.Service != "shop" {
			continue
		}
		s := storedSwitch{r, forever}
		if i+1 < len(stored.releases) {
			s.committedBy = stored.releases[i+1].CreatedAt
		}
		a.switches = append(a.switches, s)
	}

	a.report("passed its trial", a.checkTrials())
	a.report("verified", a.checkVerified())
	a.report("drained", a.checkDrains())
	a.report("can roll back", a.checkWayBacks())
	a.checkFailures()
	untested := a.checkNoUserIsTheTest(calls, stored)
	v.t.Logf("%d switches to a broken side that had no users; %d failed requests were traced to their cause", untested, len(said.failures))
	assert.Positive(v.t, untested, "SEED=%d: promise %s had nothing to judge", v.seed, noUserIsTest)
}

func (a audit) report(claim string, j judged) {
	a.t.Logf("%q: claimed %d times, and asked for %d times while false", claim, j.claims, j.traps)
	assert.True(a.t, j.claims > 0 && j.traps > 0, "SEED=%d: the check of %q had nothing to judge", a.seed, claim)
}

func (a audit) checkTrials() (j judged) {
	trials := slices.Clone(a.said.trials)
	for _, s := range a.switches {
		trials = append(trials, s.Trials...)
	}

	for _, trial := range trials {
		during := span{trial.At, trial.At.Add(time.Duration(trial.Millis+1) * time.Millisecond)}
		broken := a.truth.brokenThroughout(trial.Backend, during)
		passed := trial.Outcome == release.TrialPassed
		j.count(passed, broken != nil && trial.Outcome != release.NotTried)
		a.expect(!passed || broken == nil, trialClaim, "%s passed its trial %s, but %s", trial.Backend, during, broken)
	}
	return j
}

// checkVerified goes by the stored history, which has the late proofs too, and by the replies.
func (a audit) checkVerified() (j judged) {
	check := func(r release.Release, until time.Time) (verified, isBroken bool) {
		broken := a.truth.brokenThroughout(r.Backend, span{r.CreatedAt, until})
		verified = r.Step(release.Verified).State == release.StepPassed
		a.expect(!verified || broken == nil, verifiedClaim, "%s to %s was made at %s and verified by %s, but %s",
			r.Version, r.Backend, clock(r.CreatedAt), clock(until), broken)
		return verified, broken != nil
	}

	for _, s := range a.switches {
		if at := s.Step(release.Verified).At; at != nil {
			verified, _ := check(s.Release, *at)
			j.count(verified, false)
		}
	}
	for _, receipt := range a.said.receipts {
		verified, isBroken := check(receipt.Release, receipt.seen)
		j.count(false, isBroken && (verified || receipt.Status == release.Failed))
	}
	return j
}

// cleared returns the time for which a drain vouches: until a switch may have sent users back. It can be empty.
// Such a switch may be from before the drain, if its caller gave up on it. The switch with the id "except" does not count.
func (a audit) cleared(drain drainClaim, except string) span {
	for _, s := range a.switches {
		if s.Backend == drain.side && s.ID != except && s.committedBy.After(drain.asked.from) {
			return span{drain.asked.to, s.CreatedAt}
		}
	}
	return span{drain.asked.to, forever}
}

// clearedThroughout returns a drain which vouches that the side has no users for all of a span.
func (a audit) clearedThroughout(side string, during span) (drainClaim, bool) {
	for _, drain := range a.said.drains {
		if drain.side == side && a.cleared(drain, "").covers(during) {
			return drain, true
		}
	}
	return drainClaim{}, false
}

func (a audit) checkDrains() (j judged) {
	for _, drain := range a.said.drains {
		j.count(true, a.truth.userAt(drain.side, drain.asked) != nil)
		user := a.truth.userAt(drain.side, a.cleared(drain, ""))
		a.expect(user == nil, drainedClaim, "%s was drained at %s, but %s", drain.side, clock(drain.asked.to), user)
	}
	return j
}

// checkFailures finds the cause of each failed request. The only excuse is a broken instance on a side that may have users.
func (a audit) checkFailures() {
	for _, failure := range a.said.failures {
		excuse := a.truth.findBreakage(func(b *breakage) bool { return a.excuses(b, failure) })
		if excuse != nil {
			continue
		}

		stop := a.truth.findBreakage(func(b *breakage) bool { return b.defect == stopped && b.possibly.overlaps(failure.sent) })
		if stop != nil {
			a.expect(false, drainedClaim, "%s was drained, and so %s; then %s", stop.instance.side, stop, failure)
		} else {
			a.expect(false, noLostRequest, "%s", failure)
		}
	}
}

func (a audit) excuses(b *breakage, failure failedRequest) bool {
	if !b.possibly.overlaps(failure.sent) {
		return false
	}
	both := failure.sent
	if b.possibly.from.After(both.from) {
		both.from = b.possibly.from
	}
	if b.possibly.to.Before(both.to) {
		both.to = b.possibly.to
	}
	_, isCleared := a.clearedThroughout(b.instance.side, both)
	return !isCleared
}

func (a audit) checkWayBacks() (j judged) {
	for _, claim := range a.said.wayBacks {
		broken := a.truth.brokenThroughout(claim.side, span{claim.asked.from.Add(-maxCheckAge), claim.asked.to})
		j.count(claim.can, broken != nil)
		a.expect(!claim.can || broken == nil, rollBackClaim, "%s was called a checked way back at %s, but %s", claim.side, clock(claim.asked.from), broken)
	}
	return j
}

// checkNoUserIsTheTest looks at each switch to a drained side that was broken throughout the call, and counts them.
// That side must get no user until another switch goes there, unless the release says that it was not tried.
func (a audit) checkNoUserIsTheTest(calls []call, stored ledger) (count int) {
	for _, c := range calls {
		if !c.shop {
			continue
		}
		r := stored.byReason[c.reason]
		during := span{c.start, c.end}
		if r.CreatedAt.After(c.end) { // Its caller had given up.
			during.to = r.CreatedAt
		}

		broken := a.truth.brokenThroughout(c.backend, during)
		drain, isCleared := a.clearedThroughout(c.backend, span{c.start, c.start})
		saysNotTried := len(r.Trials) > 0 && r.Trials[0].Outcome == release.NotTried
		if broken == nil || !isCleared || saysNotTried {
			continue
		}

		count++
		user := a.truth.userAt(c.backend, span{c.start, a.cleared(drain, r.ID).to})
		a.expect(user == nil, noUserIsTest, "%s switched to %s %s, while %s; then %s", c.reason, c.backend, during, broken, user)
	}
	return count
}
