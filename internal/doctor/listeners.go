package doctor

import (
	"context"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

// staticListeners checks the listeners that Envoys have from their bootstraps. No ACK says anything of those.
func (c checkup) staticListeners(ctx context.Context, f *findings) {
	config := c.head.Config
	takesNone := map[string]bool{}
	for _, node := range c.nodes {
		takesNone[node.ID] = node.TakesNoListeners()
	}

	var requests []func()
	for group, proxies := range c.sampleByGroup() {
		for _, proxy := range proxies {
			switch {
			case config.Proxies.Of(proxy.ID, proxy.Address).Admin != "":
				requests = append(requests, func() { c.readListeners(ctx, f, proxy, takesNone[proxy.ID]) })
			case !takesNone[proxy.ID]:
			case snapshot.HasFilterPolicies(config, group):
				f.fault("Set proxies.admin.", "%s keeps static listeners, and nothing shows that they have the filters of the policies", proxy.ID)
			default:
				f.warn("Set proxies.admin.", "%s keeps static listeners, and nothing shows that they fit the config", proxy.ID)
			}
		}
	}
	if len(requests) > 0 {
		runRequests(f, requests)
	}
}

func (c checkup) readListeners(ctx context.Context, f *findings, proxy release.Proxy, takesNone bool) {
	missing, gaps, err := c.controller.Fleet.Roster.ListenerGaps(ctx, c.head, proxy)
	if err != nil { // The check of the admins gives the cause.
		if takesNone {
			f.warn("Make its admin reachable, and check again.", "%s keeps static listeners, which could not be checked", proxy.ID)
		}
		return
	}

	if takesNone && len(missing) > 0 {
		f.fault("Give each listener in the config the address that it has in the bootstrap.",
			"%s takes no listeners from this server, and has none of its own for %s", proxy.ID, spec.List(missing))
	}
	for _, gap := range gaps {
		if gap.Minor {
			f.warn(release.StaticRemedy, "%s: %s", proxy.ID, gap)
		} else {
			f.fault(release.StaticRemedy, "%s: %s", proxy.ID, gap)
		}
	}
}
