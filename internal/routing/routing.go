// Package routing says what the proxies would do with a request, from the desired state alone.
package routing

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

// Explain follows a request through the listeners and rules of a state.
func Explain(state spec.State, p api.Route) (api.Routing, error) {
	target, err := parseURL(p.URL)
	if err != nil {
		return api.Routing{}, err
	}
	method := strings.ToUpper(cmp.Or(p.Method, "GET"))
	if !httpguts.ValidHeaderFieldName(method) {
		return api.Routing{}, api.BadRequest.Errorf("%.100q is not a method", p.Method)
	}
	listener, note, err := chooseListener(state.Config, target, p)
	if err != nil {
		return api.Routing{}, err
	}

	headers := headersOn(listener, target.Scheme, p.Headers)
	if host, isNamed := headers["host"]; isNamed {
		target.Host = host
	}

	request := spec.NewRequest(listener, method, target.Hostname(), rawTarget(p.URL), headers)
	routing := api.Routing{Listener: listener.Name, Path: request.Path}
	if note != "" {
		routing.Notes = append(routing.Notes, note)
	}
	group := cmp.Or(p.Group, slices.Concat(listener.Groups, []string{spec.AnyGroup})[0])
	follow(&routing, state, listener, group, request)
	return routing, nil
}

// headersOn returns a client's headers as the listener leaves them for its routes, by their names in lower case.
func headersOn(listener spec.Listener, scheme string, sent map[string]string) map[string]string {
	headers := map[string]string{}
	for name, value := range sent {
		if !listener.DropsHeader(name) {
			headers[strings.ToLower(name)] = value
		}
	}
	delete(headers, "x-envoy-internal")

	if len(listener.TLS) > 0 {
		scheme = "https"
	} else if listener.TrustedHops == 0 {
		scheme = "http" // Only a trusted balancer can say that it has ended TLS.
	}
	if listener.TrustedHops == 0 || headers["x-forwarded-proto"] == "" {
		headers["x-forwarded-proto"] = scheme
	}
	return headers
}

func parseURL(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	target, err := url.Parse(text)
	if err != nil || target.Hostname() == "" || (target.Scheme != "http" && target.Scheme != "https") {
		return nil, api.BadRequest.Errorf("%.200q is not a URL like https://shop.example.com/cart", text)
	}
	return target, nil
}

// rawTarget returns the path and query of a URL as they are written, which is how a client sends them.
func rawTarget(text string) string {
	if _, rest, hasScheme := strings.Cut(text, "://"); hasScheme {
		text = rest
	}
	text, _, _ = strings.Cut(text, "#")
	start := strings.IndexAny(text, "/?")
	if start < 0 {
		return "/"
	}
	return "/" + strings.TrimPrefix(text[start:], "/")
}

// chooseListener returns the listener that a URL leads to, with a note if that is a guess.
func chooseListener(config *spec.Config, target *url.URL, p api.Route) (spec.Listener, string, error) {
	listeners := config.Listeners
	if p.Group != "" {
		listeners = config.ListenersOf(p.Group)
	}
	var names []string
	for _, l := range listeners {
		names = append(names, l.Name)
	}
	if p.Listener != "" {
		i := slices.Index(names, spec.Spell(p.Listener, names))
		if i < 0 {
			return spec.Listener{}, "", api.BadRequest.Errorf("there is no listener %.200q; valid: %s", p.Listener, spec.List(names))
		}
		return listeners[i], "", nil
	}

	overTLS := target.Scheme == "https"
	port := cmp.Or(target.Port(), map[bool]string{false: "80", true: "443"}[overTLS])
	hasScheme := func(l spec.Listener) bool { return (len(l.TLS) > 0) == overTLS }
	hasPort := func(l spec.Listener) bool { return hasScheme(l) && strconv.Itoa(int(l.Port())) == port }
	if i := slices.IndexFunc(listeners, hasPort); i >= 0 {
		return listeners[i], "", nil
	}
	if i := slices.IndexFunc(listeners, hasScheme); i >= 0 {
		return listeners[i], fmt.Sprintf("no %s listener has the port %s, so this is the first that speaks %[1]s", target.Scheme, port), nil
	}
	if i := slices.IndexFunc(listeners, func(l spec.Listener) bool { return l.TrustedHops > 0 || l.ProxyProtocol }); i >= 0 && overTLS {
		return listeners[i], "no listener has tls, so this is the first behind a balancer", nil
	}
	return spec.Listener{}, "", api.BadRequest.Errorf("no listener speaks %s; change the URL's scheme, or name a listener: %s", target.Scheme, spec.List(names))
}

