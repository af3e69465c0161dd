package control

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// pendingIsTroubleAfter is how long a release may be pending before it needs attention. Most are proven much sooner.
const pendingIsTroubleAfter = 3 * time.Second

// verdicts holds the releases that are in force and not proven. It is read once for all services.
type verdicts struct {
	unproven map[uint64]release.Release
	applies  []release.Release // Those among them that set the config, or set maintenance and went wrong. Oldest first.
	err      error             // Why nothing is known.
}

func (s *Status) verdicts(h *head.Head, services []string) verdicts {
	s.releases.evidence.refresh()
	var v verdicts
	v.unproven, v.err = s.releases.index.unproven(h, services)
	for _, generation := range slices.Sorted(maps.Keys(v.unproven)) {
		// Maintenance that only waits for its proof has a trouble of its own.
		if r := v.unproven[generation]; setsConfig(r) || (r.Maintenance != nil && r.Status.Bad()) {
			v.applies = append(v.applies, r)
		}
	}
	return v
}

// Unproven returns the troubles about releases that are in force and not proven. It asks no proxy and no backend.
func (s *Status) Unproven() []api.Trouble {
	h := s.head()
	names := spec.Names(h.Traffic)
	v := s.verdicts(h, names)

	services := make([]api.Service, len(names))
	for i, name := range names {
		services[i].Name = name
		services[i].Troubles = releaseTroubles(h, services[i], v)
	}
	return mergeTroubles(services)
}

// troublesOf returns what is wrong with a service, faults first. [Actions] later removes the actions that the caller may not take.
func (s *Status) troublesOf(h *head.Head, service api.Service, v verdicts) []api.Trouble {
	troubles := slices.Concat(
		releaseTroubles(h, service, v),
		s.backendTroubles(h, service),
		maintenanceTroubles(service),
		rolloutTroubles(h, service),
	)
	for i := range troubles {
		troubles[i].Services = []string{service.Name}
	}
	sortTroubles(troubles)
	return troubles
}

func releaseTroubles(h *head.Head, service api.Service, v verdicts) []api.Trouble {
	if v.err != nil {
		return []api.Trouble{{
			Kind: api.StoreTrouble, Severity: api.Warning,
			Problem: "it is not known whether the last release was proven",
			Remedy:  fmt.Sprintf("The history cannot be read: %v.", v.err),
		}}
	}

	var troubles []api.Trouble
	judgedIn := h.Traffic[service.Name].JudgedIn()
	move, isUnproven := v.unproven[judgedIn]
	if !move.Status.Bad() {
		troubles = failedBackendTroubles(h, service)
	}
	if isUnproven && needsAttention(move) {
		trouble := unprovenTrouble(move)
		if move.Status.Bad() && service.CanRollBack {
			trouble.Action = &api.Action{Verb: api.VerbRollback}
			if service.Rollout != nil && service.Rollout.Phase.Underway() {
				trouble.Action.Verb = api.VerbAbort
			}
		}
		troubles = append(troubles, trouble)
	}

	for _, apply := range v.applies {
		if hasName(apply.Services, service.Name) && judgedIn < apply.Generation && needsAttention(apply) {
			troubles = append(troubles, applyTrouble(apply))
		}
	}
	return troubles
}

// failedBackendTroubles tells of a live backend that has failed though its release has not, as when a guard could not roll it back.
func failedBackendTroubles(h *head.Head, service api.Service) []api.Trouble {
	traffic := h.Traffic[service.Name]
	if !traffic.Bad || traffic.Split != nil || !h.Config.Services[service.Name].CanSwitch() {
		return nil
	}

	trouble := api.Trouble{
		Kind: api.ReleaseTrouble, Severity: api.Fault, Release: release.Version(traffic.JudgedIn()),
		Problem: traffic.Weights.Live() + " has failed, and is still live",
		Remedy:  "The service's last rollout says why. Once the backend is mended, a switch to it proves it again.",
	}
	if service.CanRollBack {
		trouble.Action = &api.Action{Verb: api.VerbRollback}
	}
	return []api.Trouble{trouble}
}

func needsAttention(unproven release.Release) bool {
	return unproven.Status != release.Pending || time.Since(unproven.CreatedAt) >= pendingIsTroubleAfter
}

func applyTrouble(apply release.Release) api.Trouble {
	trouble := unprovenTrouble(apply)
	if len(apply.Services) > 0 && apply.Status != release.Pending && apply.Status != release.Rejected {
		trouble.Remedy += " To prove a service again, switch it to its live backend."
	}
	if apply.Status.Bad() {
		trouble.Action = &api.Action{Verb: api.VerbRollback, Of: apply.Version}
	}
	return trouble
}

