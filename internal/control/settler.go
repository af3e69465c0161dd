package control

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"example.com/controlplane/internal/loop"
)

const (
	// tickInterval paces what depends on time. No stage waits for it.
	tickInterval = 250 * time.Millisecond
	// The chores go over the whole fleet, and would slow a release by a third. So they
	// wait until no evidence has come for quietTime, but no longer than maxChoreDelay.
	quietTime     = 50 * time.Millisecond
	maxChoreDelay = 2 * time.Second
)

// settler is the loop that acts on the tracker's findings: it recovers from failures, and saves evidence.
type settler struct {
	writer   *writer
	evidence *Evidence
	recovery *recovery
	chores   *chores
	log      *slog.Logger
}

// run ends with ctx. What fails is tried again at a later tick.
func (s *settler) run(ctx context.Context) {
	tracker := s.writer.tracker
	logError := loop.ErrorLogger(s.log, "cannot store")
	tick := time.Tick(tickInterval)
	lastChores := time.Now()
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-tracker.Wake():
		case now := <-tick:
			if config := s.writer.Head().Config; config != nil {
				tracker.Tick(time.Duration(config.Proxies.LostAfter))
			}
			busy := time.Since(tracker.LastEvent()) < quietTime
			if busy && now.Sub(lastChores) < maxChoreDelay {
				continue
			}
			lastChores = now
			err = s.chores.do()
		}

		for _, failed := range tracker.Failures() {
			err = errors.Join(err, s.recovery.handleFailure(failed))
		}
		logError(errors.Join(err, s.evidence.Save()))
	}
}
