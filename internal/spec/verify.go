package spec

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// Verify is the request that proves a release.
type Verify struct {
	Path    string            `json:"path,omitempty" doc:"Default: the prefix, or for gRPC the standard health check."`
	Host    string            `json:"host,omitempty" doc:"Default: the service's first host."`
	Status  int               `json:"status,omitempty" doc:"Default: any 2xx."`
	Body    string            `json:"body,omitempty" doc:"Text that the first MiB of the body must hold."`
	Headers map[string]string `json:"headers,omitempty" doc:"Headers to send, by name. Only admins can read the values back."`
	Before  *bool             `json:"before,omitempty" doc:"Try a backend before users reach it. Needs proxies.traffic. Default: true in edition 2."`
}

func (v *Verify) normalize(protocol Protocol, prefix string) {
	defaultPath := prefix
	if protocol == GRPC {
		defaultPath = GRPCHealthCheck
	}
	v.Path = cmp.Or(v.Path, defaultPath)
	v.Host = strings.ToLower(v.Host)
	v.Headers = normalHeaders(v.Headers)
}

// TriesFirst reports whether a backend of the service must answer its verify request before users reach that backend.
func (c *Config) TriesFirst(service string) bool {
	return c.Services[service].asksForTrial() && c.Proxies.TakesProbes()
}

func (s Service) asksForTrial() bool {
	return s.Verify != nil && s.Verify.Before != nil && *s.Verify.Before
}

// ProbeHost returns the host that the service's probes name. It returns "*" if they name the host of the proxy's traffic URL.
// A wildcard is filled with a label that no other service is likely to claim.
func (s Service) ProbeHost() string {
	if s.Verify != nil && s.Verify.Host != "" {
		return s.Verify.Host
	}
	return strings.Replace(s.Hosts[0], "*.", "controlplane-probe.", 1)
}

// probePath returns the path that Envoy matches for the service's probes: it has no query, and no "." or ".." segment.
func (s Service) probePath() string {
	if s.Verify == nil {
		return s.Prefix
	}
	target, err := url.ParseRequestURI(s.Verify.Path)
	if err != nil {
		return s.Verify.Path
	}
	return target.ResolveReference(target).EscapedPath()
}

// TakerOfProbe returns the service whose route takes a service's probe on a listener.
// When all is well, that is the service itself. It is "" if no route takes the probe.
// Each call reads every service; use [Config.TakersOfProbes] to ask about many.
func (c *Config) TakerOfProbe(service string, listener Listener) string {
	if _, ok := c.Services[service]; !ok {
		return ""
	}
	return c.routeIndex(listener).takerOfProbe(service)
}

// TakersOfProbes returns [Config.TakerOfProbe] for each service that the listener serves.
func (c *Config) TakersOfProbes(listener Listener) map[string]string {
	index := c.routeIndex(listener)
	takers := map[string]string{}
	for name, service := range c.Services {
		if service.On(listener) {
			takers[name] = index.takerOfProbe(name)
		}
	}
	return takers
}

// routeIndex finds the service that Envoy picks for a request on one listener.
type routeIndex struct {
	config       *Config
	services     map[string]map[string]string // By host, and then by prefix.
	trafficHosts []string                     // The hosts of the proxies' traffic URLs.
}

func (c *Config) routeIndex(listener Listener) routeIndex {
	index := routeIndex{config: c, services: map[string]map[string]string{}, trafficHosts: c.Proxies.trafficHosts()}
	for name, service := range c.Services {
		if !service.On(listener) {
			continue
		}
		for _, host := range service.Hosts {
			index.add(host, service.Prefix, name)
		}
		if service.Preview != nil && service.Preview.Host != "" {
			index.add(service.Preview.Host, service.Prefix, name)
		}
	}
	return index
}

func (x routeIndex) add(host, prefix, service string) {
	if x.services[host] == nil {
		x.services[host] = map[string]string{}
	}
	x.services[host][prefix] = service
}

func (x routeIndex) takerOfProbe(name string) string {
	service := x.config.Services[name]
	hosts := []string{service.ProbeHost()}
	if hosts[0] == "*" {
		hosts = append(hosts, x.trafficHosts...)
	}

	for _, host := range hosts {
		if taker := x.taker(host, service.probePath(), name); taker != name {
			return taker
		}
	}
	return name
}

// taker returns the service that takes a request which is meant for another, or for the same, service.
// A raw match is not evaluated: it is assumed to take the requests that are meant for its service, and no others.
func (x routeIndex) taker(host, path, meantFor string) string {
	byPrefix := x.mostSpecificHost(host)
	hasRawMatch := func(name string) bool { return x.config.Services[name].Envoy.Route["match"] != nil }
	ownPrefix := x.config.Services[meantFor].Prefix
	ownRawMatch := hasRawMatch(meantFor) && byPrefix[ownPrefix] == meantFor

	for length := len(path); length > 0; length-- {
		if ownRawMatch && length <= len(ownPrefix) {
			break
		}
		name, found := byPrefix[path[:length]]
		if found && underPrefix(path, path[:length]) && !hasRawMatch(name) {
			return name
		}
	}

	if ownRawMatch {
		return meantFor
	}
	return ""
}

// mostSpecificHost returns the services of the one virtual host that Envoy picks: the name itself, or else the longest wildcard.
func (x routeIndex) mostSpecificHost(host string) map[string]string {
	if byPrefix, ok := x.services[host]; ok {
		return byPrefix
	}
	return x.services[nearestWildcard(host, x.services)]
}

// trafficHosts returns the hosts that the traffic URLs spell out. A proxy's own IP is not known from the config.
func (p Proxies) trafficHosts() []string {
	urls := []string{p.Traffic}
	for _, addresses := range p.Nodes {
		urls = append(urls, addresses.Traffic)
	}

	var hosts []string
	for _, text := range urls {
		if u, ok := parseHTTPURL(text); ok {
			hosts = append(hosts, strings.ToLower(u.Hostname()))
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
