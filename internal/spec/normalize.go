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
		each(cert.Hosts, strings.ToLower)
	}
}

func (s *Service) normalize(name string, listeners []string) {
	for side, backend := range s.Backends {
		backend.normalize(name + "_" + side)
		s.Backends[side] = backend
	}
	s.Initial = Spell(s.Initial, Names(s.Backends))
	if len(s.Hosts) == 0 {
		s.Hosts = []string{"*"}
	}
	each(s.Hosts, strings.ToLower)
	each(s.Listeners, func(name string) string { return Spell(name, listeners) })
	s.Prefix = cmp.Or(s.Prefix, "/")
	s.Protocol = cmp.Or(Protocol(strings.ToLower(string(s.Protocol))), HTTP)
	each(s.RetryOn, strings.ToLower)
	if s.Retries > 0 && len(s.RetryOn) == 0 {
		s.RetryOn = slices.Clone(safeRetries)
	}
	s.normalizeBalance()
	if s.Health != nil {
		s.Health.normalize(s.Protocol)
	}
	if s.WebSocket != nil && *s.WebSocket {
		s.WebSocket = nil
	}
	if s.Preview != nil {
		s.Preview.Header, s.Preview.Host = strings.ToLower(s.Preview.Header), strings.ToLower(s.Preview.Host)
	}
	if s.Sticky != nil {
		s.Sticky.normalize()
	}
	if s.Guard != nil {
		*s.Guard = s.Guard.Or(DefaultGuard)
	}
	if s.UpstreamTLS != nil {
		s.UpstreamTLS.SNI = strings.ToLower(s.UpstreamTLS.SNI)
	}
	if s.Verify != nil {
		if s.Verify.Path == "" && s.Protocol == GRPC {
			s.Verify.Path = GRPCHealthCheck
		}
		s.Verify.Path = cmp.Or(s.Verify.Path, s.Prefix)
		s.Verify.Host = strings.ToLower(s.Verify.Host)
	}
}

func (b *Backend) normalize(cluster string) {
	b.Cluster, b.DNS, b.SRV = cmp.Or(b.Cluster, cluster), normalAddress(b.DNS), strings.ToLower(b.SRV)
	b.Registry = strings.ToLower(b.Registry)
	each(b.Static, normalAddress)
	if b.Kubernetes != nil {
		b.Kubernetes.Namespace = cmp.Or(b.Kubernetes.Namespace, "default")
	}
	if n := b.Nacos; n != nil {
		if n.Group = cmp.Or(n.Group, "DEFAULT_GROUP"); n.Server != "" && !strings.Contains(n.Server, "://") {
			n.Server = "http://" + n.Server
		}
	}
}

// normalizeBalance leaves the default empty, as configs from before it could be chosen have it.
func (s *Service) normalizeBalance() {
	s.Balance = Balance(strings.ReplaceAll(strings.ToLower(string(s.Balance)), "-", "_"))
	if s.HashOn != nil {
		s.Balance, s.HashOn.Header = cmp.Or(s.Balance, Hash), strings.ToLower(s.HashOn.Header)
	} else if s.Balance == RoundRobin {
		s.Balance = ""
	}
}

func (h *Health) normalize(protocol Protocol) {
	if h.Path == "" && !h.TCP && !h.GRPC {
		h.GRPC, h.TCP = protocol == GRPC, protocol != GRPC
	}
	h.By = cmp.Or(Checker(strings.ToLower(string(h.By))), ByControlPlane)
	h.Interval, h.Timeout = cmp.Or(h.Interval, Duration(2*time.Second)), cmp.Or(h.Timeout, Duration(2*time.Second))
	h.Failures, h.Successes, h.Startup = cmp.Or(h.Failures, 2), cmp.Or(h.Successes, 2), cmp.Or(h.Startup, Duration(30*time.Second))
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

func each(values []string, change func(string) string) {
	for i, value := range values {
		values[i] = change(value)
	}
}
