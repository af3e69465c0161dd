// Package loop repeats work until a context ends.
package loop

import (
	"context"
	"log/slog"
	"time"
)

// Every calls do after each interval, until ctx ends.
func Every(ctx context.Context, interval time.Duration, do func()) {
	tick := time.Tick(interval)
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-tick:
			do()
		}
	}
}

// Until calls try until it returns true or ctx ends, and reports which. A short lag costs little more than
// itself, and a wait that has gone on for minutes costs little: see [Backoff].
func Until(ctx context.Context, try func() bool) bool {
	start := time.Now()
	for ctx.Err() == nil {
		if try() {
			return true
		}
		Sleep(ctx, Backoff(time.Since(start)))
	}
	return false
}

// Backoff returns the pause before the next try: a quarter of the time spent so far, up to a second.
// After five minutes it is ten seconds.
func Backoff(spent time.Duration) time.Duration {
	if spent > 5*time.Minute {
		return 10 * time.Second
	}
	return min(time.Millisecond+spent/4, time.Second)
}

// Sleep returns after a pause, or once ctx has ended.
func Sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
}

// ErrorLogger returns a function that logs the errors of a loop, each once while it lasts.
// The function is not safe for concurrent use.
func ErrorLogger(log *slog.Logger, what string) func(error) {
	last := ""
	return func(err error) {
		if err == nil {
			last = ""
			return
		}
		if err.Error() != last {
			last = err.Error()
			log.Error(what+"; this is tried again until it works", "error", err)
		}
	}
}
