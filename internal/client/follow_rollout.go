package client

import (
	"context"
	"fmt"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/rollout"
)

// maxOutage is how long a server may be away before FollowRollout gives up.
const maxOutage = 2 * time.Minute

// FollowRollout calls first, which returns a rollout and must be safe to repeat. It then reads that rollout, through restarts
// of the server, until the rollout has ended or isEnough returns true. With a timeout of 0 it waits for as long as that takes.
func (c *Client) FollowRollout(
	ctx context.Context, first func() (rollout.Rollout, error), timeout time.Duration, isEnough func(rollout.Rollout) bool,
) (rollout.Rollout, error) {
	var last rollout.Rollout // It has no ID until a reply has named the rollout.
	next := func() (rollout.Rollout, error) {
		if last.ID == "" {
			return first()
		}
		return c.Rollout(ctx, last.ID, api.GetRollout{})
	}

	start := time.Now()
	lastReplyAt := start
	for try := 0; ; try++ {
		reply, err := next()
		outOfTime := timeout > 0 && time.Since(start) > timeout
		switch {
		case err == nil:
			if isEnough(reply) || reply.Phase.Final() || outOfTime {
				return reply, nil
			}
			last = reply
			lastReplyAt = time.Now()
		case last.ID == "" && neverStarted(err, try > 0):
			return last, err
		case ctx.Err() != nil:
			const advice = `"controlplane rollout status" follows it, and "abort" rolls it back`
			return last, fmt.Errorf("%w: a rollout goes on without this command; %s", ErrUnknown, advice)
		case !isTemporary(err) || outOfTime || time.Since(lastReplyAt) > maxOutage:
			return last, fmt.Errorf(`%w: %s; see "controlplane rollout status"`, ErrUnknown, err.Error())
		}
		time.Sleep(retryPause)
	}
}
