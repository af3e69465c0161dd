package control

import (
	"fmt"
	"slices"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/rollout"
)

// joinRollouts makes a set of several new rollouts, which are in order of service. It fails if they could not stay in step.
func joinRollouts(current *head.Head, set []rollout.Rollout) error {
	if len(set) == 1 {
		return nil
	}

	services := servicesOf(set)
	if why := current.Config.WhyNotStickyTogether(services); why != "" {
		return api.Conflict.Errorf("a user could be on different sides of these services: %s", why)
	}
	for i, r := range set {
		if !slices.Equal(r.Waves, set[0].Waves) {
			return api.BadRequest.Errorf("waves: %s and %s are served by different groups; roll them out without waves, or one by one",
				set[0].Service, r.Service)
		}
		set[i].Together = services
		set[i].Set = set[0].ID
	}
	return nil
}

func servicesOf(set []rollout.Rollout) []string {
	services := make([]string, len(set))
	for i, r := range set {
		services[i] = r.Service
	}
	return services
}

// goingBackWith returns the services that the rollback of a set moves: its own, and for a watch the others that its switch moved.
func goingBackWith(current *head.Head, set []rollout.Rollout) []string {
	services := servicesOf(set)
	for _, other := range current.State().MovedTogether(current.Traffic[set[0].Service].MovedIn) {
		if !slices.Contains(services, other) {
			services = append(services, other)
		}
	}
	return services
}

// leftBehind returns the services that are being rolled out together with one of these, and are not among them.
func leftBehind(current *head.Head, services []string) []string {
	var others []string
	for _, service := range services {
		for _, r := range current.RolloutSet(service) {
			if r.Phase.Underway() && !slices.Contains(services, r.Service) && !slices.Contains(others, r.Service) {
				others = append(others, r.Service)
			}
		}
	}
	return others
}

// checkMovesWholeSets refuses a forced switch that would take some services out of a rollout of several.
func checkMovesWholeSets(current *head.Head, services []string) error {
	others := leftBehind(current, services)
	if len(others) == 0 {
		return nil
	}
	return api.RolloutUnderway.Errorf(`%s is being rolled out together with %s; switch %s, or end that with "controlplane rollout abort"`,
		strings.Join(services, ","), strings.Join(others, ","), strings.Join(slices.Concat(services, others), ","))
}

func takenAlongWarning(others []string) string {
	return fmt.Sprintf("this also rolls back %s, which is in the same rollout", strings.Join(others, ", "))
}
