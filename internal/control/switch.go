package control

import (
	"context"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
)

// Traffic moves a service's traffic in one step.
type Traffic struct {
	releaser *releaser
	tracker  *release.Tracker
	metrics  *fleet.Metrics
	configs  *Configs
}

// Switch sends all of a service's traffic to one backend.
func (t *Traffic) Switch(ctx context.Context, caller api.Grant, p api.Switch) (release.Release, error) {
	return t.releaser.submit(ctx, request{
		Options: p.Options,
		caller:  caller,
		intent:  digest("switch", p.Service, p.Backend),
		draft:   func(current *head.Head) (*draft, error) { return t.draftSwitch(current, caller, p) },
	})
}

func (t *Traffic) draftSwitch(current *head.Head, caller api.Grant, p api.Switch) (*draft, error) {
	service, backend, err := resolveTarget(current, caller, p.Target, p.Backend)
	if err != nil {
		return nil, err
	}
	if problem := checkNoRollout(current, service); problem != nil && !p.Force {
		problem.Detail += ", and so does a switch with --force"
		return nil, problem
	}

	state, changed := current.State().Switch(service, backend, current.NextGeneration())

	// If this switch fails, its rollback must not return to a side that was left before it was proven.
	leaving := current.Traffic[service]
	if changed && leaving.Split == nil && slices.Contains(t.tracker.Unproven(), leaving.MovedIn) {
		lastGood := current.State().Retreat(service).Traffic[service].Previous
		state = state.WithFallback(service, lastGood)
	}

	d := trafficDraft(current, release.Switch, state, service, changed)
	addWatch(current, d, t.metrics, caller, p.Options)
	return d, nil
}

// resolveTarget returns the service and the backend that a caller wants traffic on, and checks that it may move that.
func resolveTarget(current *head.Head, caller api.Grant, target api.Target, backendName string) (service, backend string, err error) {
	if config := current.Config; config != nil && target.Service == "" {
		_, namesService := config.Services[backendName]
		needsService := len(config.Services) > 1 && config.DefaultService == ""
		if namesService && needsService { // "switch shop" lacks the backend, not the service.
			target.Service, backendName = backendName, ""
		}
	}

	if service, err = current.ResolveSwitchable(target.Service); err != nil {
		return "", "", err
	}
	if backend, err = current.ResolveBackend(service, "backend", backendName); err != nil {
		return "", "", err
	}
	return service, backend, checkMayMove(current, caller, service, target.IfLive)
}

// checkMayMove checks the caller's token, and its if_live.
func checkMayMove(current *head.Head, caller api.Grant, service, ifLive string) error {
	if !caller.MayMove(service) {
		return api.Forbidden.Errorf("the token %s may not release %s; ask an admin for one that may", caller.Name, service)
	}
	if ifLive == "" {
		return nil
	}

	expected, err := current.ResolveBackend(service, "if_live", ifLive)
	if err != nil {
		return err
	}
	if live := current.State().Live(service); live != expected {
		return api.Stale.Errorf("%s is live in %s, not %s; look at what has changed, and try again", live, service, expected)
	}
	return nil
}
