package control

import (
	"context"
	"fmt"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// Rollback undoes a service's last traffic change, or the release that p.Of names.
func (t *Traffic) Rollback(ctx context.Context, caller api.Grant, p api.Rollback) (release.Release, error) {
	return t.releaser.submit(ctx, request{
		Options: p.Options,
		caller:  caller,
		intent:  digest("rollback", p.Service, p.Of),
		draft: func(current *head.Head) (*draft, error) {
			if p.Of != "" {
				return t.draftUndo(current, caller, p)
			}
			return draftRollback(current, caller, p.Target)
		},
	})
}

func draftRollback(current *head.Head, caller api.Grant, target api.Target) (*draft, error) {
	services, err := current.ResolveList(target.Service)
	if err != nil {
		return nil, err
	}
	for _, service := range services {
		if err := checkMayMove(current, caller, service, target.IfLive); err != nil {
			return nil, err
		}
		if current.Traffic[service].MovedIn == 0 && current.State().InMaintenance(service) {
			return nil, api.CannotRollBack.Errorf(`the traffic of %s has never moved; "controlplane maintenance off %[1]s" ends its maintenance`, service)
		}
		if current.Traffic[service].MovedIn == 0 {
			return nil, api.CannotRollBack.Errorf(
				"the traffic of %s has never moved, so there is nothing to go back to; to undo an apply, name it with --of", service)
		}
	}

	others := leftBehind(current, services)
	for _, service := range others {
		if err := checkMayMove(current, caller, service, ""); err != nil {
			return nil, err
		}
	}
	d, err := undoTraffic(current, current.State(), slices.Concat(services, others)...)
	if err == nil && len(others) > 0 {
		d.Warnings = append(d.Warnings, takenAlongWarning(others))
	}
	return d, err
}

// draftUndo undoes the release that p.Of names.
func (t *Traffic) draftUndo(current *head.Head, caller api.Grant, p api.Rollback) (*draft, error) {
	target, err := t.releaser.releases.find(p.Of, p.Service)
	if err != nil {
		return nil, err
	}

	named := spec.Spell(p.Service, slices.Concat(target.Services, target.MovedServices()))
	switch {
	case named != "" && !target.Concerns(named):
		return nil, api.BadRequest.Errorf("%s did not change the service %.200q", target.Version, p.Service)
	case target.Kind == release.Rollback:
		return nil, api.CannotRollBack.Errorf("%s is a rollback, and those are never rolled back; switch or apply instead", target.Version)
	case !target.Changed:
		return nil, api.CannotRollBack.Errorf("%s changed nothing, so there is nothing to undo", target.Version)
	case target.Kind == release.Apply:
		return t.draftUndoOfApply(current, caller, p, target)
	case target.Kind == release.Maintenance:
		return t.draftUndoOfMaintenance(current, caller, p, target)
	}
	return draftUndoOfMove(current, caller, p, target)
}

func (t *Traffic) draftUndoOfApply(current *head.Head, caller api.Grant, p api.Rollback, apply release.Release) (*draft, error) {
	if !caller.Has(api.Admin) {
		return nil, api.Forbidden.Errorf("%s is an apply, and undoing one needs the role admin", apply.Version)
	}
	if p.IfLive != "" {
		return nil, api.BadRequest.Errorf("%s is an apply, and if_live is about traffic; use if_generation", apply.Version)
	}

	origin, err := t.releaser.history.Origin(apply.Generation)
	if err != nil {
		return nil, fmt.Errorf("find what %s changed: %w", apply.Version, err)
	}
	if origin.Delta.First() {
		return nil, api.CannotRollBack.Errorf("%s is the first config, so there is nothing to go back to", apply.Version)
	}

	d, changedSince, err := t.configs.undo(current, apply, *origin.Delta)
	if len(changedSince) > 0 {
		return nil, api.CannotRollBack.Errorf("since %s, this has changed again: %s; apply the config that you want instead",
			apply.Version, spec.List(changedSince))
	}
	return d, err
}

func draftUndoOfMove(current *head.Head, caller api.Grant, p api.Rollback, target release.Release) (*draft, error) {
	var services []string
	for _, move := range target.Moves {
		if move.From == "" && len(target.Moves) > 1 {
			continue // The release found this service on its backend already.
		}
		if _, exists := current.Config.Services[move.Service]; exists {
			if err := checkMayMove(current, caller, move.Service, p.IfLive); err != nil {
				return nil, err
			}
		}

		traffic := current.Traffic[move.Service]
		if traffic.MovedIn != target.Generation && traffic.Undid != target.Generation {
			return nil, api.CannotRollBack.Errorf("the traffic of %s has moved since %s; switch to the backend that you want instead",
				move.Service, target.Version)
		}
		services = append(services, move.Service)
	}
	return undoTraffic(current, current.State(), services...)
}

// retreat is an automatic rollback of some services. It goes back past a backend that was never proven.
func retreat(current *head.Head, services []string) (*draft, error) {
	state := current.State()
	for _, service := range services {
		state = state.Retreat(service)
	}
	return undoTraffic(current, state, services...)
}

// undoTraffic reverts the last real traffic change of each service in a state. If that is undone already, it changes nothing.
func undoTraffic(current *head.Head, state spec.State, services ...string) (*draft, error) {
	for _, service := range services {
		if removed := state.RemovedPrevious(service); removed != "" {
			return nil, api.CannotRollBack.Errorf(
				"%s, which was live before, is no longer a backend of %s; apply a config that has it, or switch to another", removed, service)
		}
		state, _ = state.Rollback(service, current.NextGeneration())
	}

	d := trafficDraft(current, release.Rollback, state, services...)
	undid := uint64(0)
	for _, service := range services {
		undid = max(undid, state.Traffic[service].Undid)
	}
	d.RollbackOf = new(release.Version(undid))
	if left := state.MovedTogether(undid); d.Changed && len(left) > 0 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("%s also moved %s, which this rollback leaves where it is", *d.RollbackOf, spec.List(left)))
	}
	return d, nil
}
