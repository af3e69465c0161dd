package control

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// Rollouts takes the operator's calls on rollouts. Between those, the [rolloutDriver] advances each rollout.
type Rollouts struct {
	releaser   *releaser
	fleet      *fleet.Fleet
	rolloutLog *RolloutLog
	log        *slog.Logger
}

// Start publishes the first step of a rollout. Of several services, it returns the rollout of the first by name.
func (ro *Rollouts) Start(ctx context.Context, caller api.Grant, p api.StartRollout) (rollout.Rollout, error) {
	asked := []any{p.Steps, p.Bake, p.PauseAt, p.Waves, p.Guard}
	if p.Shadow != 0 { // Otherwise the digest is the one that earlier versions have stored.
		asked = append(asked, p.Shadow)
	}
	plan, _ := json.Marshal(asked) // It holds only text and finite numbers.
	queryProblem := tryQueries(ctx, ro.releaser.writer.Head(), caller, p)

	var started []rollout.Rollout
	first, err := ro.releaser.submit(ctx, request{
		Options: api.Options{
			Deadline:       p.Deadline,
			OnFailure:      p.OnFailure,
			IfGeneration:   p.IfGeneration,
			Reason:         p.Reason,
			Force:          p.Force,
			DryRun:         p.DryRun,
			IdempotencyKey: p.IdempotencyKey,
		},
		caller: caller,
		intent: withRevision(digest("rollout", p.Service, p.Backend, string(plan)), p.Revision),
		draft: func(current *head.Head) (_ *draft, err error) {
			if started, err = ro.newSet(current, caller, p); err != nil {
				return nil, err
			}
			return stepDraft(current, started), queryProblem
		},
	})
	if err != nil {
		return rollout.Rollout{}, err
	}

	if p.DryRun {
		planned := started[0]
		planned.ID = ""
		planned.Set = ""
		planned.Releases = []string{}
		return planned.Enter(rollout.DryRun, "nothing was published"), nil
	}
	return ro.rolloutLog.Get(ctx, first.Rollout, api.GetRollout{AwaitPhase: p.AwaitPhase})
}

// newSet returns a rollout for each of the services, in order of service.
func (ro *Rollouts) newSet(current *head.Head, caller api.Grant, p api.StartRollout) ([]rollout.Rollout, error) {
	names, err := splitServices(current, p.Service)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)

	set := make([]rollout.Rollout, len(names))
	for i, name := range names {
		p.Service = name
		if set[i], err = ro.newRollout(current, caller, p); err != nil {
			return nil, err
		}
	}
	return set, joinRollouts(current, set)
}

func (ro *Rollouts) newRollout(current *head.Head, caller api.Grant, p api.StartRollout) (rollout.Rollout, error) {
	service, backend, err := resolveTarget(current, caller, p.Target, p.Backend)
	if err != nil {
		return rollout.Rollout{}, err
	}
	if err := checkRevisionParam(current, service, p.Revision); err != nil {
		return rollout.Rollout{}, err
	}
	plan, err := ro.newPlan(current, service, p)
	if err != nil {
		return rollout.Rollout{}, err
	}
	if problem := checkNoRollout(current, service); problem != nil {
		return rollout.Rollout{}, problem
	}
	if backend == current.State().Live(service) {
		return rollout.Rollout{}, api.Conflict.Errorf("%s is already live in %s, so there is nothing to roll out", backend, service)
	}

	r := rollout.Rollout{Kind: rollout.Gradual, Service: service, Backend: backend, Plan: plan, Actor: caller.Name, Note: p.Reason}
	if err := checkMayStart(current, caller, r); err != nil {
		return rollout.Rollout{}, err
	}
	return beginRollout(current, r, ro.fleet.Metrics), nil
}

func (ro *Rollouts) newPlan(current *head.Head, service string, p api.StartRollout) (rollout.Plan, error) {
	if p.Shadow > 0 {
		if current.Config.Services[service].Protocol == spec.GRPC {
			return rollout.Plan{}, api.BadRequest.Errorf("shadow: %s speaks gRPC, whose calls may be streams and are never copied", service)
		}
		p.Guard = cmp.Or(p.Guard, &spec.Guard{})
	}

	plan := rollout.Plan{
		Steps:    p.Steps,
		Shadow:   p.Shadow,
		Bake:     *cmp.Or(p.Bake, new(spec.Duration(rollout.DefaultBake))),
		PauseAt:  p.PauseAt,
		Waves:    p.Waves,
		Guard:    guardFor(current.Config, service, p.Guard),
		Deadline: cmp.Or(p.Deadline, spec.Duration(api.DefaultDeadline)),
		Hold:     p.OnFailure == release.Hold,
		Revision: valueOf(p.Revision),
		Force:    p.Force,
	}

	groups := map[string]bool{}
	for _, member := range ro.fleet.Roster.Serving(current, service) {
		groups[member.Group] = true
	}
	plan, err := plan.Complete(spec.Names(groups))
	if err != nil {
		return plan, api.BadRequest.Errorf("%v", err)
	}

	if why := ro.fleet.Metrics.WhyUnmeasurable(current, service); plan.Guard != nil && why != "" {
		return plan, api.BadRequest.Errorf("a guard needs figures, and %s", why)
	}
	return plan, nil
}

