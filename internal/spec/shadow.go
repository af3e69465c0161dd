package spec

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ShadowHeader marks the copy of a request. The proxies take it off every other request.
const ShadowHeader = "x-controlplane-shadow"

// What marks a request as a stream, which is never copied.
const (
	EventStreamType = "text/event-stream"
	GRPCTypePrefix  = "application/grpc"
)

// maxCopiedBody is half of the smallest buffer that a copy can have. Envoy stops reading a user's body while the copy's buffer is full.
const maxCopiedBody = 16 << 10

// Shadow says which of a service's requests a rollout's shadow step copies.
type Shadow struct {
	Methods []string `json:"methods,omitempty" doc:"Copied besides GET and HEAD. The new backend carries these requests out a second time."`
}

// Mirror is the part of a [Split] that sends the canary copies of requests, on proxies where the canary has no users.
type Mirror struct {
	Group     string   `json:"group,omitempty"` // The only proxy group that does so, or "" for all.
	HangAfter Duration `json:"hang_after"`      // When a copy with no response headers is given up.
}

// ShadowIn returns the backend that gets copies on the proxies of a group, or "".
func (t Traffic) ShadowIn(group string) string {
	if t.Split == nil || t.Split.Mirror == nil || t.In(group)[t.Split.Backend] > 0 {
		return ""
	}
	if only := t.Split.Mirror.Group; only != "" && only != group {
		return ""
	}
	return t.Split.Backend
}

// Shadow returns the backend that gets copies on the proxies of any group, or "".
func (t Traffic) Shadow() string {
	if t.Split == nil || t.Split.Mirror == nil {
		return ""
	}
	return t.Split.Backend
}

// HasOnlyCopies reports whether a backend gets copies, and has no users in any group.
func (t Traffic) HasOnlyCopies(backend string) bool {
	hasUsers := func(group string) bool { return t.In(group)[backend] > 0 }
	return backend != "" && t.Shadow() == backend && !slices.ContainsFunc(append(t.Groups(), AnyGroup), hasUsers)
}

// Reached is [Traffic.In], and also has the backend that gets copies, with a weight of 0.
func (t Traffic) Reached(group string) Weights {
	weights := t.In(group)
	if shadow := t.ShadowIn(group); shadow != "" {
		weights = maps.Clone(weights)
		weights[shadow] = 0
	}
	return weights
}

// CopiedMethods returns the methods of the requests that a shadow step copies, in order.
func (s Service) CopiedMethods() []string {
	methods := []string{http.MethodGet, http.MethodHead}
	if s.Shadow != nil {
		for _, method := range s.Shadow.Methods {
			methods = append(methods, strings.ToUpper(method))
		}
	}
	slices.Sort(methods)
	return slices.Compact(methods)
}

// MaxCopiedBody returns the size of the largest body that is copied while it is still arriving.
// Over HTTP/2 the copies share a connection, and a full one would hold up even a small body.
func (s Service) MaxCopiedBody() int {
	if s.Protocol != HTTP {
		return 0
	}
	return maxCopiedBody
}

// WhyNotCopied says why a shadow step does not copy a user's request, or returns "".
func (s Service) WhyNotCopied(request Request) string {
	_, upgrades := request.Headers["upgrade"]
	_, isChunked := request.Headers["transfer-encoding"]
	size, _ := strconv.Atoi(request.Headers["content-length"])

	switch {
	case !slices.Contains(s.CopiedMethods(), request.Method):
		return "shadow.methods does not name " + request.Method
	case upgrades:
		return "it is an upgrade"
	case strings.Contains(request.Headers["accept"], EventStreamType):
		return "it asks for an event stream"
	case strings.HasPrefix(request.Headers["content-type"], GRPCTypePrefix):
		return "it is a gRPC call"
	case isChunked || size > s.MaxCopiedBody():
		return "a slow backend could hold up its body"
	}
	return ""
}

var plainMethod = regexp.MustCompile(`^[A-Za-z][A-Za-z-]{0,31}$`)

func (v *validator) shadow(field string, shadow Shadow) {
	if len(shadow.Methods) > maxConditions {
		v.Addf(field+".methods", "the limit is %d", maxConditions)
	}
	for _, method := range shadow.Methods {
		if !plainMethod.MatchString(method) || strings.EqualFold(method, http.MethodConnect) {
			v.Addf(field+".methods", "%.100q is not a method that can be copied; list them like [POST, PUT]", method)
		}
	}
}
