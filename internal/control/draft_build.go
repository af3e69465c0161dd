package control

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

// build makes the draft's resources and the plan for proving them, and fills in its record.
func (d *draft) build(current *head.Head, req request) error {
	received := time.Now().UTC()
	config := d.next.Config
	if req.Wait == release.Verified && !slices.ContainsFunc(d.probed, config.Probes) {
		d.probed = spec.Names(config.Services) // The caller wants a real request, and none would be sent.
	}

	if d.origin.Delta != nil {
		d.origin.Probed = d.probed
	}

	services := slices.Concat(d.probed, d.Services)
	slices.Sort(services)
	services = slices.Compact(services)

	input := snapshot.Input{Prove: services, Advance: d.resend}
	d.plan.Min = config.Proxies.Min
	d.plan.Answered = req.answered
	if d.involvesWaves(current) {
		// A wave concerns its own group alone, and that may be smaller than the fleet's minimum.
		input.Spare = func(group string) bool { return d.Kind != release.Rollout || !d.rollouts[0].Covers(group) }
		d.plan.Min = 1
	}
	if err := d.next.Build(input); err != nil {
		return invalidConfig(err)
	}

	d.plan.Needs = map[string]release.Needs{}
	for view, types := range d.next.Set.Changes(current.Set, services) {
		d.plan.Needs[view] = release.Needs{
			Types: types, Probes: d.probesIn(view), Maintenance: d.Maintenance != nil, Filters: d.needsFilters(view, types),
		}
	}

	d.Warnings = append(d.Warnings, standInWarnings(d.next, d.probed)...)
	d.fillRecord(req, received)
	return nil
}

// needsFilters reports whether a new config may ask something new of the listeners' filters, and no admin will show them.
func (d *draft) needsFilters(view string, types map[snapshot.Type][]string) bool {
	_, changesRoutes := types[snapshot.RDS]
	isUnseen := !snapshot.IsClientView(view) && !d.next.Config.Proxies.ReadsAdmins()
	return d.Kind == release.Apply && changesRoutes && isUnseen && snapshot.HasFilterPolicies(d.next.Config, view)
}

// involvesWaves reports whether some proxy group has weights of its own, before or after a move.
func (d *draft) involvesWaves(current *head.Head) bool {
	return slices.ContainsFunc(d.Moves, func(move release.Move) bool {
		return len(current.Traffic[move.Service].Groups())+len(d.next.Traffic[move.Service].Groups()) > 0
	})
}

// probesIn returns the services to probe through the proxies of a view.
func (d *draft) probesIn(view string) []string {
	if snapshot.IsClientView(view) {
		return nil
	}
	config := d.next.Config
	listeners := config.ListenersOf(view)
	return slices.DeleteFunc(slices.Clone(d.probed), func(name string) bool {
		return !config.Probes(name) || !slices.ContainsFunc(listeners, config.Services[name].On)
	})
}

func (d *draft) fillRecord(req request, received time.Time) {
	d.ID = uuid.Must(uuid.NewV7()).String()
	d.Version = release.Version(d.Generation)
	d.Versions = d.versions()
	d.Status = release.Pending
	d.Actor = req.caller.Name
	d.Reason = req.Reason
	d.Forced = req.Force
	d.CreatedAt = received
	d.Deadline = received.Add(cmp.Or(time.Duration(req.Deadline), api.DefaultDeadline))

	d.OnFailure = cmp.Or(req.OnFailure, release.RollBack)
	if d.Kind == release.Rollback {
		d.OnFailure = release.Hold
	}
	if req.IdempotencyKey != "" {
		d.request = &history.Request{KeyDigest: req.keyDigest(), Generation: d.Generation, Intent: req.intent}
	}

	d.Stages = release.NewSteps(d.skippedStages()...)
	d.Pass(release.Received, received)
	d.Pass(release.Built, time.Now().UTC())
}

func (d *draft) skippedStages() []release.Stage {
	var skipped []release.Stage
	if !d.next.Config.Proxies.ReadsAdmins() {
		skipped = append(skipped, release.Active)
	}
	for _, needs := range d.plan.Needs {
		if len(needs.Types) > 0 && len(needs.Probes) > 0 {
			return skipped
		}
	}
	return append(skipped, release.Verified)
}

// versions returns those of the first Envoy view that the release concerns. Each proxy's own are in its row.
func (d *draft) versions() map[string]string {
	for _, view := range spec.Names(d.plan.Needs) {
		if len(d.plan.Needs[view].Types) > 0 && !snapshot.IsClientView(view) {
			return d.next.VersionsOf(view)
		}
	}
	return d.next.VersionsOf(spec.AnyGroup)
}

func invalidConfig(err error) error {
	problem := api.InvalidConfig.Errorf("%v", err)
	problem.Problems, _ = errors.AsType[spec.Problems](err)
	return problem
}