func follow(routing *api.Routing, state spec.State, listener spec.Listener, group string, request spec.Request) {
	scheme := strings.ToLower(request.Headers["x-forwarded-proto"])
	cameOverTLS := listener.ServesForwardedHTTPS() && (strings.HasPrefix(scheme, "https") || strings.HasPrefix(scheme, "wss"))
	if listener.RedirectToHTTPS && !cameOverTLS {
		routing.Outcome = api.RedirectedToTLS
		return
	}
	if !listener.Accepts(request.Host) {
		routing.Outcome = api.Refused
		routing.Detail = "no certificate is for " + request.Host + ", so the handshake fails"
		return
	}

	table := state.Config.RuleTable(listener)
	host, hasHost := table.HostFor(request.Host)
	if !hasHost {
		routing.Outcome = api.NoRoute
		routing.Detail = "no service has the host " + request.Host
		return
	}
	routing.Notes = append(routing.Notes, rawMatchNotes(state.Config, table[host])...)

	rule := table.Find(request)
	if rule == nil {
		routing.Outcome = api.NoRoute
		routing.Detail = "no service of the host " + host + " matches it"
		return
	}
	if rule.Refusal != nil {
		routing.Outcome = api.Refused
		routing.Detail = "its path gets 400: " + rule.Refusal.Reason
		return
	}
	routing.Host = host
	describeRule(routing, state, rule, group, request)
}

func describeRule(routing *api.Routing, state spec.State, rule *spec.Rule, group string, request spec.Request) {
	routing.Service = rule.Service
	routing.Match = rule.Match.String()
	routing.Policies = &rule.Policies
	if rule.Route != spec.OwnMatch {
		routing.Route = &rule.Route
	}

	isPreview := rule.Preview || state.Config.Services[rule.Service].IsPreview(request.Headers)
	switch {
	case rule.Redirect != nil:
		routing.Outcome = api.Redirected
	case rule.Respond != nil:
		routing.Outcome = api.Responded
	case state.InMaintenance(rule.Service) && !isPreview:
		routing.Outcome = api.InMaintenance
	default:
		routing.Outcome = api.ToBackend
		routing.Timeout = rule.Timeout
		routing.Retries = rule.Retries
		routing.Backends = state.Traffic[rule.Service].In(group)
		routing.Preview = isPreview
	}
	if routing.Preview {
		routing.Backends = spec.Weights{state.Idle(rule.Service): 100}
		return
	}

	shadow := state.Traffic[rule.Service].ShadowIn(group)
	if shadow == "" || !rule.ReachesBackend() {
		return
	}
	if why := state.Config.Services[rule.Service].WhyNotCopied(request); why != "" {
		routing.Notes = append(routing.Notes, fmt.Sprintf("%s is in a shadow step, but gets no copy of this request: %s", shadow, why))
	} else {
		routing.Shadow = shadow
	}
}

func rawMatchNotes(config *spec.Config, host *spec.HostRules) []string {
	var notes []string
	for _, rule := range host.Rules {
		if config.Services[rule.Service].Envoy.Route["match"] != nil {
			notes = append(notes, "the raw match of "+rule.Service+" is not followed, so Envoy may choose otherwise")
		}
	}
	return notes
}
