package spec

import (
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// hopByHopHeaders belong to one connection, and a proxy does not pass them on.
var hopByHopHeaders = []string{
	"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection",
	"te", "trailer", "transfer-encoding", "upgrade",
}

// normalHeaders returns the headers with names in lower case, or nil if there are none.
// Of two names that differ only in case, one keeps its spelling, so that validation can name it.
func normalHeaders(headers map[string]string) map[string]string {
	if len(headers) == 0 {
		return nil
	}

	normal := map[string]string{}
	for _, name := range slices.Backward(Names(headers)) { // A name in lower case comes first.
		key := strings.ToLower(name)
		if _, taken := normal[key]; taken {
			key = name
		}
		normal[key] = headers[name]
	}
	return normal
}

// requestHeaders checks the headers that the config adds to a probe or a health check.
// No message quotes a value, which may be a secret.
func (v *validator) requestHeaders(field string, headers map[string]string) {
	for _, name := range Names(headers) {
		at := child(field, name)
		switch {
		case name == "host" || name == ":authority":
			v.Addf(at, "cannot be set here; use %s", child(parent(field), "host"))
		case strings.HasPrefix(name, ":"):
			v.Addf(at, "is a pseudo-header, and cannot be set")
		case !httpguts.ValidHeaderFieldName(name):
			v.Addf(at, "%q is not a header's name", name)
		case name != strings.ToLower(name):
			v.Addf(at, "is given twice; letter case does not count in a header's name")
		case name == "content-length" || slices.Contains(hopByHopHeaders, name):
			v.Addf(at, "belongs to the connection or the body's framing, and cannot be set")
		case strings.HasPrefix(name, "x-controlplane-") || strings.HasPrefix(name, "x-envoy-"):
			v.Addf(at, "names that start with x-controlplane- or x-envoy- are reserved")
		case !httpguts.ValidHeaderFieldValue(headers[name]):
			v.Addf(at, "a header's value cannot hold a line break or another control character")
		}
	}
}
