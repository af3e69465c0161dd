package snapshot

import (
	"fmt"
	"strings"

	"example.com/controlplane/internal/spec"
)

// whyUnserved returns why a field makes Envoy wait for something that this server never sends, or "".
func (f rawField) whyUnserved(secrets map[string]bool) string {
	source, ok := f.configSource()
	if !ok {
		return ""
	}

	if callsOwnCluster(source) {
		return "asks controlplane for a stream of its own, and only ADS is served"
	}
	if !usesADS(source) || f.name() == "EdsClusterConfig.eds_config" {
		return ""
	}

	if snakeCase(f.key) != "sds_config" {
		return "needs an xDS type or a resource that controlplane does not serve; write the config in place, or name another source"
	}
	if name, _ := f.siblings["name"].(string); !secrets[name] {
		return fmt.Sprintf("asks for the secret %q, which controlplane does not serve; use tls or upstream_tls, or name another source", name)
	}
	return ""
}

// configSource returns the field's value if it is a ConfigSource. In an extension of unknown type, only the key can tell.
func (f rawField) configSource() (spec.Raw, bool) {
	source, isObject := f.value.(spec.Raw)
	if !isObject {
		return nil, false
	}
	if f.descriptor == nil {
		key := snakeCase(f.key)
		return source, strings.HasSuffix(key, "config") || strings.HasSuffix(key, "source")
	}

	typ := f.descriptor.Message()
	return source, typ != nil && typ.FullName() == "envoy.config.core.v3.ConfigSource"
}

func usesADS(source spec.Raw) bool { return source["ads"] != nil || source["self"] != nil }

// callsOwnCluster reports whether a ConfigSource names the bootstrap's cluster for this server.
func callsOwnCluster(source spec.Raw) bool {
	found := false
	walkValue(rawValue(source, "api_config_source"), nil, "", func(field rawField) bool {
		if cluster, _ := field.value.(string); strings.HasPrefix(cluster, spec.ReservedPrefix) {
			found = true
		}
		return true
	})
	return found
}

// namesOtherSource reports whether raw fields turn a ConfigSource away from ADS.
func namesOtherSource(value any) bool {
	source, _ := value.(spec.Raw)
	if ads, named := source["ads"]; named && ads == nil {
		return true
	}
	return rawValue(source, "path") != nil || rawValue(source, "path_config_source") != nil || rawValue(source, "api_config_source") != nil
}

// servedSecrets returns the names that SDS has for a config.
func servedSecrets(config *spec.Config) map[string]bool {
	names := map[string]bool{}
	for _, l := range config.Listeners {
		for _, cert := range l.Chains() {
			names[certificateName(l, cert)] = true
		}
	}
	for name, service := range config.Services {
		if tls := service.UpstreamTLS; tls != nil {
			names[upstreamCAName(name)] = tls.CA != ""
			names[upstreamCertName(name)] = tls.Cert != ""
		}
	}
	return names
}
