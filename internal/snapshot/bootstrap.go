package snapshot

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	bootstrapv3 "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"example.com/controlplane/internal/spec"
)

// DefaultStatsInterval is how often an Envoy sends its metrics, unless told otherwise.
const DefaultStatsInterval = time.Second

// ProcessKey is where a node's metadata has [Bootstrap.Process].
const ProcessKey = "controlplane.process"

// Bootstrap describes the file that one Envoy starts from. Its paths are the proxy's.
type Bootstrap struct {
	Node, Group string
	Process     string   // Names the one process that starts from this file, or is empty.
	XDS         []string // The server, or its replicas, as host:port.
	Admin       string   // Where Envoy's admin listens, as IP:port.
	Standby     string   // The failover source, as host:port or unix:PATH, if any.
	Token       string
	TLS         bool       // Implied by CA and Client.
	CA          string     // Default: the system's roots.
	ServerName  string     // Default: the hosts of XDS.
	Client      spec.Files // For mTLS.

	StatsInterval time.Duration // How often it sends its metrics, or 0 for never.
	AllStats      bool          // Keep the stats of each cluster that the server has no use for.

	MaxConnections uint32 // Of clients, over all listeners, or 0 for no limit.
	MaxHeapMiB     uint32 // Near this it refuses new requests. 0 is no limit.
}

// YAML returns the file.
func (o Bootstrap) YAML() ([]byte, error) {
	b := &builder{}
	bootstrap, err := b.bootstrap(o)
	if err != nil {
		return nil, err
	}

	b.validate(bootstrap)
	if len(b.problems) > 0 {
		return nil, b.problems
	}

	text, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(bootstrap)
	if err != nil {
		return nil, err
	}
	return spec.YAML(json.RawMessage(text))
}

func (b *builder) bootstrap(o Bootstrap) (*bootstrapv3.Bootstrap, error) {
	if _, err := netip.ParseAddrPort(o.Admin); err != nil {
		return nil, fmt.Errorf("the admin address %q is not IP:port", o.Admin)
	}

	server, err := b.xdsCluster("xds", o.XDS...)
	if err != nil {
		return nil, err
	}
	if o.TLS || o.CA != "" || o.Client.Cert != "" {
		server.TransportSocket = b.serverTLS(o)
	}

	service := grpcService(server)
	if o.Token != "" {
		token := strings.ReplaceAll(o.Token, "%", "%%") // Envoy reads initial metadata as a format string.
		service.InitialMetadata = []*corev3.HeaderValue{{Key: "authorization", Value: "Bearer " + token}}
	}

	bootstrap := &bootstrapv3.Bootstrap{
		Node:            &corev3.Node{Id: o.Node, Cluster: o.Group},
		Admin:           &bootstrapv3.Admin{Address: ipAddress(o.Admin)},
		StaticResources: &bootstrapv3.Bootstrap_StaticResources{Clusters: []*clusterv3.Cluster{server}},
		DynamicResources: &bootstrapv3.Bootstrap_DynamicResources{
			AdsConfig: &corev3.ApiConfigSource{
				ApiType:                   corev3.ApiConfigSource_GRPC,
				TransportApiVersion:       corev3.ApiVersion_V3,
				SetNodeOnFirstMessageOnly: true,
				GrpcServices:              []*corev3.GrpcService{service},
			},
			// With a timeout, an Envoy that got no answer would become ready with no listeners.
			CdsConfig: adsSourceWithoutTimeout(),
			LdsConfig: adsSourceWithoutTimeout(),
		},
	}

	b.addOverloadManager(bootstrap, o)
	if o.StatsInterval != 0 {
		b.addStatsSink(bootstrap, service, o)
	}
	if o.Process != "" {
		if bootstrap.Node.Metadata == nil {
			bootstrap.Node.Metadata = &structpb.Struct{Fields: map[string]*structpb.Value{}}
		}
		bootstrap.Node.Metadata.Fields[ProcessKey] = structpb.NewStringValue(o.Process)
	}
	if o.Standby != "" {
		if err := b.addStandby(bootstrap, o.Standby); err != nil {
			return nil, err
		}
	}
	return bootstrap, nil
}

