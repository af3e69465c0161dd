package spec

import (
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// exampleClientIP stands for a user's address in a check. It is reserved for examples, so no application trusts it as it might loopback.
const exampleClientIP = "192.0.2.1"

// usersHost returns a host that a user's request to the service could have, or "" if any host will do.
func (s Service) usersHost() string {
	if s.Rewrite != nil && !s.Rewrite.Off && s.Rewrite.Host != "" {
		return s.Rewrite.Host
	}
	if s.Verify != nil && s.Verify.Host != "" && !strings.Contains(s.Verify.Host, "*") {
		return s.Verify.Host
	}

	hosts := slices.DeleteFunc(slices.Clone(s.Hosts), func(host string) bool { return !hostPattern.MatchString(host) || host == "*" })
	for _, host := range hosts {
		if !strings.Contains(host, "*") {
			return host
		}
	}
	if len(hosts) == 0 {
		return ""
	}
	return strings.Replace(hosts[0], "*.", "controlplane-probe.", 1)
}

// forwardedHeaders returns the headers that a proxy adds to a user's request to the service.
// If users can come with or without TLS, it picks TLS, which no application redirects.
func (c *Config) forwardedHeaders(s Service) map[string]string {
	headers := map[string]string{"x-forwarded-for": exampleClientIP}
	serving := slices.DeleteFunc(slices.Clone(c.Listeners), func(l Listener) bool { return !s.On(l) })
	hasTLS := func(l Listener) bool { return len(l.TLS) > 0 || l.ServesForwardedHTTPS() }
	behindBalancer := func(l Listener) bool { return l.TrustedHops > 0 }

	switch {
	case slices.ContainsFunc(serving, hasTLS):
		headers["x-forwarded-proto"] = "https"
	case slices.ContainsFunc(serving, behindBalancer):
		// The load balancer in front sets the header, and the config does not know to what.
	default:
		headers["x-forwarded-proto"] = "http"
	}

	maps.DeleteFunc(headers, func(name, _ string) bool { return s.RequestHeaders.touches(name) })
	maps.Copy(headers, s.RequestHeaders.values())
	return headers
}

// addHeaders adds each header that the file has not set.
func (h *Health) addHeaders(defaults map[string]string) {
	headers := maps.Clone(defaults)
	maps.Copy(headers, h.Headers)
	h.Headers = headers
}

// SentHeaders returns the headers of a check. An empty value switches a header off, so those are left out.
func (h *Health) SentHeaders() map[string]string {
	headers := maps.Clone(h.Headers)
	maps.DeleteFunc(headers, func(_, value string) bool { return value == "" })
	return headers
}

// CheckServerName returns the SNI of a health check over TLS, or "".
func (s Service) CheckServerName() string {
	if s.UpstreamTLS != nil {
		return s.UpstreamTLS.ServerName()
	}

	name := (&url.URL{Host: s.Health.Host}).Hostname()
	if _, err := netip.ParseAddr(name); err == nil {
		return ""
	}
	return name
}
