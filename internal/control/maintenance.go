package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

const (
	// maxMaintenancePages bounds what is stored. Services that show the same page share it.
	maxMaintenancePages = 100
	// maxPageCopies bounds the bytes that one call's page adds to a route table.
	maxPageCopies = 4 << 20
)

// StartMaintenance answers the users of some services with a page.
func (t *Traffic) StartMaintenance(ctx context.Context, caller api.Grant, p api.StartMaintenance) (release.Release, error) {
	page, err := maintenancePage(p)
	if err != nil {
		return release.Release{}, err
	}
	retryAfter := time.Duration(cmp.Or(p.RetryAfter, spec.Duration(api.DefaultRetryAfter)))
	if retryAfter < time.Second || retryAfter > api.MaxDuration || retryAfter%time.Second != 0 {
		return release.Release{}, api.BadRequest.Errorf("retry_after must be whole seconds, from 1s to 24h")
	}

	notice := spec.Notice{Page: page.Digest(), RetryAfter: spec.Duration(retryAfter)}
	return t.setMaintenance(ctx, caller, p.EndMaintenance, notice, page)
}

// EndMaintenance sends the users of some services to their backends again.
func (t *Traffic) EndMaintenance(ctx context.Context, caller api.Grant, p api.EndMaintenance) (release.Release, error) {
	return t.setMaintenance(ctx, caller, p, spec.Notice{}, spec.MaintenancePage{})
}

func maintenancePage(p api.StartMaintenance) (page spec.MaintenancePage, err error) {
	switch {
	case p.Page != "" && p.Message != "":
		return page, api.BadRequest.Errorf("give a page or a message, not both")
	case len(p.Page) > api.MaxPage || len(p.Message) > api.MaxMessage:
		return page, api.BadRequest.Errorf("the limit is %d KiB for page, and %d bytes for message", api.MaxPage>>10, api.MaxMessage)
	case !utf8.ValidString(p.Page) || strings.ContainsRune(p.Page, 0):
		return page, api.BadRequest.Errorf("page must be text in UTF-8")
	case !utf8.ValidString(p.Message) || strings.ContainsFunc(p.Message, unicode.IsControl):
		return page, api.BadRequest.Errorf("message must be one line of text in UTF-8; for more, give a page")
	case p.Page != "":
		return spec.MaintenancePage{HTML: p.Page, Text: spec.DefaultMaintenanceMessage}, nil
	}
	return spec.PageWithMessage(cmp.Or(p.Message, spec.DefaultMaintenanceMessage)), nil
}

func (t *Traffic) setMaintenance(
	ctx context.Context, caller api.Grant, p api.EndMaintenance, notice spec.Notice, page spec.MaintenancePage,
) (release.Release, error) {
	return t.releaser.submit(ctx, request{
		Options: p.Options,
		caller:  caller,
		intent:  digest("maintenance", p.Service, notice.Page, notice.RetryAfter.String()),
		draft: func(current *head.Head) (*draft, error) {
			services, err := current.ResolveListWithBackends(p.Service)
			if err != nil {
				return nil, err
			}

			if size := snapshot.SizeOfPageCopies(current.Config, services, page); size > maxPageCopies {
				return nil, api.BadRequest.Errorf("with its copies, this page would add %d KiB to a route table, and the limit is %d KiB; use a smaller page",
					size>>10, maxPageCopies>>10)
			}

			wanted := &spec.Maintenance{Services: map[string]spec.Notice{}, Pages: map[string]spec.MaintenancePage{notice.Page: page}}
			for _, service := range services {
				if err := checkMayMove(current, caller, service, ""); err != nil {
					return nil, err
				}
				own := notice
				own.Actor = caller.Name
				own.Reason = p.Reason
				own.Since = time.Now().UTC()
				if before := current.Maintenance.Of(service); before.On() && notice.On() { // Only the page changes.
					own.Since = before.Since
					own.Reason = cmp.Or(p.Reason, before.Reason)
				}
				wanted.Services[service] = own
			}

			d := maintenanceDraft(current, release.Maintenance, wanted)
			if notice.On() && len(d.next.Maintenance.Pages) > maxMaintenancePages {
				return nil, api.Conflict.Errorf("%d different pages are in use, which is the limit; use one of them", maxMaintenancePages)
			}
			return d, nil
		},
	})
}

// maintenanceDraft is a release that gives some services the wanted notices.
func maintenanceDraft(current *head.Head, kind release.Kind, wanted *spec.Maintenance) *draft {
	d := newDraft(current, kind, current.State())
	d.Services = spec.Names(wanted.Services)
	d.Maintenance = map[string]bool{}
	d.probed = d.Services

	var changed []string
	for _, service := range d.Services {
		before, after := current.Maintenance.Of(service), wanted.Of(service)
		d.Maintenance[service] = after.On()
		if !before.SameReply(after) {
			changed = append(changed, service)
			d.Changes = append(d.Changes, describeMaintenance(current, service, after))
		}
	}

	d.Changed = len(changed) > 0
	for _, service := range d.Services {
		if slices.Contains(changed, service) || !d.Changed {
			d.plan.Subjects = append(d.plan.Subjects, release.MaintenanceSubject(service))
		}
	}
	if !d.Changed {
		return d
	}

	changes := wanted.Only(changed)
	for service, notice := range changes.Services {
		notice.SetIn = d.Generation
		changes.Services[service] = notice
	}
	d.next.Maintenance = keptMaintenance(current).With(changes)
	d.origin.Maintenance = current.Maintenance.Only(changed)
	return d
}

