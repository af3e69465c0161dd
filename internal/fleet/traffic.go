package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

const (
	defaultMeasuringTime = 2 * time.Second
	maxMeasuringTime     = 30 * time.Second
)

// Traffic measures what each proxy sends to each backend of a service: from now on, or with p.Recent until now.
func (m *Metrics) Traffic(ctx context.Context, service string, p api.MeasureTraffic) (api.Traffic, error) {
	h := m.head()
	service, err := h.ResolveService(service)
	if err != nil {
		return api.Traffic{}, err
	}
	over := cmp.Or(time.Duration(p.Over), defaultMeasuringTime)
	if p.Recent && p.Over != 0 {
		return api.Traffic{}, api.BadRequest.Errorf("over cannot go with recent, which does not wait")
	}
	if over > maxMeasuringTime {
		return api.Traffic{}, api.BadRequest.Errorf("over: the limit is %s", maxMeasuringTime)
	}

	backends := spec.Names(h.Config.Services[service].Backends)
	if len(backends) == 0 {
		return api.Traffic{}, api.Conflict.Errorf("%s has no backend, so there is nothing to measure", service)
	}
	members := m.roster.Serving(h, service)
	clusters := h.Clusters(service, backends...)

	reply := api.Traffic{Service: service, Shadow: h.Traffic[service].Shadow(), Backends: map[string]*api.Figures{}}
	var first, last []verify.Readings
	if p.Recent {
		last = m.read(clusters...)
		earlier := m.recent.exchange(clusters, last)
		first = earlier.readings
		reply.Warming = time.Since(earlier.at) < warmUp
	} else {
		first, last = m.measure(ctx, members, clusters, over)
	}

	totals := make([]trafficSum, len(backends))
	for _, member := range members {
		node := api.NodeTraffic{ID: member.ID, Backends: map[string]api.Figures{}, Problem: whyUnmeasured(member, last[0])}
		if _, covered := last[0].Since(first[0], nodeOf(member)); p.Recent && node.Problem == "" && covered == 0 {
			node.Problem = "has sent no figures since the measuring began"
		}
		reply.Nodes = append(reply.Nodes, node)
		if node.Problem != "" {
			reply.Unknown++
			continue
		}
		for i, backend := range backends {
			var own trafficSum
			own.add(first[i], last[i], nodeOf(member))
			totals[i].add(first[i], last[i], nodeOf(member))
			node.Backends[backend] = own.figures()
		}
	}

	for i, backend := range backends {
		reply.Backends[backend] = nil
		if reply.Unknown < len(members) {
			reply.Backends[backend] = new(totals[i].figures())
		}
	}
	reply.Nodes, reply.Next = api.Cut(reply.Nodes, p.Page, func(node api.NodeTraffic) string { return node.ID })
	return reply, nil
}

// measure returns readings of each cluster from now, and from when every connected Envoy has reported over the given time.
func (m *Metrics) measure(ctx context.Context, members []release.Member, clusters []string, over time.Duration) (first, last []verify.Readings) {
	ctx, done := context.WithTimeout(ctx, over+warmUp)
	defer done()

	first = m.read(clusters...)
	last = first
	incomplete := func(member release.Member) bool {
		_, covered := last[0].Since(first[0], nodeOf(member))
		return !member.Client && member.Streams > 0 && covered < over-readInterval
	}
	loop.Every(ctx, readInterval, func() {
		last = m.read(clusters...)
		if !slices.ContainsFunc(members, incomplete) {
			done()
		}
	})
	return first, last
}

// trafficSum adds up proxies whose samples cover different times.
type trafficSum struct {
	spec.Metrics
	perSecond float64
	open      int64
}

func (s *trafficSum) add(first, last verify.Readings, node verify.Node) {
	counted, over := last.Since(first, node)
	s.Add(counted, 1)
	if over > 0 {
		s.perSecond += float64(counted.Requests) / over.Seconds()
	}
	for _, source := range last.Fresh(node) {
		s.open += source.Now.Open()
	}
}

func (s *trafficSum) figures() api.Figures {
	return api.Figures{
		Requests:     s.Requests,
		PerSecond:    s.perSecond,
		Errors:       s.Errors,
		ClientErrors: s.ClientErrors,
		Cut:          s.Cut,
		Open:         s.open,
		P50:          spec.Duration(s.Latency.Percentile(50)),
		P99:          spec.Duration(s.Latency.Percentile(99)),
	}
}
