package release

import (
	"slices"
	"strings"
)

// clientPrefix starts the name of a gRPC client's view, as in package snapshot.
const clientPrefix = "grpc:"

// View names what the proxy is served: that of its group, or of its group's gRPC clients.
func (p Proxy) View() string { return viewOf(p.Group, p.Client) }

// View names what the proxy was served.
func (r Row) View() string { return viewOf(r.Group, r.Client) }

func viewOf(group string, client bool) string {
	if client {
		return clientPrefix + group
	}
	return group
}

func (p *Plan) of(view string) Needs {
	if needs, ok := p.Needs[view]; ok {
		return needs
	}
	if strings.HasPrefix(view, clientPrefix) {
		return p.Needs[clientPrefix+"*"]
	}
	return p.Needs["*"]
}

// concerns reports whether a release asks anything of a proxy.
func (tr *trackedRelease) concerns(p Proxy) bool {
	return len(tr.plan.of(p.View()).Types) > 0 && (!p.Client || slices.ContainsFunc(p.Services, tr.Concerns))
}

// Asks records the names of a type that a gRPC client asks for. Its listeners are the services that it calls.
func (s *Stream) Asks(typ string, names []string) {
	s.record(typ, func(f *flow) {
		if f.asked, f.dropped = true, len(names) == 0; typ != "lds" {
			return
		}
		n := s.node
		s.services, n.Services = names, nil
		for _, stream := range n.streams {
			n.Services = append(n.Services, stream.services...)
		}
		n.Services = slices.Compact(slices.Sorted(slices.Values(n.Services)))
		s.tracker.rosterRevision++
		for _, tr := range s.tracker.releases {
			tr.join(n)
		}
	})
}

// asks reports whether a stream is sent a type. An Envoy asks for all that its view has.
func (s *Stream) asks(f *flow) bool { return !s.node.Client || f.asked && !f.dropped }
