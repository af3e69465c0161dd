package admin

import (
	"encoding/json"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

// visible returns what the caller may see of a reply or an event. Only admins see the secrets of a config.
func (c call) visible(reply any) any {
	if c.caller.Has(api.Admin) {
		return reply
	}
	return withoutSecrets(reply)
}

// withoutSecrets returns a reply with [spec.Hidden] in place of each secret. It changes nothing that the reply points to.
func withoutSecrets(reply any) any {
	switch reply := reply.(type) {
	case *spec.Config:
		return hideInConfig(reply)
	case release.Release:
		return *hideInRelease(&reply)
	case api.Releases:
		reply.Releases = slices.Clone(reply.Releases)
		for i := range reply.Releases {
			reply.Releases[i] = *hideInRelease(&reply.Releases[i])
		}
		return reply
	case api.Status:
		reply.Latest = hideInRelease(reply.Latest)
		return reply
	case api.ConfigDiff:
		reply.Changes = hideInChanges(reply.Changes)
		return reply
	case api.Routing:
		if reply.Policies != nil {
			reply.Policies = new(hideInPolicies(*reply.Policies))
		}
		return reply
	case api.ServiceDetails:
		reply.Rules = slices.Clone(reply.Rules)
		for i, rule := range reply.Rules {
			reply.Rules[i].Policies = hideInPolicies(rule.Policies)
		}
		return reply
	case api.NodeDiff:
		return hideInNodeDiff(reply)
	}
	return reply
}

func hideInPolicies(policies spec.Policies) spec.Policies {
	return hideInItem(spec.Service{Policies: policies}).Policies
}

func hideInProblem(problem api.Problem) *api.Problem {
	problem.Release = hideInRelease(problem.Release)
	return &problem
}

func hideInRelease(r *release.Release) *release.Release {
	if r == nil {
		return nil
	}
	hidden := *r
	hidden.Changes = hideInChanges(r.Changes)
	return &hidden
}

// hideInNodeDiff hides the errors that come from a proxy's admin, which can quote any config that the proxy was ever sent.
// The difference with no name has the proxy's NACK, from which the secrets were removed on arrival.
func hideInNodeDiff(diff api.NodeDiff) api.NodeDiff {
	diff.Differences = slices.Clone(diff.Differences)
	for i, difference := range diff.Differences {
		if difference.Name != "" && difference.Detail != "" {
			diff.Differences[i].Detail = spec.Hidden
		}
	}
	return diff
}

func hideInConfig(config *spec.Config) *spec.Config {
	hidden := *config
	hidden.Listeners = make([]spec.Listener, len(config.Listeners))
	for i, listener := range config.Listeners {
		hidden.Listeners[i] = hideInItem(listener)
	}
	hidden.Services = make(map[string]spec.Service, len(config.Services))
	for name, service := range config.Services {
		hidden.Services[name] = hideInItem(service)
	}
	hidden.Notify = slices.Clone(config.Notify)
	for i, receiver := range hidden.Notify {
		if receiver.URL != "" {
			hidden.Notify[i].URL = spec.Hidden
		}
	}
	return &hidden
}

// hideInItem goes through the JSON form, so that a config and a description of its changes follow one rule.
// No step can fail: the item was stored as JSON, and outside the raw fields only text is replaced.
func hideInItem[T spec.Listener | spec.Service](item T) T {
	var raw any
	text, _ := json.Marshal(item)
	_ = json.Unmarshal(text, &raw)

	var hidden T
	text, _ = json.Marshal(hide(nil, raw))
	_ = json.Unmarshal(text, &hidden)
	return hidden
}

// hide returns a copy of a JSON value without its secrets. The path has the keys that lead to the value from its listener or service.
func hide(path []string, value any) any {
	if value != nil && isSecret(path, value) {
		return spec.Hidden
	}

	switch value := value.(type) {
	case spec.Raw:
		hidden := make(spec.Raw, len(value))
		for key, inner := range value {
			hidden[key] = hide(append(slices.Clip(path), key), inner)
		}
		return hidden
	case []any:
		hidden := make([]any, len(value))
		for i, inner := range value {
			hidden[i] = hide(path, inner)
		}
		return hidden
	}
	return value
}

// sectionsWithSecrets are the keys of a listener or a service under which isSecret can be true.
var sectionsWithSecrets = []string{"preview", "verify", "health", "envoy", "request_headers", "forward_auth", "match", "routes", "guard"}

// isSecret reports whether a value is a secret, or a part of one.
func isSecret(path []string, value any) bool {
	if len(path) < 2 {
		return false
	}

	switch path[0] {
	case "routes":
		return isSecret(path[1:], value)
	case "request_headers":
		return (path[1] == "set" || path[1] == "add") && len(path) > 2
	case "match":
		return (path[1] == "headers" || path[1] == "query") && len(path) > 2
	case "forward_auth":
		return path[1] == "url" // Its query or its path may hold a token.
	case "guard":
		return path[1] == "checks" && len(path) > 2 && (path[2] == "url" || path[2] == "prometheus")
	case "preview":
		return path[1] == "value"
	case "verify", "health":
		return path[1] == "headers" && len(path) > 2
	case "envoy":
		last := len(path) - 1
		insideSecret := slices.ContainsFunc(path[:last], func(key string) bool { return snapshot.IsSensitive(key, nil) })
		return insideSecret || snapshot.IsSensitive(path[last], value)
	}
	return false
}
