package admin

import (
	"strconv"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	"example.com/controlplane/internal/doctor"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/routing"
	"example.com/controlplane/internal/spec"
)

func (l *Leader) switchTraffic(c call, p api.Switch) (release.Release, error) {
	return l.controller.Traffic.Switch(c.Context(), c.caller, p)
}

func (l *Leader) rollback(c call, p api.Rollback) (release.Release, error) {
	return l.controller.Traffic.Rollback(c.Context(), c.caller, p)
}

func (l *Leader) startRollout(c call, p api.StartRollout) (rollout.Rollout, error) {
	return l.controller.Rollouts.Start(c.Context(), c.caller, p)
}

func (l *Leader) listRollouts(_ call, p api.ListRollouts) (api.Rollouts, error) {
	return l.controller.RolloutLog.List(p)
}

func (l *Leader) getRollout(c call, p api.GetRollout) (rollout.Rollout, error) {
	return l.controller.RolloutLog.Get(c.Context(), c.pathValue("rollout"), p)
}

func (l *Leader) getSeries(c call, p api.OneService) (rollout.Series, error) {
	return l.controller.RolloutLog.Series(c.pathValue("rollout"), p.Service)
}

func (l *Leader) pauseRollout(c call, p api.SteerRollout) (rollout.Rollout, error) {
	return l.controller.Rollouts.Steer(c.Context(), c.caller, c.pathValue("rollout"), control.Pause, p)
}

func (l *Leader) resumeRollout(c call, p api.SteerRollout) (rollout.Rollout, error) {
	return l.controller.Rollouts.Steer(c.Context(), c.caller, c.pathValue("rollout"), control.Resume, p)
}

func (l *Leader) promoteRollout(c call, p api.SteerRollout) (rollout.Rollout, error) {
	return l.controller.Rollouts.Steer(c.Context(), c.caller, c.pathValue("rollout"), control.Promote, p)
}

func (l *Leader) abortRollout(c call, p api.SteerRollout) (rollout.Rollout, error) {
	return l.controller.Rollouts.Steer(c.Context(), c.caller, c.pathValue("rollout"), control.Abort, p)
}

func (l *Leader) awaitDrain(c call, p api.AwaitDrain) (api.Drain, error) {
	return l.controller.Releases.AwaitDrain(c.Context(), c.pathValue("name"), p)
}

func (l *Leader) measureTraffic(c call, p api.MeasureTraffic) (api.Traffic, error) {
	return l.controller.Fleet.Metrics.Traffic(c.Context(), c.pathValue("name"), p)
}

func (l *Leader) getConfig(_ call, _ none) (*spec.Config, error) {
	return l.controller.Configs.Get()
}

func (l *Leader) explainRoute(_ call, p api.Route) (api.Routing, error) {
	h := l.controller.Head()
	if h.Config == nil {
		return api.Routing{}, head.ErrNoConfig()
	}
	return routing.Explain(h.State(), p)
}

func (l *Leader) applyConfig(c call, p api.Apply) (release.Release, error) {
	return l.controller.Configs.Apply(c.Context(), c.caller, p)
}

func (l *Leader) diffConfig(_ call, p api.File) (api.ConfigDiff, error) {
	return l.controller.Configs.Diff(p)
}

func (l *Leader) listReleases(_ call, p api.ListReleases) (api.Releases, error) {
	return l.controller.Releases.List(p)
}

func (l *Leader) getRelease(c call, p api.GetRelease) (release.Release, error) {
	return l.controller.Releases.Get(c.Context(), c.pathValue("release"), p)
}

func (l *Leader) listRows(c call, p api.ListRows) (api.Rows, error) {
	return l.controller.Releases.Rows(c.pathValue("release"), p)
}

func (l *Leader) getProgress(c call, p api.OneService) (release.Progress, error) {
	return l.controller.Releases.Progress(c.pathValue("release"), p.Service)
}

