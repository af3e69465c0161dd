package control

import (
	"fmt"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// Status returns the installation at a glance.
func (c *Controller) Status() (api.Status, error) {
	h := c.head.Load()
	status := api.Status{Freeze: h.Freeze, Proxies: c.census(h), Services: c.describe(h, spec.Names(h.Traffic)), Certificates: c.certificates(h)}
	if doubt := c.LeaseErr(); doubt != nil {
		status.Problem = fmt.Sprintf("%v. The proxies are served the last state, and nothing can change it", doubt)
	}
	if h.config == nil {
		return status, nil
	}
	latest, err := c.current(h.Generation)
	status.Latest = &latest
	return status, err
}

func (c *Controller) census(h *head) release.Census {
	return c.tracker.Census(h.versionsOf, func(string) string { return "" })[""]
}

// Services returns a page of the services.
func (c *Controller) Services(p api.Page) api.Services {
	h := c.head.Load()
	names, next := api.Cut(spec.Names(h.Traffic), p, func(name string) string { return name })
	return api.Services{Services: c.describe(h, names), Next: next}
}

// Service returns one service. The name may be empty where a switch's could be.
func (c *Controller) Service(name string) (api.Service, error) {
	h := c.head.Load()
	name, err := h.service(name)
	if err != nil {
		return api.Service{}, err
	}
	return c.describe(h, []string{name})[0], nil
}

func (c *Controller) describe(h *head, names []string) []api.Service {
	state, services := h.state(), make([]api.Service, len(names))
	for i, name := range names {
		traffic := h.Traffic[name]
		s := api.Service{Name: name, Live: state.Live(name), Idle: state.Idle(name), Weights: spec.Weights{}, Backends: c.backends(h, name)}
		for backend := range h.config.Services[name].Backends {
			s.Weights[backend] = traffic.In(spec.AnyGroup)[backend]
		}
		if s.Rollout = h.rollouts[name]; len(traffic.Groups()) > 0 {
			s.GroupWeights = map[string]spec.Weights{}
		}
		for _, group := range traffic.Groups() {
			s.GroupWeights[group] = traffic.In(group)
		}
		if state.RemovedPrevious(name) == "" {
			s.RollbackTo = traffic.Previous.Live()
		}
		s.RollbackProblem = c.rollbackProblem(h, name)
		if s.CanRollBack = s.RollbackProblem == ""; traffic.MovedIn > 0 {
			s.MovedIn = release.Version(traffic.MovedIn)
		}
		services[i] = s
	}
	return services
}
