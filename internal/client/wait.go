package client

import (
	"context"
	"errors"
	"net/http"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

const (
	// pollWait is how long one call of a longer wait stays open. It is short, so that progress shows and a dead connection is noticed.
	pollWait = 500 * time.Millisecond
	// retryPause is the time between two tries.
	retryPause = 250 * time.Millisecond
)

// timeLeft returns the parameter "timeout" for a call that must end by the deadline, and take at most the limit.
func timeLeft(deadline time.Time, limit time.Duration) *spec.Duration {
	left := min(time.Until(deadline), limit)
	return new(spec.Duration(max(0, left)))
}

// callUntil repeats a call that waits, through lost connections and restarts of the server, until the timeout.
// newRequest gets the time for which the next call should wait.
func callUntil[R any](ctx context.Context, c *Client, timeout time.Duration, newRequest func(wait *spec.Duration) request) (R, error) {
	const replyMargin = 2 * time.Second
	deadline := time.Now().Add(timeout)
	for {
		wait := max(time.Millisecond, min(time.Until(deadline), replyTimeout/2))
		attempt, cancel := context.WithTimeout(ctx, wait+replyMargin)
		reply, err := call[R](attempt, c, newRequest(new(spec.Duration(wait))))
		cancel()

		problem, isProblem := errors.AsType[*api.Problem](err)
		refused := isProblem && problem.Code != api.WaitRanOut && problem.Status != http.StatusServiceUnavailable
		outOfTime := ctx.Err() != nil || time.Until(deadline) < pollWait
		if err == nil || refused || outOfTime {
			return reply, err
		}
		time.Sleep(retryPause)
	}
}
