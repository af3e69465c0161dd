package control

import (
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/spec"
)

// Details returns the rules of one service, and what governs its rollouts.
func (s *Status) Details(caller api.Grant, name string) (api.ServiceDetails, error) {
	h := s.head()
	name, err := h.ResolveService(name)
	if err != nil {
		return api.ServiceDetails{}, err
	}

	service := h.Config.Services[name]
	details := api.ServiceDetails{Name: name, Hosts: service.Hosts, Listeners: service.Listeners, Approvers: service.Approvers}
	for _, rule := range h.Config.Rules(name) {
		details.Rules = append(details.Rules, describeRule(rule))
	}

	if service.Guard != nil {
		details.Guard = &service.Guard.Guard
	}
	for _, check := range service.Checks() {
		details.Checks = append(details.Checks, check.Name)
	}
	if err := checkCanRollOut(h, caller, name); err != nil {
		details.RolloutProblem = err.Error()
	}
	return details, nil
}

func describeRule(rule *spec.Rule) api.Rule {
	described := api.Rule{Match: rule.Match.String(), Policies: rule.Policies}
	if rule.Route != spec.OwnMatch {
		described.Route = &rule.Route
	}
	if rule.ReachesBackend() {
		described.Timeout = rule.Timeout
		described.Retries = rule.Retries
	}
	return described
}

// checkCanRollOut fails if a rollout of a service would be refused, whatever its backend and its plan.
func checkCanRollOut(current *head.Head, caller api.Grant, service string) error {
	if _, err := current.ResolveSwitchable(service); err != nil {
		return err
	}
	if err := checkMayMove(current, caller, service, ""); err != nil {
		return err
	}
	if problem := checkNoRollout(current, service); problem != nil {
		return problem
	}
	if current.Freeze != nil {
		return frozenError(current.Freeze)
	}
	return nil
}
