package fleet

import (
	"context"
	"fmt"
	"slices"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

// judgeMaintenance takes a round of a release that sets maintenance. It returns false if the maintenance is off,
// and the backend must be probed as after a switch.
func (r *probeRun) judgeMaintenance(ctx context.Context, h *head.Head, probe verify.Probe) (verdict, bool) {
	notice := h.Maintenance.Of(r.service)
	switch {
	case notice.SetIn > r.check.Generation:
		r.text = "a later release has set the maintenance of " + r.service
		r.remedy = "See that release."
		return obsolete, true
	case !notice.On():
		return undecided, false
	}
	return r.probePage(ctx, h, probe, notice.Page), true
}

// probePage asks no backend, and never fails the release: a rollback would send users to a backend that was closed to them on purpose.
//
// It takes two requests. Only the reply to a probe names the proxy, and only a request with no secret takes the users' own route.
func (r *probeRun) probePage(ctx context.Context, h *head.Head, probe verify.Probe, page string) verdict {
	reply, _ := r.client.probeUntilAnsweredBy(ctx, r.service, probe)
	r.text = reply.Text
	r.remedy = `Check with "controlplane nodes diff" that the proxy has the new routes, and that no cache answers at proxies.traffic.`
	if reply.Page != page {
		if reply.Page != "" || reply.Outcome.Routed() {
			r.text += "; that is not this release's page"
		} else {
			r.remedy = reply.Remedy()
		}
		return undecided
	}

	if probeIsGuarded(h.Config, r.check.Proxy.Group, r.service) {
		r.text += ", past the access rules that users meet first"
		return passed
	}
	if err := r.client.expectPage(ctx, r.service, probe, page); err != nil {
		r.text += fmt.Sprintf(", but the same request with no secret %v", err)
		return undecided
	}
	r.text += ", and so did the same request with no secret"
	return passed
}

// probeIsGuarded reports whether an access rule would meet a service's verify request, if that had no secret.
func probeIsGuarded(config *spec.Config, group, service string) bool {
	return slices.ContainsFunc(config.ListenersOf(group), func(l spec.Listener) bool {
		rule := config.ProbeRule(service, l)
		return config.Services[service].On(l) && rule != nil && rule.Guarded()
	})
}

func (c *client) expectPage(ctx context.Context, service string, probe verify.Probe, page string) error {
	release, err := c.limiter.acquire(ctx, "probe "+service)
	if err != nil {
		return err
	}
	defer release()
	return c.network.ExpectPage(ctx, probe, page)
}
