package fleet

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/verify"
)

const statsPollInterval = time.Second

// polledAdmin is the source of metrics for a proxy that has no sink.
type polledAdmin struct {
	meter *verify.Meter
	admin admin
	busy  atomic.Bool // A read is under way.
}

// Poll reads the admins of the proxies that have no sink, while anything is being measured. It runs until ctx ends.
func (m *Metrics) Poll(ctx context.Context) {
	var reads sync.WaitGroup
	defer reads.Wait()

	polled := map[verify.Node]*polledAdmin{}
	loop.Every(ctx, statsPollInterval, func() {
		clusters := m.meters.Measured(time.Now())
		polled = m.updatePolled(polled, len(clusters) > 0)

		for _, source := range polled {
			if source.busy.Swap(true) {
				continue
			}
			proxy := source.admin
			reads.Go(func() {
				defer source.busy.Store(false)
				// After a failed read the proxy's metrics go stale, which is how their readers learn of it.
				if sample, at, err := m.client.readStats(ctx, proxy, clusters); err == nil {
					source.meter.Record(sample, at)
				}
			})
		}
	})
}

// updatePolled returns the admins to poll now, and closes the meters of the rest.
func (m *Metrics) updatePolled(before map[verify.Node]*polledAdmin, measuring bool) map[verify.Node]*polledAdmin {
	after := map[verify.Node]*polledAdmin{}
	if measuring {
		h := m.head()
		sources := m.meters.Sources()
		for _, member := range m.roster.connectedEnvoys() {
			node := nodeOf(member)
			source := before[node]
			sinks := sources[node]
			if source != nil {
				sinks--
			}
			proxy := adminOf(h, member.Proxy)
			if member.Sink || sinks > 0 || proxy.origin == "" {
				continue
			}

			if source == nil {
				source = &polledAdmin{meter: m.meters.Open(node)}
			}
			source.admin = proxy
			after[node] = source
		}
	}

	for node, source := range before {
		if after[node] == nil {
			source.meter.Close()
		}
	}
	return after
}
