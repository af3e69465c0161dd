package controltest

import (
	"context"
	"errors"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"

	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

// MaintenancePage returns the digest of the page that the proxy's first route table has for a service, or "".
func (p *Proxy) MaintenancePage(service string) string {
	routes := p.Holds()[snapshot.RDS]
	var table routev3.RouteConfiguration
	if routes == nil || len(routes.Items) == 0 || proto.Unmarshal(routes.Items[0].Encoded, &table) != nil {
		return ""
	}
	for _, host := range table.GetVirtualHosts() {
		for _, route := range host.GetRoutes() {
			for _, option := range route.GetResponseHeadersToAdd() {
				if route.GetName() == service && option.GetHeader().GetKey() == spec.MaintenanceHeader {
					return option.GetHeader().GetValue()
				}
			}
		}
	}
	return ""
}

// ExpectPage passes if the proxy has that page.
func (n *Network) ExpectPage(_ context.Context, probe verify.Probe, digest string) error {
	p, err := n.dial(probe.Origin, false)
	if err == nil && p.MaintenancePage(probe.AsUserOf) != digest {
		return errors.New("got a 200 that is not the maintenance page")
	}
	return err
}
