package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Sticky says what keeps a user on one side of a split.
type Sticky struct {
	Cookie string   `json:"cookie,omitempty" doc:"A cookie that the proxies set for this. Default: controlplane_user."`
	TTL    Duration `json:"ttl,omitempty" doc:"How long the cookie lasts. Default: 720h."`
	Domain string   `json:"domain,omitempty" doc:"Share the cookie among this domain and all hosts under it. Default: each host has its own."`
	Header string   `json:"header,omitempty" doc:"Instead of a cookie: a header that names the user."`
}

func (s *Sticky) normalize() {
	s.Header = strings.ToLower(s.Header)
	s.Domain = strings.TrimPrefix(strings.ToLower(s.Domain), ".")
	if s.Header == "" {
		s.Cookie = cmp.Or(s.Cookie, "controlplane_user")
		s.TTL = cmp.Or(s.TTL, Duration(30*24*time.Hour))
	}
}

// stickyDomain refuses a domain for which browsers would drop the cookie, since each request would then pick its side anew.
func (v *validator) stickyDomain(field string, s Sticky, hosts []string) {
	switch {
	case s.Domain == "":
		return
	case s.Header != "":
		v.Addf(field, "is for a cookie, and has no effect with a header")
		return
	case !hostPattern.MatchString(s.Domain) || strings.HasPrefix(s.Domain, "*") || !strings.Contains(s.Domain, "."):
		v.Addf(field, "%q is not a domain; write it like example.com", s.Domain)
		return
	}

	for _, host := range hosts {
		isInside := host == s.Domain || strings.HasSuffix(host, "."+s.Domain)
		if host != "*" && !isInside {
			v.Addf(field, "the host %s is outside %s, so browsers would drop the cookie there", host, s.Domain)
		}
	}
}

// WhyNotStickyTogether says why a user whom one of the services keeps on a side could be on the other side of another, or returns "".
// At equal weights, the same cookie or header gives the same side.
func (c *Config) WhyNotStickyTogether(services []string) string {
	for i, name := range services {
		for _, other := range services[:i] {
			a, b := c.Services[other], c.Services[name]
			switch {
			case a.Sticky == nil && b.Sticky == nil:
			case a.Sticky == nil || b.Sticky == nil || a.Sticky.Cookie != b.Sticky.Cookie || a.Sticky.Header != b.Sticky.Header:
				return fmt.Sprintf("%s and %s differ in sticky; give both the same", other, name)
			case a.Sticky.Domain != b.Sticky.Domain:
				return fmt.Sprintf("%s and %s differ in sticky.domain; give both the same", other, name)
			case a.Sticky.Cookie != "" && a.Sticky.Domain == "" && !a.sharesHostWith(b):
				return fmt.Sprintf("%s and %s have different hosts, so browsers do not share the cookie; set sticky.domain in both", other, name)
			}
		}
	}
	return ""
}

func (s Service) sharesHostWith(other Service) bool {
	return slices.ContainsFunc(s.Hosts, other.TakesHost) || slices.ContainsFunc(other.Hosts, s.TakesHost)
}
