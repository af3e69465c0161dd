package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

// releaseFlags adds the flags of every command that makes releases.
func releaseFlags(cmd *cobra.Command, o *api.Options) {
	flags := cmd.Flags()
	flags.DurationVar((*time.Duration)(&o.Deadline), "deadline", api.DefaultDeadline,
		"how long the proxies have to prove a release; after that it is marked timed_out, and stays published")
	flags.StringVar((*string)(&o.OnFailure), "on-failure", string(release.RollBack),
		"the `POLICY` after a NACK or failed probes: rollback undoes the release, hold leaves it in place")
	flags.StringVar(&o.IfGeneration, "if-generation", "", "refuse unless the newest release is this `VERSION`, like v7")
	flags.StringVar(&o.Reason, "reason", "", "`TEXT` to keep in the history")
	flags.BoolVar(&o.Force, "force", false,
		"skip the probes before the release, and continue even if the backend is not ready, has too few instances "+
			"or (in a rollback) was redeployed; this does not override a freeze")
	flags.BoolVar(&o.DryRun, "dry-run", false, "show what would change, and change nothing")
	flags.StringVar(&o.IdempotencyKey, "idempotency-key", "",
		"a second run with the same `KEY` follows the first run's release, and makes no new one (default: a random key)")
}

// publishing makes a command one that makes a release and waits for its proof.
// publish makes the call. It may be called again, with the same idempotency key.
func publishing(cmd *cobra.Command, publish func(session, api.Options) (release.Release, error)) *cobra.Command {
	var o api.Options
	flags := cmd.Flags()
	flags.StringVar((*string)(&o.Wait), "wait", "",
		"the `STAGE` to wait for: acked, active, verified or drained (default: the last of the first three that the config enables)")
	noWait := flags.Bool("no-wait", false, "return as soon as the release is stored and published, without any proof")
	timeout := flags.Duration("timeout", api.DefaultTimeout,
		"how long this command waits; 0 means do not wait. The release continues either way")
	releaseFlags(cmd, &o)
	flags.BoolVar(&o.SkipUnchanged, "skip-unchanged", false, "make no release when nothing would change")
	cmd.MarkFlagsMutuallyExclusive("wait", "no-wait")

	return remote(cmd, func(s session) error {
		o.IdempotencyKey = cmp.Or(o.IdempotencyKey, uuid.NewString())
		stage := cmp.Or(o.Wait, api.LastStage)
		if *noWait {
			stage = ""
		}
		return s.follow(stage, *timeout, func(waiting api.Waiting) (release.Release, error) {
			o.Waiting = waiting
			return publish(s, o)
		})
	})
}

// follow waits for a release, and shows how the release ended.
func (s session) follow(stage release.Stage, timeout time.Duration, publish func(api.Waiting) (release.Release, error)) error {
	var waiting progress
	r, err := s.client.FollowRelease(s.ctx, stage, timeout, publish, waiting.release)
	waiting.clear()
	if err == nil {
		return s.show(r, func() {
			s.receipt(r)
			// A stored drain may be out of date, so only a wait that has just seen it says this.
			if strings.EqualFold(string(stage), string(release.Drained)) && r.Status != release.DryRun {
				s.linef("  drained: the old backend may be stopped")
			}
		})
	}

	problem, isProblem := errors.AsType[*api.Problem](err)
	wasPublished := isProblem && problem.Release != nil
	if wasPublished && !s.asJSON {
		s.showFailedRelease(r)
	}
	return err
}

// showFailedRelease prints what it can. It drops its own errors, because the release's error matters more.
func (s session) showFailedRelease(r release.Release) {
	var rows []release.Row
	if r.Counts.Targets > 1 { // With one proxy, the release's error says it all.
		rows, _ = s.rows(r.ID)
	}
	_ = s.show(nil, func() {
		s.receipt(r)
		s.proxies(r, rows)
	})
}

func (p *progress) release(r release.Release) {
	text := stageCounts(r)
	if r.Status.Succeeded() {
		text = r.Hint // Only the drain is still missing.
	}
	p.draw(printable(fmt.Sprintf("%s %s: %s", r.Version, r.Status, text)))
}
