package xds

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
)

// firstRequestTimeout frees an Envoy that opened this stream while it was on
// its standby. It sends nothing on such a stream, and opens no other until it ends.
const firstRequestTimeout = 3 * time.Second

// stream serves one proxy from its feeds. It stands in for the library's server, which answers a NACK
// with the same content at once, sends routes ahead of their clusters, and encodes everything for each proxy.
type stream struct {
	wire   discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesServer
	server *Server
	source Source
	cache  *Cache
	hangUp context.CancelCauseFunc
	woken  chan struct{}
	silent *time.Timer // Runs until the first request.
	pace   *rate.Limiter

	mu              sync.Mutex // Guards the rest, and is held while sending.
	id, group, view string     // Pinned by the first request.
	client          bool       // It is a proxyless gRPC client.
	evidence        Recorder
	doubt           error // That of the source, when the proxy connected.
	flows           [len(kinds)]flow
	nonces          int

	// For [stream.creditRoutes]:
	routesClusters   *snapshot.Resources
	routesUncredited bool
}

// StreamAggregatedResources serves one proxy.
func (s *Server) StreamAggregatedResources(wire discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesServer) error {
	source, ctx, hangUp := s.begin(wire.Context())
	defer hangUp(nil)
	st := &stream{wire: wire, server: s, source: source, cache: source.Cache(), hangUp: hangUp, woken: make(chan struct{}, 1), pace: rate.NewLimiter(requestRate, requestBurst)}
	st.silent = time.AfterFunc(firstRequestTimeout, func() { hangUp(status.Error(codes.DeadlineExceeded, "no request came on this stream")) })
	for i := range st.flows {
		st.flows[i].kind = &kinds[i]
	}
	defer st.close()
	st.serve(ctx)
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// serve pushes what the feeds bring, until ctx ends. Requests are dealt with
// on the goroutine that reads them, which spares each ACK a second wake-up.
func (s *stream) serve(ctx context.Context) {
	go func() {
		for ctx.Err() == nil {
			var message received
			if err := s.wire.RecvMsg(&message); err != nil {
				s.hangUp(err)
			}
			s.step(ctx, &message)
		}
	}()
	for context.AfterFunc(ctx, s.wake); ctx.Err() == nil; s.step(ctx, nil) {
		<-s.woken
	}
}

// step takes a request, if there is one, and sends what is then due.
func (s *stream) step(ctx context.Context, message *received) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	if message != nil {
		r, err := parse(*message)
		if err == nil {
			err = s.take(r)
		}
		if err != nil {
			s.server.options.Log.Warn("proxy refused", "node", cut(s.id), "address", peerIP(ctx), "error", status.Convert(err).Message())
			s.hangUp(err)
			return
		}
	}
	if err := s.push(); err != nil {
		s.hangUp(err)
	}
}

// wake makes the stream look at its feeds and its context. Bursts collapse.
func (s *stream) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

func (s *stream) identify(node *corev3.Node) error {
	id, group := node.GetId(), node.GetCluster()
	switch {
	case s.evidence != nil && node != nil && (id != s.id || group != s.group):
		return status.Error(codes.InvalidArgument, "a node's id and cluster cannot change within a stream")
	case s.evidence != nil:
		return nil
	}
	s.id, s.group = id, group
	if err := checkName(node); err != nil {
		return err
	}
	s.silent.Stop()
	proxy := release.Proxy{ID: id, Group: group, Address: peerIP(s.wire.Context()), Agent: agent(node), Client: strings.HasPrefix(strings.ToLower(node.GetUserAgentName()), "grpc")}
	proxy.Sink = node.GetMetadata().GetFields()[snapshot.SinkKey].GetBoolValue()
	if err := s.server.admit(s.wire.Context(), group, s.hangUp); err != nil {
		return err
	}
	if err := s.cache.enter(proxy.View()); err != nil {
		return status.Error(codes.ResourceExhausted, err.Error())
	}
	evidence, err := s.source.Connect(proxy)
	if err != nil {
		s.cache.leave(proxy.View())
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	s.view, s.client, s.evidence, s.doubt = proxy.View(), proxy.Client, evidence, s.source.LeaseErr()
	s.server.options.Log.Info("proxy connected", "node", id, "group", group, "address", proxy.Address)
	return nil
}

func agent(node *corev3.Node) string {
	name := cut(node.GetUserAgentName())
	if v := node.GetUserAgentBuildVersion().GetVersion(); v != nil {
		return fmt.Sprintf("%s/%d.%d.%d", name, v.GetMajorNumber(), v.GetMinorNumber(), v.GetPatch())
	}
	return strings.TrimSuffix(name+"/"+cut(node.GetUserAgentVersion()), "/")
}

func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.silent.Stop(); s.evidence == nil {
		return
	}
	for i := range s.flows {
		s.cache.part(s, s.flows[i].feed)
	}
	s.evidence.Close()
	s.cache.leave(s.view)
	s.server.options.Log.Info("proxy disconnected", "node", s.id)
}
