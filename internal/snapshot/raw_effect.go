package snapshot

import (
	"fmt"
	"slices"
	"strings"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"

	"example.com/controlplane/internal/spec"
)

// Why a raw field is unsound.
const (
	bypassesRoutes = "takes connections away from the services' routes, so a switch and its evidence would not apply to them"
	replacesRoutes = "replaces the services' routes, so no switch would move traffic"
	replacesAction = "keeps requests from the service's backends, so no switch would move them"
	choosesCluster = "chooses the cluster, so no switch would move traffic"
	replacesSource = "replaces the backends' instances, so the evidence would be about instances that get no traffic"
	cannotRemove   = "has no effect: what controlplane generates here is added after the raw fields"
)

// unsoundFields gives, by Envoy's message and field, the reason why a field must not be set.
var unsoundFields = map[string]string{
	"Listener.filter_chains":        bypassesRoutes,
	"Listener.default_filter_chain": bypassesRoutes,
	"Listener.filter_chain_matcher": bypassesRoutes,
	"Listener.fcds_config":          bypassesRoutes,
	"Listener.use_original_dst":     bypassesRoutes,
	"Listener.api_listener":         bypassesRoutes,
	"Listener.internal_listener":    bypassesRoutes,

	"HttpConnectionManager.scoped_routes": replacesRoutes,

	"VirtualHost.matcher": replacesRoutes,
	"VirtualHost.domains": "takes hosts that no check knows of; list them under the service's hosts",
	"VirtualHost.routes": "come after the service's own route, which takes their requests first, and no switch or probe covers them; " +
		"give that path a service of its own",

	"Route.redirect":              replacesAction,
	"Route.direct_response":       replacesAction,
	"Route.filter_action":         replacesAction,
	"Route.non_forwarding_action": replacesAction,
	"RouteMatch.runtime_fraction": "lets a share of the requests miss the service, where no switch would move them",

	"RouteAction.cluster":                         choosesCluster,
	"RouteAction.cluster_header":                  choosesCluster,
	"RouteAction.weighted_clusters":               choosesCluster,
	"RouteAction.cluster_specifier_plugin":        choosesCluster,
	"RouteAction.inline_cluster_specifier_plugin": choosesCluster,

	"Cluster.cluster_type":    replacesSource,
	"Cluster.load_assignment": "has no effect beside the backend's own source, or else replaces it; list the instances under static",
	"Cluster.alt_stat_name":   "renames the statistics that guards and drains read",
}

// unsoundRemovals gives the reason why a field must not be null.
var unsoundRemovals = map[string]string{
	"Listener.filter_chains":             cannotRemove,
	"Listener.listener_filters":          cannotRemove,
	"HttpConnectionManager.http_filters": cannotRemove,
	"VirtualHost.routes":                 "removes the routes of the services on these hosts",
	"Cluster.type":                       replacesSource,
	"Cluster.eds_cluster_config":         replacesSource,
	"EdsClusterConfig.eds_config":        replacesSource,
}

// CheckEffects is a [spec.Check] for raw fields that Envoy may well accept, but that cannot work: they have no effect, take
// traffic away from what the evidence is about, or need an xDS type that is not served. The config must be valid.
func CheckEffects(config *spec.Config) spec.Problems {
	c := effectCheck{config: config, secrets: servedSecrets(config), filters: map[string][]string{}}

	for i, l := range config.Listeners {
		field := fmt.Sprintf("listeners[%d].envoy", i)
		c.filters[l.Name] = filterNames(config, l)
		c.walk(l.Envoy.Listener, &listenerv3.Listener{}, field+".listener", nil)
		c.walk(l.Envoy.HTTP, &hcmv3.HttpConnectionManager{}, field+".http", nil)
	}
	for _, name := range spec.Names(config.Services) {
		service := config.Services[name]
		field := "services." + name + ".envoy"
		c.walk(service.Envoy.Cluster, &clusterv3.Cluster{}, field+".cluster", &service)
		c.walk(service.Envoy.Route, &routev3.Route{}, field+".route", &service)
		c.walk(service.Envoy.VirtualHost, &routev3.VirtualHost{}, field+".virtual_host", &service)
	}
	return c.problems
}

