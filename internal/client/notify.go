package client

import (
	"context"

	"example.com/controlplane/internal/api"
)

// Receivers returns how each receiver of notifications stands.
func (c *Client) Receivers(ctx context.Context) (api.Receivers, error) {
	return call[api.Receivers](ctx, c, get("/notify", nil))
}

// TestReceivers sends a test message, and returns each receiver's answer.
func (c *Client) TestReceivers(ctx context.Context, p api.TestReceivers) (api.TestedReceivers, error) {
	return call[api.TestedReceivers](ctx, c, post("/notify/test", p))
}
