package fleet

import (
	"context"
	"slices"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/verify"
)

// lostCandidates returns a few lost Envoys of each group that has no connected candidate.
// Just after a start of the server every proxy is lost, though it still serves, and will soon take the release.
func lostCandidates(members []release.Member, connected map[string][]release.Proxy) map[string][]release.Proxy {
	return pickByGroup(members, func(m release.Member) bool { return m.Streams == 0 && connected[m.Group] == nil })
}

// withNewestRoutes keeps the ways whose own proxy answers, and has the routes that its group should have.
func (c *client) withNewestRoutes(ctx context.Context, h *head.Head, group string, ways []verify.Probe) []verify.Probe {
	return slices.DeleteFunc(ways, func(way verify.Probe) bool {
		pong, err := c.ping(ctx, pingFor(way))
		return err != nil || pong.Node != way.Node || !hasNewestRoutes(h, group, pong)
	})
}

func hasNewestRoutes(h *head.Head, group string, pong verify.Pong) bool {
	tables := h.Set.View(group).Types[snapshot.RDS].Items
	return slices.ContainsFunc(tables, func(table snapshot.Resource) bool { return table.Stamp == pong.Table })
}
