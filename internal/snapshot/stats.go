package snapshot

import (
	"slices"
	"time"

	bootstrapv3 "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	metricsv3 "github.com/envoyproxy/go-control-plane/envoy/config/metrics/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"github.com/envoyproxy/go-control-plane/pkg/wellknown"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"example.com/controlplane/internal/spec"
)

// SinkKey marks, in a node's metadata, an Envoy that will send metrics, before it has sent any.
const SinkKey = "controlplane.sink"

// Each cluster has over a hundred stats, and all of them would go out in every
// message. These are the ones that guards and drains read, or dashboards usually do.
var (
	keptFamilies = []string{
		"http.", "listener", "server.", "runtime.", "cluster_manager.", "control_plane.", "sds.", "vhost.", "cluster.controlplane_",
		"overload.",
	}
	keptClusterStats = []string{
		".upstream_rq_", ".upstream_cx_active", ".upstream_cx_connect_fail", ".upstream_cx_destroy_remote_with_active_rq",
		".grpc.", ".membership_", ".remaining_retries", ".ejections_active", ".update_rejected", ".update_success", ".init_fetch_timeout",
	}
)

// addStatsSink makes an Envoy send its metrics where it gets its config.
func (b *builder) addStatsSink(bootstrap *bootstrapv3.Bootstrap, server *corev3.GrpcService, o Bootstrap) {
	bootstrap.Node.Metadata = &structpb.Struct{Fields: map[string]*structpb.Value{SinkKey: structpb.NewBoolValue(true)}}
	bootstrap.StatsFlushInterval = durationpb.New(o.StatsInterval)
	bootstrap.StatsSinks = []*metricsv3.StatsSink{{
		Name: wellknown.MetricsService,
		ConfigType: &metricsv3.StatsSink_TypedConfig{TypedConfig: b.pack(&metricsv3.MetricsServiceConfig{
			GrpcService: server, TransportApiVersion: corev3.ApiVersion_V3, HistogramEmitMode: metricsv3.HistogramEmitMode_HISTOGRAM,
		})},
	}}

	buckets := &metricsv3.HistogramBucketSettings{Match: matchContains(".upstream_rq_time")}
	for _, bound := range slices.Concat(spec.LatencyFloors[1:], []time.Duration{time.Hour}) {
		buckets.Buckets = append(buckets.Buckets, float64(bound.Milliseconds()))
	}
	bootstrap.StatsConfig = &metricsv3.StatsConfig{HistogramBucketSettings: []*metricsv3.HistogramBucketSettings{buckets}}
	if o.AllStats {
		return
	}

	kept := &matcherv3.ListStringMatcher{}
	for _, family := range keptFamilies {
		kept.Patterns = append(kept.Patterns, matchPrefix(family))
	}
	for _, stat := range keptClusterStats {
		kept.Patterns = append(kept.Patterns, matchContains(stat))
	}
	bootstrap.StatsConfig.StatsMatcher = &metricsv3.StatsMatcher{
		StatsMatcher: &metricsv3.StatsMatcher_InclusionList{InclusionList: kept},
	}
}
