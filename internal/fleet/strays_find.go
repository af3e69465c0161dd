package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/verify"
)

const (
	// pingsPerPort is how often a port is asked while others than the stray answer it. Processes can share
	// a port, and each connection goes to one of them. Among ten, all pings miss one in 0.1% of the cases.
	pingsPerPort      = 64
	strayAdminTimeout = 2 * time.Second
)

// presence is what a stray's ports say of it.
type presence int

const (
	notAsked presence = iota
	serving
	// likeSiblings means that its port gives only the newest routes, from it or from the connected processes that have its id.
	likeSiblings
	silent
	gone
)

// findStray asks a stray's traffic ports and its admin. The stray is gone only if each of them shows that.
func (c *client) findStray(ctx context.Context, h *head.Head, stray release.Stray) presence {
	own := h.Config.Proxies.Of(stray.ID, stray.Address)
	var sharesTraffic, sharesAdmin bool
	for _, address := range stray.Siblings {
		sibling := h.Config.Proxies.Of(stray.ID, address)
		sharesTraffic = sharesTraffic || sibling.Traffic == own.Traffic
		sharesAdmin = sharesAdmin || sibling.Admin == own.Admin
	}

	var found []presence
	for _, ping := range pingsTo(h, stray.Proxy) {
		onPort := c.findOnPort(ctx, h, stray, ping, sharesTraffic)
		if onPort == likeSiblings && !slices.Contains(stray.Siblings, stray.Address) {
			onPort = silent // The config's URL may lead only to the other address.
		}
		found = append(found, onPort)
	}
	if own.Admin != "" && !sharesAdmin && !slices.Contains(found, serving) {
		found = append(found, c.findAdmin(ctx, adminOf(h, stray.Proxy)))
	}

	if len(found) == 0 {
		return silent
	}
	return slices.Min(found)
}

// pingsTo returns a ping for each port on which a proxy has services.
func pingsTo(h *head.Head, proxy release.Proxy) []verify.Ping {
	var pings []verify.Ping
	seen := map[string]bool{"": true}
	for _, table := range h.Set.View(proxy.Group).Types[snapshot.RDS].Items {
		for _, service := range table.Services {
			probe, _ := newProbe(h, proxy, service, "")
			if !seen[probe.Origin] {
				seen[probe.Origin] = true
				pings = append(pings, pingFor(probe))
			}
		}
	}
	return pings
}

func (c *client) findOnPort(ctx context.Context, h *head.Head, stray release.Stray, ping verify.Ping, shared bool) presence {
	found := gone
	for range pingsPerPort {
		pong, err := c.ping(ctx, ping)
		switch {
		case verify.Refused(err) && !shared:
			return gone
		case err != nil || pong.Node == "":
			return silent
		case pong.Node != stray.ID:
		case shared && hasNewestRoutes(h, stray.Group, pong):
			found = likeSiblings
		default:
			return serving
		}
	}
	return found
}

func (c *client) findAdmin(ctx context.Context, proxy admin) presence {
	ctx, cancel := context.WithTimeout(ctx, strayAdminTimeout)
	defer cancel()
	_, err := c.network.ReadConfig(ctx, proxy.origin, proxy.id, nil) // With no types, this only checks whose admin it is.
	switch {
	case err == nil:
		return serving
	case verify.Refused(err) || errors.Is(err, verify.ErrOtherAdmin):
		return gone
	}
	return silent
}
