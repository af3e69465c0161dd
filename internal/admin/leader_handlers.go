package admin

import (
	"strconv"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

func (l *Leader) switchTraffic(c call, p api.Switch) (release.Release, error) {
	return l.controller.Switch(c.Context(), c.caller, p)
}

func (l *Leader) rollback(c call, p api.Rollback) (release.Release, error) {
	return l.controller.Rollback(c.Context(), c.caller, p)
}

func (l *Leader) startRollout(c call, p api.StartRollout) (rollout.Rollout, error) {
	return l.controller.StartRollout(c.Context(), c.caller, p)
}

func (l *Leader) listRollouts(_ call, p api.ListReleases) (api.Rollouts, error) {
	return l.controller.Rollouts(p)
}

func (l *Leader) getRollout(c call, p api.GetRollout) (rollout.Rollout, error) {
	return l.controller.Rollout(c.Context(), c.pathValue("rollout"), p)
}

func (l *Leader) getSeries(c call, p api.OneService) (rollout.Series, error) {
	return l.controller.Series(c.pathValue("rollout"), p.Service)
}

func (l *Leader) pauseRollout(c call, p api.SteerRollout) (rollout.Rollout, error) {
	return l.controller.SteerRollout(c.caller, c.pathValue("rollout"), control.Pause, p)
}

func (l *Leader) resumeRollout(c call, p api.SteerRollout) (rollout.Rollout, error) {
	return l.controller.SteerRollout(c.caller, c.pathValue("rollout"), control.Resume, p)
}

func (l *Leader) promoteRollout(c call, p api.SteerRollout) (rollout.Rollout, error) {
	return l.controller.SteerRollout(c.caller, c.pathValue("rollout"), control.Promote, p)
}

func (l *Leader) abortRollout(c call, p api.SteerRollout) (rollout.Rollout, error) {
	return l.controller.SteerRollout(c.caller, c.pathValue("rollout"), control.Abort, p)
}

func (l *Leader) awaitDrain(c call, p api.AwaitDrain) (api.Drain, error) {
	return l.controller.Drain(c.Context(), c.pathValue("name"), p)
}

func (l *Leader) measureTraffic(c call, p api.MeasureTraffic) (api.Traffic, error) {
	return l.controller.Traffic(c.Context(), c.pathValue("name"), p)
}

func (l *Leader) getConfig(_ call, _ none) (*spec.Config, error) {
	return l.controller.Config()
}

func (l *Leader) applyConfig(c call, p api.Apply) (release.Release, error) {
	return l.controller.Apply(c.Context(), c.caller, p)
}

func (l *Leader) diffConfig(_ call, p api.File) (api.ConfigDiff, error) {
	return l.controller.Diff(p)
}

func (l *Leader) listReleases(_ call, p api.ListReleases) (api.Releases, error) {
	return l.controller.Releases(p)
}

func (l *Leader) getRelease(c call, p api.GetRelease) (release.Release, error) {
	return l.controller.Release(c.Context(), c.pathValue("release"), p)
}

func (l *Leader) listRows(c call, p api.ListRows) (api.Rows, error) {
	return l.controller.Rows(c.pathValue("release"), p)
}

func (l *Leader) getProgress(c call, p api.OneService) (release.Progress, error) {
	return l.controller.Progress(c.pathValue("release"), p.Service)
}

func (l *Leader) checkup(c call, _ none) (api.Checkup, error) {
	return l.controller.Checkup(c.Context(), l.options.Process.Replicas(), l.options.Certificates()), nil
}

func (l *Leader) getStatus(_ call, _ none) (api.Status, error) {
	status, err := l.controller.Status()
	status.Version = l.options.Version
	return status, err
}

func (l *Leader) listServices(_ call, p api.Page) (api.Services, error) {
	return l.controller.Services(p), nil
}

func (l *Leader) getService(_ call, p api.OneService) (api.Service, error) {
	return l.controller.Service(p.Service)
}

func (l *Leader) listEndpoints(c call, p api.Page) (api.Endpoints, error) {
	return l.controller.Endpoints(c.Context(), c.pathValue("name"), p)
}

func (l *Leader) awaitInstance(c call, p api.AwaitInstance) (api.Done, error) {
	return l.controller.AwaitInstance(c.Context(), c.pathValue("address"), p)
}

func (l *Leader) register(c call, p api.Register) (api.Registered, error) {
	registry := strings.ToLower(c.pathValue("name"))
	return l.controller.Register(c.Context(), c.caller, registry, c.pathValue("instance"), p)
}

func (l *Leader) deregister(c call, p api.AwaitAck) (api.Registered, error) {
	registry := strings.ToLower(c.pathValue("name"))
	return l.controller.Deregister(c.Context(), c.caller, registry, c.pathValue("instance"), p)
}

func (l *Leader) listNodes(_ call, p api.ListNodes) (api.Nodes, error) {
	return l.controller.Nodes(p), nil
}

func (l *Leader) getNode(c call, _ none) (release.Node, error) {
	return l.controller.Node(c.pathValue("id"))
}

func (l *Leader) diffNode(c call, _ none) (api.NodeDiff, error) {
	return l.controller.NodeDiff(c.Context(), c.pathValue("id"))
}

func (l *Leader) forgetNode(c call, _ none) (api.Done, error) {
	err := l.controller.Forget(c.caller, c.pathValue("id"))
	return api.Done{Status: "forgotten"}, err
}

func (l *Leader) freeze(c call, p api.Reason) (api.FreezeState, error) {
	return l.controller.Freeze(c.caller, p.Reason)
}

func (l *Leader) unfreeze(c call, _ none) (api.FreezeState, error) {
	return l.controller.Unfreeze(c.caller)
}

func (l *Leader) backup(c call) error {
	data, err := l.controller.Backup()
	if err != nil {
		return api.StoreUnavailable.Errorf("the store cannot be read: %v", err)
	}
	l.options.Log.Info("backup taken", "actor", c.caller.Name)

	c.writer.Header().Set("Content-Length", strconv.Itoa(len(data)))
	_, _ = c.writer.Write(data) // The length lets the client see a failure.
	return nil
}
