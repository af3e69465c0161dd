package snapshot

import (
	"fmt"

	rulesv3 "github.com/envoyproxy/go-control-plane/envoy/config/common/mutation_rules/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	mutationv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/header_mutation/v3"
	"google.golang.org/protobuf/types/known/anypb"

	"example.com/controlplane/internal/spec"
)

// probeFilter is in every listener, with no config. The route table configures
// the filter, so that the token is no part of a listener's bytes.
const probeFilter = "controlplane.probe"

// addProbeHeaders makes Envoy name itself and the cluster that it chose, in the reply to a request that carries the probe token.
// Probes take the same routes as users. They also get a timeout,
// because only a reply can name the proxy, and a backend that hangs sends no reply.
func (b *builder) addProbeHeaders(table *routev3.RouteConfiguration) {
	table.ResponseHeadersToAdd = []*corev3.HeaderValueOption{
		b.probeOnlyHeader(spec.NodeHeader, "xds.node.id"),
		b.probeOnlyHeader(spec.ClusterHeader, "xds.cluster_name"),
		b.probeOnlyHeader(spec.DetailsHeader, "response.code_details"),
	}

	timeout := b.probeOnlyHeader("x-envoy-upstream-rq-timeout-ms", fmt.Sprintf("'%d'", spec.ProbeTimeout.Milliseconds()))
	setTimeout := &rulesv3.HeaderMutation{Action: &rulesv3.HeaderMutation_Append{Append: timeout}}
	table.TypedPerFilterConfig = map[string]*anypb.Any{probeFilter: b.pack(&mutationv3.HeaderMutationPerRoute{
		Mutations: &mutationv3.Mutations{RequestMutations: []*rulesv3.HeaderMutation{setTimeout}},
	})}
}

// probeOnlyHeader sets a header to a CEL expression. For other requests its value is
// empty, and Envoy adds no empty header.
func (b *builder) probeOnlyHeader(name, expression string) *corev3.HeaderValueOption {
	isProbe := fmt.Sprintf("'%[1]s' in request.headers && request.headers['%[1]s'] == '%[2]s'", spec.ProbeHeader, b.ProbeToken)
	return &corev3.HeaderValueOption{
		AppendAction: corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
		Header:       &corev3.HeaderValue{Key: name, Value: fmt.Sprintf("%%CEL(%s ? %s : '')%%", isProbe, expression)},
	}
}
