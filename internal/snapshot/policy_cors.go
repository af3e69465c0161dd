package snapshot

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	corsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/cors/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

const corsFilter = "controlplane.cors"

// The filter comes before the access rules, since a browser sends no credentials with a preflight.
func corsPolicy() policy {
	return policy{
		used: func(rule *spec.Rule) bool { return rule.CORS != nil },
		filters: func(b *builder) []*hcmv3.HttpFilter {
			return []*hcmv3.HttpFilter{b.httpFilter(corsFilter, &corsv3.Cors{})}
		},
		apply: applyCORS,
	}
}

func applyCORS(b *builder, route *ruleRoute) {
	route.ResponseHeadersToAdd = append(route.ResponseHeadersToAdd, addHeader("vary", "Origin")) // Envoy does not tell caches so.
	cors := route.rule.CORS
	if !route.rule.ReachesBackend() {
		route.ResponseHeadersToAdd = append(route.ResponseHeadersToAdd, corsHeaders(cors)...)
		return
	}

	config := &corsv3.CorsPolicy{
		AllowMethods:                 strings.Join(cors.Methods, ", "),
		AllowHeaders:                 strings.Join(cors.Headers, ", "),
		ExposeHeaders:                strings.Join(cors.Expose, ", "),
		MaxAge:                       maxAge(cors),
		AllowCredentials:             wrapperspb.Bool(cors.Credentials),
		ForwardNotMatchingPreflights: wrapperspb.Bool(false),
	}
	for _, origin := range cors.Origins {
		config.AllowOriginStringMatch = append(config.AllowOriginStringMatch, matchOrigin(origin))
	}
	route.configureFilter(corsFilter, b.pack(config))

	// The policy alone says who is allowed.
	route.ResponseHeadersToRemove = append(route.ResponseHeadersToRemove, "access-control-allow-origin", "access-control-allow-credentials")
}

func maxAge(cors *spec.CORS) string {
	if cors.MaxAge == 0 {
		return ""
	}
	return strconv.Itoa(int(time.Duration(cors.MaxAge).Seconds()))
}

// matchOrigin lets a * in the host stand for one label or more. Envoy itself knows a lone *.
func matchOrigin(origin string) *matcherv3.StringMatcher {
	scheme, rest, hasWildcard := strings.Cut(origin, "*")
	if !hasWildcard || origin == "*" {
		return matchExact(origin)
	}
	expression := regexp.QuoteMeta(scheme) + "[a-z0-9_.-]+" + regexp.QuoteMeta(rest)
	return &matcherv3.StringMatcher{MatchPattern: &matcherv3.StringMatcher_SafeRegex{SafeRegex: regex(expression)}}
}

// corsHeaders does the filter's work for a redirect or a fixed reply, which the filter passes over.
// Envoy leaves out a header whose value is empty, and without the first of them a browser heeds none.
func corsHeaders(cors *spec.CORS) []*corev3.HeaderValueOption {
	const origin = "request.headers['origin']"
	var headers []*corev3.HeaderValueOption
	for _, allowed := range cors.Origins { // Validation lets no quote or % into an origin.
		condition := fmt.Sprintf("%s == '%s'", origin, allowed)
		if start, end, hasWildcard := strings.Cut(allowed, "*"); hasWildcard {
			condition = fmt.Sprintf("%s.startsWith('%s') && %[1]s.endsWith('%[3]s')", origin, start, end)
		}
		format := celFormat(fmt.Sprintf("'origin' in request.headers && %s ? %s : ''", condition, origin))
		headers = append(headers, setHeader("access-control-allow-origin", format))
	}

	if cors.Credentials {
		headers = append(headers, setHeader("access-control-allow-credentials", "true"))
	}
	if len(cors.Expose) > 0 {
		headers = append(headers, setHeader("access-control-expose-headers", escapeFormat(strings.Join(cors.Expose, ", "))))
	}
	return headers
}

// preflightRoute answers the preflights of a rule that has a CORS policy and reaches no backend.
func (r ruleRoutes) preflightRoute() *routev3.Route {
	rule := *r.rule
	rule.Redirect = nil
	rule.Respond = &spec.Respond{Status: http.StatusOK}
	r.rule = &rule
	route := r.route(nil, matchHeader(":method", matchExact(http.MethodOptions)), matchPresent("origin"), matchPresent("access-control-request-method"))

	allow := func(name string, allowed []string, asked string) {
		format := escapeFormat(strings.Join(allowed, ", "))
		if format == "*" {
			format = "%REQ(" + asked + ")%"
		}
		if format != "" {
			route.ResponseHeadersToAdd = append(route.ResponseHeadersToAdd, setHeader(name, format))
		}
	}
	allow("access-control-allow-methods", rule.CORS.Methods, "access-control-request-method")
	allow("access-control-allow-headers", rule.CORS.Headers, "access-control-request-headers")
	if age := maxAge(rule.CORS); age != "" {
		route.ResponseHeadersToAdd = append(route.ResponseHeadersToAdd, setHeader("access-control-max-age", age))
	}
	return route
}
