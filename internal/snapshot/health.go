package snapshot

import (
	"cmp"
	"strings"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rawbufferv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/raw_buffer/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"github.com/envoyproxy/go-control-plane/pkg/wellknown"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

// addHealthCheck has the proxies check a cluster's instances.
func (b *builder) addHealthCheck(cluster *clusterv3.Cluster, service spec.Service) {
	check := healthCheck(service)
	cluster.HealthChecks = []*corev3.HealthCheck{check}
	if service.ChecksOverTLS() == (service.UpstreamTLS != nil) {
		return
	}

	// The checks get a transport socket of their own. No endpoint has this metadata, so the traffic never uses that socket.
	const name = "health_check"
	criteria := &structpb.Struct{Fields: map[string]*structpb.Value{name: structpb.NewBoolValue(true)}}
	check.TransportSocketMatchCriteria = criteria
	cluster.TransportSocketMatches = []*clusterv3.Cluster_TransportSocketMatch{
		{Name: name, Match: criteria, TransportSocket: b.healthCheckSocket(service)},
	}
}

// healthCheckSocket is for checks that differ from the traffic in their use of TLS. With no upstream_tls, any certificate is accepted.
func (b *builder) healthCheckSocket(service spec.Service) *corev3.TransportSocket {
	if !service.ChecksOverTLS() {
		return &corev3.TransportSocket{
			Name:       wellknown.TransportSocketRawBuffer,
			ConfigType: &corev3.TransportSocket_TypedConfig{TypedConfig: b.pack(&rawbufferv3.RawBuffer{})},
		}
	}

	alpn := "http/1.1"
	if service.ChecksOverHTTP2() {
		alpn = "h2"
	}
	return b.tlsSocket(&tlsv3.UpstreamTlsContext{Sni: service.CheckServerName(), CommonTlsContext: clientTLS(alpn)})
}

func healthCheckHeaders(health *spec.Health) (options []*corev3.HeaderValueOption) {
	headers := health.SentHeaders()
	for _, name := range spec.Names(headers) {
		text := strings.ReplaceAll(headers[name], "%", "%%") // Envoy reads the value as a format string.
		options = append(options, &corev3.HeaderValueOption{
			Header:       &corev3.HeaderValue{Key: name, Value: text},
			AppendAction: corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
		})
	}
	return options
}

func healthCheck(service spec.Service) *corev3.HealthCheck {
	h := service.Health
	interval := durationpb.New(time.Duration(h.Interval))
	check := &corev3.HealthCheck{
		Timeout:            durationpb.New(time.Duration(h.Timeout)),
		Interval:           interval,
		NoTrafficInterval:  interval, // Or the idle side would be checked once a minute.
		UnhealthyThreshold: wrapperspb.UInt32(h.Failures),
		HealthyThreshold:   wrapperspb.UInt32(h.Successes),
	}

	host := cmp.Or(h.Host, strings.TrimLeft(service.Hosts[0], "*."), "localhost")
	switch {
	case h.GRPC:
		grpc := &corev3.HealthCheck_GrpcHealthCheck{Authority: host, InitialMetadata: healthCheckHeaders(h)}
		check.HealthChecker = &corev3.HealthCheck_GrpcHealthCheck_{GrpcHealthCheck: grpc}
	case h.TCP:
		check.HealthChecker = &corev3.HealthCheck_TcpHealthCheck_{TcpHealthCheck: &corev3.HealthCheck_TcpHealthCheck{}}
	default:
		http := &corev3.HealthCheck_HttpHealthCheck{Path: h.Path, Host: host, ExpectedStatuses: []*typev3.Int64Range{{Start: 200, End: 300}}}
		http.RequestHeadersToAdd = healthCheckHeaders(h)
		if service.ChecksOverHTTP2() {
			http.CodecClientType = typev3.CodecClientType_HTTP2
		}
		check.HealthChecker = &corev3.HealthCheck_HttpHealthCheck_{HttpHealthCheck: http}
	}
	return check
}
