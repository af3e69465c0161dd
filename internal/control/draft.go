package control

import (
	"fmt"
	"slices"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

// maxLines bounds the changes and the warnings that a release keeps.
const maxLines = 100

// draft is a release on its way to the store.
type draft struct {
	release.Release
	next    *head.Head // The state after the release.
	plan    release.Plan
	origin  history.Origin
	request *history.Request

	probed []string // The services that its evidence is about, in order.
	// resend names, by view, the types that get a new version whatever their content.
	resend   map[string][]snapshot.Type
	rollouts []rollout.Rollout // Those that the release carries out or begins: at most one for each service.
	cause    string            // For an automatic rollback: what went wrong.
}

func newDraft(current *head.Head, kind release.Kind, state spec.State) *draft {
	d := &draft{next: current.Copy()}
	d.Kind = kind
	d.Generation = current.NextGeneration()
	d.next.Generation = d.Generation
	d.next.Config = state.Config
	d.next.Traffic = state.Traffic
	markNewStore(current, d.next)
	return d
}

// trafficDraft is a release that sets the weights of some services to those in state.
func trafficDraft(current *head.Head, kind release.Kind, state spec.State, services ...string) *draft {
	d := newDraft(current, kind, state)
	d.probed = slices.Sorted(slices.Values(services))

	var moves []release.Move
	for _, service := range services {
		move := release.Move{Service: service, To: state.Live(service)}
		if d.moves(service) {
			d.Changed = true
			move.From = current.State().Live(service)
			if move.From == move.To { // The release ends a split.
				move.From = current.Traffic[service].Canary()
			}
			d.Changes = append(d.Changes, describeMove(move, current.Traffic[service]))
		}
		moves = append(moves, move)
	}
	d.SetMoves(moves...)

	for _, service := range d.probed {
		if d.moves(service) || !d.Changed { // A release replaces no earlier one for a service that it leaves where it is.
			d.plan.Subjects = append(d.plan.Subjects, release.TrafficSubject(service))
		}
	}
	return d
}

func describeMove(move release.Move, before spec.Traffic) string {
	if before.HasOnlyCopies(move.From) {
		return fmt.Sprintf("service %s: stop copying requests to %s; the traffic stays on %s", move.Service, move.From, move.To)
	}
	return fmt.Sprintf("service %s: move the traffic from %s to %s", move.Service, move.From, move.To)
}

// moves reports whether the release really changes a service's traffic.
func (d *draft) moves(service string) bool { return d.next.Traffic[service].MovedIn == d.Generation }

// configDraft is a release that sets the config to the one in state.
func configDraft(current *head.Head, kind release.Kind, state spec.State) *draft {
	delta := current.State().Compare(state.Config)
	d := newDraft(current, kind, state)
	d.Changed = !delta.Empty()
	d.Services = spec.Names(delta.Services)
	d.Changes = firstLines(delta.Describe())
	d.Warnings = firstLines(slices.Concat(snapshot.FilterWarnings(current.Config, state.Config), delta.Warnings(current.State(), state.Config)))
	d.origin.Delta = &delta
	d.plan.Subjects = delta.Subjects()
	if d.Changed {
		d.next.ConfigIn = d.Generation
	}

	d.probed = slices.Concat(delta.Touches(state), displacedProbes(current.Config, state.Config))
	slices.Sort(d.probed)
	d.probed = slices.Compact(d.probed)
	if len(delta.Services)+len(delta.Listeners) == 0 {
		d.probed = spec.Names(state.Config.Services) // Only settings have changed, and all services show that those work.
	}
	return d
}

// displacedProbes returns the services whose probe goes to another service after a change, and did not before.
func displacedProbes(before, after *spec.Config) []string {
	if before == nil {
		return nil
	}
	var displaced []string
	for _, listener := range after.Listeners {
		was := before.TakersOfProbes(listener)
		for name, taker := range after.TakersOfProbes(listener) {
			if taker != name && taker != was[name] && after.Probes(name) {
				displaced = append(displaced, name)
			}
		}
	}
	return displaced
}

func firstLines(lines []string) []string {
	if len(lines) <= maxLines {
		return lines
	}
	return append(lines[:maxLines], fmt.Sprintf("and %d more", len(lines)-maxLines))
}

func (d *draft) receipt() release.Receipt { return release.Receipt{Release: d.Release, Plan: &d.plan} }

// preview is the reply to a dry run.
func (d *draft) preview() release.Release {
	r := d.Release
	r.ID = ""
	r.Status = release.DryRun
	for i, step := range r.Stages {
		if step.State == release.StepPending {
			r.Stages[i].State = release.StepSkipped
		}
	}
	return r
}
