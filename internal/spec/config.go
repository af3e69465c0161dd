// Package spec is the desired state: its types, its YAML form and its rules.
// It is the only model. Values are never changed once they have been shared.
package spec

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// Config is what the operator keeps in git. [Parse] fills in every default,
// so that a stored config means the same to every later release.
type Config struct {
	Edition        int                `json:"edition,omitempty" minimum:"2" maximum:"2" doc:"Selects a set of defaults. Without it, the original ones apply."`
	ACME           *ACME              `json:"acme,omitempty" doc:"The CA that issues the certificates with acme: true."`
	Notify         []Receiver         `json:"notify,omitempty" doc:"Who is told of releases, rollouts, freezes and certificates in trouble."`
	Listeners      []Listener         `json:"listeners" doc:"Where the proxies accept traffic."`
	Proxies        Proxies            `json:"proxies,omitzero" doc:"How to reach the proxies for evidence, and how many must answer."`
	Services       map[string]Service `json:"services" doc:"What can be switched, by name."`
	DefaultService string             `json:"default_service,omitempty" doc:"The service that a call means when it names none."`

	derived *derived // See [Config.Seal].
}

// Listener is a port on the proxies.
type Listener struct {
	Name            string        `json:"name"`
	Address         string        `json:"address" doc:"IP:port on the proxy."`
	Routes          string        `json:"routes,omitempty" doc:"The name of its route table. Default: <name>_routes."`
	Groups          []string      `json:"groups,omitempty" doc:"The proxy groups that get it. Default: all."`
	TLS             []Certificate `json:"tls,omitempty" doc:"Certificates, chosen by SNI."`
	RedirectToHTTPS bool          `json:"redirect_to_https,omitempty" doc:"Redirect every request to HTTPS. With edge and trusted_hops, serve those that reached the balancer over HTTPS."`
	AccessLog       string        `json:"access_log,omitempty" doc:"stdout, stderr or an absolute path on the proxy."`
	TrustedHops     uint32        `json:"trusted_hops,omitempty" doc:"How many load balancers in front add to X-Forwarded-For."`
	ProxyProtocol   bool          `json:"proxy_protocol,omitempty" doc:"Every connection starts with a PROXY header, version 1 or 2, which names the client."`
	TLSMinVersion   string        `json:"tls_min_version,omitempty" enum:"1.2,1.3" doc:"The oldest TLS that clients may use. Default: 1.2."`
	Edge            *bool         `json:"edge,omitempty" doc:"Limits and leniency for the open internet. Default: true in edition 2, else false."`
	Envoy           ListenerEnvoy `json:"envoy,omitzero"`
}

// Certificate names a key pair on the server's disk, or the hosts for which a CA issues one.
type Certificate struct {
	Hosts []string `json:"hosts,omitempty" doc:"The SNI names that get it. Default: every name that no other certificate claims."`
	Cert  string   `json:"cert,omitempty" doc:"A PEM chain on the server."`
	Key   string   `json:"key,omitempty" doc:"Its PEM key on the server."`
	ACME  bool     `json:"acme,omitempty" doc:"In place of cert and key: get and renew a certificate for each host from the CA."`
}

// Proxies says how evidence is gathered.
type Proxies struct {
	Admin         string               `json:"admin,omitempty" doc:"Envoy's admin URL; {peer} is the proxy's IP. Enables the stage active."`
	Traffic       string               `json:"traffic,omitempty" doc:"The URL for probes; {peer} is the proxy's IP. With a service's verify, enables the stage verified."`
	Min           int                  `json:"min,omitempty" minimum:"1" doc:"How many proxies must prove a release. Default: 1."`
	LostAfter     Duration             `json:"lost_after,omitempty" doc:"How long a disconnected proxy blocks releases. Default: 5m."`
	ForgetStopped *bool                `json:"forget_stopped,omitempty" doc:"Take a proxy off the roster once its stream has closed and its ports refuse. Default: true in edition 2."`
	Adopt         *bool                `json:"adopt,omitempty" doc:"Take over proxies that hold another store's versions. Default: false in edition 2, else true."`
	Nodes         map[string]Addresses `json:"nodes,omitempty" doc:"Other URLs for single proxies, by node id."`
}

// Addresses are the URLs of one proxy.
type Addresses struct {
	Admin   string `json:"admin,omitempty"`
	Traffic string `json:"traffic,omitempty"`
}

