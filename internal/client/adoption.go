package client

import (
	"context"

	"example.com/controlplane/internal/api"
)

// AdoptNodes takes over the proxies that are held because they have another store's config.
func (c *Client) AdoptNodes(ctx context.Context) (api.Adoption, error) {
	return call[api.Adoption](ctx, c, post("/nodes/adopt", nil))
}
