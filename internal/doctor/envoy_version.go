package doctor

import (
	"fmt"
	"slices"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// newerKey is a key of the config that not every supported Envoy can serve.
type newerKey struct {
	name  string
	since int // The first Envoy that can is 1.since.
	used  func(*spec.Rule) bool
}

var newerKeys = []newerKey{
	{name: "max_body", since: 40, used: (*spec.Rule).LimitsBody},
}

// lastWithoutKeepalive is the newest Envoy that is known to ignore a listener's tcp_keepalive.
const lastWithoutKeepalive = 36

// keyUse is a newer key, with the services that use it.
type keyUse struct {
	newerKey
	services []string
}

// newerKeysInUse returns a function that lists the newer keys which the proxies of a group must serve.
func newerKeysInUse(config *spec.Config) func(group string) []keyUse {
	byGroup := map[string][]keyUse{}
	return func(group string) []keyUse {
		if _, known := byGroup[group]; !known {
			byGroup[group] = usesOn(config, config.ListenersOf(group))
		}
		return byGroup[group]
	}
}

func usesOn(config *spec.Config, listeners []spec.Listener) []keyUse {
	var uses []keyUse
	for _, key := range newerKeys {
		use := keyUse{newerKey: key}
		for _, name := range spec.Names(config.Services) {
			if slices.ContainsFunc(listeners, config.Services[name].On) && slices.ContainsFunc(config.Rules(name), key.used) {
				use.services = append(use.services, name)
			}
		}
		if len(use.services) > 0 {
			uses = append(uses, use)
		}
	}
	return uses
}

// checkEnvoyVersion says nothing of a client, or of a proxy that does not report a version of Envoy.
func checkEnvoyVersion(f *findings, node release.Node, uses []keyUse, hasEdge bool) {
	var minor int
	if _, err := fmt.Sscanf(node.Agent, "envoy/1.%d", &minor); err != nil {
		return
	}
	if hasEdge && minor <= lastWithoutKeepalive {
		f.warn("Upgrade its Envoy; until then a client that vanishes from a quiet connection can hold a drain.",
			"%s runs %s, which ignores the TCP keepalive of edge", node.ID, node.Agent)
	}
	for _, use := range uses {
		if minor < use.since {
			f.fault("Upgrade its Envoy, or remove the key; until then it rejects every change of its routes.",
				"%s runs %s, but %s in %s needs Envoy 1.%d", node.ID, node.Agent, use.name, spec.List(use.services), use.since)
		}
	}
}
