package admin

import "example.com/controlplane/internal/api"

func (l *Leader) getRolloutProgress(c call, p api.OneService) (api.RolloutProgress, error) {
	return l.controller.Rollouts.Progress(c.caller, c.pathValue("rollout"), p.Service)
}

func (l *Leader) getServiceDetails(c call, _ none) (api.ServiceDetails, error) {
	return l.controller.Status.Details(c.caller, c.pathValue("name"))
}