type effectCheck struct {
	config   *spec.Config
	secrets  map[string]bool     // The names that SDS serves.
	filters  map[string][]string // The names of each listener's HTTP filters.
	problems spec.Problems
}

// walk checks the raw fields of one message. The service is nil for a listener's fields.
func (c *effectCheck) walk(raw spec.Raw, m message, at string, service *spec.Service) {
	walkRaw(raw, m.ProtoReflect().Descriptor(), at, func(field rawField) bool {
		why := field.whyUnsound()
		if why == "" {
			why = field.whyUnserved(c.secrets)
		}
		if why == "" && service != nil {
			why = c.whyUnsoundIn(*service, field)
		}

		if why != "" {
			c.problems.Unsoundf(field.at, "%s", why)
		}
		return why == ""
	})
}

// name returns the field's message and its own name, like "Listener.filter_chains". It is "" if the type is not known.
func (f rawField) name() string {
	if f.descriptor == nil {
		return ""
	}
	return string(f.descriptor.ContainingMessage().Name()) + "." + string(f.descriptor.Name())
}

// whyUnsound returns why the field cannot work in any config, or "".
func (f rawField) whyUnsound() string {
	list, isList := f.value.([]any)
	isEmptyList := isList && len(list) == 0

	switch name := f.name(); {
	case f.value == nil:
		return unsoundRemovals[name]
	case name == "Cluster.type" && f.value != "EDS" && f.value != float64(clusterv3.Cluster_EDS):
		return replacesSource
	case name == "EdsClusterConfig.eds_config" && namesOtherSource(f.value):
		return replacesSource
	case f.value == false || isEmptyList:
		return ""
	default:
		return unsoundFields[name]
	}
}

// whyUnsoundIn returns why a field of a service cannot work with the rest of the config, or "".
func (c *effectCheck) whyUnsoundIn(service spec.Service, field rawField) string {
	if field.value == nil {
		return ""
	}

	switch field.name() {
	case "RouteMatch.prefix", "RouteMatch.path", "RouteMatch.path_separated_prefix":
		if path, _ := field.value.(string); !strings.HasPrefix(path, service.Prefix) {
			return "reaches outside the prefix " + service.Prefix + ", where it can take another service's requests; change the service's prefix"
		}
	case "RouteAction.hash_policy":
		if service.Sticky != nil {
			return "has no effect during a split, when sticky sets the route's hash"
		}
	case "VirtualHost.retry_policy":
		if service.Retries > 0 {
			return "has no effect: the route's own policy, from retries, comes first"
		}
	case "Route.typed_per_filter_config", "VirtualHost.typed_per_filter_config":
		configs, _ := field.value.(spec.Raw)
		return c.whyNoFilterReads(service, spec.Names(configs))
	}
	return ""
}

// whyNoFilterReads looks for a per-filter config that Envoy would ignore, or that would replace the probes' own.
func (c *effectCheck) whyNoFilterReads(service spec.Service, configured []string) string {
	filters := namesIn(service.Envoy.Cluster) // A cluster can have HTTP filters too.
	for _, l := range c.config.Listeners {
		if service.On(l) {
			filters = append(filters, c.filters[l.Name]...)
		}
	}

	for _, name := range configured {
		if name == probeFilter {
			return probeFilter + " is set by controlplane, for its probes"
		}
		if !slices.Contains(filters, name) {
			return fmt.Sprintf("has no effect for %q: no listener of the service has an HTTP filter of that name", name)
		}
	}
	return ""
}

// filterNames returns every name under which a listener may have an HTTP filter, also one that is nested in another.
func filterNames(config *spec.Config, l spec.Listener) []string {
	names := namesIn(l.Envoy.HTTP)
	b := &builder{config: config}
	for _, filter := range b.connectionManager(l, "").GetHttpFilters() {
		names = append(names, filter.GetName())
	}
	return names
}

// namesIn returns the value of each key "name", at any depth.
func namesIn(raw spec.Raw) []string {
	var names []string
	walkRaw(raw, nil, "", func(field rawField) bool {
		if name, ok := field.value.(string); ok && field.key == "name" {
			names = append(names, name)
		}
		return true
	})
	return names
}
