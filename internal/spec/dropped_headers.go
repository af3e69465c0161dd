package spec

import (
	"slices"
	"strings"
)

// DropsHeader reports whether the listener drops a client's header before any route or policy sees it.
func (l Listener) DropsHeader(name string) bool { return l.IsEdge() && strings.Contains(name, "_") }

// droppedHeaders warns of each key that reads a header which one of the service's listeners drops.
func (c *Config) droppedHeaders() Problems {
	var warnings Problems
	for _, name := range Names(c.Services) {
		service := c.Services[name]
		headers := service.headersRead("services." + name)
		for _, field := range Names(headers) {
			drops := func(l Listener) bool { return service.On(l) && l.DropsHeader(headers[field]) }
			if i := slices.IndexFunc(c.Listeners, drops); i >= 0 {
				warnings.Warnf(field, "is never seen: the listener %s drops headers with _ in their names; use - instead", c.Listeners[i].Name)
			}
		}
	}
	return warnings
}

// headersRead returns the name of each request header that the service reads, by the field that names it.
func (s Service) headersRead(field string) map[string]string {
	headers := map[string]string{}
	if s.Preview != nil {
		headers[field+".preview.header"] = s.Preview.Header
	}
	if s.Sticky != nil {
		headers[field+".sticky.header"] = s.Sticky.Header
	}
	if s.HashOn != nil {
		headers[field+".hash_on.header"] = s.HashOn.Header
	}

	addRule := func(field string, matches []Match, limit *RateLimit) {
		for i, match := range matches {
			for name := range match.Headers {
				headers[child(item(field+".match", i)+".headers", name)] = name
			}
		}
		if limit != nil {
			headers[field+".rate_limit.header"] = limit.Header
		}
	}
	addRule(field, s.Match, s.RateLimit)
	for i, route := range s.Routes {
		addRule(item(field+".routes", i), route.Match, route.RateLimit)
	}
	return headers
}
