package snapshot

import (
	"time"

	bootstrapv3 "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	overloadv3 "github.com/envoyproxy/go-control-plane/envoy/config/overload/v3"
	connectionsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/resource_monitors/downstream_connections/v3"
	heapv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/resource_monitors/fixed_heap/v3"
	"google.golang.org/protobuf/types/known/durationpb"
)

// The limits of an Envoy, unless it is told otherwise.
const (
	DefaultMaxConnections = 50_000
	DefaultMaxHeapMiB     = 2048
)

const (
	heapMonitor        = "envoy.resource_monitors.fixed_heap"
	connectionsMonitor = "envoy.resource_monitors.global_downstream_max_connections"
)

// addOverloadManager makes an Envoy refuse new work before it runs out of memory or files, which would end all its work.
func (b *builder) addOverloadManager(bootstrap *bootstrapv3.Bootstrap, o Bootstrap) {
	manager := &overloadv3.OverloadManager{RefreshInterval: durationpb.New(250 * time.Millisecond)}
	monitor := func(name string, config message) {
		manager.ResourceMonitors = append(manager.ResourceMonitors, &overloadv3.ResourceMonitor{
			Name:       name,
			ConfigType: &overloadv3.ResourceMonitor_TypedConfig{TypedConfig: b.pack(config)},
		})
	}

	if o.MaxConnections > 0 {
		monitor(connectionsMonitor, &connectionsv3.DownstreamConnectionsConfig{MaxActiveDownstreamConnections: int64(o.MaxConnections)})
		bootstrap.Admin.IgnoreGlobalConnLimit = true // Releases and drains are proven through the admin.
	}
	if o.MaxHeapMiB > 0 {
		monitor(heapMonitor, &heapv3.FixedHeapConfig{MaxHeapSizeBytes: uint64(o.MaxHeapMiB) << 20})
		manager.Actions = []*overloadv3.OverloadAction{
			atHeapShare(0.95, "envoy.overload_actions.shrink_heap"),
			atHeapShare(0.98, "envoy.overload_actions.stop_accepting_requests"),
		}
	}

	if len(manager.ResourceMonitors) > 0 {
		bootstrap.OverloadManager = manager
	}
}

func atHeapShare(share float64, action string) *overloadv3.OverloadAction {
	threshold := &overloadv3.Trigger_Threshold{Threshold: &overloadv3.ThresholdTrigger{Value: share}}
	return &overloadv3.OverloadAction{Name: action, Triggers: []*overloadv3.Trigger{{Name: heapMonitor, TriggerOneof: threshold}}}
}
