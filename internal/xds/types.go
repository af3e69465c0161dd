package xds

import (
	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"google.golang.org/protobuf/proto"

	"example.com/controlplane/internal/snapshot"
)

// resourceType is one xDS type that is served.
type resourceType struct {
	name  snapshot.Type
	url   string
	blank proto.Message // An empty resource of the type.
}

// The indexes of resourceTypes. A stream is sent the types in this order.
const (
	cds = iota
	eds
	lds
	rds
	sds
)

var resourceTypes = [...]resourceType{
	cds: {snapshot.CDS, resource.ClusterType, &clusterv3.Cluster{}},
	eds: {snapshot.EDS, resource.EndpointType, &endpointv3.ClusterLoadAssignment{}},
	lds: {snapshot.LDS, resource.ListenerType, &listenerv3.Listener{}},
	rds: {snapshot.RDS, resource.RouteType, &routev3.RouteConfiguration{}},
	sds: {snapshot.SDS, resource.SecretType, &tlsv3.Secret{}},
}
