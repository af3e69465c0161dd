package control

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

const (
	maxMeasuring = 30 * time.Second
	// lookInterval paces a caller's looks at the meters.
	lookInterval = 100 * time.Millisecond
	// firstSamples is how long a proxy may take to send the two samples that make its first figures.
	firstSamples = 5 * time.Second
)

var defaultHangAfter = time.Duration(spec.DefaultGuard.HangAfter)

// Traffic measures what each proxy sends to each backend of a service, from now on.
func (c *Controller) Traffic(ctx context.Context, name string, p api.MeasureTraffic) (api.Traffic, error) {
	h, over := c.head.Load(), cmp.Or(time.Duration(p.Over), 2*time.Second)
	name, err := h.service(name)
	if err != nil {
		return api.Traffic{}, err
	}
	if over > maxMeasuring {
		return api.Traffic{}, api.BadRequest.Errorf("over: the limit is %s", maxMeasuring)
	}
	backends, members := spec.Names(h.config.Services[name].Backends), c.serving(h, name)
	read := func() []verify.Readings {
		return c.meters.Read(time.Now(), defaultHangAfter, h.clustersOf(name, backends...)...)
	}
	first := read()
	last := first
	ctx, cancel := context.WithTimeout(ctx, over+firstSamples)
	defer cancel()
	every(ctx, lookInterval, func() {
		if last = read(); !slices.ContainsFunc(members, func(m release.Member) bool {
			_, covered := last[0].Since(first[0], nodeOf(m))
			return !m.Client && m.Streams > 0 && covered < over-lookInterval
		}) {
			cancel()
		}
	})

	reply, sums := api.Traffic{Service: name, Backends: map[string]*api.Figures{}}, make([]measure, len(backends))
	for _, m := range members {
		node := api.NodeTraffic{ID: m.ID, Backends: map[string]api.Figures{}, Problem: unseen(m, last[0])}
		for i := 0; i < len(backends) && node.Problem == ""; i++ {
			var own measure
			own.add(first[i], last[i], nodeOf(m))
			sums[i].add(first[i], last[i], nodeOf(m))
			node.Backends[backends[i]] = own.figures()
		}
		if reply.Nodes = append(reply.Nodes, node); node.Problem != "" {
			reply.Unknown++
		}
	}
	for i, backend := range backends {
		if reply.Backends[backend] = nil; reply.Unknown < len(members) {
			reply.Backends[backend] = new(sums[i].figures())
		}
	}
	reply.Nodes, reply.Next = api.Cut(reply.Nodes, p.Page, func(n api.NodeTraffic) string { return n.ID })
	return reply, nil
}

// measure adds up proxies whose samples cover different times.
type measure struct {
	spec.Metrics
	perSecond float64
	open      int64
}

func (m *measure) add(first, last verify.Readings, node verify.Node) {
	figures, over := last.Since(first, node)
	if m.Add(figures, 1); over > 0 {
		m.perSecond += float64(figures.Requests) / over.Seconds()
	}
	for _, source := range last.Fresh(node) {
		m.open += source.Now.Open()
	}
}

func (m measure) figures() api.Figures {
	return api.Figures{
		Requests: m.Requests, PerSecond: m.perSecond, Errors: m.Errors, Cut: m.Cut, Open: m.open,
		P50: spec.Duration(m.Latency.Percentile(50)), P99: spec.Duration(m.Latency.Percentile(99)),
	}
}
