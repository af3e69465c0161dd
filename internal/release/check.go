package release

import (
	"context"
	"sync"
	"time"
)

// Check asks for the stages after the ACK, for one release on one proxy. What
// it reports is ignored once the proxy has reconnected or the release has ended.
type Check struct {
	// Context ends when no more evidence is wanted. That is not at the deadline, since late evidence counts too.
	Context    context.Context
	Generation uint64
	Proxy      Proxy
	Needs      Needs
	ReadAdmin  bool // Whether the stage "active" is enabled.
	// FailFrom is the earliest time at which bad answers should fail the release.
	FailFrom time.Time
	// Answered holds the traffic addresses that answered just before the release, as host:port.
	Answered []string
	// Shared is for what the checks of one release find out together.
	Shared *sync.Map

	release *trackedRelease
	cancel  context.CancelFunc
}

func (tr *trackedRelease) startCheck(row *Row) {
	n := tr.tracker.nodes[row.ID]
	if n == nil || tr.tracker.stopped {
		return
	}
	c := &Check{
		Generation: tr.Generation,
		Proxy:      n.Proxy,
		Needs:      tr.plan.of(row.View()),
		ReadAdmin:  tr.Step(Active).State != StepSkipped,
		Answered:   tr.plan.Answered,
		Shared:     &tr.shared,
		release:    tr,
	}
	if tr.plan.Patient {
		c.FailFrom = tr.Deadline
	}
	c.Context, c.cancel = context.WithCancel(context.Background())
	tr.checks[row.ID] = c
	go tr.tracker.check(c)
}

func (tr *trackedRelease) stopCheck(id string) {
	if c := tr.checks[id]; c != nil {
		c.cancel()
		delete(tr.checks, id)
	}
}

func (tr *trackedRelease) stopChecks() {
	for id := range tr.checks {
		tr.stopCheck(id)
	}
}

// Waiting records what was observed instead of the next stage, and what an operator can do about it.
func (c *Check) Waiting(detail, remedy string) { c.report(detail, remedy, func(*Row) {}) }

// Active records that the proxy's admin shows the release. Probes that passed before may have met the old config, so they no longer count.
func (c *Check) Active() {
	c.report("", "", func(row *Row) { row.Status, row.ActiveAt, row.VerifiedAt = RowActive, new(now()), nil })
}

// Verified records that each probe was answered as intended.
func (c *Check) Verified(detail string) {
	c.report(detail, "", func(row *Row) { row.Status, row.VerifiedAt = RowVerified, new(now()) })
}

// Failed records that the proxy keeps answering wrongly, or that its static listeners cannot do what the release asks. That fails the release.
func (c *Check) Failed(detail, remedy string) {
	c.report(detail, remedy, func(row *Row) { row.Status = RowFailed })
}

func (c *Check) report(detail, remedy string, change func(*Row)) {
	tr := c.release
	tr.tracker.mu.Lock()
	defer tr.tracker.mu.Unlock()
	if tr.checks[c.Proxy.ID] != c {
		return
	}
	row := tr.rows[c.Proxy.ID]
	after := *row
	change(&after)
	after.Detail = Scrub(detail)
	after.remedy = remedy
	if after.Status == row.Status && after.Detail == row.Detail {
		return
	}

	tr.edit(row, func() { *row = after })
	tr.judge()
	switch {
	case row.Status == RowFailed && row.hasStaticGap():
		tr.fail(Failed, Active, row.ID)
	case row.Status == RowFailed:
		tr.fail(Failed, Verified, row.ID)
	}
}
