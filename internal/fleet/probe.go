package fleet

import (
	"context"
	"net/url"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/verify"
)

// maxOtherProxies is how often a probe is repeated while other proxies on the same port answer it.
const maxOtherProxies = 100

// newProbe returns false if the proxy's group does not serve the service. The probe has no origin if the config gives none.
func newProbe(h *head.Head, proxy release.Proxy, service, side string) (verify.Probe, bool) {
	address := h.Config.Proxies.Of(proxy.ID, proxy.Address).Traffic
	origin, entry, serves := h.Config.ProbeEntry(service, proxy.Group, address)
	return verify.Probe{
		Origin:  origin,
		Entry:   entry,
		Token:   h.ProbeToken,
		Node:    proxy.ID,
		Service: h.Config.Services[service],
		Cluster: h.Cluster(service, side),
	}, serves
}

// pingFor returns the ping that goes to the same port as a probe.
func pingFor(probe verify.Probe) verify.Ping {
	return verify.Ping{Origin: probe.Origin, Entry: probe.Entry, Token: probe.Token, Service: probe.Service}
}

// addressOf returns the host and port of an origin.
func addressOf(origin string) string {
	parsed, err := url.Parse(origin)
	if err != nil {
		return ""
	}
	return parsed.Host
}

// probeUntilAnsweredBy sends a probe again while other proxies than its own answer it, as those do that share a port.
func (c *client) probeUntilAnsweredBy(ctx context.Context, service string, probe verify.Probe) (verify.Reply, time.Time) {
	reply, sentAt := c.probe(ctx, service, probe)
	for try := 0; reply.Outcome == verify.OtherProxy && try < maxOtherProxies; try++ {
		reply, sentAt = c.probe(ctx, service, probe)
	}
	return reply, sentAt
}

// TestProbe sends a service's verify request through one proxy, and expects a side to answer it.
func (c *Checker) TestProbe(ctx context.Context, h *head.Head, proxy release.Proxy, service, side string) verify.Reply {
	probe, _ := newProbe(h, proxy, service, side)
	reply, _ := c.client.probeUntilAnsweredBy(ctx, service, probe)
	return reply
}
