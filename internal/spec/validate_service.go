package spec

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

var (
	retryConditions = []string{
		"5xx", "gateway-error", "reset", "reset-before-request", "connect-failure", "refused-stream", "retriable-4xx",
		"cancelled", "deadline-exceeded", "internal", "resource-exhausted", "unavailable",
	}
)

func (v *validator) service(name string, s Service, listeners []Listener) {
	field := "services." + name
	v.uniqueName(field, "service", name)
	if len(s.Backends) > 0 {
		v.oneOf(field+".initial", s.Initial, Names(s.Backends))
	}
	for _, backend := range Names(s.Backends) {
		at := field + ".backends." + backend
		v.uniqueName(at, "backend of "+name, backend)
		if ValidName(name) && ValidName(backend) {
			v.backend(at, s.Backends[backend])
		}
	}

	v.oneOf(field+".protocol", string(s.Protocol), []string{string(HTTP), string(HTTP2), string(GRPC)})
	v.matching(field, s)
	v.routing(field, s, listeners)
	v.retries(field, s)
	v.balance(field, s)

	if s.Health != nil {
		v.health(field+".health", *s.Health, s.Protocol)
	}
	if s.Preview != nil {
		v.preview(field+".preview", *s.Preview)
	}
	if s.Sticky != nil {
		v.sticky(field+".sticky", *s.Sticky, s.Balance)
		v.stickyDomain(field+".sticky.domain", *s.Sticky, s.Hosts)
	}
	if s.Guard != nil {
		if key, why := s.Guard.Fault(); key != "" {
			v.Addf(field+".guard."+key, "%s", why)
		}
		v.checks(field+".guard.checks", s.Guard.Checks)
	}
	if s.Shadow != nil {
		v.shadow(field+".shadow", *s.Shadow)
	}
	for i, token := range s.Approvers {
		v.name(item(field+".approvers", i), token)
	}
	if s.UpstreamTLS != nil {
		v.upstreamTLS(field+".upstream_tls", *s.UpstreamTLS)
	}
	if s.Verify != nil {
		v.verify(field+".verify", s)
	}
}

// answers checks that each request of a service has something to answer it, and that its keys have the backends that they need.
func (v *validator) answers(c *Config, name string) {
	s, field := c.Services[name], "services."+name
	if !s.CanSwitch() {
		v.needsBackends(field, "two or more backends", map[string]bool{
			"preview": s.Preview != nil, "sticky": s.Sticky != nil, "guard": s.Guard != nil, "approvers": len(s.Approvers) > 0,
			"shadow": s.Shadow != nil,
		})
	}
	if s.ruleCount() > maxRulesPerService {
		return
	}

	if len(s.Backends) == 0 {
		v.needsBackends(field, "a backend", map[string]bool{"initial": s.Initial != "", "verify": s.Verify != nil, "health": s.Health != nil})
		rules := c.Rules(name)
		if i := slices.IndexFunc(rules, (*Rule).ReachesBackend); i >= 0 {
			v.Addf(field+".backends", "needs a backend for %s, or else redirect or respond", rules[i].Match)
		}
		return
	}

	hasRules := len(s.Match)+len(s.Routes) > 0 || s.Redirect != nil || s.Respond != nil
	if s.Verify == nil || s.Verify.Path == "" || !hasRules {
		return
	}
	switch rule := c.ProbeRule(name, Listener{}); {
	case rule == nil:
		v.Addf(field+".verify.path", "none of the service's matches takes a %s of %s, so a probe would miss it", s.ProbeMethod(), s.Verify.Path)
	case !rule.ReachesBackend():
		v.Addf(field+".verify.path", "%s is answered by the proxy itself, so a probe would say nothing of the backends", s.Verify.Path)
	}
}

func (v *validator) needsBackends(field, needed string, isSet map[string]bool) {
	for _, key := range Names(isSet) {
		if isSet[key] {
			v.Addf(field+"."+key, "needs %s", needed)
		}
	}
}

func (v *validator) routing(field string, s Service, listeners []Listener) {
	v.serviceListeners(field, s, listeners)

	for i, host := range s.Hosts {
		hostField := item(field+".hosts", i)
		if host == "*" || v.host(hostField, host) {
			v.route(hostField, host, s, listeners)
			v.hostHasCertificate(hostField, host, s, listeners)
		}
	}

	hasPreviewHost := s.Preview != nil && s.Preview.Host != ""
	if hasPreviewHost && v.host(field+".preview.host", s.Preview.Host) {
		v.route(field+".preview.host", s.Preview.Host, s, listeners)
	}
}

func (v *validator) serviceListeners(field string, s Service, listeners []Listener) {
	var serving []string
	for _, l := range listeners {
		if !l.OnlyRedirects() {
			serving = append(serving, l.Name)
		}
	}

	for i, name := range s.Listeners {
		if !slices.Contains(serving, name) {
			v.Addf(item(field+".listeners", i), "%q is not a listener that serves traffic; %s", name, Suggest(name, serving))
		}
	}
	if len(listeners) > 0 && len(serving) == 0 {
		v.Addf(field, "no listener can serve it: all of them redirect")
	}
}