// addStandby gives Envoy a second xDS source to fail over to.
func (b *builder) addStandby(bootstrap *bootstrapv3.Bootstrap, address string) error {
	standby, err := b.xdsCluster("standby", address)
	if err != nil {
		return err
	}

	bootstrap.StaticResources.Clusters = append(bootstrap.StaticResources.Clusters, standby)
	ads := bootstrap.DynamicResources.AdsConfig
	ads.GrpcServices = append(ads.GrpcServices, grpcService(standby))

	bootstrap.LayeredRuntime = &bootstrapv3.LayeredRuntime{Layers: []*bootstrapv3.RuntimeLayer{{
		Name: "controlplane",
		LayerSpecifier: &bootstrapv3.RuntimeLayer_StaticLayer{StaticLayer: &structpb.Struct{Fields: map[string]*structpb.Value{
			"envoy.restart_features.xds_failover_support": structpb.NewBoolValue(true),
		}}},
	}}}
	return nil
}

// xdsCluster is the cluster of some xDS servers, which Envoy tries in turn. Keepalive pings detect a dead connection.
func (b *builder) xdsCluster(name string, addresses ...string) (*clusterv3.Cluster, error) {
	cluster := &clusterv3.Cluster{
		Name:                 spec.ReservedPrefix + name,
		ClusterDiscoveryType: &clusterv3.Cluster_Type{Type: clusterv3.Cluster_STATIC},
		ConnectTimeout:       durationpb.New(2 * time.Second),
		TypedExtensionProtocolOptions: b.http2Options(&corev3.Http2ProtocolOptions{ConnectionKeepalive: &corev3.KeepaliveSettings{
			Interval: durationpb.New(10 * time.Second), Timeout: durationpb.New(5 * time.Second),
		}}),
	}

	if path, ok := strings.CutPrefix(addresses[0], "unix:"); ok && len(addresses) == 1 {
		cluster.LoadAssignment = staticAssignment(cluster.Name, &corev3.Address{Address: &corev3.Address_Pipe{Pipe: &corev3.Pipe{Path: path}}})
		return cluster, nil
	}

	var members []*corev3.Address
	for _, address := range addresses {
		host, digits, _ := net.SplitHostPort(address)
		port, _ := strconv.ParseUint(digits, 10, 32)
		if host == "" || port == 0 || port > 65535 {
			return nil, fmt.Errorf("the %s address %q is not host:port", name, address)
		}
		members = append(members, socketAddress(host, uint16(port)))

		if net.ParseIP(host) == nil {
			cluster.ClusterDiscoveryType = &clusterv3.Cluster_Type{Type: clusterv3.Cluster_STRICT_DNS}
			cluster.DnsLookupFamily = clusterv3.Cluster_V4_PREFERRED
		}
	}
	cluster.LoadAssignment = staticAssignment(cluster.Name, members...)
	return cluster, nil
}

// grpcService reconnects within a second. Envoy's own back-off grows to 30 s.
func grpcService(cluster *clusterv3.Cluster) *corev3.GrpcService {
	return &corev3.GrpcService{TargetSpecifier: &corev3.GrpcService_EnvoyGrpc_{EnvoyGrpc: &corev3.GrpcService_EnvoyGrpc{
		ClusterName: cluster.GetName(),
		RetryPolicy: &corev3.RetryPolicy{RetryBackOff: &corev3.BackoffStrategy{
			BaseInterval: durationpb.New(250 * time.Millisecond), MaxInterval: durationpb.New(time.Second),
		}},
	}}}
}

func (b *builder) serverTLS(o Bootstrap) *corev3.TransportSocket {
	context := &tlsv3.UpstreamTlsContext{CommonTlsContext: clientTLS("h2")}
	validation := &tlsv3.CertificateValidationContext{TrustedCa: fileSource(cmp.Or(o.CA, systemRoots))}

	for _, address := range o.XDS { // A certificate with any of these names passes.
		host, _, _ := net.SplitHostPort(address)
		name := cmp.Or(o.ServerName, host)
		kind := tlsv3.SubjectAltNameMatcher_IP_ADDRESS
		if net.ParseIP(name) == nil {
			kind = tlsv3.SubjectAltNameMatcher_DNS
			context.Sni = cmp.Or(context.Sni, name)
		}
		matcher := &tlsv3.SubjectAltNameMatcher{SanType: kind, Matcher: matchExact(name)}
		validation.MatchTypedSubjectAltNames = append(validation.MatchTypedSubjectAltNames, matcher)
	}
	context.CommonTlsContext.ValidationContextType = &tlsv3.CommonTlsContext_ValidationContext{ValidationContext: validation}

	if o.Client.Cert != "" {
		context.CommonTlsContext.TlsCertificates = []*tlsv3.TlsCertificate{{
			CertificateChain: fileSource(o.Client.Cert),
			PrivateKey:       fileSource(o.Client.Key),
		}}
	}
	return b.tlsSocket(context)
}
