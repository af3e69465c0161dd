package client

import (
	"context"

	"example.com/controlplane/internal/api"
)

// RolloutProgress returns a rollout with its steps, its timeline, and the verbs that would change it.
func (c *Client) RolloutProgress(ctx context.Context, id string) (api.RolloutProgress, error) {
	return call[api.RolloutProgress](ctx, c, get(pathOf("rollouts", id, "progress"), nil))
}

// ServiceDetails returns the rules of a service, and what governs its rollouts.
func (c *Client) ServiceDetails(ctx context.Context, service string) (api.ServiceDetails, error) {
	return call[api.ServiceDetails](ctx, c, get(pathOf("services", service, "details"), nil))
}

// CheckedService is [Client.Service], with the way back and the builds checked anew.
func (c *Client) CheckedService(ctx context.Context, name string) (api.Service, error) {
	return call[api.Service](ctx, c, get("/service", api.GetService{Service: name}))
}

// Endpoints returns a page of a service's instances.
func (c *Client) Endpoints(ctx context.Context, service string, p api.ListEndpoints) (api.Endpoints, error) {
	return call[api.Endpoints](ctx, c, get(pathOf("services", service, "endpoints"), p))
}
