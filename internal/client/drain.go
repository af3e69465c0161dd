package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/controlplane/internal/api"
)

// AwaitDrain waits for a drain, through restarts of the server. progress gets each state before the last.
func (c *Client) AwaitDrain(
	ctx context.Context, service string, p api.AwaitDrain, timeout time.Duration, progress func(api.Drain),
) (api.Drain, error) {
	deadline := time.Now().Add(timeout)
	for {
		p.Timeout = timeLeft(deadline, 2*pollWait)
		drain, err := call[api.Drain](ctx, c, get(pathOf("services", service, "drain"), p))

		problem, isProblem := errors.AsType[*api.Problem](err)
		stillDraining := isProblem && problem.Code == api.WaitRanOut && problem.Drain != nil
		outOfTime := ctx.Err() != nil || time.Now().After(deadline)
		switch {
		case isTemporary(err) && outOfTime:
			return drain, fmt.Errorf("%w: %s", ErrUnknown, err.Error())
		case isTemporary(err):
			time.Sleep(retryPause)
		case stillDraining && !outOfTime:
			// Keep asking about the same backends. After a rollback, the default would be the other side.
			p.Backends = problem.Drain.Backends
			progress(*problem.Drain)
		default:
			return drain, err
		}
	}
}
