package snapshot

import (
	"encoding/json"
	"net/netip"
	"slices"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	mutationv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/header_mutation/v3"
	proxyprotocolv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/proxy_protocol/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"github.com/envoyproxy/go-control-plane/pkg/wellknown"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"example.com/controlplane/internal/spec"
)

// ListenerNeeds is what a static listener in an Envoy's bootstrap must have, to do the work of a listener of the config.
// Its parts are in the JSON of Envoy's admin. A field whose value is nil must not be set.
type ListenerNeeds struct {
	TLS, OnlyTLS13 bool
	// Each list of filters must be there in its order. Other filters may stand between them.
	ListenerFilters, NetworkFilters, HTTPFilters []Part
	ListenerFields, HTTPFields                   []Part
	// ProbeFilter keeps probes out of the metrics. It is set if that is of use, but no guard in the config depends on it.
	ProbeFilter *Part
}

// Part is a filter or a field.
type Part struct {
	Name  string
	Value any
	Raw   bool // It comes from the config's raw fields, so it may hold a secret.
}

// clientFields decide who the client is, and pathFields which route a request takes. Access rules and rate limits depend on both.
var (
	clientFields = []string{"use_remote_address", "xff_num_trusted_hops", "original_ip_detection_extensions"}
	pathFields   = []string{"normalize_path", "merge_slashes", "strip_trailing_host_dot", "path_with_escaped_slashes_action"}
)

// AddressOf returns the address of a listener of the set.
func (s *Set) AddressOf(listener string) netip.AddrPort {
	address, _ := netip.ParseAddrPort(s.listener(listener).Address) // Validation has passed it.
	return address
}

func (s *Set) listener(name string) spec.Listener {
	return s.config.Listeners[slices.IndexFunc(s.config.Listeners, func(l spec.Listener) bool { return l.Name == name })]
}

// HasFilterPolicies reports whether a group has a policy that works only if the listener is ready for it.
func HasFilterPolicies(config *spec.Config, group string) bool {
	b := &builder{config: config}
	return slices.ContainsFunc(config.ListenersOf(group), func(l spec.Listener) bool {
		return slices.ContainsFunc(b.policiesInUse(l), func(p policy) bool { return p.filters != nil || p.mappers != nil })
	})
}

// policiesInUse returns the policies of a listener's rules. One access rule brings all, since one mark stands for all their filters.
func (b *builder) policiesInUse(l spec.Listener) []policy {
	l.Edge = new(false)
	return b.policiesOn(l)
}

// NeedsOf returns what a static listener needs, to take the place of a listener of the set.
func (s *Set) NeedsOf(name string) ListenerNeeds {
	l := s.listener(name)
	b := &builder{config: s.config}
	needs := ListenerNeeds{TLS: len(l.TLS) > 0, OnlyTLS13: l.TLSMinVersion == spec.TLS13}

	listener := &listenerv3.Listener{}
	b.mergeRaw(listener, l.Envoy.Listener, "")
	if l.ProxyProtocol {
		filter := b.listenerFilter(wellknown.ProxyProtocol, &proxyprotocolv3.ProxyProtocol{})
		needs.ListenerFilters = []Part{{Name: filter.GetName(), Value: asJSON(filter)}}
	}
	for _, filter := range listener.GetListenerFilters() {
		needs.ListenerFilters = append(needs.ListenerFilters, Part{Name: filter.GetName(), Value: asJSON(filter), Raw: true})
	}
	listener.ListenerFilters = nil
	needs.ListenerFields = rawFields(listener)

	if slices.ContainsFunc(b.rulesOn(l), (*spec.Rule).Guarded) {
		for _, filter := range b.markConnections(l) {
			needs.NetworkFilters = append(needs.NetworkFilters, Part{Name: filter.GetName(), Value: asJSON(filter)})
		}
	}
	b.addHTTPNeeds(&needs, l)
	b.addMetricsNeeds(&needs, l)
	return needs
}

// addHTTPNeeds adds what the raw fields and the policies ask of a connection manager.
func (b *builder) addHTTPNeeds(needs *ListenerNeeds, l spec.Listener) {
	raw := &hcmv3.HttpConnectionManager{}
	b.mergeRaw(raw, l.Envoy.HTTP, "")
	for _, filter := range raw.GetHttpFilters() {
		needs.HTTPFilters = append(needs.HTTPFilters, Part{Name: filter.GetName(), Value: asJSON(filter), Raw: true})
	}
	raw.HttpFilters = nil

	var fields []string
	for _, p := range b.policiesInUse(l) {
		if p.mappers != nil {
			fields = append(fields, "local_reply_config")
		}
		if p.filters == nil {
			continue
		}
		for _, filter := range p.filters(b) {
			filter.Disabled = true
			needs.HTTPFilters = append(needs.HTTPFilters, Part{Name: filter.GetName(), Value: asJSON(filter)})
		}
	}

	restrictsClients := slices.ContainsFunc(b.rulesOn(l), func(rule *spec.Rule) bool { return rule.Guarded() || rule.RateLimit != nil })
	if restrictsClients || l.TrustedHops > 0 {
		fields = append(fields, clientFields...)
	}
	if restrictsClients {
		fields = append(fields, pathFields...)
	}

	fromRaw := asJSON(raw)
	whole := asJSON(b.connectionManager(l, ""))
	for _, name := range spec.Names(whole) {
		if fromRaw[name] != nil && !slices.Contains(fields, name) {
			fields = append(fields, name)
		}
	}
	for _, name := range fields {
		needs.HTTPFields = append(needs.HTTPFields, Part{Name: name, Value: whole[name], Raw: fromRaw[name] != nil})
	}
}

// addMetricsNeeds adds the filters without which a guard would miss gRPC's errors, or take probes for users.
func (b *builder) addMetricsNeeds(needs *ListenerNeeds, l spec.Listener) {
	var carriesGRPC, isProbed, isGuarded bool
	for _, service := range b.config.Services {
		if service.On(l) && !l.OnlyRedirects() {
			carriesGRPC = carriesGRPC || service.Protocol != spec.HTTP
			isProbed = isProbed || service.Verify != nil
			isGuarded = isGuarded || (service.Verify != nil && service.Guard != nil)
		}
	}

	if carriesGRPC {
		needs.HTTPFilters = append(needs.HTTPFilters, Part{Name: wellknown.HTTPGRPCStats, Value: asJSON(b.grpcStatsFilter(l))})
	}
	probe := Part{Name: probeFilter, Value: asJSON(b.httpFilter(probeFilter, &mutationv3.HeaderMutation{}))}
	if isGuarded {
		needs.HTTPFilters = append(needs.HTTPFilters, probe)
	} else if isProbed {
		needs.ProbeFilter = &probe
	}
}

func rawFields(m proto.Message) (fields []Part) {
	values := asJSON(m)
	for _, name := range spec.Names(values) {
		fields = append(fields, Part{Name: name, Value: values[name], Raw: true})
	}
	return fields
}

// asJSON returns a message as Envoy's admin shows it.
func asJSON(m proto.Message) (object map[string]any) {
	text, _ := protojson.MarshalOptions{UseProtoNames: true}.Marshal(m) // The set was built from the same messages.
	_ = json.Unmarshal(text, &object)
	return object
}
