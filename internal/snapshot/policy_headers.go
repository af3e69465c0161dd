package snapshot

import (
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"

	"example.com/controlplane/internal/spec"
)

func requestHeadersPolicy() policy {
	return policy{
		used: func(rule *spec.Rule) bool { return rule.RequestHeaders != nil && rule.ReachesBackend() },
		apply: func(_ *builder, route *ruleRoute) {
			changes := route.rule.RequestHeaders
			route.RequestHeadersToAdd = append(route.RequestHeadersToAdd, headersToAdd(changes)...)
			route.RequestHeadersToRemove = append(route.RequestHeadersToRemove, changes.Remove...)
		},
	}
}

// Envoy removes first, then sets, and then adds. So nothing here can take away the cookie that sticky adds.
func responseHeadersPolicy() policy {
	return policy{
		used: func(rule *spec.Rule) bool { return rule.ResponseHeaders != nil },
		apply: func(_ *builder, route *ruleRoute) {
			changes := route.rule.ResponseHeaders
			route.ResponseHeadersToAdd = append(route.ResponseHeadersToAdd, headersToAdd(changes)...)
			route.ResponseHeadersToRemove = append(route.ResponseHeadersToRemove, changes.Remove...)
		},
	}
}

func headersToAdd(changes *spec.HeaderChanges) []*corev3.HeaderValueOption {
	var options []*corev3.HeaderValueOption
	for _, name := range spec.Names(changes.Set) {
		options = append(options, setHeader(name, escapeFormat(changes.Set[name])))
	}
	for _, name := range spec.Names(changes.Add) {
		options = append(options, addHeader(name, escapeFormat(changes.Add[name])))
	}
	return options
}

func addHeader(name, format string) *corev3.HeaderValueOption {
	return &corev3.HeaderValueOption{Header: &corev3.HeaderValue{Key: name, Value: format}}
}

// escapeFormat returns the format string that gives text.
func escapeFormat(text string) string { return strings.ReplaceAll(text, "%", "%%") }
