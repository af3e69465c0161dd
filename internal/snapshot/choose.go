package snapshot

import (
	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	leastv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/least_request/v3"
	maglevv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/maglev/v3"
	overridev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/override_host/v3"
	randomv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/random/v3"
	ringv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/ring_hash/v3"
	roundv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/round_robin/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"example.com/controlplane/internal/spec"
)

// letProbesChoose lets a probe name the instance that it is for, and reports whether the cluster allows that.
// All other requests go to the load balancer that the cluster had.
func (b *builder) letProbesChoose(cluster *clusterv3.Cluster) bool {
	balancer := b.balancerOf(cluster)
	if balancer == nil {
		return false
	}

	cluster.LbPolicy = 0
	cluster.LbConfig = nil
	cluster.LoadBalancingPolicy = b.policy(&overridev3.OverrideHost{
		OverrideHostSources: []*overridev3.OverrideHost_OverrideHostSource{{Header: spec.InstanceHeader}},
		FallbackPolicy:      balancer,
	})
	return true
}

// balancerOf returns a cluster's load balancer as a policy, or nil if raw fields have made it one that a policy cannot wrap.
func (b *builder) balancerOf(cluster *clusterv3.Cluster) *clusterv3.LoadBalancingPolicy {
	common := cluster.GetCommonLbConfig()
	hasCommonOptions := common.GetLocalityConfigSpecifier() != nil || common.GetConsistentHashingLbConfig() != nil
	hasRawPolicy := cluster.GetLoadBalancingPolicy() != nil || cluster.GetLbSubsetConfig() != nil
	if cluster.GetType() != clusterv3.Cluster_EDS || hasCommonOptions || hasRawPolicy {
		return nil
	}

	switch cluster.GetLbPolicy() {
	case clusterv3.Cluster_ROUND_ROBIN:
		return b.policyWith(&roundv3.RoundRobin{}, cluster.GetRoundRobinLbConfig())
	case clusterv3.Cluster_LEAST_REQUEST:
		return b.policyWith(&leastv3.LeastRequest{}, cluster.GetLeastRequestLbConfig())
	case clusterv3.Cluster_MAGLEV:
		return b.policyWith(&maglevv3.Maglev{}, cluster.GetMaglevLbConfig())
	case clusterv3.Cluster_RING_HASH:
		return b.policyWith(&ringv3.RingHash{}, cluster.GetRingHashLbConfig())
	case clusterv3.Cluster_RANDOM:
		return b.policy(&randomv3.Random{})
	}
	return nil
}

// policyWith copies a balancer's options from the cluster into its policy, where they have the same names.
// It returns nil if one of them has no counterpart.
func (b *builder) policyWith(policy message, options proto.Message) *clusterv3.LoadBalancingPolicy {
	text, err := protojson.Marshal(options)
	if err != nil || protojson.Unmarshal(text, policy) != nil {
		return nil
	}
	return b.policy(policy)
}

func (b *builder) policy(config message) *clusterv3.LoadBalancingPolicy {
	extension := &corev3.TypedExtensionConfig{Name: string(proto.MessageName(config).Name()), TypedConfig: b.pack(config)}
	return &clusterv3.LoadBalancingPolicy{Policies: []*clusterv3.LoadBalancingPolicy_Policy{{TypedExtensionConfig: extension}}}
}
