package control

import (
	"context"
	"slices"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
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
		revision: valueOf(p.Revision),
		Options:  p.Options,
		caller:   caller,
		intent:   withRevision(digest("switch", p.Service, p.Backend), p.Revision),
		draft:    func(current *head.Head) (*draft, error) { return t.draftSwitch(current, caller, p) },
	})
}

func (t *Traffic) draftSwitch(current *head.Head, caller api.Grant, p api.Switch) (*draft, error) {
	names, err := splitServices(current, p.Service)
	if err != nil {
		return nil, err
	}

	state := current.State()
	var services []string
	for _, name := range names {
		service, backend, err := resolveTarget(current, caller, api.Target{Service: name, IfLive: p.IfLive}, p.Backend)
		if err != nil {
			return nil, err
		}
		if err := checkMaySwitch(current, caller, service, backend); err != nil {
			return nil, err
		}
		if err := checkRevisionParam(current, service, p.Revision); err != nil {
			return nil, err
		}
		if problem := checkNoRollout(current, service); problem != nil && !p.Force {
			problem.Detail += ", and so does a switch with --force"
			return nil, problem
		}
		state = t.switchIn(state, service, backend, current.NextGeneration())
		services = append(services, service)
	}
	if err := checkMovesWholeSets(current, services); err != nil {
		return nil, err
	}

	d := trafficDraft(current, release.Switch, state, services...)
	for _, service := range services {
		addWatch(current, d, service, t.metrics, caller, p.Options)
	}
	return d, nil
}

// switchIn returns a state with one more service switched.
func (t *Traffic) switchIn(before spec.State, service, backend string, generation uint64) spec.State {
	state, changed := before.Switch(service, backend, generation)

	// If this switch fails, its rollback must not return to a side that was left before it was proven.
	leaving := before.Traffic[service]
	if changed && leaving.Split == nil && slices.Contains(t.tracker.Unproven(), leaving.MovedIn) {
		lastGood := before.Retreat(service).Traffic[service].Previous
		state = state.WithFallback(service, lastGood)
	}
	return state
}

// splitServices resolves a list of services. It leaves a single name, which may be empty, to [resolveTarget].
func splitServices(current *head.Head, list string) ([]string, error) {
	if !strings.Contains(list, ",") {
		return []string{list}, nil
	}
	return current.ResolveList(list)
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
