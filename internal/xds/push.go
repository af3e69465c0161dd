package xds

import (
	"slices"
	"strconv"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
)

// push sends each response that is due. It compares with the version that was last sent, not with
// the version that the proxy reports. So a rejected version is not sent again, and a NACK causes no loop.
func (s *stream) push() error {
	set := s.cache.set.Load()
	if set == nil || s.recorder == nil || s.isHeld(set) {
		return nil
	}

	for i := range s.states {
		state := &s.states[i]
		next := state.due()
		if next == nil {
			continue
		}
		view := s.cache.set.Load().View(s.view)
		if view.Types[state.name].Version != next.resources.Version {
			continue // A set is being published right now. The stream is woken again when that is done.
		}
		if s.mustWait(state, next, view) {
			continue
		}
		if err := s.send(state, next, view); err != nil {
			return err
		}
	}
	return nil
}

// due returns the payload that the proxy should get next, or nil.
func (state *typeState) due() *payload {
	if state.feed == nil || state.nonce != "" {
		return nil
	}
	next := state.feed.latest.Load()
	if next == nil {
		return nil
	}
	if state.needsResponse || next.version != state.sent.version {
		return next
	}
	return nil
}

func (s *stream) send(state *typeState, next *payload, view *snapshot.View) error {
	body := state.omitInherited(next)
	if state.name == snapshot.EDS && state.hasAllOfSent && !state.needsResponse {
		body = next.diffBody(state.sent)
	}

	s.nonces++
	state.sent = next
	state.nonce = strconv.Itoa(s.nonces)
	state.needsResponse = false
	state.hasAllOfSent = false
	if state.name == snapshot.RDS && s.grpcClient {
		s.routesClusters = view.Types[snapshot.CDS]
		s.routesAckPending = false
	}
	if state.name == snapshot.CDS && !s.grpcClient {
		// Envoy keeps an edited cluster warming until it gets endpoints again, even the same ones.
		s.states[eds].needsResponse = true
	}

	s.source.Count(state.name, "sent")
	s.recorder.Sent(release.Response{
		Type:       state.name,
		Version:    next.version,
		Nonce:      state.nonce,
		Generation: next.resources.Version.Generation,
		Names:      next.names,
		Complete:   next.complete || s.grpcClient, // A gRPC client needs only what it asks for.
		Retiring:   len(view.Retired) > 0 && (state.name == snapshot.CDS || state.name == snapshot.EDS),
		Sequence:   next.resources.Sequence,
		Spared:     state.inherited,
	})

	// Protobuf reads two messages in a row as one. So all streams share the body, and only the nonce is encoded here.
	nonce := encode(&discoveryv3.DiscoveryResponse{Nonce: state.nonce})
	return s.grpcStream.SendMsg(Encoded{body, nonce})
}

// omitInherited returns the payload's body, without the provisional endpoints of inherited clusters. For those clusters,
// what the proxy has from an earlier server is the better guess. Every other cluster stops being inherited.
// The same goes for secrets.
func (state *typeState) omitInherited(p *payload) mem.SliceBuffer {
	if len(state.inherited) == 0 {
		return p.body
	}
	var spared []string
	omit := map[string]bool{}
	for _, name := range p.provisional {
		if _, inherited := slices.BinarySearch(state.inherited, name); inherited {
			item, _ := p.resources.Find(name)
			spared = append(spared, name)
			omit[string(item.Encoded)] = true
		}
	}
	state.inherited = spared
	if len(spared) == 0 {
		return p.body
	}

	var response discoveryv3.DiscoveryResponse
	_ = proto.Unmarshal(p.body, &response) // It cannot fail, because this package encoded the body.
	response.Resources = slices.DeleteFunc(response.Resources, func(r *anypb.Any) bool { return omit[string(r.GetValue())] })
	return encode(&response)
}
