package spec

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// The limits on one header policy. Envoy takes 16 KiB for a value, in which each % is doubled.
const (
	maxHeaderChanges     = 50
	maxHeaderValueLength = 8000
)

// HeaderChanges edits the headers of a request or a response. A name may appear only once.
type HeaderChanges struct {
	Set    map[string]string `json:"set,omitempty" doc:"Names to values, which replace those that are there."`
	Add    map[string]string `json:"add,omitempty" doc:"Names to values, which join those that are there."`
	Remove []string          `json:"remove,omitempty" doc:"Names."`
	Switch
}

func (h *HeaderChanges) normalize() {
	if h == nil {
		return
	}
	h.Set = normalHeaders(h.Set)
	h.Add = normalHeaders(h.Add)
	h.Remove = normalList(h.Remove, strings.ToLower)
}

// normalList respells each item, and returns nil for an empty list.
func normalList(items []string, respell func(string) string) []string {
	if len(items) == 0 {
		return nil
	}
	replaceEach(items, respell)
	return items
}

// touches reports whether the policy sets, adds or removes a header.
func (h *HeaderChanges) touches(name string) bool {
	return h != nil && !h.Off && (h.Set[name] != "" || h.Add[name] != "" || slices.Contains(h.Remove, name))
}

// values returns the headers that the policy sets or adds.
func (h *HeaderChanges) values() map[string]string {
	values := map[string]string{}
	if h == nil || h.Off {
		return values
	}
	maps.Copy(values, h.Add)
	maps.Copy(values, h.Set)
	return values
}

// headerChanges checks a header policy. whyNot says why a header is not the policy's to change, or returns "".
// No message quotes a value, which may be a secret.
func (v *validator) headerChanges(field string, h *HeaderChanges, whyNot func(name string) string) {
	if h == nil {
		return
	}
	if len(h.Set)+len(h.Add)+len(h.Remove) > maxHeaderChanges {
		v.Addf(field, "has more than the limit of %d headers", maxHeaderChanges)
		return
	}

	seen := map[string]bool{}
	checkName := func(at, name string) {
		lower := strings.ToLower(name)
		switch {
		case whyNot(lower) != "":
			v.Addf(at, "%s", whyNot(lower))
		case !httpguts.ValidHeaderFieldName(name):
			v.Addf(at, "%q is not a header's name", name)
		case seen[lower]:
			v.Addf(at, "names %s a second time; a header gets one of set, add and remove, and letter case does not count", lower)
		}
		seen[lower] = true
	}
	checkValues := func(key string, headers map[string]string) {
		for _, name := range Names(headers) {
			at := child(field+"."+key, name)
			checkName(at, name)
			v.headerValue(at, headers[name])
		}
	}

	checkValues("set", h.Set)
	checkValues("add", h.Add)
	for i, name := range h.Remove {
		checkName(item(field+".remove", i), name)
	}
}

func (v *validator) headerValue(field, value string) {
	switch {
	case value == "":
		v.Addf(field, "needs a value; to drop a header, list it under remove")
	case len(value) > maxHeaderValueLength:
		v.Addf(field, "is longer than the limit of %d bytes", maxHeaderValueLength)
	case !httpguts.ValidHeaderFieldValue(value):
		v.Addf(field, "a header's value cannot hold a line break or another control character")
	}
}

func whyFixedInRequests(name string) string {
	switch {
	case name == "host" || name == ":authority":
		return "cannot be changed here; use rewrite.host"
	case strings.HasPrefix(name, "x-envoy-"):
		return "names that start with x-envoy- are reserved"
	}
	return whyFixed(name)
}

func whyFixedInResponses(name string) string {
	switch name {
	case "server":
		return "is written by Envoy after every policy; set the listener's envoy.http.server_name or server_header_transformation"
	case "host":
		return "is no header of a response"
	}
	return whyFixed(name)
}

func whyFixed(name string) string {
	switch {
	case strings.HasPrefix(name, ":"):
		return "is a pseudo-header, and cannot be changed"
	case name == "content-length" || slices.Contains(hopByHopHeaders, name):
		return "belongs to the connection or the body's framing, and cannot be changed"
	case strings.HasPrefix(name, "x-controlplane-"):
		return "names that start with x-controlplane- are reserved"
	}
	return ""
}

// stickyKeepsRequestID checks that a policy leaves the header alone from which sticky's cookie is made.
func (v *validator) stickyKeepsRequestID(field string, p Policies, sticky *Sticky) {
	if sticky != nil && sticky.Header == "" && p.RequestHeaders.touches("x-request-id") {
		v.Addf(field+".request_headers", "cannot change x-request-id, from which sticky makes its cookie")
	}
}