// Service is a share of the traffic, and the backends that can take it.
type Service struct {
	Initial          string             `json:"initial,omitempty" doc:"The backend that is live when the service is created. Required with two or more."`
	Backends         map[string]Backend `json:"backends,omitempty" doc:"Two or more to switch between; one; or none, if the proxy itself answers."`
	Hosts            []string           `json:"hosts,omitempty" doc:"Host names, without ports; *.example.com is a wildcard. Default: any."`
	Prefix           string             `json:"prefix,omitempty" doc:"A path and all below it. Default: /."`
	Match            []Match            `json:"match,omitempty" doc:"The requests that it takes, in place of prefix."`
	Routes           []Route            `json:"routes,omitempty" doc:"Further requests that it takes, or some with other policies."`
	Listeners        []string           `json:"listeners,omitempty" doc:"Default: all that do not redirect."`
	Protocol         Protocol           `json:"protocol,omitempty" enum:"http,http2,grpc" doc:"What the backends speak. Default: http."`
	Timeout          Duration           `json:"timeout,omitempty" doc:"The limit for a whole response. Default: none."`
	Retries          uint32             `json:"retries,omitempty" maximum:"10" doc:"Further tries for a failed request. Default: 0."`
	RetryOn          []string           `json:"retry_on,omitempty" doc:"Envoy's retry conditions. Default: those under which the backend never saw the request."`
	RetrySafeMethods *bool              `json:"retry_safe_methods,omitempty" doc:"Also retry a GET, HEAD or OPTIONS after a reset. Default: true in edition 2."`
	WebSocket        *bool              `json:"websocket,omitempty" doc:"Allow WebSocket upgrades. Default: true."`
	Balance          Balance            `json:"balance,omitempty" enum:"round_robin,least_request,hash" doc:"How a request picks its instance. Default: round_robin, or hash with hash_on."`
	HashOn           *HashOn            `json:"hash_on,omitempty"`
	Health           *Health            `json:"health,omitempty"`
	MinCapacity      *uint32            `json:"min_capacity,omitempty" maximum:"100" doc:"The ready instances that a target needs, in percent of the live side's. Default: 50."`
	Preview          *Preview           `json:"preview,omitempty"`
	Sticky           *Sticky            `json:"sticky,omitempty"`
	Guard            *ServiceGuard      `json:"guard,omitempty"`
	Shadow           *Shadow            `json:"shadow,omitempty"`
	Approvers        []string           `json:"approvers,omitempty" doc:"The tokens that may resume or promote its rollouts, switch it, or start a rollout with no pause."`
	UpstreamTLS      *UpstreamTLS       `json:"upstream_tls,omitempty"`
	Verify           *Verify            `json:"verify,omitempty"`
	Policies
	Envoy ServiceEnvoy `json:"envoy,omitzero"`
}

// CanSwitch reports whether the service has backends to move its traffic between.
func (s Service) CanSwitch() bool { return len(s.Backends) >= 2 }

// Protocol is what a service's backends speak.
type Protocol string

// The protocols.
const (
	HTTP  Protocol = "http"
	HTTP2 Protocol = "http2"
	GRPC  Protocol = "grpc"
)

// Preview is a way to the idle backend.
type Preview struct {
	Header string `json:"header,omitempty" doc:"Requests with this header reach the idle backend."`
	Value  string `json:"value,omitempty" doc:"The value that the header must have. Default: any."`
	Host   string `json:"host,omitempty" doc:"Requests for this host reach the idle backend."`
}

// IsPreview reports whether a request's headers, by name in lower case, send it to the idle backend.
func (s Service) IsPreview(headers map[string]string) bool {
	if s.Preview == nil || s.Preview.Header == "" {
		return false
	}
	value, sent := headers[s.Preview.Header]
	return sent && (s.Preview.Value == "" || s.Preview.Value == value)
}

// UpstreamTLS is TLS from the proxies to the backends.
type UpstreamTLS struct {
	SNI                string `json:"sni,omitempty" doc:"The name to ask for, which the backend's certificate must hold."`
	CA                 string `json:"ca,omitempty" doc:"A PEM bundle on the server. Default: the proxy's system roots."`
	Cert               string `json:"cert,omitempty" doc:"A client certificate on the server."`
	Key                string `json:"key,omitempty" doc:"Its key."`
	InsecureSkipVerify bool   `json:"insecure_skip_verify,omitempty" doc:"Accept any certificate."`
}

// Raw is Envoy's own configuration, in its JSON form.
type Raw = map[string]any

// ServiceEnvoy holds raw fields to merge over what a service generates.
type ServiceEnvoy struct {
	Cluster     Raw `json:"cluster,omitempty" doc:"Fields of envoy.config.cluster.v3.Cluster."`
	Route       Raw `json:"route,omitempty" doc:"Fields of envoy.config.route.v3.Route."`
	VirtualHost Raw `json:"virtual_host,omitempty" doc:"Fields of envoy.config.route.v3.VirtualHost."`
}

// ListenerEnvoy holds raw fields to merge over what a listener generates.
type ListenerEnvoy struct {
	Listener Raw `json:"listener,omitempty" doc:"Fields of envoy.config.listener.v3.Listener."`
	HTTP     Raw `json:"http,omitempty" doc:"Fields of Envoy's HttpConnectionManager."`
}

// Duration is written with a unit, like "1m30s".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration; write it with a unit, like 30s or 2m", text)
	}
	*d = Duration(parsed)
	return nil
}

// Names returns a map's keys in order.
func Names[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
