package xds

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

// simulated is a proxy that is no Envoy, for the faults that a real one does not show on demand.
type simulated struct {
	discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesClient
	*rig
	id string
}

// rig is a server with one service, whose backends a and b have discovered instances.
type rig struct {
	Source
	t       *testing.T
	server  *Server
	cache   *Cache
	tracker *release.Tracker
	conn    *grpc.ClientConn
	set     *snapshot.Set
}

func (r *rig) Connect(proxy release.Proxy) (Recorder, error) { return r.tracker.Connect(proxy) }

func simulate(t *testing.T) simulated {
	state, _ := spec.State{}.Apply(spectest.Parse(t, `
listeners: {name: main, address: ":80"}
services: {s: {initial: a, backends: {a: {registry: a}, b: {registry: b}}}}`))
	set, err := snapshot.Build(snapshot.Input{State: state, Generation: 1}, snapshot.Resume(nil))
	require.NoError(t, err)
	r := &rig{t: t, tracker: release.NewTracker(nil, nil), set: set, cache: NewCache()}
	r.Source = Copy(r.cache)
	r.server = New(Options{Log: slog.New(slog.DiscardHandler)})
	r.server.Use(r)
	r.move(1, 1)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = r.server.Serve(t.Context(), listener) }()

	r.conn, err = grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.conn.Close() })
	return r.proxy("simulated")
}

func (r *rig) proxy(id string) simulated {
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	r.t.Cleanup(cancel)
	wire, err := discoveryv3.NewAggregatedDiscoveryServiceClient(r.conn).StreamAggregatedResources(ctx)
	require.NoError(r.t, err)
	return simulated{wire, r, id}
}

// move publishes the port of each backend's one instance.
func (r *rig) move(portA, portB int) {
	at := func(port int) *spec.Pool {
		return &spec.Pool{Endpoints: []spec.Endpoint{{Address: fmt.Sprint("127.0.0.1:", port), Weight: 1}}}
	}
	r.set = r.set.Refresh(map[string]*spec.Pool{"s_a": at(portA), "s_b": at(portB)})
	r.cache.Publish(r.set)
}

func (p simulated) ask(typeURL, version, nonce string, names ...string) {
	require.NoError(p.t, p.Send(&discoveryv3.DiscoveryRequest{
		Node: &corev3.Node{Id: p.id}, TypeUrl: typeURL, VersionInfo: version, ResponseNonce: nonce, ResourceNames: names,
	}))
}

func (p simulated) expect(typeURL string) *discoveryv3.DiscoveryResponse {
	response, err := p.Recv()
	require.NoError(p.t, err)
	require.Equal(p.t, typeURL, response.GetTypeUrl())
	return response
}

func TestPromiseNoClaimWithoutEvidence_AnAckNeedsTheNonceAndTheVersion(t *testing.T) {
	for name, reply := range map[string]struct{ version, nonce string }{"both": {}, "another nonce": {nonce: "7"}, "another version": {version: "x"}} {
		p := simulate(t)
		p.ask(resource.ClusterType, "", "")
		clusters := p.expect(resource.ClusterType)
		p.ask(resource.ClusterType, clusters.GetVersionInfo()+reply.version, clusters.GetNonce()+reply.nonce)
		p.ask(resource.ListenerType, "", "") // Requests are read in order.
		p.expect(resource.ListenerType)
		node, _ := p.tracker.Node("simulated", func(string) map[string]string { return nil })
		assert.Equal(t, name == "both", node.Types["cds"].AckedAt != nil, name)
	}
}

func TestRoutesWaitForTheirClustersAndEndpoints(t *testing.T) {
	p := simulate(t)
	p.ask(resource.RouteType, "of an earlier stream", "", "main_routes")
	p.ask(resource.ClusterType, "", "")
	clusters := p.expect(resource.ClusterType)
	p.ask(resource.ClusterType, clusters.GetVersionInfo(), clusters.GetNonce())
	p.ask(resource.EndpointType, "", "", "s_a", "s_b")
	endpoints := p.expect(resource.EndpointType)
	p.ask(resource.ListenerType, "", "")
	p.expect(resource.ListenerType)
	p.ask(resource.EndpointType, endpoints.GetVersionInfo(), endpoints.GetNonce(), "s_a", "s_b")
	p.expect(resource.RouteType)
}

