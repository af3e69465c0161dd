package control

import (
	"cmp"
	"fmt"

	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
)

// linkRollouts adds to a release's change what the release means for rollouts:
// it may carry out a step of one, and it may interrupt the open one of a service that it moves.
func linkRollouts(c *change, db *history.History) error {
	d := c.release
	for _, service := range d.MovedServices() {
		if !d.interrupts(c.next, service) {
			continue
		}

		interrupted, err := interrupt(*c.next.Rollouts[service], d, db)
		if err != nil {
			return err
		}
		if interrupted.Phase.Final() {
			c.setRollout(interrupted.Overtaken(d.Version, d.next.Traffic[service]))
		} else {
			d.rollouts = append(d.rollouts, interrupted) // The release is its rollback.
		}
	}

	for _, r := range d.rollouts {
		d.Rollout = cmp.Or(d.Rollout, r.ID)
		made := r.Made(d.Version)
		c.setRollout(made.Locate(d.next.Traffic[made.Service], rollout.Unproven, ""))
	}
	return nil
}

// interrupt returns a rollout after a traffic change that the rollout did not decide on.
func interrupt(r rollout.Rollout, d *draft, db *history.History) (rollout.Rollout, error) {
	isRollback := d.next.Traffic[r.Service].Undid != 0
	switch {
	case r.Phase == rollout.RollingBack:
		rollback, err := lastRelease(r, db)
		if err != nil {
			return r, err
		}
		if rollback.Status.Succeeded() {
			return r.Enter(rollout.RolledBack, "%s", r.Reason), nil
		}
		return r.Enter(rollout.Failed, "%s; %s replaced its rollback before that was proven", r.Reason, d.Version), nil
	case isRollback && d.cause != "":
		return r.Enter(rollout.RollingBack, "%s", d.cause), nil
	case isRollback:
		r = r.Record(rollout.Intervention{At: d.CreatedAt, Verb: string(Abort), Actor: d.Actor, Reason: d.Reason})
		return r.Enter(rollout.RollingBack, "%s", withReason(d.Actor+" aborted it", d.Reason)), nil
	case r.Kind == rollout.Watch:
		return r.Enter(rollout.Done, "%s moved the traffic on before the watch was over", d.Version), nil
	}
	ended := fmt.Sprintf("%s ended it with %s, a forced switch to %s", d.Actor, d.Version, d.Backend)
	return r.Enter(rollout.Failed, "%s", withReason(ended, d.Reason)), nil
}

// lastRelease returns a rollout's newest release, as it is stored.
func lastRelease(r rollout.Rollout, db *history.History) (release.Release, error) {
	generation, _ := release.ParseVersion(r.Release())
	return db.Release(generation)
}

func withReason(what, reason string) string {
	if reason == "" {
		return what
	}
	return what + ": " + reason
}
