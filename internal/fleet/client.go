package fleet

import (
	"context"
	"time"

	"example.com/controlplane/internal/verify"
)

// client is the network, with a limit on the requests in flight.
// Probes queue by service. Reads of admins queue by proxy group, and by what they read.
type client struct {
	network Network
	limiter limiter
	answers buildAnswers
}

func newClient(network Network) *client { return &client{network: network} }

// probe also returns when the probe was sent.
func (c *client) probe(ctx context.Context, service string, probe verify.Probe) (verify.Reply, time.Time) {
	release, err := c.limiter.acquire(ctx, "probe "+service)
	if err != nil {
		return verify.Reply{Text: err.Error()}, time.Now()
	}
	defer release()

	sentAt := time.Now()
	reply := c.network.Probe(ctx, probe)
	if ctx.Err() != nil { // A reply that the caller has cut off says nothing of the instance.
		reply = verify.Reply{Text: ctx.Err().Error()}
	}
	c.answers.add(service, probe, reply, sentAt)
	return reply, sentAt
}

func (c *client) ping(ctx context.Context, ping verify.Ping) (verify.Pong, error) {
	release, err := c.limiter.acquire(ctx, "ping")
	if err != nil {
		return verify.Pong{}, err
	}
	defer release()
	return c.network.Ping(ctx, ping)
}

func (c *client) readConfig(ctx context.Context, proxy admin, wanted verify.Wanted) (verify.Dump, error) {
	release, err := c.limiter.acquire(ctx, "config "+proxy.group)
	if err != nil {
		return nil, err
	}
	defer release()
	return c.network.ReadConfig(ctx, proxy.origin, proxy.id, wanted)
}

// readStats also returns when the request was sent. The sample is no older than that.
func (c *client) readStats(ctx context.Context, proxy admin, clusters []string) (verify.Sample, time.Time, error) {
	release, err := c.limiter.acquire(ctx, "stats "+proxy.group)
	if err != nil {
		return verify.Sample{}, time.Time{}, err
	}
	defer release()

	sentAt := time.Now()
	sample, err := c.network.ReadStats(ctx, proxy.origin, proxy.id, clusters)
	return sample, sentAt, err
}

// readHosts needs no slot, since only a few proxies of each group are asked.
func (c *client) readHosts(ctx context.Context, proxy admin) (map[string]map[string]verify.Host, error) {
	return c.network.ReadHosts(ctx, proxy.origin, proxy.id)
}
