package upgrade

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3" // To print it in a difference.
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
)

// Envoy drains the connections of a listener whose bytes change. If this test fails, an upgrade would do that to users.
func TestListenersAreByteForByteTheReleasedOnes(t *testing.T) {
	forEachRelease(t, func(t *testing.T, dir string) {
		for _, config := range glob(t, filepath.Join(dir, "listeners/*.yaml")) {
			stem := strings.TrimSuffix(config, ".yaml")
			var released map[string][]byte
			require.NoError(t, json.Unmarshal(readFile(t, stem+".json"), &released))
			require.NotEmpty(t, released)

			t.Run(filepath.Base(stem)+" from the file", func(t *testing.T) {
				s := newServer(t)
				s.start("--config", config)
				assertSameListeners(t, released, s.listeners())
			})

			t.Run(filepath.Base(stem)+" from the store", func(t *testing.T) {
				s := newServer(t)
				s.run("restore", stem+".backup")
				s.start()
				assertSameListeners(t, released, s.listeners())
			})
		}
	})
}

func assertSameListeners(t *testing.T, released, today map[string][]byte) {
	require.Equal(t, slices.Sorted(maps.Keys(released)), slices.Sorted(maps.Keys(today)))

	for name := range released {
		if !bytes.Equal(released[name], today[name]) {
			t.Errorf("the bytes of %s have changed", name)
			assert.Equal(t, prototext.Format(decodeListener(t, released[name])), prototext.Format(decodeListener(t, today[name])))
		}
	}
}

func decodeListener(t *testing.T, encoded []byte) *listenerv3.Listener {
	var listener listenerv3.Listener
	require.NoError(t, proto.Unmarshal(encoded, &listener))
	return &listener
}

// listeners returns the encoded listeners that simulated Envoys and gRPC clients get, by "agent/group/listener".
func (s *server) listeners() map[string][]byte {
	conn, err := grpc.NewClient(s.xds, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(s.t, err)
	defer conn.Close()

	// Only a config with a gRPC service has listeners for gRPC clients.
	agents := []string{"envoy"}
	if bytes.Contains(s.get(s.t, "/config"), []byte(`"grpc"`)) {
		agents = append(agents, "grpc")
	}

	listeners := map[string][]byte{}
	for _, agent := range agents {
		for _, group := range []string{"default", "edge", "inner"} {
			node := &corev3.Node{Id: agent + "-" + group, Cluster: group, UserAgentName: agent}
			for _, resource := range s.requestListeners(conn, node).GetResources() {
				name := decodeListener(s.t, resource.GetValue()).GetName()
				listeners[agent+"/"+group+"/"+name] = resource.GetValue()
			}
		}
	}
	return listeners
}

func (s *server) requestListeners(conn *grpc.ClientConn, node *corev3.Node) *discoveryv3.DiscoveryResponse {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()

	stream, err := discoveryv3.NewAggregatedDiscoveryServiceClient(conn).StreamAggregatedResources(ctx, grpc.WaitForReady(true))
	require.NoError(s.t, err)
	request := &discoveryv3.DiscoveryRequest{Node: node, TypeUrl: "type.googleapis.com/envoy.config.listener.v3.Listener"}
	if node.GetUserAgentName() == "grpc" {
		request.ResourceNames = []string{"book", "ledger", "orders"} // A gRPC client asks for services by name.
	}
	require.NoError(s.t, stream.Send(request))

	response, err := stream.Recv()
	require.NoError(s.t, err, node.GetId())
	return response
}
