package doctor

import (
	"context"
	"fmt"
	"slices"

	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

func (c checkup) proxies(ctx context.Context, f *findings) {
	config := c.head.Config
	services := spec.Names(config.Services)
	// As in a release, a gRPC client counts only if no stage is enabled that it skips.
	clientsCount := !config.Proxies.ReadsAdmins() && !slices.ContainsFunc(services, config.Probes)

	keysByGroup := newerKeysInUse(config)
	connected := 0
	views := map[*snapshot.View]bool{} // Those of the proxies that count.
	for _, node := range c.nodes {
		c.proxy(f, node)
		checkEnvoyVersion(f, node, keysByGroup(node.Group), slices.ContainsFunc(config.ListenersOf(node.Group), spec.Listener.IsEdge))
		if node.Connected && (!node.Client || clientsCount) {
			connected++
			views[c.head.Set.View(node.View())] = true
		}
	}

	c.staticListeners(ctx, f)

	for _, stray := range c.controller.Fleet.Strays.List(c.head) {
		if stray.HoldsDrains {
			f.fault(fleet.StrayRemedy, "%s, and holds every drain", stray)
		} else {
			f.warn(fleet.StrayRemedy, "%s", stray)
		}
	}

	for _, service := range services {
		if connected > 0 && !anyServes(views, service) {
			f.fault("Start a proxy in a group of its listeners.", "no connected proxy serves %s", service)
		}
	}
	if connected < config.Proxies.Min {
		f.fault(`Start Envoy with "controlplane envoy", and check that it reaches the xDS port.`,
			"%d are connected, and proxies.min asks for %d", connected, config.Proxies.Min)
	}
	f.whenFine = fmt.Sprintf("%d connected, all in sync", connected)
}

func (c checkup) proxy(f *findings, node release.Node) {
	rejected := rejectedType(node)
	unserved := fleet.WhyUnserved(c.head, node)
	switch {
	case !node.Connected:
		f.fault(`Check its process and its link to the xDS port; if it is gone for good, run "controlplane nodes forget".`,
			"%s is lost, and blocks every release", node.ID)
	case node.Held():
		f.fault(release.HeldRemedy, "%s is held: %s", node.ID, release.HeldReason)
	case rejected != "":
		f.fault(release.NackRemedy, "%s rejects %s: %.300s", node.ID, rejected, node.Types[rejected].Error)
	case unserved != "":
		f.fault(`Check its "bootstrap --group", and the listeners' groups.`, "%s is served nothing: %s", node.ID, unserved)
	case c.controller.Fleet.Metrics.TooLarge(node.Proxy):
		f.fault(snapshot.TooLargeRemedy, "%s %s, so no drain and no guard can pass", node.ID, snapshot.TooLargeProblem)
	case !node.InSync:
		f.warn(`If that lasts, see "controlplane nodes diff".`, "%s has not ACKed the newest state", node.ID)
	case !node.Client && node.Streams > 1:
		f.warn(`Unless it is restarting, give each proxy its own "bootstrap --node".`, "%d processes use the id %s", node.Streams, node.ID)
	}
}

// rejectedType returns the first type whose last response the proxy rejected, or "".
func rejectedType(node release.Node) snapshot.Type {
	for _, t := range snapshot.Types {
		if node.Types[t].Error != "" {
			return t
		}
	}
	return ""
}

func anyServes(views map[*snapshot.View]bool, service string) bool {
	for view := range views {
		if len(view.TablesOf([]string{service})) > 0 {
			return true
		}
	}
	return false
}
