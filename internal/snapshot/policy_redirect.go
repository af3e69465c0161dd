package snapshot

import (
	"fmt"
	"net/http"
	"strings"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"example.com/controlplane/internal/spec"
)

var redirectCodes = map[int]routev3.RedirectAction_RedirectResponseCode{
	http.StatusMovedPermanently:  routev3.RedirectAction_MOVED_PERMANENTLY,
	http.StatusFound:             routev3.RedirectAction_FOUND,
	http.StatusSeeOther:          routev3.RedirectAction_SEE_OTHER,
	http.StatusTemporaryRedirect: routev3.RedirectAction_TEMPORARY_REDIRECT,
	http.StatusPermanentRedirect: routev3.RedirectAction_PERMANENT_REDIRECT,
}

// The router sends a redirect, and it is the last filter, so access rules come first.
func redirectPolicy() policy {
	return policy{used: func(rule *spec.Rule) bool { return rule.Redirect != nil }, apply: applyRedirect}
}

func applyRedirect(_ *builder, route *ruleRoute) {
	redirect := route.rule.Redirect
	action := &routev3.RedirectAction{
		HostRedirect: redirect.Host,
		PortRedirect: uint32(redirect.Port),
		ResponseCode: redirectCodes[redirect.Status],
	}
	if redirect.Scheme != "" {
		action.SchemeRewriteSpecifier = &routev3.RedirectAction_SchemeRedirect{SchemeRedirect: redirect.Scheme}
	}
	if edit, ok := route.rule.PathEdit(); ok {
		action.PathRewriteSpecifier = &routev3.RedirectAction_RegexRewrite{RegexRewrite: substitute(edit)}
	}
	if redirect.Path != "" {
		action.PathRewriteSpecifier = &routev3.RedirectAction_PathRedirect{PathRedirect: redirect.Path}
		action.StripQuery = strings.Contains(redirect.Path, "#") && !strings.Contains(redirect.Path, "?") // It would follow the fragment.
	}
	route.Action = &routev3.Route_Redirect{Redirect: action}

	if redirect.ChangesOrigin() {
		route.ResponseHeadersToAdd = append(route.ResponseHeadersToAdd, setHeader("location", correctedLocation(redirect)))
	}
}

// The parts of a redirect's URL, in CEL. \C is any byte, since over HTTP/2 a query need not be UTF-8.
const (
	celClientScheme = `(request.headers['x-forwarded-proto'].matches('(?i)^(https|wss)') ? 'https' : 'http')`
	celClientHost   = `re.extract(request.host, r'^(.*?)(:[0-9]*)?$', r'\1')`
	celClientPort   = `re.extract(request.host, r'^(.*?)(:[0-9]+)?$', r'\2')`
	celNewTarget    = `re.extract(response.headers['location'], r'^[^/]*//[^/]*(\C*)', r'\1')`
)

// correctedLocation returns a format for Envoy's own location with the right port. Envoy drops the client's port with its host,
// keeps that port when the scheme changes, and writes out a default port. Validation lets no quote or % into the expression.
func correctedLocation(redirect *spec.Redirect) string {
	scheme, host := celClientScheme, celClientHost
	if redirect.Scheme != "" {
		scheme = "'" + redirect.Scheme + "'"
	}
	if redirect.Host != "" {
		host = "'" + redirect.Host + "'"
	}

	port := celClientPort
	switch {
	case redirect.Port == httpPort:
		port = fmt.Sprintf("(%s == 'http' ? '' : ':80')", scheme)
	case redirect.Port == httpsPort:
		port = fmt.Sprintf("(%s == 'https' ? '' : ':443')", scheme)
	case redirect.Port != 0:
		port = fmt.Sprintf("':%d'", redirect.Port)
	case redirect.Scheme != "":
		port = fmt.Sprintf("(%s == %s ? %s : '')", scheme, celClientScheme, celClientPort)
	}
	return celFormat(scheme) + "://" + celFormat(host) + celFormat(port) + celFormat(celNewTarget) // Envoy's CEL cannot join strings.
}

func celFormat(expression string) string { return "%CEL(" + expression + ")%" }
