package control

import (
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// Actions says what a caller may do now. It uses the checks of the calls themselves, and sends no request to a backend.
type Actions struct {
	head     func() *head.Head
	history  *history.History
	releases *Releases
	traffic  *Traffic
	rollouts *Rollouts
}

// AddToServices sets the actions of some services, and leaves each of their troubles only an action that is among those.
func (a *Actions) AddToServices(caller api.Grant, services []api.Service) {
	h := a.head()
	undoable := map[string]bool{} // By version.
	for i := range services {
		service := &services[i]
		service.Actions = a.ofService(h, caller, service.Name)
		for j, trouble := range service.Troubles {
			wanted := trouble.Action
			if wanted == nil || wanted.Of == "" {
				service.Troubles[j].Action = findAction(service.Actions, wanted)
				continue
			}

			if _, asked := undoable[wanted.Of]; !asked {
				undoable[wanted.Of] = a.mayUndo(h, caller, wanted.Of)
			}
			if !undoable[wanted.Of] {
				service.Troubles[j].Action = nil
			}
		}
	}
}

func findAction(allowed []api.Action, wanted *api.Action) *api.Action {
	for _, action := range allowed {
		if wanted != nil && action.Verb == wanted.Verb && action.Backend == wanted.Backend {
			return &action
		}
	}
	return nil
}

// OfRelease returns what a caller may do with a release.
func (a *Actions) OfRelease(caller api.Grant, reference, service string) (api.Actions, error) {
	found, err := a.releases.find(reference, service)
	actions := api.Actions{Actions: []api.Action{}}
	if err == nil && a.mayUndo(a.head(), caller, found.Version) {
		actions.Actions = append(actions.Actions, api.Action{Verb: api.VerbRollback, Of: found.Version})
	}
	return actions, err
}

// mayUndo reports whether the rollback of a release is allowed, and would change something.
func (a *Actions) mayUndo(h *head.Head, caller api.Grant, version string) bool {
	if !a.takesWrites() || !caller.Has(api.Releaser) || freezesRollbacks(h) {
		return false
	}
	d, err := a.traffic.draftUndo(h, caller, api.Rollback{Of: version})
	return err == nil && d.Changed
}

// allows is for an action that is about no service.
func (a *Actions) allows(caller api.Grant, action api.Action) bool {
	if action.Verb == api.VerbRollback {
		return a.mayUndo(a.head(), caller, action.Of)
	}
	return a.takesWrites() && caller.Has(api.Admin)
}

func (a *Actions) takesWrites() bool { return a.history.LeaseErr() == nil }

func freezesRollbacks(h *head.Head) bool { return h.Freeze != nil && !h.Freeze.AllowRollback }

func (a *Actions) ofService(h *head.Head, caller api.Grant, service string) []api.Action {
	if _, exists := h.Traffic[service]; !exists || !caller.MayMove(service) || !a.takesWrites() {
		return nil
	}

	actions := switchActions(h, caller, service)
	if open := h.Rollouts[service]; open != nil && open.Phase.Underway() {
		actions = append(actions, a.steeringActions(h, caller, *open)...)
	} else if rollback, allowed := a.rollbackAction(h, caller, service); allowed {
		actions = append(actions, rollback)
	}

	switch {
	case h.Freeze != nil || len(h.Config.Services[service].Backends) == 0:
	case h.State().InMaintenance(service):
		actions = append(actions, api.Action{Verb: api.VerbMaintenanceOff, Service: service})
	default:
		actions = append(actions, api.Action{Verb: api.VerbMaintenanceOn, Service: service})
	}
	return actions
}

func switchActions(h *head.Head, caller api.Grant, service string) []api.Action {
	if h.Freeze != nil || checkMovesWholeSets(h, []string{service}) != nil {
		return nil
	}
	var actions []api.Action
	for _, backend := range spec.Names(h.Config.Services[service].Backends) {
		if backend != h.State().Live(service) && checkMaySwitch(h, caller, service, backend) == nil {
			actions = append(actions, api.Action{Verb: api.VerbSwitch, Service: service, Backend: backend})
		}
	}
	return actions
}

// rollbackAction undoes the whole release that last moved a service if the caller can, and otherwise only this service's part.
func (a *Actions) rollbackAction(h *head.Head, caller api.Grant, service string) (action api.Action, allowed bool) {
	traffic := h.Traffic[service]
	if traffic.Previous == nil || h.State().RemovedPrevious(service) != "" || freezesRollbacks(h) {
		return api.Action{}, false
	}

	action = api.Action{Verb: api.VerbRollback, Service: service}
	mustStay := func(other string) bool {
		theirs := h.Traffic[other]
		movedSince := theirs.MovedIn != traffic.MovedIn && theirs.Undid != traffic.MovedIn
		return !caller.MayMove(other) || movedSince || h.State().RemovedPrevious(other) != ""
	}
	move, err := a.releases.index.entry(h, traffic.MovedIn)
	if err == nil && !slices.ContainsFunc(move.moved, mustStay) {
		action.Of = release.Version(traffic.MovedIn)
	}
	return action, true
}

// steeringActions leaves out the checks of the backends, which [Rollouts.Progress] makes for one rollout.
func (a *Actions) steeringActions(h *head.Head, caller api.Grant, r rollout.Rollout) []api.Action {
	if checkMayMoveAll(h, caller, r) != nil {
		return nil
	}

	var actions []api.Action
	for _, verb := range []Verb{Pause, Resume, Promote, Abort} {
		planned, err := a.rollouts.planSteering(h, r, rollout.Intervention{Verb: string(verb)})
		if err != nil || planned.changesNothing() || planned.checkApproval(h, caller) != nil {
			continue
		}

		frozen := h.Freeze != nil
		if verb == Abort {
			frozen = freezesRollbacks(h)
		}
		if planned.draft == nil || !frozen {
			actions = append(actions, api.Action{Verb: api.Verb(verb), Service: r.Service, Rollout: r.ID})
		}
	}
	return actions
}
