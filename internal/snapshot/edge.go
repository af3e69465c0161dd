package snapshot

import (
	"slices"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

// The settings of an edge listener. They follow Envoy's guide for edge proxies, except where
// that would refuse a client which nginx serves. Changing one drains every edge listener.
const (
	edgeBufferBytes      = 32 << 10
	edgeMaxHeaders       = 1000
	edgeMaxStreams       = 128
	edgeStreamWindow     = 64 << 10
	edgeConnectionWindow = 1 << 20

	// A balancer in front must be the one that closes an idle connection, and some keep theirs for 10 minutes.
	edgeIdleTimeout      = 11 * time.Minute
	edgeHandshakeTimeout = time.Minute
	edgeFlushTimeout     = 5 * time.Minute

	// The kernel closes a quiet connection 60 + 6 * 10 seconds after the last sign of its client.
	keepaliveAfterSeconds    = 60
	keepaliveIntervalSeconds = 10
	keepaliveProbes          = 6

	// hostlessHost is the host of an HTTP/1.0 request that names none.
	hostlessHost = "localhost"
)

// ignoredUpgrades are the prefixes of the upgrades that clients offer unasked, and can do without. Envoy would answer them with 403.
var ignoredUpgrades = []string{"TLS/", "HTTP/", "h2"}

// setEdgeSocket bounds what a connection can hold, and finds the clients that have vanished.
func setEdgeSocket(listener *listenerv3.Listener) {
	listener.PerConnectionBufferLimitBytes = wrapperspb.UInt32(edgeBufferBytes)
	listener.TcpKeepalive = &corev3.TcpKeepalive{
		KeepaliveTime:     wrapperspb.UInt32(keepaliveAfterSeconds),
		KeepaliveInterval: wrapperspb.UInt32(keepaliveIntervalSeconds),
		KeepaliveProbes:   wrapperspb.UInt32(keepaliveProbes),
	}
}

// setEdgeHTTP leaves %2F in a path as it is, because APIs have it in their ids.
func setEdgeHTTP(manager *hcmv3.HttpConnectionManager, l spec.Listener) {
	manager.MergeSlashes = true
	manager.StripTrailingHostDot = true
	// This timer would be set for every request and never fire: the headers have their own timeout, and each route to a backend stops it.
	manager.StreamIdleTimeout = durationpb.New(0)
	manager.StreamFlushTimeout = durationpb.New(edgeFlushTimeout)
	manager.CommonHttpProtocolOptions = &corev3.HttpProtocolOptions{
		IdleTimeout:     durationpb.New(edgeIdleTimeout),
		MaxHeadersCount: wrapperspb.UInt32(edgeMaxHeaders),
		// Many frameworks read X_Forwarded_For as X-Forwarded-For.
		HeadersWithUnderscoresAction: corev3.HttpProtocolOptions_DROP_HEADER,
	}

	http1 := &corev3.Http1ProtocolOptions{AcceptHttp_10: true, DefaultHostForHttp_10: hostlessHost, AllowCustomMethods: true}
	for _, prefix := range ignoredUpgrades {
		offer := &matcherv3.StringMatcher{MatchPattern: &matcherv3.StringMatcher_Prefix{Prefix: prefix}, IgnoreCase: true}
		http1.IgnoreHttp_11Upgrade = append(http1.IgnoreHttp_11Upgrade, offer)
	}
	manager.HttpProtocolOptions = http1

	manager.Http2ProtocolOptions = &corev3.Http2ProtocolOptions{
		MaxConcurrentStreams:        wrapperspb.UInt32(edgeMaxStreams),
		InitialStreamWindowSize:     wrapperspb.UInt32(edgeStreamWindow),
		InitialConnectionWindowSize: wrapperspb.UInt32(edgeConnectionWindow),
		// A balancer's connection carries many users, so one bad request must not close it.
		OverrideStreamErrorOnInvalidHttpMessage: wrapperspb.Bool(l.TrustedHops > 0),
	}
}

// limitBuffersBehindEdge bounds how much of a reply Envoy holds for a client that reads slowly.
func (b *builder) limitBuffersBehindEdge(cluster *clusterv3.Cluster, service spec.Service) {
	onEdge := func(l spec.Listener) bool { return l.IsEdge() && service.On(l) }
	if !slices.ContainsFunc(b.config.Listeners, onEdge) {
		return
	}

	cluster.PerConnectionBufferLimitBytes = wrapperspb.UInt32(edgeBufferBytes)
	if service.Protocol != spec.HTTP {
		// The connection's window stays large. Users share the connection, and a few slow ones would use up a small window.
		options := &corev3.Http2ProtocolOptions{InitialStreamWindowSize: wrapperspb.UInt32(edgeStreamWindow)}
		cluster.TypedExtensionProtocolOptions = b.http2Options(options)
	}
}
