package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/client"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

func rolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rollout",
		Short:   "Move traffic in steps, and roll back automatically if a guard fails",
		GroupID: Traffic,
		Args:    cobra.NoArgs,
		Long: `Move traffic to a backend in steps, such as 5%, 25% and then 100%.

A guard is a set of limits for the new backend's errors and latency, which the proxies measure.
If the backend breaks a limit, the server rolls the traffic back.`,
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(
		startCommand(),
		rolloutStatusCommand(),
		listRolloutsCommand(),
		steerCommand(client.Pause, "Stop a rollout at its current step; its guard keeps watching", rollout.Paused),
		steerCommand(client.Resume, "Continue a paused rollout, and follow it to its end", rollout.Done),
		steerCommand(client.Promote, "Skip the remaining steps and waves, and wait for the proof", rollout.Done),
		steerCommand(client.Abort, "Roll a rollout back, and wait for the proof", rollout.RolledBack),
	)
	return cmd
}

func rolloutStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [SERVICE|ID]",
		Short: "Follow a rollout to its end",
		Args:  cobra.MaximumNArgs(1),
		Long: `Show the progress of a rollout until it ends. The default is the latest rollout.
To see its state and return at once, add --no-wait.`,
		Example: `  controlplane rollout status shop
  controlplane rollout status shop --no-wait`,
	}

	return following(cmd, rollout.Done, func(s session) (rollout.Rollout, error) {
		id, service := s.rolloutArg()
		return s.client.Rollout(s.ctx, id, api.GetRollout{Service: service})
	})
}

func startCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start [SERVICE[,SERVICE...]] BACKEND",
		Short: "Start a rollout, and follow it to its end",
		Args:  cobra.RangeArgs(1, 2),
		Long: `Start a rollout, and show its progress until it ends.
The server runs the rollout, so it continues if you stop this command. "controlplane rollout abort" rolls it back.`,
		Example: "  controlplane rollout start green --guard\n" +
			"  controlplane rollout start green --shadow 2m --pause-at 0\n" +
			"  controlplane rollout start shop green --steps 5,25 --bake 2m --max-p99 500ms --waves canary",
	}
	var p api.StartRollout
	revision := revisionFlag(cmd)
	ifLive := ifLiveFlag(cmd)
	flags := cmd.Flags()
	flags.IntSliceVar(&p.Steps, "steps", rollout.DefaultSteps,
		"the new backend's `SHARES` of the traffic, in percent and rising; the last step is always 100")
	bake := flags.Duration("bake", rollout.DefaultBake, "how long to watch each step, after its proof, before the next step starts")
	flags.DurationVar((*time.Duration)(&p.Shadow), "shadow", 0,
		"before the first step, mirror GET and HEAD requests to the backend for this long; implies --guard")
	flags.IntSliceVar(&p.PauseAt, "pause-at", nil,
		"pause after these `STEPS`, given in percent, until \"rollout resume\"; 0 means after --shadow")
	flags.StringSliceVar(&p.Waves, "waves", nil, "run the steps in these proxy `GROUPS`, one group after another; all other groups come last")
	readGuard := guardFlags(cmd)
	var o api.Options
	releaseFlags(cmd, &o)

	randomKey := uuid.NewString() // Every try must use the same key.
	return following(cmd, rollout.Done, func(s session) (rollout.Rollout, error) {
		guard, err := readGuard()
		if err != nil {
			return rollout.Rollout{}, err
		}

		p.Service, p.Backend = s.serviceAndBackend()
		p.IfLive = *ifLive
		p.Revision = revision()
		p.Bake = new(spec.Duration(*bake))
		p.Guard = guard
		p.Deadline = o.Deadline
		p.OnFailure = o.OnFailure
		p.IfGeneration = o.IfGeneration
		p.Reason = o.Reason
		p.Force = o.Force
		p.DryRun = o.DryRun
		p.IdempotencyKey = cmp.Or(o.IdempotencyKey, randomKey)
		return s.client.StartRollout(s.ctx, p)
	})
}

// guardFlags adds the flags of a guard. The function that it returns reads them, and gives nil if none is set.
func guardFlags(cmd *cobra.Command) func() (*spec.Guard, error) {
	var guard spec.Guard
	flags := cmd.Flags()
	guarded := flags.Bool("guard", false, "use a guard even if the service's config has none; each flag that sets a limit implies this")
	rate := flags.String("max-error-rate", "", "the `SHARE` of requests that may fail, like 0.01 or 1% (default: the service's, or 1%)")
	increase := flags.String("max-4xx-increase", "",
		"by what `SHARE` the rate of 4xx may exceed the old backend's, like 5%, or off (default: the service's; 5% in edition 2)")
	flags.DurationVar((*time.Duration)(&guard.MaxP99), "max-p99", 0, "the time that 99% of requests must finish in")
	flags.IntVar(&guard.MinRequests, "min-requests", 0, "how many requests a step must see to pass (default: the service's, or 100)")
	flags.DurationVar((*time.Duration)(&guard.HangAfter), "hang-after", 0,
		"a request fails if it has no response headers after this time (default: the service's, or 10s)")

	return func() (*spec.Guard, error) {
		if *rate != "" {
			maxErrorRate, err := spec.ParseRate(*rate)
			if err != nil {
				return nil, api.BadRequest.Errorf("--max-error-rate: %v", err)
			}
			guard.MaxErrorRate = maxErrorRate
		}
		if *increase != "" {
			max4xxIncrease, err := spec.ParseIncrease(*increase)
			if err != nil {
				return nil, api.BadRequest.Errorf("--max-4xx-increase: %v", err)
			}
			guard.Max4xxIncrease = max4xxIncrease
		}
		if !*guarded && guard == (spec.Guard{}) {
			return nil, nil
		}
		return &guard, nil
	}
}

