package fleet

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/verify"
)

// maxRequests bounds the admin reads and probes in flight, over the whole fleet.
const maxRequests = 256

// client is the network, with a limit on the requests in flight.
type client struct {
	network Network
	slots   *semaphore.Weighted
}

func newClient(network Network) *client {
	return &client{network: network, slots: semaphore.NewWeighted(maxRequests)}
}

func (c *client) probe(ctx context.Context, _ string, probe verify.Probe) (verify.Outcome, string) {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return verify.Unknown, err.Error()
	}
	defer c.slots.Release(1)
	return c.network.Probe(ctx, probe)
}

func (c *client) readConfig(ctx context.Context, proxy admin, types ...snapshot.Type) (verify.Dump, error) {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.slots.Release(1)
	return c.network.ReadConfig(ctx, proxy.origin, proxy.id, types...)
}

// readStats also returns when the request was sent. The sample is no older than that.
func (c *client) readStats(ctx context.Context, proxy admin, clusters []string) (verify.Sample, time.Time, error) {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return verify.Sample{}, time.Time{}, err
	}
	defer c.slots.Release(1)
	sentAt := time.Now()
	sample, err := c.network.ReadStats(ctx, proxy.origin, proxy.id, clusters)
	return sample, sentAt, err
}

// readHosts needs no slot, since only a few proxies of each group are asked.
func (c *client) readHosts(ctx context.Context, proxy admin) (map[string]map[string]verify.Host, error) {
	return c.network.ReadHosts(ctx, proxy.origin, proxy.id)
}
