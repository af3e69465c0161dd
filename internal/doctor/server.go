package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

func (c checkup) servers(_ context.Context, f *findings) {
	all := c.process.Replicas
	f.whenFine = "it serves " + c.head.Version()
	if len(all.Replicas) > 1 {
		f.whenFine = fmt.Sprintf("%d replicas are linked, and %s leads with %s", len(all.Replicas), all.Self, c.head.Version())
	}

	if c.head.Config == nil {
		f.fault(`Run "controlplane apply -f FILE".`, "there is no config to serve")
	} else {
		f.advice = c.head.Config.EditionAdvice()
	}
	if all.Problem != "" {
		f.fault("Check etcd.", "%s", all.Problem)
	}
	for _, replica := range all.Replicas {
		if !replica.InSync {
			f.warn("If that lasts, see its log.", "the replica %s lags behind the leader, at %s", replica.Name, replica.Version)
		}
		if replica.Repairs > 0 {
			f.warn("Check that machine's memory, and that replica's log.",
				"the replica %s has served other bytes than the leader; repairs: %d", replica.Name, replica.Repairs)
		}
		if first := all.Replicas[0]; replica.Build != first.Build {
			f.warn("Finish the upgrade.", "the replica %s runs %s, and %s runs %s", replica.Name, replica.Build, first.Name, first.Build)
		}
	}
}

func (c checkup) store(_ context.Context, f *findings) {
	f.whenFine = "it takes writes"
	if err := c.controller.History.TestWrite(); err != nil {
		f.fault("Check the server's disk or, with replicas, etcd's quorum and space.", "it takes no writes: %v", err)
	}
}

func (c checkup) sources(_ context.Context, f *findings) {
	f.whenFine = "every backend has a ready instance"
	for _, service := range spec.Names(c.head.Config.Services) {
		see := fmt.Sprintf(`See "controlplane endpoints %s".`, service)
		for _, backend := range spec.Names(c.head.Config.Services[service].Backends) {
			status := c.controller.Fleet.Gate.Status(c.head, service, backend)
			switch {
			case status.Ready == 0 && c.head.HasUsers(service, backend) && c.head.State().InMaintenance(service):
				f.warn("Start its instances, or switch, before the maintenance ends. "+see,
					"%s of %s is live behind the maintenance page, and has no ready instance%s", backend, service, fleet.Causes(status))
			case status.Ready == 0 && c.head.HasTraffic(service, backend):
				f.fault("Start its instances, or switch. "+see, "%s of %s has traffic, and no ready instance%s", backend, service, fleet.Causes(status))
			case status.Cause != "":
				f.fault("Fix the source of its instances. Until then the proxies keep the last good list.",
					"%s of %s is stale: %s", backend, service, status.Cause)
			case status.Ready == 0:
				f.warn("Start its instances before you switch or roll back to it. "+see,
					"%s of %s is idle, and has no ready instance", backend, service)
			}
		}
	}
}

func (c checkup) certificates(_ context.Context, f *findings) {
	all := slices.Concat(c.controller.Certificates.List(c.head), c.process.Certificates)
	f.whenFine = fmt.Sprintf("%d in service, none about to expire", len(all))
	if len(all) == 0 {
		f.whenFine = "there are none"
	}

	const renew = "Renew the file; it is picked up within a second."
	for _, cert := range all {
		switch {
		case cert.ACME != nil:
			checkIssued(f, cert)
		case cert.Problem != "" || cert.Expires == nil:
			f.fault("Put a good certificate and its key in place.", "%s is not usable: %s", cert.File, cert.Problem)
		case time.Until(*cert.Expires) < 0:
			f.fault(renew, "%s expired on %s", cert.File, cert.Expires.Format(time.DateOnly))
		case cert.ExpiresSoon():
			f.warn(renew, "%s expires on %s", cert.File, cert.Expires.Format(time.DateOnly))
		}
	}
	for _, file := range c.controller.Certificates.FileProblems(c.head) {
		f.fault("Put a good file in place; it is picked up within a second.", "%s is not usable: %s", file.File, file.Problem)
	}
}

// checkIssued judges a certificate from a CA. One that ends within days is no cause for a warning: some are issued for less.
func checkIssued(f *findings, cert api.Certificate) {
	remedy := "Wait a few seconds. The CA is asked once a proxy with the plain listener is connected."
	if cert.ACME.Failing {
		remedy = cert.OrderRemedy() + "."
	}

	switch cert.State() {
	case api.CertificateMissing:
		f.fault(remedy, "%s: %s", cert.ACME.Host, cert.Problem)
	case api.CertificateNotRenewed:
		f.warn(remedy, "%s, valid until %s: %s", cert.ACME.Host, cert.Expires.Format(time.RFC3339), cert.Problem)
	}
}

func (c checkup) releases(ctx context.Context, f *findings) {
	if freeze := c.head.Freeze; freeze != nil {
		f.warn(`"controlplane unfreeze" ends that.`, "%s has frozen releases", freeze.Actor)
	}
	for _, service := range spec.Names(c.head.Config.Services) {
		if notice := c.head.Maintenance.Of(service); notice.On() {
			f.warn(fmt.Sprintf(`"controlplane maintenance off %s" ends that.`, service),
				"%s has put %s in maintenance, with %s", notice.Actor, service, release.Version(notice.SetIn))
		}
	}

	newest, err := c.controller.Releases.Get(ctx, c.head.Version(), api.GetRelease{})
	for _, trouble := range c.controller.Status.Unproven() {
		toldBelow := trouble.Release == c.head.Version() && !newest.Status.Succeeded()
		if !toldBelow && trouble.Severity == api.Fault {
			f.fault(trouble.Remedy+" Then release it again, or roll it back.", "%s", trouble.Headline())
		}
	}

	switch {
	case err != nil:
		f.fault("Fix the store first.", "the newest cannot be read: %v", err)
	case newest.Status.Succeeded():
		f.whenFine = fmt.Sprintf("the newest, %s, is %s", newest.Version, newest.Status)
	case newest.Status == release.Pending:
		f.warn(newest.Hint, "%s is still pending", newest.Version)
	default:
		f.fault(newest.Hint+" "+nextStep(newest), "the newest, %s, is %s", newest.Version, newest.Status)
	}
}

// nextStep says how to go on from a release that was not proven, once the cause is fixed.
func nextStep(r release.Release) string {
	switch {
	case r.Maintenance != nil:
		return "Then set the maintenance again."
	case r.Kind == release.Apply:
		return "Then apply the config again."
	case r.Kind == release.Rollout:
		return `Then see "controlplane rollout status".`
	case r.Kind == release.Rollback: // A rollback cannot be rolled back.
		return "Then switch or apply, to get a release that is proven."
	}
	return "Then switch again, or roll back."
}
