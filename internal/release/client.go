package release

import (
	"slices"
	"strings"
)

// clientPrefix starts the name of a gRPC client's view, as in package snapshot.
const clientPrefix = "grpc:"

// View names the config that the proxy is served. A group has one view for its Envoys, and one for its gRPC clients.
func (p Proxy) View() string { return viewOf(p.Group, p.Client) }

// View names what the proxy was served.
func (r Row) View() string { return viewOf(r.Group, r.Client) }

func viewOf(group string, client bool) string {
	if client {
		return clientPrefix + group
	}
	return group
}

// of returns what the proxies of a view must do.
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
	if len(tr.plan.of(p.View()).Types) == 0 {
		return false
	}
	return !p.Client || slices.ContainsFunc(p.Services, tr.Concerns)
}

// Asks records which resources of a type a gRPC client asks for. The listeners that it asks for are the services that it calls.
func (s *Stream) Asks(typ string, names []string) {
	s.record(typ, func(state *typeState) {
		state.asked = true
		state.dropped = len(names) == 0
		if typ == "lds" {
			s.setServices(names)
		}
	})
}

// setServices records the services that a gRPC client calls on this stream, which changes the releases that concern the client.
func (s *Stream) setServices(services []string) {
	s.services = services

	var all []string
	for _, stream := range s.node.streams {
		all = append(all, stream.services...)
	}
	slices.Sort(all)
	s.node.Services = slices.Compact(all)
	s.tracker.rosterRevision++

	for _, tr := range s.tracker.releases {
		tr.join(s.node)
	}
}

// asks reports whether a stream is sent a type. An Envoy asks for every type of its view, unless its listeners are static.
func (s *Stream) asks(state *typeState) bool {
	if state == s.state("lds") && s.takesNoListeners() {
		return false
	}
	return !s.node.Client || (state.asked && !state.dropped)
}
