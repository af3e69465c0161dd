package xds

import (
	"bytes"
	"slices"
	"testing"
	"unicode/utf8"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// FuzzParseRequest checks that parseRequest accepts, refuses and reads the same as proto.Unmarshal.
// The one difference is that parseRequest also accepts a name that is not UTF-8.
func FuzzParseRequest(f *testing.F) {
	ack, err := proto.Marshal(&discoveryv3.DiscoveryRequest{
		VersionInfo:   "v2",
		Node:          &corev3.Node{Id: "simulated", Cluster: "edge"},
		ResourceNames: []string{"s_b", "", "s_a", "s_a"},
		TypeUrl:       resource.EndpointType,
		ResponseNonce: "7",
		ErrorDetail:   status.New(codes.Internal, "no").Proto(),
	})
	require.NoError(f, err)
	f.Add(ack)
	f.Add(ack[:len(ack)-1])
	f.Add(slices.Concat(ack, ack))
	f.Add([]byte{})
	f.Add([]byte("\x18\x01"))          // The field of the names, as a varint.
	f.Add([]byte("\x1a\x05abc"))       // A name that is cut off.
	f.Add([]byte("\x9a\x00\x01a"))     // A name whose tag has a needless second byte.
	f.Add([]byte("\x7b\x1a\x01a\x7c")) // A name's field inside an unknown group.
	f.Add([]byte("\x1a\x01\xff"))      // A name that is not UTF-8.

	f.Fuzz(func(t *testing.T, input []byte) {
		encoded := withValidNames(input)
		var want discoveryv3.DiscoveryRequest
		wantErr := proto.Unmarshal(encoded, &want)

		got, err := parseRequest(encoded)
		_, inputErr := parseRequest(input)
		require.Equal(t, status.Code(err), status.Code(inputErr), "the bytes of a name do not decide")
		if status.Code(err) == codes.ResourceExhausted {
			overLimit := len(encoded) > maxRequestSize || len(want.GetResourceNames()) > maxNames
			require.True(t, overLimit || wantErr != nil, "a valid request within the limits was refused")
			return
		}
		if wantErr != nil {
			require.Equal(t, codes.InvalidArgument, status.Code(err), "proto.Unmarshal says: %v", wantErr)
			return
		}
		require.NoError(t, err)

		got.ResourceNames = got.names()
		require.True(t, proto.Equal(&want, &got.DiscoveryRequest), "want %v, got %v", &want, &got.DiscoveryRequest)
		require.Len(t, want.GetResourceNames(), got.count)

		slices.Reverse(want.ResourceNames)
		reversed, err := proto.Marshal(&discoveryv3.DiscoveryRequest{ResourceNames: want.ResourceNames})
		require.NoError(t, err)
		again, err := parseRequest(reversed)
		require.NoError(t, err)
		require.Equal(t, got.digest, again.digest, "the digest depends only on the names, in any order")
	})
}

// withValidNames returns a copy of a request in which each name that is not UTF-8 is overwritten with letters.
func withValidNames(encoded []byte) []byte {
	r := request{encoded: bytes.Clone(encoded)}
	for _, name := range r.fields() {
		if !utf8.Valid(name) {
			copy(name, bytes.Repeat([]byte("x"), len(name)))
		}
	}
	return r.encoded
}
