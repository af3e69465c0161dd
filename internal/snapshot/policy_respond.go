package snapshot

import (
	"net/http"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

// The router sends the reply, and it is the last filter, so access rules come first.
func respondPolicy() policy {
	return policy{used: func(rule *spec.Rule) bool { return rule.Respond != nil }, apply: applyRespond}
}

func applyRespond(b *builder, route *ruleRoute) {
	respond := route.rule.Respond
	action := &routev3.DirectResponseAction{Status: uint32(respond.Status)}
	route.Action = &routev3.Route_DirectResponse{DirectResponse: action}

	body := []byte(respond.Body)
	if respond.File != "" {
		var found bool
		if body, found = b.file(spec.PageFile, respond.File); !found {
			action.Status = http.StatusServiceUnavailable // A cache would keep an empty 200.
		}
	}
	if len(body) > 0 {
		action.Body = &corev3.DataSource{Specifier: &corev3.DataSource_InlineBytes{InlineBytes: body}}
		route.ResponseHeadersToAdd = append(route.ResponseHeadersToAdd, setHeader("content-type", escapeFormat(respond.MediaType())))
	}
}

// hasLargeBody reports whether a route's direct response is over Envoy's default limit.
func hasLargeBody(route *routev3.Route) bool {
	const envoysLimit = 4096
	return len(route.GetDirectResponse().GetBody().GetInlineBytes()) > envoysLimit
}

func allowLargeBodies(table *routev3.RouteConfiguration) {
	table.MaxDirectResponseBodySizeBytes = wrapperspb.UInt32(spec.MaxPageSize)
}
