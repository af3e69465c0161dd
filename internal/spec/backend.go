package spec

import (
	"net/netip"
	"slices"
	"strings"
)

// MaxInstances is the limit for one source's answer, and for the whole registry.
const MaxInstances = 50_000

const defaultMinCapacity = 50 // In percent.

// Backend is one side of a service. It has one source of instances.
type Backend struct {
	Cluster    string      `json:"cluster,omitempty" doc:"Envoy's name for it. Default: <service>_<backend>."`
	Static     []string    `json:"static,omitempty" doc:"Instances as host:port. A host name is resolved like dns."`
	Registry   string      `json:"registry,omitempty" doc:"The name under which instances register themselves."`
	DNS        string      `json:"dns,omitempty" doc:"HOST:PORT; the host's A records or, if it has none, its AAAA records."`
	SRV        string      `json:"srv,omitempty" doc:"The name of SRV records."`
	Kubernetes *Kubernetes `json:"kubernetes,omitempty"`
	Nacos      *Nacos      `json:"nacos,omitempty"`
}

// Kubernetes names a Service whose EndpointSlices list the instances.
type Kubernetes struct {
	Namespace string `json:"namespace,omitempty" doc:"Default: default."`
	Service   string `json:"service"`
	Port      string `json:"port,omitempty" doc:"The port's name, or the number that the pods listen on. Default: the only one."`
}

// Nacos names a service in Nacos.
type Nacos struct {
	Server       string `json:"server" doc:"Like http://nacos:8848. Its gRPC port is 1000 higher."`
	Service      string `json:"service"`
	Group        string `json:"group,omitempty" doc:"Default: DEFAULT_GROUP."`
	Namespace    string `json:"namespace,omitempty" doc:"The namespace's id. Default: public."`
	Username     string `json:"username,omitempty"`
	PasswordFile string `json:"password_file,omitempty" doc:"A file on the server."`
}

// Literal reports whether the config itself gives every address.
func (b Backend) Literal() bool {
	return len(b.Static) > 0 && !slices.ContainsFunc(b.Static, func(text string) bool {
		_, err := netip.ParseAddrPort(text)
		return err != nil
	})
}

// Balance is how a request picks its instance. Empty means [RoundRobin].
type Balance string

// The ways to balance.
const (
	RoundRobin   Balance = "round_robin"
	LeastRequest Balance = "least_request"
	Hash         Balance = "hash"
)

// HashOn is the part of a request that picks its instance. With none set, that is the client's IP.
type HashOn struct {
	Header string `json:"header,omitempty"`
	Cookie string `json:"cookie,omitempty"`
	Query  string `json:"query,omitempty" doc:"The name of a query parameter."`
}

// Health says how to tell that an instance is ready.
type Health struct {
	Path      string   `json:"path,omitempty" doc:"An HTTP check; any 2xx passes."`
	TCP       bool     `json:"tcp,omitempty" doc:"A check that the port accepts connections. The default, except for gRPC."`
	GRPC      bool     `json:"grpc,omitempty" doc:"The standard gRPC health check."`
	Port      uint32   `json:"port,omitempty" maximum:"65535" doc:"Default: the instance's own."`
	Interval  Duration `json:"interval,omitempty" doc:"Default: 2s."`
	Timeout   Duration `json:"timeout,omitempty" doc:"Default: 2s."`
	Failures  uint32   `json:"failures,omitempty" doc:"In a row, to stop being ready. Default: 2."`
	Successes uint32   `json:"successes,omitempty" doc:"In a row, to be ready again. A new instance needs one. Default: 2."`
	Startup   Duration `json:"startup,omitempty" doc:"How long a new instance counts as starting, and is checked more often. Default: 30s."`
	LivePath  string   `json:"live_path,omitempty" doc:"An HTTP check of whether it is alive. It is reported, and moves no traffic."`
	By        Checker  `json:"by,omitempty" enum:"controlplane,proxy" doc:"Who runs the checks. Default: controlplane."`

	Host    string            `json:"host,omitempty" doc:"The Host of a check, with or without a port. Default: from the service's hosts."`
	Headers map[string]string `json:"headers,omitempty" doc:"Headers to send, by name; an empty value sends none. Edition 2 adds those that a proxy would."`
	TLS     *bool             `json:"tls,omitempty" doc:"Whether a check uses TLS. Default: true with upstream_tls."`
}

// Checker is who runs health checks.
type Checker string

// The checkers.
const (
	ByControlPlane Checker = "controlplane"
	ByProxy        Checker = "proxy"
)

// CheckedBy reports whether the service has health checks that this checker runs.
func (s Service) CheckedBy(who Checker) bool { return s.Health != nil && s.Health.By == who }

// ClientsFollowProxyChecks reports whether the service can have gRPC clients, whose instances then depend on the proxies' checks.
func (s Service) ClientsFollowProxyChecks() bool { return s.Protocol == GRPC && s.CheckedBy(ByProxy) }

// HasProxyChecks reports whether the proxies run any health check.
func (c *Config) HasProxyChecks() bool {
	for _, service := range c.Services {
		if service.CheckedBy(ByProxy) {
			return true
		}
	}
	return false
}

// ChecksOverHTTP2 reports whether the health checks speak HTTP/2. A separate health port is assumed to speak HTTP/1.1.
func (s Service) ChecksOverHTTP2() bool {
	onHTTP2Port := s.Protocol != HTTP && s.Health.Port == 0
	return s.Health.GRPC || onHTTP2Port
}

// ChecksOverTLS reports whether the health checks use TLS.
func (s Service) ChecksOverTLS() bool {
	if s.Health.TLS != nil {
		return *s.Health.TLS
	}
	return s.UpstreamTLS != nil
}

// Fixed reports whether a backend's endpoints follow from the config alone.
func (s Service) Fixed(b Backend) bool { return b.Literal() && !s.CheckedBy(ByControlPlane) }

// EnoughFor reports whether target ready instances are enough for a share, in percent,
// of the traffic that the live instances serve now.
func (s Service) EnoughFor(target int, share uint32, live float64) bool {
	minCapacity := uint32(defaultMinCapacity)
	if s.MinCapacity != nil {
		minCapacity = *s.MinCapacity
	}
	return float64(target)*100*100 >= live*float64(minCapacity*share)
}

// Pool is where the proxies send one backend's requests now.
type Pool struct {
	Endpoints []Endpoint `json:"endpoints"` // In order of address.
	// Provisional is true while the source has not given its full list.
	// A proxy that has endpoints from an earlier server keeps them.
	Provisional bool `json:"provisional,omitempty"`
}

// Endpoint is one member of a pool.
type Endpoint struct {
	Address string `json:"address"`
	Weight  uint32 `json:"weight"` // At least 1.
	// Withheld keeps the endpoint from gRPC clients. Envoys still get it, because it is they who check it.
	Withheld bool `json:"withheld,omitempty"`
}

// CompareAddress is for a binary search among the endpoints of a pool.
func (e Endpoint) CompareAddress(address string) int { return strings.Compare(e.Address, address) }
