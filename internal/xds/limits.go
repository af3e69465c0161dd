package xds

import (
	"strings"
	"unicode"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
)

// What clients may ask of the server. docs/scale.md lists the same limits.
const (
	// maxStreams allows three streams for each proxy of a full roster: config, metrics and a standby.
	maxStreams           = 3 * release.MaxProxies
	maxConnectionStreams = 100
	// maxGroups bounds the groups that are connected at once, since each has an entry in the cache.
	maxGroups = 1000
	// maxMessageSize is that of the largest messages, which are metrics.
	maxMessageSize = snapshot.MaxSinkMessage
	// maxNameLength is the limit for a node's id and for its group.
	maxNameLength = 256
	// A request may name ten clusters for each service of the largest config.
	maxNames       = 100_000
	maxRequestSize = 8 << 20
	// requestRate (per second) and requestBurst limit a stream's requests, apart from plain replies to responses.
	requestRate  = 100
	requestBurst = 10_000
	// A large request counts as one more request for each bytesPerRequest.
	bytesPerRequest = 16 << 10
)

// countStream refuses a stream of any kind while too many are open.
func (s *Server) countStream(service any, grpcStream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	defer s.freeStreams.Add(1)
	if s.freeStreams.Add(-1) < 0 {
		return status.Errorf(codes.ResourceExhausted, "%d streams are open, which is the limit", maxStreams)
	}
	return handle(service, grpcStream)
}

func checkName(node *corev3.Node) error {
	id, group := node.GetId(), node.GetCluster()
	tooLong := max(len(id), len(group)) > maxNameLength
	if id == "" || tooLong || strings.ContainsFunc(id+group, unicode.IsControl) {
		return status.Errorf(codes.InvalidArgument,
			"node.id is required; it and node.cluster are printable text of at most %d bytes", maxNameLength)
	}
	if strings.HasPrefix(group, snapshot.ClientPrefix) {
		return status.Errorf(codes.InvalidArgument, "node.cluster cannot start with %s", snapshot.ClientPrefix)
	}
	return nil
}

// truncateName makes a client's text safe to log and to store.
func truncateName(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxNameLength)], "")
}
