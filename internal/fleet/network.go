package fleet

import (
	"context"

	"example.com/controlplane/internal/verify"
)

// Network makes single requests to proxies. Tests replace [RealNetwork] with simulated proxies.
type Network interface {
	Probe(ctx context.Context, probe verify.Probe) verify.Reply
	ExpectPage(ctx context.Context, probe verify.Probe, digest string) error
	Ping(ctx context.Context, ping verify.Ping) (verify.Pong, error)
	// The rest read the admin at origin, and fail unless that admin is the node's own.
	ReadConfig(ctx context.Context, origin, node string, wanted verify.Wanted) (verify.Dump, error)
	ReadHosts(ctx context.Context, origin, node string) (map[string]map[string]verify.Host, error)
	ReadStats(ctx context.Context, origin, node string, clusters []string) (verify.Sample, error)
}

// RealNetwork reaches real Envoys.
var RealNetwork Network = realNetwork{}

type realNetwork struct{}

func (realNetwork) Probe(ctx context.Context, probe verify.Probe) verify.Reply {
	return probe.Send(ctx)
}

func (realNetwork) ExpectPage(ctx context.Context, probe verify.Probe, digest string) error {
	return probe.ExpectPage(ctx, digest)
}

func (realNetwork) Ping(ctx context.Context, ping verify.Ping) (verify.Pong, error) {
	return ping.Send(ctx)
}

func (realNetwork) ReadConfig(ctx context.Context, origin, node string, wanted verify.Wanted) (verify.Dump, error) {
	return verify.ReadAdmin(ctx, origin, node, wanted)
}

func (realNetwork) ReadHosts(ctx context.Context, origin, node string) (map[string]map[string]verify.Host, error) {
	return verify.ReadHosts(ctx, origin, node)
}

func (realNetwork) ReadStats(ctx context.Context, origin, node string, clusters []string) (verify.Sample, error) {
	return verify.AdminSample(ctx, origin, node, clusters)
}
