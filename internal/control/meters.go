package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/verify"
)

// pollInterval paces the reads of stats from the proxies that have no sink.
const pollInterval = time.Second

// Measuring reports whether anyone has a use for the proxies' figures now.
func (c *Controller) Measuring() bool { return len(c.meters.Measured(time.Now())) > 0 }

// Sink opens the stream of one node's figures. An empty message says only that the node is alive.
func (c *Controller) Sink(ctx context.Context, group, id string) func(message []byte) error {
	meter := c.meters.Open(verify.Node{Group: group, ID: id})
	context.AfterFunc(ctx, meter.Close)
	return func(message []byte) (err error) {
		var sample verify.Sample
		at := time.Now()
		if len(message) > 0 && c.Measuring() {
			sample, err = verify.SinkSample(message)
		}
		meter.Record(sample, at)
		return err
	}
}

// pollStats reads the admins of the proxies that have no sink, while anything is being measured, until ctx ends.
func (c *Controller) pollStats(ctx context.Context) {
	type polled struct {
		*verify.Meter
		busy atomic.Bool
	}
	var reads sync.WaitGroup
	defer reads.Wait()
	all := map[verify.Node]*polled{}
	every(ctx, pollInterval, func() {
		clusters, unused := c.meters.Measured(time.Now()), all
		if len(clusters)+len(all) == 0 {
			return
		}
		all = map[verify.Node]*polled{}
		sources := c.meters.Sources()
		for _, m := range c.tracker.Members() {
			node, origin := nodeOf(m), c.head.Load().config.Proxies.Of(m.ID, m.Address).Admin
			p := unused[node]
			if streaming := sources[node] > 1 || sources[node] == 1 && p == nil; len(clusters) == 0 || m.Sink || streaming || m.Client || m.Streams == 0 || origin == "" {
				continue
			}
			if delete(unused, node); p == nil {
				p = &polled{Meter: c.meters.Open(node)}
			}
			if all[node] = p; p.busy.Swap(true) {
				continue
			}
			reads.Go(func() {
				defer p.busy.Store(false)
				if c.requests.Acquire(ctx, 1) != nil {
					return
				}
				defer c.requests.Release(1)
				at := time.Now()
				if sample, err := c.network.ReadStats(ctx, origin, m.ID, clusters); err == nil { // Otherwise its figures go stale.
					p.Record(sample, at)
				}
			})
		}
		for _, p := range unused {
			p.Close()
		}
	})
}

func nodeOf(m release.Member) verify.Node { return verify.Node{Group: m.Group, ID: m.ID} }

// serving returns the proxies that route to a service, in order of id.
func (c *Controller) serving(h *head, service string) []release.Member {
	views := map[string]bool{}
	for name, view := range h.set.Views {
		views[name] = len(view.TablesOf([]string{service})) > 0
	}
	members := slices.DeleteFunc(c.tracker.Members(), func(m release.Member) bool {
		return !views[h.set.Resolve(m.View())] || m.Client && !slices.Contains(m.Services, service)
	})
	slices.SortFunc(members, func(a, b release.Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

// unmeasurable says why a service's figures could never be complete, or returns "".
func (c *Controller) unmeasurable(h *head, service string) string {
	const remedy = `; start it from the file that "controlplane bootstrap" prints, with its metrics sink, or set proxies.admin`
	envoys, sources := slices.DeleteFunc(c.serving(h, service), func(m release.Member) bool { return m.Client }), c.meters.Sources()
	if len(envoys) == 0 && !h.config.Proxies.ReadsAdmins() {
		return "no Envoy that serves " + service + " is known" + remedy
	}
	for _, m := range envoys {
		if !m.Sink && sources[nodeOf(m)] == 0 && h.config.Proxies.Of(m.ID, m.Address).Admin == "" {
			return "the proxy " + m.ID + " has no source of figures" + remedy
		}
	}
	return ""
}

// unseen says why the readings do not cover a proxy now, or returns "".
func unseen(m release.Member, readings verify.Readings) string {
	switch fresh := len(readings.Fresh(nodeOf(m))); {
	case m.Client:
		return "is a gRPC client, which reports no figures"
	case m.Streams == 0:
		return "is lost"
	case fresh == 0 && m.Sink:
		return "has sent no fresh figures"
	case fresh == 0:
		return "has no fresh figures from its admin"
	case fresh < m.Streams:
		return fmt.Sprintf("is %d processes, of which %d have fresh figures", m.Streams, fresh)
	}
	return ""
}

func (h *head) clustersOf(service string, backends ...string) []string {
	clusters := make([]string, len(backends))
	for i, backend := range backends {
		clusters[i] = h.config.Services[service].Backends[backend].Cluster
	}
	return clusters
}