func (v *validator) hostHasCertificate(field, host string, s Service, listeners []Listener) {
	if strings.Contains(host, "*") || !slices.ContainsFunc(listeners, s.On) {
		return
	}

	reachable := slices.ContainsFunc(listeners, func(l Listener) bool { return s.On(l) && l.Accepts(host) })
	if !reachable {
		v.Addf(field, "no certificate on its listeners is for %s, so no client could connect; add it to a certificate's hosts", host)
	}
}

func (v *validator) route(field, host string, s Service, listeners []Listener) {
	for _, l := range listeners {
		if !s.On(l) || v.routes > maxRoutes {
			continue
		}
		v.routes += s.ruleCount()
		if len(s.Match) > 0 {
			continue // [Config.ruleProblems] compares those.
		}
		if first := v.claim(field, "route "+l.Name, host+s.Prefix); first != "" {
			v.Addf(field, "the host %s with the prefix %s on the listener %s is already claimed by %s", host, s.Prefix, l.Name, first)
			return
		}
	}
}

func (v *validator) retries(field string, s Service) {
	if s.Retries > maxRetries {
		v.Addf(field+".retries", "must be at most %d", maxRetries)
	}
	if !s.retriesAny() && len(s.RetryOn) > 0 {
		v.Addf(field+".retry_on", "has no effect without retries")
	}
	if !s.retriesAny() && s.RetriesSafeMethods() {
		v.Addf(field+".retry_safe_methods", "has no effect without retries")
	}
	for i, condition := range s.RetryOn {
		v.oneOf(item(field+".retry_on", i), condition, retryConditions)
	}
}

func (v *validator) preview(field string, p Preview) {
	switch {
	case p.Header == "" && (p.Host == "" || p.Value != ""):
		v.Addf(field, "needs a header, with or without a value, or a host")
	case p.Header != "" && !httpguts.ValidHeaderFieldName(p.Header):
		v.Addf(field+".header", "%q is not a header's name; its value goes under value", p.Header)
	case !httpguts.ValidHeaderFieldValue(p.Value):
		v.Addf(field+".value", "a header's value cannot hold a line break or another control character")
	}
}

func (v *validator) sticky(field string, s Sticky, balance Balance) {
	switch {
	case balance == Hash:
		v.Addf(field, "cannot go with hash_on or the balance hash: a route has one hash, which would pick both the side and the instance")
	case s.Header != "" && (s.Cookie != "" || s.TTL != 0):
		v.Addf(field, "takes a header, or a cookie and its ttl")
	case !httpguts.ValidHeaderFieldName(s.Header + s.Cookie):
		v.Addf(field, "%q is not the name of a header or cookie", s.Header+s.Cookie)
	case s.Cookie != "" && s.TTL < Duration(time.Second):
		v.Addf(field+".ttl", "must be at least 1s")
	}
}

func (v *validator) upstreamTLS(field string, t UpstreamTLS) {
	_, isIP := t.IP()
	switch {
	case isIP:
	case t.SNI != "":
		v.host(field+".sni", t.SNI)
	case !t.InsecureSkipVerify:
		v.Addf(field+".sni", "is required: the name that the backends' certificate must hold")
	}
	if t.InsecureSkipVerify && t.CA != "" {
		v.Addf(field+".ca", "has no effect with insecure_skip_verify")
	}
	if (t.Cert == "") != (t.Key == "") {
		v.Addf(field, "a client certificate needs both cert and key")
	}
}

func (v *validator) verify(field string, s Service) {
	target, err := url.ParseRequestURI(s.Verify.Path)
	switch {
	case len(s.Match) == 0 && !pathPattern.MatchString(s.Prefix): // The prefix has its own problem, and the path defaults to it.
	case s.Verify.Path == "":
		v.Addf(field+".path", "is required, since the service's first match is a regex")
	case err != nil || !strings.HasPrefix(s.Verify.Path, "/"):
		v.Addf(field+".path", "%q must be a URL's path that starts with /", s.Verify.Path)
	case len(s.Match)+len(s.Routes) > 0: // [validator.answers] finds its rule.
	case !underPrefix(target.EscapedPath(), s.Prefix) && s.Envoy.Route["match"] == nil:
		v.Addf(field+".path", "%s is outside the prefix %s, so a probe would miss this service", s.Verify.Path, s.Prefix)
	}
	if status := s.Verify.Status; status != 0 && (status < 200 || status > 599) {
		v.Addf(field+".status", "%d is not an HTTP status from 200 to 599", status)
	}
	if host := s.Verify.Host; host != "" && v.host(field+".host", host) && !matchesHost(s.Hosts, host) {
		v.Addf(field+".host", "%s is none of the service's hosts, so a probe would miss it", host)
	}
	v.requestHeaders(field+".headers", s.Verify.Headers)
}

// matchesHost reports whether any of the names or wildcards matches a host.
func matchesHost(patterns []string, host string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if suffix, isWildcard := strings.CutPrefix(pattern, "*"); isWildcard {
			return strings.HasSuffix(host, suffix)
		}
		return pattern == host
	})
}

// Accepts reports whether a client can connect to the listener under a host name.
func (l Listener) Accepts(host string) bool {
	if len(l.TLS) == 0 {
		return true
	}
	return slices.ContainsFunc(l.TLS, func(cert Certificate) bool { return len(cert.Hosts) == 0 || matchesHost(cert.Hosts, host) })
}
