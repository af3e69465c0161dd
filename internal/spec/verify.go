package spec

import (
	"cmp"
	"maps"
	"net/http"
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

	RevisionHeader string `json:"revision_header,omitempty" doc:"The header of the reply in which an instance names its build."`
}

func (v *Verify) normalize(protocol Protocol, first Match) {
	defaultPath := first.Path + first.Prefix
	if protocol == GRPC {
		defaultPath = GRPCHealthCheck
	}
	v.Path = cmp.Or(v.Path, defaultPath)
	v.Host = strings.ToLower(v.Host)
	v.Headers = normalHeaders(v.Headers)
	v.RevisionHeader = strings.ToLower(v.RevisionHeader)
}

// TriesFirst reports whether a backend of the service must answer its verify request before users reach that backend.
func (c *Config) TriesFirst(service string) bool {
	return c.Services[service].asksForTrial() && c.Proxies.TakesProbes()
}

func (s Service) asksForTrial() bool {
	return s.Verify != nil && s.Verify.Before != nil && *s.Verify.Before
}

// ProbeHost returns the host that the service's probes name. It returns "*" if they name the host of the proxy's traffic URL.
func (s Service) ProbeHost() string {
	if s.Verify != nil && s.Verify.Host != "" {
		return s.Verify.Host
	}
	return fillWildcard(s.Hosts[0])
}

// fillWildcard puts a label that no other service is likely to claim in the place of a host's wildcard.
func fillWildcard(host string) string { return strings.Replace(host, "*.", "controlplane-probe.", 1) }

// ProbeMethod returns the method of the service's probes.
func (s Service) ProbeMethod() string {
	if s.Protocol == GRPC {
		return http.MethodPost
	}
	return http.MethodGet
}

// ProbeRequest returns the service's probe as a listener sees it.
func (s Service) ProbeRequest(l Listener) Request {
	if s.Verify == nil {
		first := s.ownMatches()[0]
		return NewRequest(l, s.ProbeMethod(), s.ProbeHost(), first.Path+first.Prefix, nil)
	}

	target := s.Verify.Path
	if parsed, err := url.ParseRequestURI(target); err == nil {
		target = parsed.RequestURI()
	}
	headers := map[string]string{"user-agent": "controlplane-probe"}
	if s.Protocol == GRPC {
		headers["content-type"] = "application/grpc"
	}
	maps.Copy(headers, s.Verify.Headers)
	return NewRequest(l, s.ProbeMethod(), s.ProbeHost(), target, headers)
}

// ProbeRule returns the rule of a service that takes its probe if no other service does, or nil.
// A raw match is not evaluated: it is assumed to take the requests that are meant for its service, and no others.
func (c *Config) ProbeRule(service string, l Listener) *Rule {
	request := c.Services[service].ProbeRequest(l)
	for _, rule := range c.Rules(service) {
		if c.hasRawMatch(service) || rule.Matches(request) {
			return rule
		}
	}
	return nil
}

func (c *Config) hasRawMatch(service string) bool {
	return c.Services[service].Envoy.Route["match"] != nil
}

// TakersOfProbes returns, for each service that a listener serves, the service whose rule takes its probe.
// When all is well, that is the service itself. It is "" if no rule takes the probe.
func (c *Config) TakersOfProbes(l Listener) map[string]string {
	takers := map[string]string{}
	for name, rule := range c.RulesThatTakeProbes(l) {
		takers[name] = ""
		if rule != nil {
			takers[name] = rule.Service
		}
	}
	return takers
}

// RulesThatTakeProbes returns, for each service that a listener serves, the rule that takes its probe, or nil.
// Where the probes of some proxies reach the service and others do not, that is the rule which those others meet.
// Callers share the result, and must not change it.
func (c *Config) RulesThatTakeProbes(l Listener) map[string]*Rule {
	return c.knownOn(l).takers.get(l.Name, func() map[string]*Rule {
		table := c.RuleTable(l)
		takers := map[string]*Rule{}
		for name, service := range c.Services {
			if service.On(l) {
				takers[name] = c.findTaker(table, name, l)
			}
		}
		return takers
	})
}

func (c *Config) findTaker(table RuleTable, service string, l Listener) *Rule {
	request := c.Services[service].ProbeRequest(l)
	hosts := []string{request.Host}
	if request.Host == "*" {
		hosts = append(hosts, c.Proxies.trafficHosts()...)
	}

	var taker *Rule
	for _, request.Host = range hosts {
		if taker = c.taker(table, request, service); taker == nil || taker.Service != service {
			break
		}
	}
	return taker
}

func (c *Config) taker(table RuleTable, request Request, meantFor string) *Rule {
	taker := table.findFunc(request, func(rule *Rule) bool { return !c.hasRawMatch(rule.Service) && rule.Matches(request) })
	if taker != nil && taker.Refusal != nil {
		return nil
	}
	host, found := table.HostFor(request.Host)
	if !found || !c.hasRawMatch(meantFor) {
		return taker
	}

	for _, rule := range table[host].Rules {
		if rule == taker || (rule.Service == meantFor && rule.Refusal == nil) {
			return rule
		}
	}
	return nil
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
