package snapshot

import (
	"cmp"
	"strings"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

// outlierDetection ejects an instance that cannot be reached, or that answers 502 to 504.
// A 500 does not count, because a single client can cause those on every instance.
func outlierDetection() *clusterv3.OutlierDetection {
	return &clusterv3.OutlierDetection{
		ConsecutiveGatewayFailure:          wrapperspb.UInt32(5),
		EnforcingConsecutiveGatewayFailure: wrapperspb.UInt32(100),
		EnforcingConsecutive_5Xx:           wrapperspb.UInt32(0),
		EnforcingSuccessRate:               wrapperspb.UInt32(0),
		BaseEjectionTime:                   durationpb.New(10 * time.Second),
		MaxEjectionTime:                    durationpb.New(time.Minute),
		MaxEjectionPercent:                 wrapperspb.UInt32(50),
	}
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

	host := cmp.Or(strings.TrimLeft(service.Hosts[0], "*."), "localhost")
	switch {
	case h.GRPC:
		check.HealthChecker = &corev3.HealthCheck_GrpcHealthCheck_{GrpcHealthCheck: &corev3.HealthCheck_GrpcHealthCheck{Authority: host}}
	case h.TCP:
		check.HealthChecker = &corev3.HealthCheck_TcpHealthCheck_{TcpHealthCheck: &corev3.HealthCheck_TcpHealthCheck{}}
	default:
		http := &corev3.HealthCheck_HttpHealthCheck{Path: h.Path, Host: host, ExpectedStatuses: []*typev3.Int64Range{{Start: 200, End: 300}}}
		if service.ChecksOverHTTP2() {
			http.CodecClientType = typev3.CodecClientType_HTTP2
		}
		check.HealthChecker = &corev3.HealthCheck_HttpHealthCheck_{HttpHealthCheck: http}
	}
	return check
}
