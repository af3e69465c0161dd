package spec

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// maxCORSItems is the limit on each list of a CORS policy.
const maxCORSItems = 64

// CORS lets pages of other origins call the service.
type CORS struct {
	Origins     []string `json:"origins,omitempty" doc:"Like https://app.example.com or https://*.example.com; * is any."`
	Methods     []string `json:"methods,omitempty" doc:"Those beyond GET, HEAD and POST; * is any."`
	Headers     []string `json:"headers,omitempty" doc:"The request headers that a page may send; * is any."`
	Expose      []string `json:"expose,omitempty" doc:"The response headers that a page may read."`
	Credentials bool     `json:"credentials,omitempty" doc:"Let pages send cookies."`
	MaxAge      Duration `json:"max_age,omitempty" doc:"How long a browser may keep a preflight's answer. Browsers take 5s without it."`
	Switch
}

// originPattern has the groups host and port.
var originPattern = regexp.MustCompile(`^[a-z][a-z0-9+.-]*://(\[[^]]*\]|[^:/]+)(?::([1-9][0-9]*))?$`)

func (c *CORS) normalize() {
	if c == nil {
		return
	}
	c.Origins = normalList(c.Origins, normalOrigin)
	c.Methods = normalList(c.Methods, strings.ToUpper)
	c.Headers = normalList(c.Headers, strings.ToLower)
	c.Expose = normalList(c.Expose, strings.ToLower)
}

// normalOrigin spells an origin as browsers send it.
func normalOrigin(origin string) string {
	origin = strings.TrimSuffix(strings.ToLower(origin), "/")
	switch {
	case strings.HasPrefix(origin, "https://"):
		return strings.TrimSuffix(origin, ":443")
	case strings.HasPrefix(origin, "http://"):
		return strings.TrimSuffix(origin, ":80")
	}
	return origin
}

func isOrigin(origin string) bool {
	parts := originPattern.FindStringSubmatch(origin)
	if parts == nil {
		return origin == "*"
	}
	host, port := parts[1], parts[2]
	isHost := host == "*" || isURLHost(strings.TrimPrefix(host, "*."))
	return isHost && !strings.HasPrefix(host, "*.[") && (port == "" || isPort(port))
}

func isAnyOrigin(origin string) bool {
	parts := originPattern.FindStringSubmatch(origin)
	return origin == "*" || (parts != nil && parts[1] == "*")
}

func (v *validator) cors(field string, c *CORS) {
	if c == nil {
		return
	}
	if max(len(c.Origins), len(c.Methods), len(c.Headers), len(c.Expose)) > maxCORSItems {
		v.Addf(field, "the limit is %d each of origins, methods, headers and expose", maxCORSItems)
		return
	}

	if len(c.Origins) == 0 {
		v.Addf(field+".origins", `is required, like [https://app.example.com] or ["*"]`)
	}
	for i, origin := range c.Origins {
		if !isOrigin(origin) {
			v.Addf(item(field+".origins", i), "%q is not an origin, like https://app.example.com, https://*.example.com or *", origin)
		}
	}
	v.corsNames(field+".methods", "method", c.Methods)
	v.corsNames(field+".headers", "header's name", c.Headers)
	v.corsNames(field+".expose", "header's name", c.Expose)
	if c.MaxAge < 0 || time.Duration(c.MaxAge)%time.Second != 0 {
		v.Addf(field+".max_age", "must be whole seconds")
	}
}

func (c *CORS) warn(field string, warnings *Problems) {
	if c == nil || c.Off || !c.Credentials {
		return
	}
	if slices.ContainsFunc(c.Origins, isAnyOrigin) {
		warnings.Warnf(field+".credentials", "with any origin, every site that a user visits can act as that user; list the origins")
	}
	if slices.Contains(c.Expose, "*") {
		warnings.Warnf(field+".expose", "browsers ignore * when a request has credentials; list the headers")
	}
}

func (v *validator) corsNames(field, kind string, names []string) {
	for i, name := range names {
		switch {
		case !httpguts.ValidHeaderFieldName(name) || len(name) > maxKeyLength:
			v.Addf(item(field, i), "%q is not a %s; write a list, like [a, b]", name, kind)
		case name == "*" && len(names) > 1:
			v.Addf(item(field, i), "* must stand alone")
		}
	}
}
