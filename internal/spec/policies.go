package spec

import (
	"cmp"
	"iter"
)

// Policies stand on a service or on a route. Nil means that a key is not set.
type Policies struct {
	RequestHeaders  *HeaderChanges `json:"request_headers,omitempty"`
	ResponseHeaders *HeaderChanges `json:"response_headers,omitempty"`
	Rewrite         *Rewrite       `json:"rewrite,omitempty"`
	Redirect        *Redirect      `json:"redirect,omitempty"`
	Respond         *Respond       `json:"respond,omitempty"`
	CORS            *CORS          `json:"cors,omitempty"`
	Compress        *bool          `json:"compress,omitempty" doc:"Compress text with gzip, brotli or zstd."`
	MaxBody         *Size          `json:"max_body,omitempty" doc:"The limit for a request's body, like 1MiB. 0 is none."`
	ErrorPage       *string        `json:"error_page,omitempty" doc:"A file on the server, shown in place of Envoy's own 502 to 504; or off."`

	RateLimit   *RateLimit   `json:"rate_limit,omitempty"`
	Allow       []string     `json:"allow,omitempty" doc:"The only clients that may pass, as IPs or CIDRs; or all."`
	Deny        []string     `json:"deny,omitempty" doc:"The clients that may not pass, as IPs or CIDRs; or none."`
	BasicAuth   *BasicAuth   `json:"basic_auth,omitempty"`
	ForwardAuth *ForwardAuth `json:"forward_auth,omitempty"`
}

// The values with which a route opts out of a policy that is no section.
const (
	AllowAll    = "all"
	DenyNone    = "none"
	NoErrorPage = "off"
)

// Switch is part of each policy that is a section. A file may write "cors: false" for "cors: {off: true}".
type Switch struct {
	Off bool `json:"off,omitempty" doc:"Do not inherit this policy."`
}

func (s *Switch) switchOff() { s.Off = true }

func (s *Switch) isOff() bool { return s.Off }

// over returns the policies, with those of a service in place of each key that is not set.
func (p Policies) over(service Policies) Policies {
	if p.Redirect == nil && p.Respond == nil { // They exclude each other, so either replaces both.
		p.Redirect = service.Redirect
		p.Respond = service.Respond
	}
	p.RequestHeaders = cmp.Or(p.RequestHeaders, service.RequestHeaders)
	p.ResponseHeaders = cmp.Or(p.ResponseHeaders, service.ResponseHeaders)
	p.Rewrite = cmp.Or(p.Rewrite, service.Rewrite)
	p.CORS = cmp.Or(p.CORS, service.CORS)
	p.Compress = cmp.Or(p.Compress, service.Compress)
	p.MaxBody = cmp.Or(p.MaxBody, service.MaxBody)
	p.ErrorPage = cmp.Or(p.ErrorPage, service.ErrorPage)
	p.RateLimit = cmp.Or(p.RateLimit, service.RateLimit)
	for _, key := range accessKeys {
		if !key.isSet(&p) {
			key.copy(&p, &service)
		}
	}
	return p
}

// dropSwitchedOff makes nil each policy that does not apply.
func (p *Policies) dropSwitchedOff() {
	dropIfOff(&p.RequestHeaders)
	dropIfOff(&p.ResponseHeaders)
	dropIfOff(&p.Rewrite)
	dropIfOff(&p.Redirect)
	dropIfOff(&p.Respond)
	dropIfOff(&p.CORS)
	dropIfOff(&p.RateLimit)
	dropIfEqual(&p.Compress, false)
	dropIfEqual(&p.MaxBody, 0)
	dropIfEqual(&p.ErrorPage, NoErrorPage)
	for _, key := range accessKeys {
		if !key.guards(p) {
			key.copy(p, &Policies{})
		}
	}
}

func dropIfOff[T any, P interface {
	*T
	isOff() bool
}](policy *P) {
	if *policy != nil && (*policy).isOff() {
		*policy = nil
	}
}

func dropIfEqual[T comparable](policy **T, off T) {
	if *policy != nil && **policy == off {
		*policy = nil
	}
}

// normalize gives each value one spelling.
func (p *Policies) normalize() {
	p.RequestHeaders.normalize()
	p.ResponseHeaders.normalize()
	p.Rewrite.normalize()
	p.Redirect.normalize()
	p.Respond.normalize()
	p.CORS.normalize()
	normalizeErrorPage(p.ErrorPage)
	p.normalizeAccess()
}

// policies checks the keys that one service or route sets.
func (v *validator) policies(field string, p Policies) {
	v.access(field, p)
	if p.dropSwitchedOff(); p.Redirect != nil && p.Respond != nil {
		v.Addf(field+".respond", "cannot go with redirect: a request gets one answer")
	}
	if p.Rewrite != nil && (p.Redirect != nil || p.Respond != nil) {
		v.Addf(field+".rewrite", "cannot go with redirect or respond: no backend gets the request")
	}
	v.headerChanges(field+".request_headers", p.RequestHeaders, whyFixedInRequests)
	v.headerChanges(field+".response_headers", p.ResponseHeaders, whyFixedInResponses)
	v.rewrite(field+".rewrite", p.Rewrite)
	v.redirect(field+".redirect", p.Redirect)
	v.respond(field+".respond", p.Respond)
	v.cors(field+".cors", p.CORS)
}

// allPolicies yields the policies that each service and each route sets, with its field.
func (c *Config) allPolicies() iter.Seq2[string, Policies] {
	return func(yield func(string, Policies) bool) {
		for _, name := range Names(c.Services) {
			service, field := c.Services[name], "services."+name
			if !yield(field, service.Policies) {
				return
			}
			for i, route := range service.Routes {
				if !yield(item(field+".routes", i), route.Policies) {
					return
				}
			}
		}
	}
}

// policyWarnings names the policies that work, but probably not as the operator expects.
func (c *Config) policyWarnings() Problems {
	var warnings Problems
	for field, policies := range c.allPolicies() {
		policies.CORS.warn(field+".cors", &warnings)
	}
	return warnings
}
