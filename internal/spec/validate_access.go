package spec

import (
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// normalizeAccess gives one spelling to the values of the access rules and the rate limit.
func (p *Policies) normalizeAccess() {
	replaceEach(p.Allow, normalNetwork)
	replaceEach(p.Deny, normalNetwork)
	p.RateLimit.normalize()
	p.ForwardAuth.normalize()
}

// access checks the access rules and the rate limit that one service or route sets.
func (v *validator) access(field string, p Policies) {
	v.networks(field+".allow", p.Allow, AllowAll)
	v.networks(field+".deny", p.Deny, DenyNone)
	v.rateLimit(field+".rate_limit", p.RateLimit)
	v.basicAuth(field+".basic_auth", p.BasicAuth)
	v.forwardAuth(field+".forward_auth", p.ForwardAuth)
}

// switchedOff reports whether a policy is off, and then checks that it is no more than bare.
func (v *validator) switchedOff(field string, policy, bare interface{ isOff() bool }) bool {
	if policy.isOff() && !same(policy, bare) {
		v.Addf(field+".off", "cannot go with other keys, which would have no effect")
	}
	return policy.isOff()
}

// endToEndHeader checks the name of a header that passes through a proxy as it is.
func (v *validator) endToEndHeader(field, name string) {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		v.Addf(field, "%q is not a header's name", name)
	case name == "host" || name == "content-length" || slices.Contains(hopByHopHeaders, name):
		v.Addf(field, "%s belongs to the connection or the request's framing, and cannot be used here", name)
	case strings.HasPrefix(name, "x-controlplane-") || strings.HasPrefix(name, "x-envoy-"):
		v.Addf(field, "names that start with x-controlplane- or x-envoy- are reserved")
	}
}

// unguardedClients warns of each gRPC service with an access rule.
func (c *Config) unguardedClients() Problems {
	var problems Problems
	for _, name := range Names(c.Services) {
		if c.Services[name].Protocol != GRPC {
			continue
		}
		rules := c.Rules(name)
		if i := slices.IndexFunc(rules, (*Rule).Guarded); i >= 0 {
			problems.Warnf(rules[i].Field(), "its access rules hold only for calls through Envoy; a proxyless gRPC client calls the backends itself")
		}
	}
	return problems
}
