package snapshot

import (
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"example.com/controlplane/internal/spec"
)

// maxCopiedPage is the largest maintenance page that each route holds itself, if its listener could share it.
const maxCopiedPage = 2 << 10

// maintenancePrefix starts the name of a maintenance page among a virtual host's error pages. The rest is its digest.
const maintenancePrefix = "maintenance:"

// inMaintenance reports whether the rule's users get the page. A redirect or a fixed reply needs no backend, and stays.
func (r ruleRoutes) inMaintenance() bool {
	return r.State.InMaintenance(r.rule.Service) && r.rule.ReachesBackend()
}

// maintenanceRoutes takes the place of the probes' and the users' routes.
func (r ruleRoutes) maintenanceRoutes(probes probeUse, group string) []*routev3.Route {
	page := r.State.Maintenance.PageOf(r.rule.Service)
	closed := r.answering503()

	var routes []*routev3.Route
	if probes == ownProbes {
		routes = append(routes, closed.asUserRoute())
		for _, twin := range r.probeRoutes(probes, group) {
			if twin.Match != nil && !r.rule.Guarded() { // A guarded rule's twins have this already.
				twin.Match.Headers = append(twin.Match.Headers, r.matchVerify()...)
			}
			routes = append(routes, twin)
		}
	}
	if r.rule.CORS != nil {
		routes = append(routes, closed.preflightRoute())
	}

	// Envoy turns the reply to a gRPC request into UNAVAILABLE, with the body as its message.
	forGRPC := closed.maintenanceRoute(false, page.Text, matchHeader("content-type", matchPrefix("application/grpc")))
	return append(routes, forGRPC, closed.pageRoute(page))
}

// answering503 returns the routes of the same rule, as if it had a fixed reply. Its access rules stay, and come first.
func (r ruleRoutes) answering503() ruleRoutes {
	rule := *r.rule
	rule.Respond = &spec.Respond{Status: http.StatusServiceUnavailable}
	r.rule = &rule
	r.forPage = true
	return r
}

// rawFields returns the service's raw fields for a route. Those of the action would replace a maintenance page.
func (r ruleRoutes) rawFields() spec.Raw {
	raw := r.service().Envoy.Route
	if r.forPage {
		raw = maps.Clone(raw)
		delete(raw, "route")
	}
	return raw
}

// asUserRoute answers a probe as users are answered, and says which proxy did.
func (r ruleRoutes) asUserRoute() *routev3.Route {
	asUser := matchHeader(spec.TrialHeader, matchExact(r.rule.Service+spec.AsUserSuffix))
	route := r.maintenanceRoute(true, "", append(r.matchVerify(), asUser, r.matchSecret())...)
	route.ResponseHeadersToAdd = append(route.ResponseHeadersToAdd, setHeader(spec.NodeHeader, nodeID))
	return route
}

// pageRoute leaves a large page to an edge listener's mapper for error pages, so that a host holds one copy for all its routes.
func (r ruleRoutes) pageRoute(page spec.MaintenancePage) *routev3.Route {
	if sharesPage(r.listener, page) {
		route := r.maintenanceRoute(false, page.Text)
		setPageMetadata(&route.Metadata, "page", maintenancePrefix+r.State.Maintenance.Of(r.rule.Service).Page)
		setPageMetadata(&route.Metadata, "content_type", htmlPage)
		return route
	}

	route := r.maintenanceRoute(false, page.HTML)
	route.ResponseHeadersToAdd = append(route.ResponseHeadersToAdd, setHeader("content-type", htmlPage))
	return route
}

func sharesPage(l spec.Listener, page spec.MaintenancePage) bool {
	return l.IsEdge() && len(page.HTML) > maxCopiedPage
}

// SizeOfPageCopies returns, at most, how many bytes a maintenance page for some services adds to one route table.
func SizeOfPageCopies(config *spec.Config, services []string, page spec.MaintenancePage) int {
	largest := 0
	for _, l := range config.Listeners {
		copies := 0
		for _, name := range services {
			service := config.Services[name]
			switch {
			case !service.On(l):
			case sharesPage(l, page):
				copies += len(service.Hosts)
			default:
				copies += len(service.Hosts) * len(config.Rules(name))
			}
		}
		largest = max(largest, copies*len(page.HTML))
	}
	return largest
}

func (r ruleRoutes) maintenanceRoute(forProbe bool, body string, headers ...*routev3.HeaderMatcher) *routev3.Route {
	route := r.newRoute(forProbe, nil, headers).Route

	// This comes after the raw fields, which may have set another action.
	reply := &routev3.DirectResponseAction{Status: http.StatusServiceUnavailable}
	if body != "" {
		reply.Body = inlineBytes(body)
	}
	route.Action = &routev3.Route_DirectResponse{DirectResponse: reply}

	notice := r.State.Maintenance.Of(r.rule.Service)
	route.ResponseHeadersToAdd = append(route.ResponseHeadersToAdd,
		setHeader("retry-after", strconv.Itoa(int(time.Duration(notice.RetryAfter).Seconds()))),
		setHeader("cache-control", "no-store"),
		setHeader(spec.MaintenanceHeader, notice.Page),
	)
	return route
}

func inlineBytes(text string) *corev3.DataSource {
	return &corev3.DataSource{Specifier: &corev3.DataSource_InlineBytes{InlineBytes: []byte(text)}}
}

// errorPage returns the content of a page that a route names: a file, or a maintenance page.
func (b *builder) errorPage(name string) (content string, found bool) {
	if digest, isMaintenance := strings.CutPrefix(name, maintenancePrefix); isMaintenance && b.State.Maintenance != nil {
		if page, found := b.State.Maintenance.Pages[digest]; found {
			return page.HTML, true
		}
	}
	file, found := b.file(spec.ErrorPageFile, name)
	return string(file), found
}

// clientUsersRoute is a gRPC client's route for a rule's calls. A client has no fixed replies,
// and fails a call with UNAVAILABLE if its route has one.
func (b *builder) clientUsersRoute(name string, rule *spec.Rule, group string) *routev3.Route {
	route := b.clientRoute(name, rule, b.State.Traffic[name].In(group))
	if b.State.InMaintenance(name) {
		route.Action = &routev3.Route_DirectResponse{DirectResponse: &routev3.DirectResponseAction{Status: http.StatusServiceUnavailable}}
	}
	return route
}
