package control

import (
	"slices"
	"strings"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// checkApprover fails if a service has approvers, and the caller is none of them. The action completes "only they may".
func checkApprover(current *head.Head, caller api.Grant, service, action string) error {
	approvers := current.Config.Services[service].Approvers
	isCaller := func(name string) bool { return strings.EqualFold(name, caller.Name) }
	switch {
	case len(approvers) == 0 || slices.ContainsFunc(approvers, isCaller):
		return nil
	case caller.Name == access.Anonymous.Name:
		return api.Forbidden.Errorf(`%s has the approvers %s, but this server has no tokens to tell callers apart; see "controlplane token create"`,
			service, spec.List(approvers))
	}
	return api.Forbidden.Errorf("%s is not among the approvers of %s (%s), and only they may %s", caller.Name, service, spec.List(approvers), action)
}

// checkMayStart lets a caller who is no approver start only a rollout that will wait for one.
func checkMayStart(current *head.Head, caller api.Grant, r rollout.Rollout) error {
	// A pause at 100% comes too late, unless other waves are still to come.
	comesInTime := func(weight int) bool { return weight < 100 || len(r.Waves) > 1 }
	if slices.ContainsFunc(r.PauseAt, comesInTime) {
		return nil
	}
	return checkApprover(current, caller, r.Service, "start a rollout that does not pause before 100%; add --pause-at")
}

// checkMayApprove checks a resume or a promotion.
func checkMayApprove(current *head.Head, caller api.Grant, r rollout.Rollout) error {
	if err := checkApprover(current, caller, r.Service, "resume or promote its rollouts"); err != nil {
		return err
	}
	return checkNotStarter(current, caller, r)
}

// checkMaySwitch checks a switch, forced or not.
func checkMaySwitch(current *head.Head, caller api.Grant, service, backend string) error {
	if err := checkApprover(current, caller, service, `switch it; use "controlplane rollout start" with --pause-at`); err != nil {
		return err
	}
	if open := current.Rollouts[service]; open != nil && open.Phase.Underway() && open.Backend == backend {
		return checkNotStarter(current, caller, *open) // The switch would be a promotion.
	}
	return nil
}

func checkNotStarter(current *head.Head, caller api.Grant, r rollout.Rollout) error {
	approvers := current.Config.Services[r.Service].Approvers
	if len(approvers) == 0 || r.Kind == rollout.Watch || !strings.EqualFold(r.Actor, caller.Name) {
		return nil
	}
	return api.Forbidden.Errorf("%s started this rollout, so another of the approvers of %s (%s) must let it go on",
		caller.Name, r.Service, spec.List(approvers))
}
