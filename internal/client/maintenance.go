package client

import (
	"context"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

// StartMaintenance answers a service's users with a page.
func (c *Client) StartMaintenance(ctx context.Context, p api.StartMaintenance) (release.Release, error) {
	return call[release.Release](ctx, c, post("/maintenance/on", p).withKey(p.IdempotencyKey))
}

// EndMaintenance sends a service's users to its backend again.
func (c *Client) EndMaintenance(ctx context.Context, p api.EndMaintenance) (release.Release, error) {
	return call[release.Release](ctx, c, post("/maintenance/off", p).withKey(p.IdempotencyKey))
}
