package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

// FollowRelease makes a release and waits for its stage, through lost connections and restarts of the server.
// publish makes the release with the given wait, and must be safe to repeat. progress gets each state before the last.
func (c *Client) FollowRelease(
	ctx context.Context, stage release.Stage, timeout time.Duration,
	publish func(api.Waiting) (release.Release, error), progress func(release.Release),
) (release.Release, error) {
	var last release.Release // It has no ID until a reply has named the release.
	next := func(waiting api.Waiting) (release.Release, error) {
		if last.ID == "" {
			return publish(waiting)
		}
		return c.Release(ctx, last.ID, api.GetRelease{Waiting: waiting})
	}

	deadline := time.Now().Add(timeout)
	for try := 0; ; try++ {
		reply, err := next(api.Waiting{Wait: stage, Timeout: timeLeft(deadline, pollWait)})
		if err == nil {
			return keepFirstReply(reply, last), nil
		}

		problem, isProblem := errors.AsType[*api.Problem](err)
		outOfTime := time.Now().After(deadline)
		switch {
		case isProblem && problem.Release != nil:
			last = keepFirstReply(*problem.Release, last)
			problem.Release = &last
			recovering := last.Recovery != nil && last.Recovery.State == release.Recovering
			settled := problem.Code != api.WaitRanOut && !recovering
			if settled || outOfTime {
				return last, err
			}
			progress(last)
		case last.ID == "" && neverStarted(err, try > 0):
			return last, err
		case !isTemporary(err) || ctx.Err() != nil || outOfTime:
			return last, unknownOutcome(last, err)
		default:
			time.Sleep(retryPause)
		}
	}
}

// keepFirstReply copies the fields that only the first reply has right, because they say what this call changed.
func keepFirstReply(r, first release.Release) release.Release {
	if first.ID == "" {
		return r
	}
	r.Changed = first.Changed
	r.Changes = first.Changes
	r.Warnings = first.Warnings
	r.SetMoves(first.Moves...)
	return r
}

func unknownOutcome(last release.Release, cause error) error {
	switch {
	case last.ID == "":
		return fmt.Errorf(`%w: %s; "controlplane releases" shows whether it was published`, ErrUnknown, cause.Error())
	case errors.Is(cause, context.Canceled):
		return fmt.Errorf(`%w: %s goes on without this command; see "controlplane explain %[2]s"`, ErrUnknown, last.Version)
	default:
		return fmt.Errorf(`%w: %s was published, and then: %s; see "controlplane explain %[2]s"`, ErrUnknown, last.Version, cause.Error())
	}
}