func describeMaintenance(current *head.Head, service string, after spec.Notice) string {
	switch {
	case !after.On():
		return fmt.Sprintf("service %s: end the maintenance, and send its users to %s", service, current.State().Live(service))
	case current.State().InMaintenance(service):
		return fmt.Sprintf("service %s: show another maintenance page, with Retry-After %s", service, after.RetryAfter)
	}
	return fmt.Sprintf("service %s: answer its users with 503 and the maintenance page, with Retry-After %s", service, after.RetryAfter)
}

// keptMaintenance leaves out the services that the config no longer has.
func keptMaintenance(current *head.Head) *spec.Maintenance {
	if current.Maintenance == nil {
		return nil
	}
	isRemoved := func(service string) bool {
		_, exists := current.Config.Services[service]
		return !exists
	}
	return current.Maintenance.Only(slices.DeleteFunc(spec.Names(current.Maintenance.Services), isRemoved))
}

// maintenanceAfterApply keeps a removed service's maintenance for the undo of that removal. A service that an apply adds starts without.
func maintenanceAfterApply(current *head.Head, config *spec.Config) *spec.Maintenance {
	for service := range config.Services {
		if current.Maintenance.Of(service).SetIn == 0 {
			continue
		}
		if _, existed := current.Config.Services[service]; !existed {
			return keptMaintenance(current)
		}
	}
	return current.Maintenance
}

// undoMaintenance gives back their earlier notices to those services of a release that no later one has set.
func undoMaintenance(current *head.Head, of release.Release, before *spec.Maintenance) (*draft, error) {
	if before == nil {
		return nil, api.CannotRollBack.Errorf("the history no longer has what %s changed", of.Version)
	}
	var services, changedSince []string
	for _, service := range spec.Names(before.Services) {
		if _, exists := current.Config.Services[service]; exists && current.Maintenance.Of(service).SetIn == of.Generation {
			services = append(services, service)
		} else {
			changedSince = append(changedSince, service)
		}
	}
	if len(services) == 0 {
		return nil, api.CannotRollBack.Errorf(`the maintenance has been set again since %s; use "controlplane maintenance"`, of.Version)
	}

	d := maintenanceDraft(current, release.Rollback, before.Only(services))
	d.RollbackOf = &of.Version
	if len(changedSince) > 0 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("this leaves the maintenance of %s as it is, since that has changed after %s", spec.List(changedSince), of.Version))
	}
	return d, nil
}

func (t *Traffic) draftUndoOfMaintenance(current *head.Head, caller api.Grant, p api.Rollback, of release.Release) (*draft, error) {
	if p.IfLive != "" {
		return nil, api.BadRequest.Errorf("%s set maintenance, and if_live is about traffic; use if_generation", of.Version)
	}
	for _, service := range of.Services {
		if err := checkMayMove(current, caller, service, ""); err != nil {
			return nil, err
		}
	}
	origin, err := t.releaser.history.Origin(of.Generation)
	if err != nil {
		return nil, fmt.Errorf("find what %s changed: %w", of.Version, err)
	}
	return undoMaintenance(current, of, origin.Maintenance)
}

// reopened returns a move to each backend that gets its users back from a maintenance page.
func (d *draft) reopened(current *head.Head) []release.Move {
	var moves []release.Move
	for _, service := range spec.Names(d.Maintenance) {
		if d.Maintenance[service] || !current.State().InMaintenance(service) {
			continue
		}
		for _, backend := range spec.Names(current.Config.Services[service].Backends) {
			if current.HasUsers(service, backend) {
				moves = append(moves, release.Move{Service: service, To: backend})
			}
		}
	}
	return moves
}

// checkMaintenance refuses to end maintenance onto a backend with no instance, and says what maintenance means for a draft.
func (r *releaser) checkMaintenance(current *head.Head, req request, d *draft) error {
	for _, service := range d.MovedServices() {
		if current.State().InMaintenance(service) {
			d.Warnings = append(d.Warnings, fmt.Sprintf(
				`%s is in maintenance, so its users stay on the page, and only probes and previews reach a backend; "controlplane maintenance off %[1]s" ends that`,
				service))
		}
	}
	if d.Maintenance == nil {
		return nil
	}

	if err := checkStageEnabled(current.Config, d.Services, req.Wait); err != nil {
		return err
	}
	unprobed := slices.DeleteFunc(slices.Clone(d.Services), current.Config.Probes)
	if len(unprobed) > 0 {
		d.Warnings = append(d.Warnings, "no request shows what the users of "+spec.List(unprobed)+" get; that needs verify and proxies.traffic")
	}

	for _, move := range d.reopened(current) {
		status := r.fleet.Gate.Status(current, move.Service, move.To)
		if status.Ready > 0 {
			continue
		}
		problem := fmt.Sprintf("%s of %s has no ready instance%s", move.To, move.Service, fleet.Causes(status))
		if !req.Force {
			return api.NotReady.Errorf("%s. Users stay on the page; start %s, or switch", problem, move.To)
		}
		d.Warnings = append(d.Warnings, problem)
	}
	return nil
}

// maintenanceSetIn returns the generation that set the maintenance of all a draft's services, or 0 if no one release did.
func (d *draft) maintenanceSetIn(current *head.Head) uint64 {
	var generations []uint64
	for service := range d.Maintenance {
		generations = append(generations, current.Maintenance.Of(service).SetIn)
	}
	if generations = slices.Compact(generations); len(generations) != 1 {
		return 0
	}
	return generations[0]
}
