package control

import (
	"context"
	"fmt"
	"sync"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// Status describes the installation and its services.
type Status struct {
	head         func() *head.Head
	history      *history.History
	tracker      *release.Tracker
	fleet        *fleet.Fleet
	releases     *Releases
	certificates *Certificates
}

// checkedPerStatus is how many services, those that moved last, have their way back and their builds checked by a call for the status.
const checkedPerStatus = 10

// Get returns the installation at a glance.
func (s *Status) Get(ctx context.Context) (api.Status, error) {
	h := s.head()
	s.refresh(ctx, h, fleet.LastMoved(h, checkedPerStatus), fleet.LastMovedWithBuilds(h, checkedPerStatus))

	h = s.head()
	status := api.Status{
		Freeze:       h.Freeze,
		Proxies:      s.fleet.Roster.Census(h),
		Strays:       s.fleet.Strays.List(h),
		Services:     s.describeAll(h, spec.Names(h.Traffic)),
		Certificates: s.certificates.List(h),
		FileProblems: s.certificates.FileProblems(h),
	}
	if err := s.history.LeaseErr(); err != nil {
		status.Problem = fmt.Sprintf("%v. The proxies are served the last state, and nothing can change it", err)
	}
	if h.Config == nil {
		return status, nil
	}

	latest, err := s.releases.upToDate(h.Generation)
	status.Latest = &latest
	return status, err
}

// refresh checks the way back of some services, and the builds of some.
func (s *Status) refresh(ctx context.Context, h *head.Head, waysBack, builds []string) {
	var checking sync.WaitGroup
	checking.Go(func() { s.fleet.Builds.Refresh(ctx, h, builds...) })
	s.fleet.WayBack.Refresh(ctx, h, waysBack...)
	checking.Wait()
}

// Services returns a page of the services.
func (s *Status) Services(p api.Page) api.Services {
	h := s.head()
	names, next := api.Cut(spec.Names(h.Traffic), p, func(name string) string { return name })
	return api.Services{Services: s.describeAll(h, names), Next: next}
}

// Service returns one service. The name may be left out where a switch's could be.
func (s *Status) Service(ctx context.Context, p api.GetService) (api.Service, error) {
	h := s.head()
	name, err := h.ResolveService(p.Service)
	if err != nil {
		return api.Service{}, err
	}
	if !p.SkipCheck {
		s.refresh(ctx, h, []string{name}, []string{name})
	}
	return s.describeAll(h, []string{name})[0], nil
}

func (s *Status) describeAll(h *head.Head, names []string) []api.Service {
	services := make([]api.Service, len(names))
	lag := s.fleetLag(h)
	verdicts := s.verdicts(h, names)
	for i, name := range names {
		services[i] = s.describe(h, name, lag)
		services[i].Troubles = s.troublesOf(h, services[i], verdicts)
	}
	return services
}

func (s *Status) describe(h *head.Head, name string, lag fleetLag) api.Service {
	state, traffic := h.State(), h.Traffic[name]
	service := api.Service{
		Name:        name,
		Live:        state.Live(name),
		LiveProblem: whyLiveIsUncertain(h, name, lag),
		Idle:        state.Idle(name),
		IdleProblem: whyNotIdle(h, name, lag),
		Weights:     spec.Weights{},
		Shadow:      traffic.Shadow(),
		Rollout:     h.Rollouts[name],
		Backends:    s.fleet.Gate.Backends(h, name),
	}
	service.Maintenance, service.MaintenanceProblem = s.maintenanceOf(h, name, lag)
	if traffic.MovedIn > 0 {
		service.MovedIn = release.Version(traffic.MovedIn)
	}

	for backend := range service.Backends {
		service.Weights[backend] = traffic.In(spec.AnyGroup)[backend]
	}
	if groups := traffic.Groups(); len(groups) > 0 {
		service.GroupWeights = map[string]spec.Weights{}
		for _, group := range groups {
			service.GroupWeights[group] = traffic.In(group)
		}
	}

	if state.RemovedPrevious(name) == "" {
		service.RollbackTo = traffic.Previous.Live()
	}
	service.RollbackProblem, service.RollbackChecked = s.fleet.WayBack.Status(h, name)
	if service.RollbackProblem == "" && lag.anyHeld {
		service.RollbackProblem = "some proxies are held with another store's config, and would not get a rollback"
	}
	service.CanRollBack = service.RollbackProblem == ""
	return service
}
