package snapshot

import (
	"net/netip"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	upstreamv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

func edsCluster(service spec.Service, backend spec.Backend) *clusterv3.Cluster {
	return &clusterv3.Cluster{
		Name:                 backend.Cluster,
		ClusterDiscoveryType: &clusterv3.Cluster_Type{Type: clusterv3.Cluster_EDS},
		EdsClusterConfig:     &clusterv3.Cluster_EdsClusterConfig{EdsConfig: adsSource()},
		LbPolicy:             lbPolicies[service.Balance],
		CircuitBreakers:      noCircuitBreakers(),
	}
}

func noCircuitBreakers() *clusterv3.CircuitBreakers {
	return &clusterv3.CircuitBreakers{Thresholds: []*clusterv3.CircuitBreakers_Thresholds{{
		MaxConnections:     wrapperspb.UInt32(spec.Unlimited),
		MaxPendingRequests: wrapperspb.UInt32(spec.Unlimited),
		MaxRequests:        wrapperspb.UInt32(spec.Unlimited),
		MaxRetries:         wrapperspb.UInt32(spec.Unlimited),
		TrackRemaining:     true, // The only metric that shows a request that waits to retry.
	}}}
}

func (b *builder) cluster(name string, backend spec.Backend, getsCopies bool) Resource {
	service := b.config.Services[name]
	cluster := edsCluster(service, backend)
	cluster.ConnectTimeout = durationpb.New(3 * time.Second)
	cluster.OutlierDetection = outlierDetection(service)

	// An ACK should mean that the endpoints are in force:
	// no delay to merge updates, no removed host kept on for its health.
	cluster.CommonLbConfig = &clusterv3.Cluster_CommonLbConfig{
		HealthyPanicThreshold: panicThreshold(service),
		UpdateMergeWindow:     durationpb.New(0),
	}
	cluster.IgnoreHealthOnHostRemoval = true

	if service.CheckedBy(spec.ByProxy) {
		b.addHealthCheck(cluster, service)
	}
	if service.Protocol != spec.HTTP {
		cluster.TypedExtensionProtocolOptions = b.http2Options(&corev3.Http2ProtocolOptions{})
	}
	b.limitBuffersBehindEdge(cluster, service)
	if service.UpstreamTLS != nil {
		cluster.TransportSocket = b.upstreamTLS(name, service)
	}
	b.mergeRaw(cluster, service.Envoy.Cluster, "services."+name+".envoy.cluster")
	if getsCopies || service.Shadow != nil {
		b.restoreCopies(cluster, getsCopies)
	}

	resource := Resource{Name: cluster.Name}
	if service.Verify != nil {
		resource.ProbesChoose = b.letProbesChoose(cluster)
	}
	resource.Stamp = b.stamp(cluster, &cluster.Metadata)
	if cluster.GetType() == clusterv3.Cluster_EDS {
		resource.Uses = []string{cluster.Name}
	}
	resource.Encoded = b.encode(cluster)
	return resource
}

func (b *builder) http2Options(options *corev3.Http2ProtocolOptions) map[string]*anypb.Any {
	protocol := &upstreamv3.HttpProtocolOptions{UpstreamProtocolOptions: &upstreamv3.HttpProtocolOptions_ExplicitHttpConfig_{
		ExplicitHttpConfig: &upstreamv3.HttpProtocolOptions_ExplicitHttpConfig{
			ProtocolConfig: &upstreamv3.HttpProtocolOptions_ExplicitHttpConfig_Http2ProtocolOptions{Http2ProtocolOptions: options},
		},
	}}
	return map[string]*anypb.Any{string(proto.MessageName(protocol)): b.pack(protocol)}
}

// ipAddress converts an address that validation has passed.
func ipAddress(text string) *corev3.Address {
	address, _ := netip.ParseAddrPort(text)
	return socketAddress(address.Addr().String(), address.Port())
}