func steerCommand(verb client.Verb, short string, goal rollout.Phase) *cobra.Command {
	var p api.SteerRollout
	cmd := &cobra.Command{
		Use:     string(verb) + " [SERVICE|ID]",
		Short:   short,
		Example: "  controlplane rollout " + string(verb) + " shop",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.Flags().StringVar(&p.Reason, "reason", "", "`TEXT` to keep in the history")
	if goal != rollout.Paused {
		cmd.Flags().BoolVar(&p.Force, "force", false,
			"continue even if the backend that gets the traffic is not ready or has too few instances")
	}

	return following(cmd, goal, func(s session) (rollout.Rollout, error) {
		id, service := s.rolloutArg()
		p.Service = service
		return s.client.SteerRollout(s.ctx, id, verb, p)
	})
}

// rolloutArg reads an argument that is a rollout's id, or the service whose latest rollout is meant.
func (s session) rolloutArg() (id, service string) {
	if parsed, err := uuid.Parse(s.arg()); err == nil {
		return parsed.String(), ""
	}
	return client.Latest, s.arg()
}

// following makes a command one that follows a rollout, and succeeds once the rollout is in the goal's phase.
// firstCall returns the rollout to follow. It may be called again.
func following(cmd *cobra.Command, goal rollout.Phase, firstCall func(session) (rollout.Rollout, error)) *cobra.Command {
	flags := cmd.Flags()
	wait := string(goal)
	noWait := flags.Bool("no-wait", false, "show the rollout and return at once")
	timeout := flags.Duration("timeout", 0, "how long this command waits; here 0, the default, means no limit. To not wait, use --no-wait")
	if goal == rollout.Done {
		flags.StringVar(&wait, "wait", wait, "the `PHASE` to wait for: paused or done")
		cmd.MarkFlagsMutuallyExclusive("wait", "no-wait")
	}

	return remote(cmd, func(s session) error {
		wanted := rollout.Phase(strings.ToLower(wait))
		if wanted != goal && wanted != rollout.Paused {
			return api.BadRequest.Errorf("--wait: %.100q is unknown; valid: paused, done", wait)
		}

		reached := func(r rollout.Rollout) bool {
			return *noWait || r.Phase == wanted || r.Phase == goal || r.Phase == rollout.DryRun
		}
		first := func() (rollout.Rollout, error) { return firstCall(s) }
		return s.followRollout(first, *timeout, reached)
	})
}

// followRollout waits until reached returns true or the rollout ends, and shows the rollout.
func (s session) followRollout(first func() (rollout.Rollout, error), timeout time.Duration, reached func(rollout.Rollout) bool) error {
	var waiting progress
	r, err := s.client.FollowRollout(s.ctx, first, timeout, func(r rollout.Rollout) bool {
		if !reached(r) && !r.Phase.Final() {
			waiting.rollout(r)
		}
		return reached(r)
	})
	waiting.clear()
	if err != nil {
		return err
	}

	if reached(r) {
		return s.show(r, func() {
			s.rollout(r)
			s.steering(r)
		})
	}
	if !s.asJSON {
		unexplained := r // The error gives the reason, and says where the traffic is.
		unexplained.Reason = ""
		unexplained.Traffic = ""
		_ = s.show(nil, func() { s.rollout(unexplained) })
	}
	return api.Unreached(r)
}

func listRolloutsCommand() *cobra.Command {
	var p api.ListRollouts
	cmd := &cobra.Command{
		Use:     "list [SERVICE]",
		Short:   "List the rollouts, newest first",
		Args:    cobra.MaximumNArgs(1),
		Example: "  controlplane rollout list shop",
	}
	cmd.Flags().IntVar(&p.Limit, "limit", 20, "the most rollouts to list")
	cmd.Flags().StringVar(&p.Next, "before", "", "list those older than the rollout with this `ID`")

	return remote(cmd, func(s session) error {
		p.Service = s.arg()
		page, err := s.client.Rollouts(s.ctx, p)
		if err != nil {
			return err
		}

		return s.show(page, func() {
			table(s.output, "ID KIND SERVICE BACKEND PHASE ACTOR CREATED", page.Rollouts, func(r rollout.Rollout) []string {
				return []string{r.ID, string(r.Kind), r.Service, r.Backend, string(r.Phase), r.Actor, formatTime(r.CreatedAt)}
			})
			if page.Next != "" {
				s.linef("There are older ones: add --before %s.", page.Next)
			}
		})
	})
}
