package snapshot

import (
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

// How many failures in a row eject an instance.
const (
	failuresToEject = 5
	// Envoy counts each WebSocket that an HTTP/1.1 instance closes as a failed connection, and no setting tells the two apart.
	// A rule on the share of failures is no better: on a quiet instance, the closed sockets are all that the rule sees.
	failuresToEjectWithWebSockets = 25
)

// outlierDetection ejects an instance that cannot be reached, or that answers 502 to 504.
// A 500 does not count, because a single client can cause those on every instance.
func outlierDetection(service spec.Service) *clusterv3.OutlierDetection {
	failures := wrapperspb.UInt32(failuresToEject)
	allowsWebSockets := service.WebSocket == nil || *service.WebSocket
	if allowsWebSockets && service.Protocol == spec.HTTP {
		failures = wrapperspb.UInt32(failuresToEjectWithWebSockets)
	}

	detection := &clusterv3.OutlierDetection{
		EnforcingConsecutive_5Xx: wrapperspb.UInt32(0),
		EnforcingSuccessRate:     wrapperspb.UInt32(0),
		BaseEjectionTime:         durationpb.New(10 * time.Second),
		MaxEjectionTime:          durationpb.New(time.Minute),
		MaxEjectionPercent:       wrapperspb.UInt32(50),
	}
	if !checkedByEnvoy(service) {
		detection.ConsecutiveGatewayFailure = failures
		detection.EnforcingConsecutiveGatewayFailure = wrapperspb.UInt32(100)
		return detection
	}

	// With no panic mode, ejection could take the last ready instance. So only an instance that
	// cannot be reached is ejected, and at first only briefly.
	detection.BaseEjectionTime = durationpb.New(5 * time.Second)
	detection.MaxEjectionTime = durationpb.New(30 * time.Second)
	detection.Interval = durationpb.New(time.Second) // How soon Envoy notices that an ejection has run out.
	// A check keeps its connection, so it can pass while the instance takes no new one.
	detection.SuccessfulActiveHealthCheckUnejectHost = wrapperspb.Bool(false)
	detection.SplitExternalLocalOriginErrors = true
	detection.ConsecutiveLocalOriginFailure = failures
	detection.EnforcingLocalOriginSuccessRate = wrapperspb.UInt32(0)
	return detection
}

// panicThreshold makes Envoy use the ejected instances once it has no others. Panic mode uses every endpoint of the
// cluster, so it is off where the endpoints include the unready instances.
func panicThreshold(service spec.Service) *typev3.Percent {
	if checkedByEnvoy(service) {
		return &typev3.Percent{}
	}
	return &typev3.Percent{Value: 1}
}

// checkedByEnvoy reports whether the proxies run health checks, by health.by or by raw fields.
func checkedByEnvoy(service spec.Service) bool {
	raw := service.Envoy.Cluster
	return service.CheckedBy(spec.ByProxy) || raw["health_checks"] != nil || raw["healthChecks"] != nil
}
