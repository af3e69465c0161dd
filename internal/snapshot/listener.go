package snapshot

import (
	"fmt"
	"slices"
	"time"

	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/config/accesslog/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	filelogv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/file/v3"
	streamlogv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/stream/v3"
	routerv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	proxyprotocolv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/proxy_protocol/v3"
	inspectorv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/tls_inspector/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"github.com/envoyproxy/go-control-plane/pkg/wellknown"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

// listener depends on nothing but l. Envoy drains the connections of a filter chain that changes,
// so a listener has from the start all that any service could need.
func (b *builder) listener(l spec.Listener) Resource {
	index := slices.IndexFunc(b.config.Listeners, func(other spec.Listener) bool { return other.Name == l.Name })
	field := fmt.Sprintf("listeners[%d].envoy", index)
	chains := b.filterChains(l, field+".http")

	listener := &listenerv3.Listener{Name: l.Name, Address: ipAddress(l.Address), PerConnectionBufferLimitBytes: wrapperspb.UInt32(64 << 10)}
	if l.IsEdge() {
		setEdgeSocket(listener)
	}
	if l.ProxyProtocol { // The header comes before all that other filters read.
		listener.ListenerFilters = append(listener.ListenerFilters, b.listenerFilter(wellknown.ProxyProtocol, &proxyprotocolv3.ProxyProtocol{}))
	}
	b.mergeRaw(listener, l.Envoy.Listener, field+".listener")
	if len(l.TLS) > 0 {
		listener.ListenerFilters = append(listener.ListenerFilters, b.listenerFilter(wellknown.TLSInspector, &inspectorv3.TlsInspector{}))
	}

	// Each chain has its own stamp. A stamp over the whole listener would change
	// when a certificate is added, and Envoy would then drain every chain.
	stamp := b.stamp(listener, &listener.Metadata)
	for _, chain := range chains {
		stamp += " " + b.stamp(chain, &chain.Metadata)
	}

	listener.FilterChains = append(listener.FilterChains, chains...)
	return Resource{Name: l.Name, Stamp: stamp, Uses: []string{l.Routes}, Encoded: b.encode(listener)}
}

func (b *builder) listenerFilter(name string, config message) *listenerv3.ListenerFilter {
	return &listenerv3.ListenerFilter{Name: name, ConfigType: &listenerv3.ListenerFilter_TypedConfig{TypedConfig: b.pack(config)}}
}

// filterChains returns a chain for each certificate, or one plain chain.
func (b *builder) filterChains(l spec.Listener, field string) []*listenerv3.FilterChain {
	filters := append(b.markConnections(l), &listenerv3.Filter{
		Name:       wellknown.HTTPConnectionManager,
		ConfigType: &listenerv3.Filter_TypedConfig{TypedConfig: b.pack(b.connectionManager(l, field))},
	})
	if len(l.TLS) == 0 {
		return []*listenerv3.FilterChain{{Filters: filters}}
	}

	var chains []*listenerv3.FilterChain
	for _, cert := range l.Chains() {
		chain := &listenerv3.FilterChain{
			Filters:          filters,
			FilterChainMatch: &listenerv3.FilterChainMatch{ServerNames: cert.Hosts},
			TransportSocket:  b.downstreamTLS(certificateName(l, cert), l.TLSMinVersion),
		}
		if l.IsEdge() {
			chain.TransportSocketConnectTimeout = durationpb.New(edgeHandshakeTimeout)
		}
		chains = append(chains, chain)
	}
	return chains
}

func (b *builder) connectionManager(l spec.Listener, field string) *hcmv3.HttpConnectionManager {
	rds := &hcmv3.Rds{RouteConfigName: l.Routes, ConfigSource: adsSourceWithoutTimeout()}
	manager := &hcmv3.HttpConnectionManager{
		StatPrefix:            l.Name,
		RouteSpecifier:        &hcmv3.HttpConnectionManager_Rds{Rds: rds},
		UseRemoteAddress:      wrapperspb.Bool(true),
		XffNumTrustedHops:     l.TrustedHops,
		NormalizePath:         wrapperspb.Bool(true), // Or /open/../closed would pass as /open.
		RequestHeadersTimeout: durationpb.New(time.Minute),
		UpgradeConfigs:        []*hcmv3.HttpConnectionManager_UpgradeConfig{{UpgradeType: "websocket"}},
	}
	if l.IsEdge() {
		setEdgeHTTP(manager, l)
	}
	if l.AccessLog != "" {
		manager.AccessLog = []*accesslogv3.AccessLog{b.accessLog(l.AccessLog)}
	}
	b.mergeRaw(manager, l.Envoy.HTTP, field)

	// The user's filters come first, since the router must be last.
	b.addPolicies(manager, l)
	manager.HttpFilters = append(manager.HttpFilters,
		b.grpcStatsFilter(l),
		b.probeHTTPFilter(l),
		b.httpFilter(wellknown.Router, &routerv3.Router{}))
	return manager
}

func (b *builder) httpFilter(name string, config message) *hcmv3.HttpFilter {
	return &hcmv3.HttpFilter{Name: name, ConfigType: &hcmv3.HttpFilter_TypedConfig{TypedConfig: b.pack(config)}}
}

// accessLogFields is fixed text. Names reach the log as values that Envoy
// fills in, so a % in one is never read as a format.
var accessLogFields = map[string]string{
	"time":        "%START_TIME%",
	"client":      "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%",
	"request_id":  "%REQ(X-REQUEST-ID)%",
	"protocol":    "%PROTOCOL%",
	"method":      "%REQ(:METHOD)%",
	"host":        "%REQ(:AUTHORITY)%",
	"path":        "%REQ(X-ENVOY-ORIGINAL-PATH?:PATH)%",
	"user_agent":  "%REQ(USER-AGENT)%",
	"status":      "%RESPONSE_CODE%",
	"flags":       "%RESPONSE_FLAGS%",
	"details":     "%RESPONSE_CODE_DETAILS%",
	"bytes_in":    "%BYTES_RECEIVED%",
	"bytes_out":   "%BYTES_SENT%",
	"duration_ms": "%DURATION%",
	"service":     "%ROUTE_NAME%",
	"cluster":     "%UPSTREAM_CLUSTER%",
	"instance":    "%UPSTREAM_HOST%",
}

func (b *builder) accessLog(target string) *accesslogv3.AccessLog {
	fields := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	for key, format := range accessLogFields {
		fields.Fields[key] = structpb.NewStringValue(format)
	}
	format := &corev3.SubstitutionFormatString{Format: &corev3.SubstitutionFormatString_JsonFormat{JsonFormat: fields}}

	var logger message
	switch target {
	case "stdout":
		logger = &streamlogv3.StdoutAccessLog{AccessLogFormat: &streamlogv3.StdoutAccessLog_LogFormat{LogFormat: format}}
	case "stderr":
		logger = &streamlogv3.StderrAccessLog{AccessLogFormat: &streamlogv3.StderrAccessLog_LogFormat{LogFormat: format}}
	default:
		logger = &filelogv3.FileAccessLog{Path: target, AccessLogFormat: &filelogv3.FileAccessLog_LogFormat{LogFormat: format}}
	}
	return &accesslogv3.AccessLog{Name: "access_log", ConfigType: &accesslogv3.AccessLog_TypedConfig{TypedConfig: b.pack(logger)}}
}
