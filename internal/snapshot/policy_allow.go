package snapshot

import (
	"net/netip"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rbacv3 "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	rbacfilterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/rbac/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

const allowFilter = "controlplane.allow"

// allowPolicy is both allow and deny. A client passes if allow has it, and deny does not.
func allowPolicy() policy {
	return policy{
		used:   func(rule *spec.Rule) bool { return len(rule.Allow)+len(rule.Deny) > 0 },
		guards: true,
		filters: func(b *builder) []*hcmv3.HttpFilter {
			return []*hcmv3.HttpFilter{b.httpFilter(allowFilter, &rbacfilterv3.RBAC{})}
		},
		apply: func(b *builder, route *ruleRoute) {
			if !route.forProbe {
				route.configureFilter(allowFilter, b.pack(admitClients(route.rule.Allow, route.rule.Deny)))
			}
		},
	}
}

func admitClients(allow, deny []string) *rbacfilterv3.RBACPerRoute {
	conditions := &rbacv3.Principal_Set{}
	if len(allow) > 0 {
		conditions.Ids = append(conditions.Ids, clientIn(allow))
	}
	if len(deny) > 0 {
		conditions.Ids = append(conditions.Ids, &rbacv3.Principal{Identifier: &rbacv3.Principal_NotId{NotId: clientIn(deny)}})
	}

	clients := &rbacv3.Policy{
		Permissions: []*rbacv3.Permission{{Rule: &rbacv3.Permission_Any{Any: true}}},
		Principals:  []*rbacv3.Principal{{Identifier: &rbacv3.Principal_AndIds{AndIds: conditions}}},
	}
	rules := &rbacv3.RBAC{Action: rbacv3.RBAC_ALLOW, Policies: map[string]*rbacv3.Policy{"clients": clients}}
	return &rbacfilterv3.RBACPerRoute{Rbac: &rbacfilterv3.RBAC{Rules: rules}}
}

// clientIn matches the client's IP as trusted_hops finds it. A balancer may write an IPv4 client as ::ffff:10.0.0.1,
// which Envoy holds against IPv6 networks only.
func clientIn(entries []string) *rbacv3.Principal {
	networks := &rbacv3.Principal_Set{}
	for _, entry := range entries {
		network, ok := spec.ParseNetwork(entry)
		if !ok {
			continue // Validation reports it.
		}
		networks.Ids = append(networks.Ids, remoteIP(network))
		if network.Addr().Is4() {
			networks.Ids = append(networks.Ids, remoteIP(spec.MappedNetwork(network)))
		}
	}
	return &rbacv3.Principal{Identifier: &rbacv3.Principal_OrIds{OrIds: networks}}
}

func remoteIP(network netip.Prefix) *rbacv3.Principal {
	cidr := &corev3.CidrRange{AddressPrefix: network.Addr().String(), PrefixLen: wrapperspb.UInt32(uint32(network.Bits()))}
	return &rbacv3.Principal{Identifier: &rbacv3.Principal_RemoteIp{RemoteIp: cidr}}
}
