package snapshot

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"example.com/controlplane/internal/spec"
)

// policy turns one key of [spec.Policies] into xDS. Each is in a file of its own.
type policy struct {
	// used reports whether the policy is in force for a rule.
	used func(*spec.Rule) bool
	// filters returns the HTTP filters that the policy needs, if any. They depend on no service, and are off until a route switches them on.
	filters func(*builder) []*hcmv3.HttpFilter
	// mappers returns what the policy needs of a listener to edit Envoy's own replies, if anything. They too depend on no service.
	mappers func(*builder) []*hcmv3.ResponseMapper
	// guards is true for an access rule.
	guards bool
	// shared, if set, returns a filter's name and one config for the given rules, which are all on a listener that use the policy.
	shared func(spec.Listener, []*spec.Rule) (string, message)
	// apply edits a route of a rule for which the policy is in force.
	apply func(*builder, *ruleRoute)
}

// policies returns all of them, in the order in which their filters see a request.
func policies() []policy {
	return []policy{
		corsPolicy(),
		allowPolicy(),
		rateLimitPolicy(),
		basicAuthPolicy(),
		forwardAuthPolicy(),
		checkerHeadersPolicy(),
		maxBodyPolicy(),
		compressPolicy(),
		errorPagePolicy(),
		rewritePolicy(),
		redirectPolicy(),
		respondPolicy(),
		requestHeadersPolicy(),
		responseHeadersPolicy(), // The last, so that a header which it sets wins.
	}
}

// ruleRoute is one of Envoy's routes for a rule, while it is being built.
type ruleRoute struct {
	*routev3.Route
	rule     *spec.Rule
	listener spec.Listener
	// forProbe is true if only the probes' secret matches the route. Such a route passes access rules and rate limits.
	forProbe bool
	forTrial bool // It is also the one that leads to any backend.
}

// configureFilter gives a filter its config for the route, which switches the filter on.
func (r *ruleRoute) configureFilter(name string, config *anypb.Any) {
	if r.TypedPerFilterConfig == nil {
		r.TypedPerFilterConfig = map[string]*anypb.Any{}
	}
	r.TypedPerFilterConfig[name] = config
}

// file returns the content of a file that a policy names. A file can be missing after a restore,
// and then an access rule must refuse every request. Only routes may depend on it, since listeners are built once for a config.
func (b *builder) file(kind spec.FileKind, path string) (content []byte, ok bool) {
	loaded, ok := b.Secrets[spec.Files{Plain: spec.PlainFile{Kind: kind, Path: path}}]
	return loaded.Plain, ok
}

func (b *builder) applyPolicies(route *ruleRoute) {
	for _, p := range b.policies {
		if p.used(route.rule) {
			p.apply(b, route)
		}
	}
}

// policiesOn returns the policies that a listener is ready for. An edge listener is ready for all, so that no policy changes it.
// Any other is ready only for those that its services use, and is drained when that changes its filters.
func (b *builder) policiesOn(l spec.Listener) []policy {
	if l.IsEdge() {
		return policies()
	}
	rules := b.rulesOn(l)
	hasAccessFilters := b.hasAccessFilters(l)
	return slices.DeleteFunc(policies(), func(p policy) bool {
		isNeeded := (p.guards && hasAccessFilters) || slices.ContainsFunc(rules, p.used)
		return !isNeeded
	})
}

// addPolicies gives a listener's connection manager what its policies need.
func (b *builder) addPolicies(manager *hcmv3.HttpConnectionManager, l spec.Listener) {
	for _, p := range b.policiesOn(l) {
		if p.filters != nil {
			for _, filter := range p.filters(b) {
				filter.Disabled = true
				manager.HttpFilters = append(manager.HttpFilters, filter)
			}
		}
		if p.mappers != nil {
			manager.LocalReplyConfig = cmp.Or(manager.LocalReplyConfig, &hcmv3.LocalReplyConfig{})
			manager.LocalReplyConfig.Mappers = append(manager.LocalReplyConfig.Mappers, p.mappers(b)...)
		}
	}
}

// FilterWarnings names the listeners that stay as they are in a config, and that its policies drain all the same.
func FilterWarnings(before, after *spec.Config) []string {
	if before == nil {
		return nil
	}
	needs := func(config *spec.Config, l spec.Listener) *hcmv3.HttpConnectionManager {
		b := &builder{config: config}
		manager := &hcmv3.HttpConnectionManager{}
		b.addPolicies(manager, l)
		return manager
	}

	var warnings []string
	for _, l := range after.Listeners {
		isUnchanged := slices.ContainsFunc(before.Listeners, func(other spec.Listener) bool { return reflect.DeepEqual(l, other) })
		if isUnchanged && !proto.Equal(needs(before, l), needs(after, l)) {
			const format = "listener %s: its filters change with these policies, so all its connections will be drained; " +
				"with edge: true that happens once, and never again"
			warnings = append(warnings, fmt.Sprintf(format, l.Name))
		}
	}
	return warnings
}
