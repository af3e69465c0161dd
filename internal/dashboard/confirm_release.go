package dashboard

import (
	"fmt"
	"slices"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

func previewSwitch(c *confirmation, v visit) error {
	service, err := v.service()
	if err != nil {
		return err
	}

	c.Fields["service"] = service.Name
	c.Fields["backend"] = v.FormValue("backend")
	c.Fields["if_live"] = service.Live
	c.Button = fmt.Sprintf("Switch %s to %s", service.Name, v.FormValue("backend"))
	c.dryRun(v)
	return nil
}

// previewRollback is for a whole release if the request has "of", and otherwise for one service.
func previewRollback(c *confirmation, v visit) error {
	if v.FormValue("of") == "" {
		service, err := v.service()
		if err != nil {
			return err
		}
		c.Fields["service"] = service.Name
		c.Fields["if_live"] = service.Live
		c.Button = "Roll back " + service.Name
		c.dryRun(v)
		return nil
	}

	of, err := v.client.Release(v.Context(), v.FormValue("of"), api.GetRelease{})
	if err != nil {
		return err
	}
	c.Fields["of"] = of.Version
	c.Back = Root + "releases/" + of.Version
	c.Button = "Roll back " + of.Version
	if services := slices.Concat(of.MovedServices(), of.Services); len(services) > 0 {
		c.Button += " of " + spec.List(services)
	}
	c.dryRun(v)
	return nil
}

func previewMaintenance(c *confirmation, v visit) error {
	service, err := v.service()
	if err != nil {
		return err
	}

	c.Fields["service"] = service.Name
	c.Button = "End the maintenance of " + service.Name
	if c.Action == api.VerbMaintenanceOn {
		c.Button = "Put " + service.Name + " in maintenance"
		c.AsksMessage = true
	}
	c.dryRun(v)
	return nil
}

// service returns the service that a form names. The API would take an empty name for the default service, which the viewer has not chosen.
func (v visit) service() (api.Service, error) {
	name := v.FormValue("service")
	if name == "" {
		return api.Service{}, errNoService()
	}
	return v.client.Service(v.Context(), name)
}

func errNoService() error {
	return api.MissingService.Errorf("this link names no service; choose the action on the page of the services")
}

// dryRun asks the server what the release would change.
func (c *confirmation) dryRun(v visit) {
	c.AsksReason = true
	result, err := publish(v, api.Options{DryRun: true})
	if err != nil {
		c.refuse(err)
	} else if !result.Changed {
		result.Changes = []string{"nothing: that is already so"}
	}

	if c.Forceable {
		// Force may override more than the refusal names. The warnings of a forced dry run name the rest.
		if result, err = publish(v, api.Options{DryRun: true, Force: true}); err != nil {
			c.refuse(err)
			c.Forceable = false
		}
		result.Warnings = slices.DeleteFunc(result.Warnings, func(warning string) bool { return strings.HasPrefix(c.Refusal, warning) })
	}

	c.Changes = result.Changes
	c.Ends = result.Ends
	c.Warnings = result.Warnings
	c.Trials = result.Trials
}

func performRelease(v visit) (string, error) {
	r, err := publish(v, api.Options{Force: v.PostFormValue("force") != ""})
	return Root + "releases/" + r.Version, err
}

// publish asks for the release that the request describes.
func publish(v visit, options api.Options) (release.Release, error) {
	options.Reason = v.PostFormValue("reason")
	options.IdempotencyKey = v.PostFormValue("key")
	target := api.Target{Service: v.FormValue("service"), IfLive: v.PostFormValue("if_live")}
	maintenance := api.EndMaintenance{Service: target.Service, Options: options}

	switch verb := v.verb(); {
	case verb == api.VerbRollback && v.FormValue("of") != "":
		return v.client.Rollback(v.Context(), api.Rollback{Of: v.FormValue("of"), Options: options})
	case target.Service == "":
		return release.Release{}, errNoService()
	case verb == api.VerbRollback:
		return v.client.Rollback(v.Context(), api.Rollback{Target: target, Options: options})
	case verb == api.VerbMaintenanceOn:
		return v.client.StartMaintenance(v.Context(), api.StartMaintenance{Message: v.PostFormValue("message"), EndMaintenance: maintenance})
	case verb == api.VerbMaintenanceOff:
		return v.client.EndMaintenance(v.Context(), maintenance)
	}
	return v.client.Switch(v.Context(), api.Switch{Backend: v.FormValue("backend"), Target: target, Options: options})
}
