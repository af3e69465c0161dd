package spec

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// GRPCHealthCheck is the one method that takes an empty request on any server.
const GRPCHealthCheck = "/grpc.health.v1.Health/Check"

// safeRetries are the failures after which the backend cannot have acted.
var safeRetries = []string{"connect-failure", "refused-stream", "reset-before-request"}

// normalize fills in defaults and gives each value one spelling, so that equal
// meanings compare equal. It leaves what is invalid for Validate to name.
func (c *Config) normalize() {
	var listeners []string
	for i := range c.Listeners {
		c.Listeners[i].normalize()
		listeners = append(listeners, c.Listeners[i].Name)
	}
	for name, service := range c.Services {
		service.normalize(name, listeners)
		c.Services[name] = service
	}
	if c.ACME != nil {
		c.ACME.normalize()
	}
	for i := range c.Notify {
		c.Notify[i].normalize(Names(c.Services))
	}
	c.DefaultService = Spell(c.DefaultService, Names(c.Services))
	c.Proxies.Min = cmp.Or(c.Proxies.Min, 1)
	c.Proxies.LostAfter = cmp.Or(c.Proxies.LostAfter, Duration(5*time.Minute))
}

func (l *Listener) normalize() {
	l.Routes = cmp.Or(l.Routes, l.Name+"_routes")
	if strings.HasPrefix(l.Address, ":") {
		l.Address = "0.0.0.0" + l.Address
	}
	l.Address = normalAddress(l.Address)
	l.AccessLog = Spell(l.AccessLog, []string{"stdout", "stderr"})
	for _, cert := range l.TLS {
		replaceEach(cert.Hosts, strings.ToLower)
	}
}

func (s *Service) normalize(name string, listeners []string) {
	for backendName, backend := range s.Backends {
		backend.normalize(name + "_" + backendName)
		s.Backends[backendName] = backend
	}
	s.Initial = Spell(s.Initial, Names(s.Backends))
	if len(s.Backends) == 1 {
		s.Initial = cmp.Or(s.Initial, Names(s.Backends)[0])
	}
	s.Protocol = cmp.Or(Protocol(strings.ToLower(string(s.Protocol))), HTTP)

	s.normalizeRouting(listeners)
	s.normalizeRetries()
	s.normalizeBalance()

	if s.Health != nil {
		s.Health.normalize(s.Protocol)
	}
	if s.Sticky != nil {
		s.Sticky.normalize()
	}
	if s.Guard != nil {
		s.Guard.normalize()
	}
	if s.UpstreamTLS != nil {
		s.UpstreamTLS.SNI = strings.ToLower(s.UpstreamTLS.SNI)
	}
	if s.Verify != nil {
		s.Verify.normalize(s.Protocol, s.ownMatches()[0])
	}
}

func (s *Service) normalizeRouting(listeners []string) {
	if len(s.Hosts) == 0 {
		s.Hosts = []string{"*"}
	}
	replaceEach(s.Hosts, strings.ToLower)
	replaceEach(s.Listeners, func(name string) string { return Spell(name, listeners) })
	if len(s.Match) == 0 {
		s.Prefix = cmp.Or(s.Prefix, "/")
	}
	normalizeMatches(s.Match)
	s.Policies.normalize()
	for i := range s.Routes {
		normalizeMatches(s.Routes[i].Match)
		s.Routes[i].normalize()
	}

	if s.WebSocket != nil && *s.WebSocket {
		s.WebSocket = nil
	}
	if s.Preview != nil {
		s.Preview.Header = strings.ToLower(s.Preview.Header)
		s.Preview.Host = strings.ToLower(s.Preview.Host)
	}
}

func normalizeMatches(matches []Match) {
	for i := range matches {
		matches[i].normalize()
	}
}

// retriesAny reports whether the service or one of its routes has retries.
func (s Service) retriesAny() bool {
	return s.Retries > 0 || slices.ContainsFunc(s.Routes, func(route Route) bool { return route.Retries != nil && *route.Retries > 0 })
}

func (s *Service) normalizeRetries() {
	replaceEach(s.RetryOn, strings.ToLower)
	if s.retriesAny() && len(s.RetryOn) == 0 {
		s.RetryOn = slices.Clone(safeRetries)
	}
}

func (b *Backend) normalize(defaultCluster string) {
	b.Cluster = cmp.Or(b.Cluster, defaultCluster)
	b.DNS = normalAddress(b.DNS)
	b.SRV = strings.ToLower(b.SRV)
	b.Registry = strings.ToLower(b.Registry)
	replaceEach(b.Static, normalAddress)

	if b.Kubernetes != nil {
		b.Kubernetes.Namespace = cmp.Or(b.Kubernetes.Namespace, "default")
	}
	if nacos := b.Nacos; nacos != nil {
		nacos.Group = cmp.Or(nacos.Group, "DEFAULT_GROUP")
		if nacos.Server != "" && !strings.Contains(nacos.Server, "://") {
			nacos.Server = "http://" + nacos.Server
		}
	}
}

// normalizeBalance writes round robin as "", which is how the configs that were stored before this key have it.
func (s *Service) normalizeBalance() {
	s.Balance = Balance(strings.ReplaceAll(strings.ToLower(string(s.Balance)), "-", "_"))
	if s.HashOn != nil {
		s.Balance = cmp.Or(s.Balance, Hash)
		s.HashOn.Header = strings.ToLower(s.HashOn.Header)
	} else if s.Balance == RoundRobin {
		s.Balance = ""
	}
}

func (h *Health) normalize(protocol Protocol) {
	if h.Path == "" && !h.TCP && !h.GRPC {
		h.GRPC = protocol == GRPC
		h.TCP = protocol != GRPC
	}

	h.Host = strings.ToLower(h.Host)
	h.Headers = normalHeaders(h.Headers)
	h.By = cmp.Or(Checker(strings.ToLower(string(h.By))), ByControlPlane)
	h.Interval = cmp.Or(h.Interval, Duration(2*time.Second))
	h.Timeout = cmp.Or(h.Timeout, Duration(2*time.Second))
	h.Failures = cmp.Or(h.Failures, 2)
	h.Successes = cmp.Or(h.Successes, 2)
	h.Startup = cmp.Or(h.Startup, Duration(30*time.Second))
}

func normalAddress(text string) string {
	if address, err := netip.ParseAddrPort(text); err == nil {
		return address.String()
	}
	return strings.ToLower(text)
}

// Spell returns the name that a reference means, whatever its letter case.
func Spell(reference string, names []string) string {
	i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, reference) })
	if i < 0 || slices.Contains(names, reference) {
		return reference
	}
	return names[i]
}

func replaceEach(values []string, change func(string) string) {
	for i, value := range values {
		values[i] = change(value)
	}
}
