package snapshot

import (
	"net/http"

	xdscorev3 "github.com/cncf/xds/go/xds/core/v3"
	xdsmatcherv3 "github.com/cncf/xds/go/xds/type/matcher/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	matchingv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/matching/v3"
	bodylimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/body_size_limit/v3"
	compositev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/composite/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

const maxBodyFilter = "controlplane.max_body"

// Envoy's body_size_limit counts a body as it streams. It has no form for a route, and older Envoys lack it.
// So the listener has an empty composite filter, into which a route puts it.
func maxBodyPolicy() policy {
	return policy{
		used:    func(rule *spec.Rule) bool { return rule.LimitsBody() },
		filters: maxBodyFilters,
		apply:   applyMaxBody,
	}
}

func maxBodyFilters(b *builder) []*hcmv3.HttpFilter {
	composite := &corev3.TypedExtensionConfig{Name: "composite", TypedConfig: b.pack(&compositev3.Composite{})}
	return []*hcmv3.HttpFilter{b.httpFilter(maxBodyFilter, &matchingv3.ExtensionWithMatcher{ExtensionConfig: composite})}
}

func applyMaxBody(b *builder, route *ruleRoute) {
	limit := &bodylimitv3.BodySizeLimit{MaxRequestBytes: wrapperspb.UInt64(uint64(*route.rule.MaxBody))}
	execute := &compositev3.ExecuteFilterAction{TypedConfig: &corev3.TypedExtensionConfig{Name: "limit", TypedConfig: b.pack(limit)}}
	limitBody := &xdsmatcherv3.Matcher_OnMatch{OnMatch: &xdsmatcherv3.Matcher_OnMatch_Action{
		Action: &xdscorev3.TypedExtensionConfig{Name: "limit", TypedConfig: b.pack(execute)},
	}}

	// Envoy passes on no byte of an upgrade's body until the backend has accepted the WebSocket.
	// A backend that speaks HTTP/1.1 has no gRPC streams, so there a content type lifts no limit.
	isStream := &predicate{MatchType: &xdsmatcherv3.Matcher_MatcherList_Predicate_AndMatcher{
		AndMatcher: &xdsmatcherv3.Matcher_MatcherList_Predicate_PredicateList{
			Predicate: []*predicate{b.headerStartsWith("upgrade", "websocket"), b.headerStartsWith(":method", http.MethodGet)},
		},
	}}
	if b.config.Services[route.rule.Service].Protocol != spec.HTTP {
		isStream = &predicate{MatchType: &xdsmatcherv3.Matcher_MatcherList_Predicate_OrMatcher{
			OrMatcher: &xdsmatcherv3.Matcher_MatcherList_Predicate_PredicateList{
				Predicate: []*predicate{isStream, b.headerStartsWith("content-type", "application/grpc")},
			},
		}}
	}
	isNoStream := &predicate{MatchType: &xdsmatcherv3.Matcher_MatcherList_Predicate_NotMatcher{NotMatcher: isStream}}

	matcher := &xdsmatcherv3.Matcher{MatcherType: &xdsmatcherv3.Matcher_MatcherList_{MatcherList: &xdsmatcherv3.Matcher_MatcherList{
		Matchers: []*xdsmatcherv3.Matcher_MatcherList_FieldMatcher{{Predicate: isNoStream, OnMatch: limitBody}},
	}}}
	route.configureFilter(maxBodyFilter, b.pack(&matchingv3.ExtensionWithMatcherPerRoute{XdsMatcher: matcher}))
}

type predicate = xdsmatcherv3.Matcher_MatcherList_Predicate

func (b *builder) headerStartsWith(name, prefix string) *predicate {
	header := b.pack(&matcherv3.HttpRequestHeaderMatchInput{HeaderName: name})
	value := &xdsmatcherv3.StringMatcher{MatchPattern: &xdsmatcherv3.StringMatcher_Prefix{Prefix: prefix}, IgnoreCase: true}
	return &predicate{MatchType: &xdsmatcherv3.Matcher_MatcherList_Predicate_SinglePredicate_{
		SinglePredicate: &xdsmatcherv3.Matcher_MatcherList_Predicate_SinglePredicate{
			Input:   &xdscorev3.TypedExtensionConfig{Name: name, TypedConfig: header},
			Matcher: &xdsmatcherv3.Matcher_MatcherList_Predicate_SinglePredicate_ValueMatch{ValueMatch: value},
		},
	}}
}
