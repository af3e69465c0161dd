package snapshot

import (
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// maxRetriedBody is how much of a request Envoy keeps, to send it again. Its default is the buffer of a connection.
const maxRetriedBody = 1 << 20

// retryOnResetIfSafe is Envoy's format string for a further retry condition, which only safe methods get.
// A route for those methods would do the same, but would double the routes, and with them each rate limit.
const retryOnResetIfSafe = "%CEL(request.method in ['GET', 'HEAD', 'OPTIONS'] ? 'reset' : '')%"

// widenRetries adds to a route what its retry policy cannot say.
func (r ruleRoutes) widenRetries(route *ruleRoute) {
	if r.rule.Retries == 0 || route.forProbe {
		return
	}

	// Envoy takes only one of its two fields for this limit.
	raw := r.service().Envoy.Route
	if raw["per_request_buffer_limit_bytes"] == nil && raw["perRequestBufferLimitBytes"] == nil {
		route.RequestBodyBufferLimit = wrapperspb.UInt64(maxRetriedBody)
	}
	if r.service().RetriesSafeMethods() {
		// The router reads this header after it has added the route's, and does not pass it on.
		route.RequestHeadersToAdd = append(route.RequestHeadersToAdd, setHeader("x-envoy-retry-on", retryOnResetIfSafe))
	}
}
