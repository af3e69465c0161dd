package snapshot

import (
	"slices"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"

	"example.com/controlplane/internal/spec"
)

// addSharedConfigs gives a route table the configs that its routes share. Such a config would switch its filter on for every route,
// so each virtual host switches the filter off again, and [builder.useSharedFilter] switches it on for one route.
func (b *builder) addSharedConfigs(table *routev3.RouteConfiguration, l spec.Listener) {
	rules := b.rulesOn(l)
	for _, p := range b.policies {
		if p.shared == nil || !slices.ContainsFunc(rules, p.used) {
			continue
		}
		name, config := p.shared(l, slices.DeleteFunc(slices.Clone(rules), func(rule *spec.Rule) bool { return !p.used(rule) }))
		if table.TypedPerFilterConfig == nil {
			table.TypedPerFilterConfig = map[string]*anypb.Any{}
		}
		table.TypedPerFilterConfig[name] = b.pack(config)
	}
	for _, host := range table.GetVirtualHosts() {
		b.switchOffShared(table, host)
	}
}

// switchOffShared switches off, for a virtual host, each filter that has a config in the table.
func (b *builder) switchOffShared(table *routev3.RouteConfiguration, host *routev3.VirtualHost) *routev3.VirtualHost {
	for name := range table.GetTypedPerFilterConfig() {
		if host.TypedPerFilterConfig == nil {
			host.TypedPerFilterConfig = map[string]*anypb.Any{}
		}
		host.TypedPerFilterConfig[name] = b.pack(&routev3.FilterConfig{Disabled: true})
	}
	return host
}

// useSharedFilter switches a filter on with the table's config. The filter finds the settings in the route's metadata.
func (b *builder) useSharedFilter(route *ruleRoute, name string, settings map[string]*structpb.Value) {
	route.configureFilter(name, b.pack(&routev3.FilterConfig{Config: &anypb.Any{}}))
	if route.Metadata == nil {
		route.Metadata = &corev3.Metadata{FilterMetadata: map[string]*structpb.Struct{}}
	}
	route.Metadata.FilterMetadata[name] = &structpb.Struct{Fields: settings}
}

// rulesOn returns the rules of all hosts of a listener, in no order.
func (b *builder) rulesOn(l spec.Listener) []*spec.Rule {
	var rules []*spec.Rule
	for _, host := range b.ruleTable(l) {
		rules = append(rules, host.Rules...)
	}
	return rules
}
