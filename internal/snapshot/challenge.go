package snapshot

import (
	"net/http"
	"slices"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"example.com/controlplane/internal/spec"
)

// Challenge is the answer to a CA's HTTP-01 request for one host.
type Challenge struct {
	Path string `json:"path"`
	Body string `json:"body"`
}

// addChallenges puts each answer before every other route of its host, and so before redirects and access rules.
// Listeners with TLS get it too, because a CA follows the redirect of a load balancer in front.
func (b *builder) addChallenges(table *routev3.RouteConfiguration) {
	for _, name := range spec.Names(b.Challenges) {
		host := virtualHostFor(table, name)
		if host == nil {
			host = &routev3.VirtualHost{Name: name, Domains: []string{name}}
			table.VirtualHosts = append(table.VirtualHosts, host)
		}
		host.Routes = slices.Insert(slices.Clone(host.GetRoutes()), 0, challengeRoute(b.Challenges[name]))
	}
}

func challengeRoute(challenge Challenge) *routev3.Route {
	body := &corev3.DataSource{Specifier: &corev3.DataSource_InlineBytes{InlineBytes: []byte(challenge.Body)}}
	return &routev3.Route{
		Match:  matchPath(challenge.Path),
		Action: &routev3.Route_DirectResponse{DirectResponse: &routev3.DirectResponseAction{Status: http.StatusOK, Body: body}},
	}
}

// virtualHostFor returns the virtual host that Envoy picks for a name: the exact one, or else the longest wildcard. It may be nil.
func virtualHostFor(table *routev3.RouteConfiguration, name string) *routev3.VirtualHost {
	var best *routev3.VirtualHost
	longest := -1
	for _, host := range table.GetVirtualHosts() {
		for _, domain := range host.GetDomains() {
			if domain == name {
				return host
			}
			suffix, isWildcard := strings.CutPrefix(domain, "*")
			if isWildcard && strings.HasSuffix(name, suffix) && len(suffix) > longest {
				best = host
				longest = len(suffix)
			}
		}
	}
	return best
}
