package snapshot

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	routerv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	leastv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/least_request/v3"
	roundv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/round_robin/v3"
	localityv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/wrr_locality/v3"
	"github.com/envoyproxy/go-control-plane/pkg/wellknown"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

// ClientPrefix starts the name of a view for proxyless gRPC clients. The rest is their group.
const ClientPrefix = "grpc:"

// IsClientView reports whether a view is for proxyless gRPC clients.
func IsClientView(view string) bool { return strings.HasPrefix(view, ClientPrefix) }

// clientResources returns what a group's gRPC clients get: for each of its gRPC
// services a listener and a route table of that name, with no key and no raw field.
func (b *builder) clientResources(group string, previous *View) map[Type][]Resource {
	items := map[Type][]Resource{}
	listeners := b.config.ListenersOf(group)
	for _, name := range b.parts.services {
		service := b.config.Services[name]
		if service.Protocol != spec.GRPC || len(service.Backends) == 0 || !slices.ContainsFunc(listeners, service.On) {
			continue
		}

		items[LDS] = append(items[LDS], b.memoized(ClientPrefix+LDS, name, name, func() Resource { return b.clientListener(name) }))
		items[RDS] = append(items[RDS], b.reusedClientTable(name, group))
		for _, backend := range service.Backends {
			cluster := b.memoized(ClientPrefix+CDS, backend.Cluster, name, func() Resource { return b.clientCluster(service, backend) })
			items[CDS] = append(items[CDS], cluster)
			items[EDS] = append(items[EDS], b.clientEndpoints(name, backend, previous))
		}
	}
	return items
}

func (b *builder) clientListener(name string) Resource {
	manager := &hcmv3.HttpConnectionManager{
		StatPrefix:     name,
		RouteSpecifier: &hcmv3.HttpConnectionManager_Rds{Rds: &hcmv3.Rds{RouteConfigName: name, ConfigSource: adsSource()}},
		HttpFilters:    []*hcmv3.HttpFilter{b.httpFilter(wellknown.Router, &routerv3.Router{})},
	}
	listener := &listenerv3.Listener{Name: name, ApiListener: &listenerv3.ApiListener{ApiListener: b.pack(manager)}}
	return Resource{Name: name, Uses: []string{name}, Encoded: b.encode(listener)}
}

func (b *builder) clientRouteTable(name, group string) Resource {
	service := b.config.Services[name]
	resource := Resource{Name: name, Services: []string{name}}

	var routes []*routev3.Route
	everyCall := &spec.Rule{Match: spec.Match{Prefix: "/"}, Timeout: service.Timeout, Retries: service.Retries}
	for _, rule := range append(slices.DeleteFunc(b.config.Rules(name), isForEnvoyOnly), everyCall) {
		if preview := service.Preview; preview != nil && preview.Header != "" {
			routes = append(routes, b.clientRoute(name, rule, b.idleWeights(name), matchPreview(*preview)))
		}
		routes = append(routes, b.clientUsersRoute(name, rule, group))
	}

	// No call reaches these routes. They keep the client subscribed to every backend,
	// because grpc-go can fail a call to a cluster that it has only just learned of.
	for _, backend := range spec.Names(service.Backends) {
		routes = append(routes, b.clientRoute(name, everyCall, spec.Weights{backend: 100}))
		resource.Uses = append(resource.Uses, service.Backends[backend].Cluster)
	}

	host := &routev3.VirtualHost{Name: name, Domains: []string{"*"}, Routes: routes}
	resource.Encoded = b.encode(&routev3.RouteConfiguration{Name: name, VirtualHosts: []*routev3.VirtualHost{host}})
	return resource
}

// isForEnvoyOnly reports whether a gRPC client has no use for a rule. A client chooses the service by its name,
// so every call is the service's own. It knows no query, and each call is a POST.
func isForEnvoyOnly(rule *spec.Rule) bool {
	takesPOST := len(rule.Match.Methods) == 0 || slices.Contains(rule.Match.Methods, http.MethodPost)
	return rule.Route == spec.OwnMatch || len(rule.Match.Query) > 0 || !takesPOST || !rule.ReachesBackend()
}