// guardFor lays the guard of a call over the service's own. It returns nil if there is neither.
func guardFor(config *spec.Config, service string, asked *spec.Guard) *spec.Guard {
	own := config.Services[service].Guard
	if asked == nil && own == nil {
		return nil
	}
	guard := cmp.Or(asked, new(spec.Guard)).Or(config.GuardDefaults(service))
	guard.Watch = 0 // Only a plain switch is watched.
	return &guard
}

// checkNoRollout fails if a service has a rollout that a new traffic change would cut across.
func checkNoRollout(current *head.Head, service string) *api.Problem {
	r := current.Rollouts[service]
	if r == nil || r.Kind != rollout.Gradual || !r.Phase.Underway() {
		return nil
	}
	return api.RolloutUnderway.Errorf(`%s is being rolled out in %s, now at %d%% and %s; "controlplane rollout promote" or "abort" ends that`,
		r.Backend, service, r.Weight, r.Phase)
}

// beginRollout returns a new rollout at its first step.
func beginRollout(current *head.Head, r rollout.Rollout, metrics *fleet.Metrics) rollout.Rollout {
	r.ID = uuid.Must(uuid.NewV7()).String()
	r.From = current.State().Live(r.Service)
	r.CreatedAt = time.Now().UTC()
	if r.Guard != nil {
		metrics.SampleRollout(current, r) // This starts the measuring. The sooner, the fewer requests it misses.
	}
	return r.Take(1)
}

// stepDraft is the release of the current step of a set of rollouts.
func stepDraft(current *head.Head, set []rollout.Rollout) *draft {
	state := current.State()
	var moves []release.Move
	var changes []string
	for _, r := range set {
		state = state.Shift(r.Service, r.From, r.Split(), current.NextGeneration())
		moves = append(moves, release.Move{Service: r.Service, From: r.From, To: r.Backend})
		changes = append(changes, describeStep(current.Config, r))
	}

	d := trafficDraft(current, release.Rollout, state, servicesOf(set)...)
	d.SetMoves(moves...)
	d.Changes = changes
	d.rollouts = slices.Clone(set)
	return d
}

func describeStep(config *spec.Config, r rollout.Rollout) string {
	if r.InShadow() {
		methods := strings.Join(config.Services[r.Service].CopiedMethods(), ", ")
		return fmt.Sprintf("service %s: send copies of %s requests to %s (%s)", r.Service, methods, r.Backend, r.Position())
	}
	return fmt.Sprintf("service %s: send %d%% of the traffic to %s (%s)", r.Service, r.Weight, r.Backend, r.Position())
}

// stepOptions are the options of each release that a rollout makes after its first.
func stepOptions(r rollout.Rollout) api.Options {
	options := api.Options{Deadline: r.Deadline, Force: r.Force, Reason: r.Note}
	if r.Hold {
		options.OnFailure = release.Hold
	}
	return options
}

// addWatch puts a service's guard on the draft of a plain switch.
func addWatch(current *head.Head, d *draft, service string, metrics *fleet.Metrics, caller api.Grant, options api.Options) {
	guard := current.Config.Services[service].Guard
	if guard == nil || !d.moves(service) || d.next.Traffic[service].Previous == nil {
		return
	}
	if options.OnFailure == release.Hold {
		d.Warnings = append(d.Warnings, "the guard of "+service+" does not watch this switch, because on_failure is hold")
		return
	}
	if why := metrics.WhyUnmeasurable(current, service); why != "" {
		d.Warnings = append(d.Warnings, "its guard cannot watch this switch: "+why)
		return
	}

	backend := d.next.State().Live(service)
	plan := rollout.Plan{
		Steps:    []int{100},
		Bake:     guard.Watch,
		Guard:    &guard.Guard,
		Deadline: cmp.Or(options.Deadline, spec.Duration(api.DefaultDeadline)),
	}
	watch := rollout.Rollout{Kind: rollout.Watch, Service: service, Backend: backend, Plan: plan, Actor: caller.Name, Note: options.Reason}
	d.rollouts = append(d.rollouts, beginRollout(current, watch, metrics))
	d.Changes = append(d.Changes, fmt.Sprintf("service %s: its guard watches %s for %s", service, backend, guard.Watch))
}