func unprovenTrouble(r release.Release) api.Trouble {
	trouble := api.Trouble{Kind: api.ReleaseTrouble, Severity: api.Fault, Release: r.Version, Remedy: r.Hint}
	switch r.Status {
	case release.Failed:
		trouble.Problem = r.Version + " failed, and is still in force"
	case release.Rejected:
		trouble.Problem = r.Version + " was rejected, and is still in force"
	case release.TimedOut:
		trouble.Problem = r.Version + " was not proven by its deadline"
	case release.Superseded:
		trouble.Severity = api.Warning
		trouble.Problem = r.Version + " was superseded before it was proven, and no probe has followed"
	default:
		trouble.Severity = api.Warning
		trouble.Problem = r.Version + " is not proven yet"
	}
	if r.Recovery != nil {
		trouble.Remedy += " " + r.Recovery.String()
	}
	return trouble
}

func (s *Status) backendTroubles(h *head.Head, service api.Service) []api.Trouble {
	var troubles []api.Trouble
	for _, name := range spec.Names(service.Backends) {
		backend := service.Backends[name]
		switch {
		case backend.Ready == 0 && h.HasTraffic(service.Name, name):
			troubles = append(troubles, s.noInstanceTrouble(h, service, name))
		case backend.Stale != "":
			troubles = append(troubles, api.Trouble{
				Kind: api.SourceTrouble, Severity: api.Warning,
				Problem: "the instances of " + name + " are stale",
				Remedy:  "The last good list stays in service. Mend the source: " + backend.Stale + ".",
			})
		}
	}
	return troubles
}

func (s *Status) noInstanceTrouble(h *head.Head, service api.Service, backend string) api.Trouble {
	causes := fleet.Causes(s.fleet.Gate.Status(h, service.Name, backend))
	trouble := api.Trouble{
		Kind: api.InstancesTrouble, Severity: api.Fault,
		Problem: backend + " has traffic, and no ready instance" + causes,
		Remedy:  "Start its instances, or move the traffic.",
	}
	if service.Maintenance != nil {
		trouble.Severity = api.Warning
		trouble.Problem = backend + " has no ready instance" + causes
		trouble.Remedy = "Start its instances, or switch, before the maintenance ends."
	}

	switch {
	case backend != service.Live:
		trouble.Action = &api.Action{Verb: api.VerbAbort}
	case service.CanRollBack && service.RollbackTo != backend:
		trouble.Action = &api.Action{Verb: api.VerbRollback}
	case service.Backends[service.Idle].Ready > 0:
		trouble.Action = &api.Action{Verb: api.VerbSwitch, Backend: service.Idle}
	}
	return trouble
}

func maintenanceTroubles(service api.Service) []api.Trouble {
	var troubles []api.Trouble
	if m := service.Maintenance; m != nil {
		troubles = append(troubles, api.Trouble{
			Kind: api.MaintenanceTrouble, Severity: api.Warning, Release: m.Version,
			Problem: "in maintenance, so users get a 503 page",
			Remedy:  withReason(fmt.Sprintf("%s began it at %s", m.Actor, m.Since.Format(time.RFC3339)), m.Reason) + ".",
			Action:  &api.Action{Verb: api.VerbMaintenanceOff},
		})
	}
	if service.MaintenanceProblem != "" {
		troubles = append(troubles, api.Trouble{Kind: api.MaintenanceTrouble, Severity: api.Warning, Problem: service.MaintenanceProblem})
	}
	return troubles
}

func rolloutTroubles(h *head.Head, service api.Service) []api.Trouble {
	trouble := api.Trouble{Kind: api.RolloutTrouble, Severity: api.Warning}
	r := service.Rollout
	if r == nil {
		traffic := h.Traffic[service.Name]
		if traffic.Split == nil {
			return nil
		}
		trouble.Problem = "a rollout has ended, and left the traffic split"
		trouble.Remedy = "Traffic: " + rollout.DescribeTraffic(traffic) + ". A rollback or a switch ends that."
		trouble.Action = &api.Action{Verb: api.VerbRollback}
		return []api.Trouble{trouble}
	}

	switch r.Phase {
	case rollout.Paused, rollout.Blocked, rollout.Inconclusive:
		trouble.Action = &api.Action{Verb: api.VerbResume}
	case rollout.RollingBack:
	default:
		return nil
	}
	trouble.Rollout = r.ID
	trouble.Problem = fmt.Sprintf("the %s of %s is %s", r.Kind, r.Backend, strings.ReplaceAll(string(r.Phase), "_", " "))
	trouble.Remedy = fmt.Sprintf("At %s: %s.", r.Position(), strings.TrimSuffix(r.Explain(), "."))
	return []api.Trouble{trouble}
}