// matchCall returns a gRPC client's form of a match. It has no prefix by whole segments, but a call's path is /service/method.
func matchCall(m spec.Match) *routev3.RouteMatch {
	m.Methods = nil
	if strings.Count(m.Prefix, "/") > 1 {
		m.Path, m.Prefix = m.Prefix, ""
	} else if m.Prefix != "" {
		m.Prefix = strings.TrimSuffix(m.Prefix, "/") + "/"
	}
	return matchRequest(m)
}

func (b *builder) clientRoute(name string, rule *spec.Rule, weights spec.Weights, headers ...*routev3.HeaderMatcher) *routev3.Route {
	service := b.config.Services[name]
	action := &routev3.RouteAction{HashPolicy: hashPolicy(service)}
	b.setClusters(action, name, weights)

	if service.Balance == spec.Hash && service.HashOn == nil {
		action.HashPolicy = []*routev3.RouteAction_HashPolicy{{PolicySpecifier: &routev3.RouteAction_HashPolicy_FilterState_{
			FilterState: &routev3.RouteAction_HashPolicy_FilterState{Key: "io.grpc.channel_id"},
		}}}
	}
	if rule.Timeout > 0 {
		action.MaxStreamDuration = &routev3.RouteAction_MaxStreamDuration{MaxStreamDuration: durationpb.New(time.Duration(rule.Timeout))}
	}
	if rule.Retries > 0 { // A client follows gRPC's retry conditions, and ignores the others.
		action.RetryPolicy = &routev3.RetryPolicy{RetryOn: strings.Join(service.RetryOn, ","), NumRetries: wrapperspb.UInt32(rule.Retries)}
	}

	match := matchCall(rule.Match)
	match.Headers = append(match.Headers, headers...)
	return &routev3.Route{Match: match, Action: &routev3.Route_Route{Route: action}}
}

func (b *builder) clientCluster(service spec.Service, backend spec.Backend) Resource {
	cluster := edsCluster(service, backend)
	switch service.Balance {
	case spec.Hash:
		cluster.LbPolicy = clusterv3.Cluster_RING_HASH // gRPC clients do not have Maglev.
	case spec.LeastRequest:
		cluster.LbPolicy = clusterv3.Cluster_ROUND_ROBIN // For the clients that do not read the next field.
		cluster.LoadBalancingPolicy = b.leastRequestOrRoundRobin()
	}
	return Resource{Name: cluster.Name, Uses: []string{cluster.Name}, Encoded: b.encode(cluster)}
}

// leastRequestOrRoundRobin is a list, of which a client takes the first balancer that it has.
// The C core has no least request, and rejects a cluster that offers nothing else.
func (b *builder) leastRequestOrRoundRobin() *clusterv3.LoadBalancingPolicy {
	choices := b.policy(&leastv3.LeastRequest{})
	choices.Policies = append(choices.Policies, b.policy(&roundv3.RoundRobin{}).Policies...)
	return b.policy(&localityv3.WrrLocality{EndpointPickingPolicy: choices})
}

// ClientJSON returns the file that a proxyless gRPC client starts from. gRPC's
// bootstrap has no field for a token that works in every language.
func (o Bootstrap) ClientJSON() ([]byte, error) {
	type tlsFiles struct {
		CA   string `json:"ca_certificate_file,omitempty"`
		Cert string `json:"certificate_file,omitempty"`
		Key  string `json:"private_key_file,omitempty"`
	}
	credentials := spec.Raw{"type": "insecure"}
	if o.TLS {
		credentials = spec.Raw{"type": "tls", "config": tlsFiles{CA: o.CA, Cert: o.Client.Cert, Key: o.Client.Key}}
	}

	// A client tries the next server while it lacks a resource that it needs.
	var servers []spec.Raw
	for _, address := range o.XDS {
		servers = append(servers, spec.Raw{
			"server_uri":      address,
			"channel_creds":   []spec.Raw{credentials},
			"server_features": []string{"xds_v3"},
		})
	}

	bootstrap := spec.Raw{"node": spec.Raw{"id": o.Node, "cluster": o.Group}, "xds_servers": servers}
	text, err := json.MarshalIndent(bootstrap, "", "  ")
	return append(text, '\n'), err
}
