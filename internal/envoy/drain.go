package envoy

import (
	"context"
	"time"

	"example.com/controlplane/internal/loop"
)

const (
	drainInterval = 25 * time.Millisecond
	// quietPeriod is how long open connections must have had no request before they count as idle.
	// A client that is using its connection sends another request in that time, and the reply tells it to close.
	quietPeriod = 500 * time.Millisecond
)

// drain closes Envoy's listeners, and waits for its open requests, for at most DrainTimeout.
// Envoy does neither on SIGTERM.
func (p *proxy) drain() {
	ctx, cancel := p.process.whileRunning(context.Background())
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, p.DrainTimeout)
	defer cancel()
	go func() {
		select {
		case <-p.Hurry:
			cancel()
		case <-ctx.Done():
		}
	}()

	var err error
	closed := loop.Until(ctx, func() bool {
		err = p.admin.closeListeners(ctx)
		return err == nil
	})
	if !closed {
		if err != nil && !p.process.hasEnded() {
			p.Log.Warn("Envoy could not be drained", "error", err)
		}
		return
	}

	if left, idle := p.awaitIdle(ctx); !idle && left.open() > 0 {
		p.Log.Warn("the wait is over, and what is still open is cut off", "requests", left.requests, "connections", left.connections)
	}
}

// awaitIdle reports whether Envoy came to have nothing open before ctx ended. It also returns the last load that it saw.
func (p *proxy) awaitIdle(ctx context.Context) (last load, idle bool) {
	busyAt := time.Now()
	logged := false
	for ; ctx.Err() == nil; loop.Sleep(ctx, drainInterval) {
		now, err := p.admin.load(ctx)
		if err != nil {
			continue // An admin that does not answer says nothing of the requests.
		}
		if now.open() > 0 || now.started != last.started {
			busyAt = time.Now()
		}
		last = now

		if now.open() == 0 && (now.connections == 0 || time.Since(busyAt) >= quietPeriod) {
			return last, true
		}
		if now.open() > 0 && !logged {
			logged = true
			p.Log.Info("waiting for open requests", "requests", now.requests, "connections", now.connections, "limit", p.DrainTimeout)
		}
	}
	return last, false
}
