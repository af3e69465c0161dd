package snapshot

import (
	"fmt"
	"net/http"
	"slices"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"

	"example.com/controlplane/internal/spec"
)

const (
	httpPort  = 80
	httpsPort = 443
	// portUnnamed as a redirect's port makes Envoy drop a ":80", and keep any other port.
	portUnnamed = 0
)

// redirectToHTTPS puts the redirect before every route of a table, and makes it take all other hosts too.
// Siblings are the listeners of the same proxies.
func redirectToHTTPS(table *routev3.RouteConfiguration, l spec.Listener, siblings []spec.Listener) {
	takesAnyHost := func(host *routev3.VirtualHost) bool { return slices.Contains(host.GetDomains(), "*") }
	if !slices.ContainsFunc(table.GetVirtualHosts(), takesAnyHost) {
		table.VirtualHosts = append(table.VirtualHosts, &routev3.VirtualHost{Name: "redirect", Domains: []string{"*"}})
	}

	var notSecure []*routev3.HeaderMatcher
	if l.ServesForwardedHTTPS() {
		// The header is a list after some chains of balancers, and some write wss for a WebSocket.
		notSecure = []*routev3.HeaderMatcher{
			unless("x-forwarded-proto", ignoringCase(matchPrefix("https"))),
			unless("x-forwarded-proto", ignoringCase(matchPrefix("wss"))),
		}
	}
	// After a 301, clients repeat any other method as a GET, and its body is lost.
	keepsMethod := []*routev3.HeaderMatcher{unless(":method", matchExact(http.MethodGet)), unless(":method", matchExact(http.MethodHead))}

	var routes []*routev3.Route
	for _, way := range portRedirects(l, siblings) {
		headers := slices.Concat(notSecure, way.from)
		routes = append(routes,
			httpsRoute(routev3.RedirectAction_PERMANENT_REDIRECT, way.to, slices.Concat(headers, keepsMethod)),
			httpsRoute(routev3.RedirectAction_MOVED_PERMANENTLY, way.to, headers))
	}
	for _, host := range table.GetVirtualHosts() {
		host.Routes = slices.Concat(routes, host.GetRoutes())
	}
}

// portRedirect is the HTTPS port for the clients whose Host matches.
type portRedirect struct {
	from []*routev3.HeaderMatcher
	to   uint16
}

// portRedirects sends a client that came to the listener's own port to the port of the TLS listener.
// Any other came through a mapped port or a balancer, whose HTTPS port is taken to be 443.
func portRedirects(l spec.Listener, siblings []spec.Listener) []portRedirect {
	endsIn := func(suffix string) *matcherv3.StringMatcher {
		return &matcherv3.StringMatcher{MatchPattern: &matcherv3.StringMatcher_Suffix{Suffix: suffix}}
	}
	port := func(number uint16) *matcherv3.StringMatcher { return endsIn(fmt.Sprintf(":%d", number)) }

	var ways []portRedirect
	unnamed := portRedirect{to: portUnnamed}
	if target, ok := spec.RedirectTarget(siblings); ok && target.Port() != httpsPort {
		ways = append(ways, portRedirect{from: []*routev3.HeaderMatcher{matchHeader(":authority", port(l.Port()))}, to: target.Port()})

		// A client that names no port came to port 80. Without edge it goes to 443 all the same, which installations rely on.
		if l.Port() == httpPort && l.IsEdge() && l.TrustedHops == 0 && !l.ProxyProtocol {
			unnamed.to = target.Port()
		}
	}

	namesOtherPort := []*routev3.HeaderMatcher{
		matchHeader(":authority", matchContains(":")),
		unless(":authority", endsIn("]")), // The colons are those of an IPv6 address.
		unless(":authority", port(httpPort)),
	}
	return append(ways, portRedirect{from: namesOtherPort, to: httpsPort}, unnamed)
}

func httpsRoute(status routev3.RedirectAction_RedirectResponseCode, port uint16, headers []*routev3.HeaderMatcher) *routev3.Route {
	return &routev3.Route{
		Match: &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Prefix{Prefix: "/"}, Headers: headers},
		Action: &routev3.Route_Redirect{Redirect: &routev3.RedirectAction{
			SchemeRewriteSpecifier: &routev3.RedirectAction_HttpsRedirect{HttpsRedirect: true},
			PortRedirect:           uint32(port),
			ResponseCode:           status,
		}},
	}
}

// unless matches the requests whose header does not match, or is missing.
func unless(name string, value *matcherv3.StringMatcher) *routev3.HeaderMatcher {
	header := matchHeader(name, value)
	header.InvertMatch = true
	header.TreatMissingHeaderAsEmpty = true
	return header
}

func ignoringCase(matcher *matcherv3.StringMatcher) *matcherv3.StringMatcher {
	matcher.IgnoreCase = true
	return matcher
}
