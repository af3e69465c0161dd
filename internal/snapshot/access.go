package snapshot

import (
	"net/http"
	"slices"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	statev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/set_filter_state/v3"
	setstatev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/set_filter_state/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"

	"example.com/controlplane/internal/spec"
)

// A connection keeps the filters that its listener had when it was opened, but gets each new route table at once.
// Envoy ignores a route's config for a filter that is not there. So a listener with the access rules' filters marks its connections,
// and a guarded route takes marked ones only.
const (
	accessMark      = "controlplane.access"
	accessMarkValue = "on"
)

// hasAccessFilters reports whether a listener has the filters of the access rules. It has all of them or none.
func (b *builder) hasAccessFilters(l spec.Listener) bool {
	return l.IsEdge() || slices.ContainsFunc(b.rulesOn(l), (*spec.Rule).Guarded)
}

// markConnections returns the network filters that go before a listener's HTTP.
func (b *builder) markConnections(l spec.Listener) []*listenerv3.Filter {
	if !b.hasAccessFilters(l) {
		return nil
	}
	mark := &statev3.FilterStateValue{
		Key:        &statev3.FilterStateValue_ObjectKey{ObjectKey: accessMark},
		FactoryKey: "envoy.string",
		Value: &statev3.FilterStateValue_FormatString{FormatString: &corev3.SubstitutionFormatString{
			Format: &corev3.SubstitutionFormatString_TextFormatSource{TextFormatSource: inlineText(accessMarkValue)},
		}},
	}
	config := b.pack(&setstatev3.Config{OnNewConnection: []*statev3.FilterStateValue{mark}})
	return []*listenerv3.Filter{{Name: accessMark, ConfigType: &listenerv3.Filter_TypedConfig{TypedConfig: config}}}
}

// onMarkedConnections returns a guarded rule's routes for marked connections, and after them one that turns the others away.
// Its 421 tells a client to try again on a new connection.
func (r ruleRoutes) onMarkedConnections(routes []*routev3.Route) []*routev3.Route {
	for _, route := range routes {
		if route.Match != nil {
			isMarked := &matcherv3.FilterStateMatcher_StringMatch{StringMatch: matchExact(accessMarkValue)}
			route.Match.FilterState = []*matcherv3.FilterStateMatcher{{Key: accessMark, Matcher: isMarked}}
		}
	}
	return append(routes, r.fixedReply(http.StatusMisdirectedRequest, "Try again on a new connection.\n"))
}

// refusalRoute is the one route of a [spec.Refusal].
func (r ruleRoutes) refusalRoute() *routev3.Route {
	route := r.fixedReply(http.StatusBadRequest, spec.RefusalBody)
	for _, target := range r.rule.Refusal.Targets {
		matches := &matcherv3.StringMatcher{MatchPattern: &matcherv3.StringMatcher_SafeRegex{SafeRegex: regex(target)}}
		route.Match.Headers = append(route.Match.Headers, matchHeader(":path", matches))
	}
	return route
}

// fixedReply answers the rule's requests, with none of its policies or raw fields.
func (r ruleRoutes) fixedReply(status uint32, body string) *routev3.Route {
	reply := &routev3.DirectResponseAction{Status: status, Body: inlineText(body)}
	return &routev3.Route{Name: r.rule.Service, Match: matchRequest(r.rule.Match), Action: &routev3.Route_DirectResponse{DirectResponse: reply}}
}

func inlineText(text string) *corev3.DataSource {
	return &corev3.DataSource{Specifier: &corev3.DataSource_InlineString{InlineString: text}}
}
