package discovery

import (
	"errors"
	"syscall"
	"time"
)

// A check that gets no answer does not show whether the instance or the server is at fault. So an instance of a backend
// that has traffic is kept in service when such checks make it unready. It leaves as soon as a later check of the backend
// gets an answer, because that shows that the server is not cut off. A kept instance never counts as ready.

// isUnanswered reports whether a check failed without any answer from the instance. See [Options.Check].
func isUnanswered(err error) bool {
	var failure interface{ Unanswered() bool }
	return errors.As(err, &failure) && failure.Unanswered()
}

// isOutOfFiles reports whether a check failed in the server itself, which says nothing about the instance.
func isOutOfFiles(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// keptInstance is an instance that stays in service although its checks get no answer.
type keptInstance struct {
	since time.Time
	// failedAt is when it failed the check that is held against it, or zero if none is.
	// An answer to any check that starts later takes the instance out of service.
	failedAt time.Time
}

// checkResult is one finished check.
type checkResult struct {
	startedAt time.Time
	err       error
}

func (p *pool) hasTraffic() bool {
	return p.catalog.HasTraffic != nil && p.catalog.HasTraffic(p.serviceName, p.backendName)
}

// cutOff reports whether instances are kept, and the latest check of every instance got no answer.
func (p *pool) cutOff() bool {
	if len(p.kept) == 0 {
		return false
	}
	for _, c := range p.checks {
		if c.readiness.answered || c.liveness.answered {
			return false
		}
	}
	return true
}

// recordReach takes note of whether a check of either kind got an answer.
func (p *pool) recordReach(state *healthState, result checkResult) {
	answered := !isUnanswered(result.err)
	switch {
	case answered && p.cutOff():
		p.forgiveOutage()
	case answered:
		p.dropFailedBefore(result.startedAt)
	case state.answered && len(p.kept) > 0:
		p.askForRecheck() // This instance cannot settle the question, so another must.
	}
	state.answered = answered
}

// forgiveOutage holds no failure so far against a kept instance. Otherwise the first instance to answer would get all the traffic.
func (p *pool) forgiveOutage() {
	p.reachedAgainAt = time.Now()
	for _, kept := range p.kept {
		kept.failedAt = time.Time{}
	}
}

// dropFailedBefore stops keeping the instances that had failed by a time at which the server could reach the backend.
func (p *pool) dropFailedBefore(reachedAt time.Time) {
	for c, kept := range p.kept {
		if !kept.failedAt.IsZero() && !reachedAt.Before(kept.failedAt) {
			p.stopKeeping(c)
		}
	}
}

// updateKept decides whether an instance is kept, after the result of its readiness check has been recorded.
func (p *pool) updateKept(c *check, wasUp bool, result checkResult) {
	answeredBadly := result.err != nil && !isUnanswered(result.err)
	if c.readiness.up || answeredBadly || !p.hasTraffic() {
		p.stopKeeping(c)
		return
	}
	if wasUp && p.active {
		p.kept[c] = &keptInstance{since: time.Now()}
	}

	kept := p.kept[c]
	if kept == nil {
		return
	}
	if result.err == nil {
		kept.failedAt = time.Time{} // It stays in service while it collects its successes.
		return
	}

	serversFault := isOutOfFiles(result.err) || result.startedAt.Before(p.reachedAgainAt)
	if !serversFault && kept.failedAt.IsZero() {
		kept.failedAt = time.Now()
		p.askForRecheck()
	}
}

func (p *pool) stopKeeping(c *check) {
	if p.kept[c] != nil {
		delete(p.kept, c)
		p.catalog.markDirty(p)
	}
}

// askForRecheck has one instance that answers checked at once, so that a dead instance is not kept for another interval.
func (p *pool) askForRecheck() {
	select {
	case p.recheck <- struct{}{}:
	default:
	}
}

// outage returns since when the server has been cut off from the backend, and the cause. Call it only if [pool.cutOff] is true.
func (p *pool) outage() (since time.Time, cause string) {
	for _, i := range p.listing.instances {
		c := p.checks[i.Address]
		kept := p.kept[c]
		if kept != nil && (since.IsZero() || kept.since.Before(since)) {
			since = kept.since
			cause = c.readiness.fault
		}
	}
	return since, "no health check gets an answer, so the instances that were ready last stay in service: " + cause
}
