package snapshot

import (
	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"example.com/controlplane/internal/spec"
)

// lbPolicies leaves out round robin, which is Envoy's zero value.
var lbPolicies = map[spec.Balance]clusterv3.Cluster_LbPolicy{
	spec.LeastRequest: clusterv3.Cluster_LEAST_REQUEST,
	spec.Hash:         clusterv3.Cluster_MAGLEV,
}

func hashPolicy(service spec.Service) []*routev3.RouteAction_HashPolicy {
	if service.Balance != spec.Hash {
		return nil
	}
	on := service.HashOn
	if on == nil {
		return hashClientIP()
	}

	policy := &routev3.RouteAction_HashPolicy{}
	switch {
	case on.Cookie != "":
		policy.PolicySpecifier = hashCookie(on.Cookie)
	case on.Query != "":
		policy.PolicySpecifier = &routev3.RouteAction_HashPolicy_QueryParameter_{
			QueryParameter: &routev3.RouteAction_HashPolicy_QueryParameter{Name: on.Query},
		}
	default:
		policy.PolicySpecifier = hashHeader(on.Header)
	}
	return []*routev3.RouteAction_HashPolicy{policy}
}

// hashClientIP hashes the client's IP as trusted_hops finds it. Envoy puts that IP
// into a header only if it is not private, so the connection's source IP is the fallback.
func hashClientIP() []*routev3.RouteAction_HashPolicy {
	sourceIP := &routev3.RouteAction_HashPolicy_ConnectionProperties_{
		ConnectionProperties: &routev3.RouteAction_HashPolicy_ConnectionProperties{SourceIp: true},
	}
	return []*routev3.RouteAction_HashPolicy{
		{PolicySpecifier: hashHeader("x-envoy-external-address"), Terminal: true},
		{PolicySpecifier: sourceIP},
	}
}

func hashCookie(name string) *routev3.RouteAction_HashPolicy_Cookie_ {
	return &routev3.RouteAction_HashPolicy_Cookie_{Cookie: &routev3.RouteAction_HashPolicy_Cookie{Name: name}}
}

func hashHeader(name string) *routev3.RouteAction_HashPolicy_Header_ {
	return &routev3.RouteAction_HashPolicy_Header_{Header: &routev3.RouteAction_HashPolicy_Header{HeaderName: name}}
}
