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

// firstRequestTimeout ends a stream on which no request comes. An Envoy that opens a stream while it is
// using its standby sends nothing on that stream, and opens no other until the stream ends.
const firstRequestTimeout = 3 * time.Second

// stream serves one proxy over ADS.
//
// It replaces go-control-plane's server, which answers a NACK with the same content at once,
// sends routes ahead of their clusters, and encodes every response again for each proxy.
type stream struct {
	grpcStream        discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesServer
	server            *Server
	source            Source
	cache             *Cache
	hangUp            context.CancelCauseFunc
	wakeups           chan struct{}
	firstRequestTimer *time.Timer
	limiter           *rate.Limiter

	mu sync.Mutex // Guards the rest, and is held while sending.

	// The first request sets these.
	id, group, view string
	grpcClient      bool // The proxy is a proxyless gRPC client.
	recorder        Recorder
	leaseErr        error // The source's LeaseErr when the proxy connected.

	states   [len(resourceTypes)]typeState
	hold     hold
	nonces   int      // How many have been used.
	unserved []string // The unserved types that have been logged.

	// These are for a gRPC client. See [stream.reportRoutesAck].
	routesClusters   *snapshot.Resources // The clusters of the set that its last routes came from.
	routesAckPending bool                // It has ACKed those routes, and the recorder does not know yet.
}

// StreamAggregatedResources serves one proxy.
func (s *Server) StreamAggregatedResources(grpcStream discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesServer) error {
	source, ctx, hangUp := s.beginCall(grpcStream.Context())
	defer hangUp(nil)

	st := &stream{
		grpcStream: grpcStream,
		server:     s,
		source:     source,
		cache:      source.Cache(),
		hangUp:     hangUp,
		wakeups:    make(chan struct{}, 1),
		limiter:    rate.NewLimiter(requestRate, requestBurst),
	}
	st.firstRequestTimer = time.AfterFunc(firstRequestTimeout, func() {
		hangUp(status.Error(codes.DeadlineExceeded, "no request came on this stream"))
	})
	for i := range st.states {
		st.states[i].resourceType = &resourceTypes[i]
	}
	defer st.close()

	st.serve(ctx)
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// serve sends what is due each time that the cache wakes the stream, until ctx ends.
func (s *stream) serve(ctx context.Context) {
	go s.readRequests(ctx)

	context.AfterFunc(ctx, s.wake)
	for ctx.Err() == nil {
		<-s.wakeups
		s.step(ctx, nil)
	}
}

// readRequests handles each request on the goroutine that reads it.
// Passing requests to serve would cost a second goroutine switch for each ACK.
func (s *stream) readRequests(ctx context.Context) {
	for ctx.Err() == nil {
		var message pooledMessage
		if err := s.grpcStream.RecvMsg(&message); err != nil {
			s.hangUp(err)
			return
		}
		s.step(ctx, &message)
		message.Free()
	}
}

// step handles a request, if there is one, and then sends each response that is due. It does nothing once ctx has ended.
func (s *stream) step(ctx context.Context, message *pooledMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	if message != nil {
		r, err := parseRequest(message.ReadOnlyData())
		if err == nil {
			err = s.handleRequest(r)
		}
		if err != nil {
			s.server.options.Log.Warn("proxy refused", "node", truncateName(s.id), "address", peerIP(ctx), "error", status.Convert(err).Message())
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
	case s.wakeups <- struct{}{}:
	default:
	}
}

// identify connects the proxy at its first request. A later request may leave the node out, but must not change it.
func (s *stream) identify(r *request) error {
	node := r.GetNode()
	if s.recorder == nil {
		return s.connect(node, r.GetVersionInfo() != "")
	}
	if node != nil && (node.GetId() != s.id || node.GetCluster() != s.group) {
		return status.Error(codes.InvalidArgument, "a node's id and cluster cannot change within a stream")
	}
	return nil
}

// connect checks the proxy's name and credentials, and puts the proxy on the roster.
func (s *stream) connect(node *corev3.Node, returning bool) error {
	s.id = node.GetId()
	s.group = node.GetCluster()
	if err := checkName(node); err != nil {
		return err
	}
	s.firstRequestTimer.Stop()

	proxy := release.Proxy{
		ID:        s.id,
		Group:     s.group,
		Address:   peerIP(s.grpcStream.Context()),
		Agent:     agent(node),
		Client:    strings.HasPrefix(strings.ToLower(node.GetUserAgentName()), "grpc"),
		Sink:      node.GetMetadata().GetFields()[snapshot.SinkKey].GetBoolValue(),
		Process:   truncateName(node.GetMetadata().GetFields()[snapshot.ProcessKey].GetStringValue()),
		Returning: returning,
		// This keeps a held proxy held on the roster while it reconnects. The stream's first push confirms it, or corrects it.
		OtherStore: s.hold.otherStore(s.cache.set.Load()),
	}
	if err := s.server.admit(s.grpcStream.Context(), s.group, s.hangUp); err != nil {
		return err
	}
	if err := s.cache.enterGroup(proxy.View()); err != nil {
		return status.Error(codes.ResourceExhausted, err.Error())
	}
	recorder, err := s.source.Connect(proxy)
	if err != nil {
		s.cache.leaveGroup(proxy.View())
		return status.Error(codes.FailedPrecondition, err.Error())
	}

	if proxy.Sink {
		s.server.sinkOwners.add(s.grpcStream.Context(), s.group, s.id)
	}

	s.view = proxy.View()
	s.grpcClient = proxy.Client
	s.recorder = recorder
	s.hold.unconfirmed = proxy.OtherStore != ""
	s.leaseErr = s.source.LeaseErr() // This must come after Connect: see [Source].
	s.server.options.Log.Info("proxy connected", "node", s.id, "group", s.group, "address", proxy.Address)
	return nil
}

func agent(node *corev3.Node) string {
	name := truncateName(node.GetUserAgentName())
	if v := node.GetUserAgentBuildVersion().GetVersion(); v != nil {
		return fmt.Sprintf("%s/%d.%d.%d", name, v.GetMajorNumber(), v.GetMinorNumber(), v.GetPatch())
	}
	return strings.TrimSuffix(name+"/"+truncateName(node.GetUserAgentVersion()), "/")
}

func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.firstRequestTimer.Stop()
	if s.recorder == nil {
		return
	}
	for i := range s.states {
		s.cache.leaveFeed(s, s.states[i].feed)
	}
	s.recorder.Close()
	s.cache.leaveGroup(s.view)
	s.server.options.Log.Info("proxy disconnected", "node", s.id)
}

// typeState is the state of one resource type on one stream. At most one response of a type awaits its reply at a time.
type typeState struct {
	*resourceType
	feed      *feed    // Nil while the proxy asks for nothing.
	inherited []string // The clusters whose endpoints the proxy has from an earlier server, and keeps for now.

	sent     *payload // The last response.
	answered *payload // The last response that the proxy replied to, with an ACK or a NACK.
	acked    *payload // The last response that the proxy accepted.
	nonce    string   // The nonce of sent, until the proxy has replied.

	requested     bool // The proxy has sent a request of this type.
	starting      bool // The first request had no version, so the proxy was starting.
	needsResponse bool // The proxy needs a response, even of the version that it has.
	hasAllOfSent  bool // The proxy has accepted sent, and nothing was left out of it. The next endpoints can be a diff.
}