func (l *Leader) listReleaseActions(c call, p api.OneService) (api.Actions, error) {
	return l.controller.Actions.OfRelease(c.caller, c.pathValue("release"), p.Service)
}

func (l *Leader) checkup(c call, _ none) (api.Checkup, error) {
	process := doctor.Process{Replicas: l.options.Process.Replicas(), Certificates: l.options.Certificates()}
	return doctor.Check(c.Context(), l.controller, process), nil
}

func (l *Leader) getStatus(c call, _ none) (api.Status, error) {
	status, err := l.controller.Status.Get(c.Context())
	status.Version = l.options.Version
	for _, own := range l.options.Certificates() {
		if own.Problem != "" {
			status.Certificates = append(status.Certificates, own)
		}
	}
	l.controller.Troubles.AddTo(&status, c.caller)
	return status, err
}

func (l *Leader) listServices(c call, p api.Page) (api.Services, error) {
	page := l.controller.Status.Services(p)
	l.controller.Actions.AddToServices(c.caller, page.Services)
	return page, nil
}

func (l *Leader) getService(c call, p api.GetService) (api.Service, error) {
	service, err := l.controller.Status.Service(c.Context(), p)
	services := []api.Service{service}
	l.controller.Actions.AddToServices(c.caller, services)
	return services[0], err
}

func (l *Leader) listEndpoints(c call, p api.ListEndpoints) (api.Endpoints, error) {
	return l.controller.Fleet.Instances.List(c.Context(), c.pathValue("name"), p)
}

func (l *Leader) awaitInstance(c call, p api.AwaitInstance) (api.Done, error) {
	return l.controller.Registry.AwaitInstance(c.Context(), c.pathValue("address"), p)
}

func (l *Leader) register(c call, p api.Register) (api.Registered, error) {
	registry := strings.ToLower(c.pathValue("name"))
	return l.controller.Registry.Register(c.Context(), c.caller, registry, c.pathValue("instance"), p)
}

func (l *Leader) deregister(c call, p api.AwaitAck) (api.Registered, error) {
	registry := strings.ToLower(c.pathValue("name"))
	return l.controller.Registry.Deregister(c.Context(), c.caller, registry, c.pathValue("instance"), p)
}

func (l *Leader) listNodes(_ call, p api.ListNodes) (api.Nodes, error) {
	return l.controller.Proxies.List(p), nil
}

func (l *Leader) getNode(c call, _ none) (release.Node, error) {
	return l.controller.Proxies.Get(c.pathValue("id"))
}

func (l *Leader) diffNode(c call, _ none) (api.NodeDiff, error) {
	return l.controller.Fleet.Roster.Diff(c.Context(), c.pathValue("id"))
}

func (l *Leader) forgetNode(c call, _ none) (api.Done, error) {
	err := l.controller.Evidence.ForgetProxy(c.caller, c.pathValue("id"))
	return api.Done{Status: "forgotten"}, err
}

func (l *Leader) retireNode(c call, _ none) (api.Done, error) {
	left, err := l.controller.Evidence.RetireProxy(c.caller, c.pathValue("id"))
	if !left {
		return api.Done{Status: "retiring"}, err
	}
	return api.Done{Status: "retired"}, err
}

func (l *Leader) freeze(c call, p api.Reason) (api.FreezeState, error) {
	return l.controller.Freezer.Freeze(c.caller, p)
}

func (l *Leader) unfreeze(c call, _ none) (api.FreezeState, error) {
	return l.controller.Freezer.Unfreeze(c.caller)
}

func (l *Leader) backup(c call) error {
	data, err := l.controller.Evidence.Backup()
	if err != nil {
		return api.StoreUnavailable.Errorf("the store cannot be read: %v", err)
	}
	l.options.Log.Info("backup taken", "actor", c.caller.Name)

	c.writer.Header().Set("Content-Length", strconv.Itoa(len(data)))
	_, _ = c.writer.Write(data) // The length lets the client see a failure.
	return nil
}
