package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the services, the proxies and the latest release",
		GroupID: Traffic,
		Args:    cobra.NoArgs,
		Example: "  controlplane status",
	}

	return remote(cmd, func(s session) error {
		status, err := s.client.Status(s.ctx)
		if err != nil {
			return err
		}
		return s.show(status, func() { s.status(status) })
	})
}

func (o *output) status(status api.Status) {
	if status.Problem != "" {
		o.linef("Problem: %s.", status.Problem)
	}
	if status.Freeze != nil {
		o.freeze(api.FreezeState{Freeze: status.Freeze})
	}
	p := status.Proxies
	counts := fmt.Sprintf("%d connected, %d in sync, %d rejecting, %d lost", p.Connected, p.InSync, p.Rejecting, p.Lost)
	if p.Behind > 0 {
		counts += fmt.Sprintf(", %d behind", p.Behind)
	}
	o.linef("Proxies: %s", counts)
	o.heldProxies(p.Held)
	o.strays(status.Strays)
	r := status.Latest
	if r == nil {
		o.linef(`There is no config yet; run "controlplane apply -f FILE".`)
		return
	}
	o.linef("Latest:  %s %s: %s", r.Version, r.Status, describeChange(*r))
	if r.FirstMissing != nil {
		o.linef("         First missing: %s. %s", *r.FirstMissing, r.Hint)
	}
	o.troubles(status)
	table(o, "SERVICE LIVE IDLE MOVED_IN CAN_ROLL_BACK", status.Services, serviceRow)
	for _, service := range status.Services {
		if r := service.Rollout; r != nil {
			o.linef("%s: %s", headline(*r), r.Explain())
		} else if service.Shadow != "" {
			o.linef(`%s: %s still gets copies of requests; "controlplane rollback %[1]s" ends that`, service.Name, service.Shadow)
		}
		if service.LiveProblem != "" && p.Held == 0 { // Held proxies concern every service, and have a line of their own.
			o.linef("%s: not every user may be on %s: %s.", service.Name, service.Live, service.LiveProblem)
		}
		o.maintenance(service)
		o.staleness(service)
	}
	o.builds(status.Services)
	if len(status.Certificates) > 0 {
		table(o, "CERTIFICATE EXPIRES PROBLEM", status.Certificates, func(c api.Certificate) []string {
			return []string{c.File, expiry(c.Expires), c.Problem}
		})
		o.nextOrders(status.Certificates)
	}
	if len(status.FileProblems) > 0 {
		table(o, "FILE SERVED PROBLEM", status.FileProblems, func(f api.FileProblem) []string {
			if f.LastGood {
				return []string{f.File, "last good", f.Problem}
			}
			return []string{f.File, "nothing", f.Problem}
		})
	}
}

// troubles shows those that no other part of the status shows.
func (o *output) troubles(status api.Status) {
	labels := map[api.Severity]string{api.Fault: "Fault:", api.Warning: "Warning:"}
	for _, trouble := range status.Troubles {
		isEarlierRelease := trouble.Kind == api.ReleaseTrouble && trouble.Release != status.Latest.Version
		isHistory := trouble.Kind == api.StoreTrouble && status.Problem == ""
		if isEarlierRelease || isHistory || trouble.Kind == api.InstancesTrouble || trouble.Kind == api.NotificationsTrouble {
			o.linef("%-8s %s", labels[trouble.Severity], trouble)
		}
	}
}

func serviceRow(service api.Service) []string {
	side := func(name string) string {
		if name == "" {
			return ""
		}
		backend := service.Backends[name]
		return fmt.Sprintf("%s (%d/%d ready)", name, backend.Ready, backend.Instances)
	}
	rollback := "no: " + service.RollbackProblem
	if service.CanRollBack {
		rollback = "yes, to " + service.RollbackTo
		if !service.RollbackChecked {
			rollback += " (not checked)"
		}
	}
	return []string{service.Name, side(service.Live), side(service.Idle), service.MovedIn, rollback}
}

// builds shows what each backend runs, for the services that have a revision header.
func (o *output) builds(services []api.Service) {
	var backends []api.Backend
	for _, service := range services {
		for _, name := range spec.Names(service.Backends) {
			if backend := service.Backends[name]; backend.Build != nil {
				backends = append(backends, backend)
			}
		}
	}
	if len(backends) == 0 {
		return
	}
	table(o, "SERVICE BACKEND WHEN_LIVE AGE BUILD", backends, func(b api.Backend) []string {
		return []string{b.Build.Service, b.Build.Backend, release.ListRevisions(b.LiveRevisions), b.Build.Age(time.Now()), b.Build.String()}
	})
}

func expiry(at *time.Time) string {
	switch {
	case at == nil:
		return ""
	case time.Until(*at) < 0:
		return formatTime(*at) + " (EXPIRED)"
	}
	return fmt.Sprintf("%s (%d days)", formatTime(*at), int(time.Until(*at).Hours()/24))
}
