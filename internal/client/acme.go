package client

import (
	"context"

	"example.com/controlplane/internal/api"
)

// RetryCertificates ends the back-off of the hosts whose last order failed.
func (c *Client) RetryCertificates(ctx context.Context) (api.RetriedHosts, error) {
	return call[api.RetriedHosts](ctx, c, post("/acme/retry", nil))
}