func TestAStreamThatBreaksTheRulesIsEnded(t *testing.T) {
	for name, c := range map[string]struct {
		request *discoveryv3.DiscoveryRequest
		code    codes.Code
	}{
		"no request":      {nil, codes.DeadlineExceeded},
		"no id":           {&discoveryv3.DiscoveryRequest{TypeUrl: resource.ClusterType}, codes.InvalidArgument},
		"a long id":       {&discoveryv3.DiscoveryRequest{TypeUrl: resource.ClusterType, Node: &corev3.Node{Id: strings.Repeat("x", 257)}}, codes.InvalidArgument},
		"no type":         {&discoveryv3.DiscoveryRequest{Node: &corev3.Node{Id: "simulated"}}, codes.InvalidArgument},
		"too many names":  {&discoveryv3.DiscoveryRequest{ResourceNames: make([]string, maxNames+1)}, codes.ResourceExhausted},
		"too long a name": {&discoveryv3.DiscoveryRequest{ResourceNames: []string{strings.Repeat("x", maxRequestSize)}}, codes.ResourceExhausted},
	} {
		p := simulate(t)
		if c.request != nil {
			require.NoError(t, p.Send(c.request))
		}
		_, err := p.Recv()
		assert.Equal(t, c.code, status.Code(err), name)
		assert.NotContains(t, err.Error(), "context deadline", "the server ended it, not the test")
	}
}

func TestAClientPastALimitIsRefusedAndTheOthersGoOn(t *testing.T) {
	sound := simulate(t)
	sound.ask(resource.EndpointType, "", "", "s_a")
	first := sound.expect(resource.EndpointType)

	hasty := sound.proxy("hasty")
	for i := 0; i < 5*requestBurst && hasty.Send(&discoveryv3.DiscoveryRequest{Node: &corev3.Node{Id: "hasty"}, TypeUrl: resource.RouteType}) == nil; {
		i++
	}
	_, err := hasty.Recv()
	assert.ErrorContains(t, err, "requests a second")

	huge := sound.proxy("huge")
	huge.ask(resource.EndpointType, "", "", "s_a") // Making the large request can take longer than a first request may.
	huge.expect(resource.EndpointType)
	_ = huge.Send(&discoveryv3.DiscoveryRequest{VersionInfo: strings.Repeat("x", maxMessageSize)})
	_, err = huge.Recv()
	assert.ErrorContains(t, err, "larger than max")

	sound.server.freeStreams.Add(-maxStreams)
	_, err = sound.proxy("one too many").Recv()
	assert.ErrorContains(t, err, "streams are open")

	sound.ask(resource.EndpointType, first.GetVersionInfo(), first.GetNonce(), "s_a")
	sound.move(2, 1)
	sound.expect(resource.EndpointType)
}

// Whatever it skips or rejects, a proxy that ACKs a response then holds the endpoints of that version.
func TestEndpointsGoOutAsChangesThatAddUp(t *testing.T) {
	p, random := simulate(t), rand.New(rand.NewPCG(1, 1))
	p.ask(resource.EndpointType, "", "", "s_a", "s_b")
	held, ports, partial := map[string][]byte{}, [2]int{1, 1}, 0
	for step := range 200 {
		response, want := p.expect(resource.EndpointType), p.set.View("").Types[snapshot.EDS]
		require.Equal(t, want.Version.String(), response.GetVersionInfo())
		reply := &discoveryv3.DiscoveryRequest{TypeUrl: resource.EndpointType, VersionInfo: response.GetVersionInfo(), ResponseNonce: response.GetNonce(), ResourceNames: []string{"s_b", "s_a"}}
		if random.IntN(4) == 0 {
			reply.ErrorDetail = status.New(codes.Internal, "no").Proto()
		} else {
			for _, item := range response.GetResources() {
				var endpoints endpointv3.ClusterLoadAssignment
				require.NoError(t, item.UnmarshalTo(&endpoints))
				held[endpoints.GetClusterName()] = item.GetValue()
			}
			require.Equal(t, map[string][]byte{"s_a": want.Items[0].Encoded, "s_b": want.Items[1].Encoded}, held)
		}
		partial += 2 - len(response.GetResources())
		for skipped := range 1 + random.IntN(3) {
			ports[random.IntN(2)] = 2 + 3*step + skipped
			p.move(ports[0], ports[1])
		}
		require.NoError(t, p.Send(reply))
	}
	assert.Positive(t, partial)
}

func TestStreamsThatHaveGoneLeaveNothingInTheCache(t *testing.T) {
	first := simulate(t)
	for i := range 50 {
		p := first.proxy(fmt.Sprint(i))
		p.ask(resource.EndpointType, "", "", "s_a", p.id)
		response := p.expect(resource.EndpointType)
		p.ask(resource.EndpointType, response.GetVersionInfo(), response.GetNonce(), "s_b", p.id)
		p.expect(resource.EndpointType)
		require.NoError(t, p.CloseSend())
		_, err := p.Recv()
		require.ErrorIs(t, err, io.EOF)
	}
	c := first.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	assert.Empty(t, c.feeds)
	assert.Empty(t, c.entries.GetStatusKeys())
}
