package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	rulesv3 "github.com/envoyproxy/go-control-plane/envoy/config/common/mutation_rules/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	mutationv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/header_mutation/v3"
	codecv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/upstream_codec/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	upstreamv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"example.com/controlplane/internal/spec"
)

const (
	// copyToHeader names the cluster that gets a request's copy. It is empty if the request is not copied.
	copyToHeader = "x-controlplane-copy-to"
	// forwardedForHeader carries a copy's x-forwarded-for from its route to its cluster.
	forwardedForHeader = "x-controlplane-forwarded-for"

	// minCopyTime is how long a copy may last on a route with no timeout. No client is there to hang up on an endless reply.
	minCopyTime = time.Minute
)

// copyHeaders are those that only a copy may have. Every route table removes them, also while nothing is copied,
// since a backend may trust them at any time.
var copyHeaders = []string{spec.ShadowHeader, forwardedForHeader}

// mirroredRoute returns the users' route, which also sends copies to a backend.
//
// Envoy stops reading a body while its copy is backed up, and no match can see whether a body is coming: the header
// transfer-encoding is gone by then. %REQUEST_DURATION% can, because it is empty until the request is complete.
// So a filter notes that in a header, and the route turns the header into the choice of the copy's cluster.
func (r ruleRoutes) mirroredRoute(weights spec.Weights, backend string) *routev3.Route {
	route := r.newRoute(false, weights, nil)
	action := route.GetRoute()
	if action == nil { // Raw fields have replaced it.
		return route.Route
	}

	route.configureFilter(probeFilter, r.pack(&mutationv3.HeaderMutationPerRoute{Mutations: &mutationv3.Mutations{
		RequestMutations: []*rulesv3.HeaderMutation{mutateSet(copyToHeader, "[%REQUEST_DURATION%]")},
	}}))
	choice := setHeader(copyToHeader, chooseCopy(r.service(), r.service().Backends[backend].Cluster))
	choice.KeepEmptyValue = true // Or a client's own value would stay.
	route.RequestHeadersToAdd = append(route.RequestHeadersToAdd, choice)

	hangAfter := time.Duration(r.State.Traffic[r.rule.Service].Split.Mirror.HangAfter)
	mutations := []*rulesv3.HeaderMutation{
		mutateRemove(copyToHeader),
		mutateSet(spec.ShadowHeader, "true"),
		mutateSet(forwardedForHeader, "%REQ(x-forwarded-for)%"),
		mutateSet("x-envoy-upstream-rq-per-try-timeout-ms", inMillis(hangAfter)), // It ends at the response headers.
	}
	if action.GetTimeout().AsDuration() == 0 {
		mutations = append(mutations, mutateSet("x-envoy-upstream-rq-timeout-ms", inMillis(max(minCopyTime, 2*hangAfter))))
	}

	action.RequestMirrorPolicies = append(action.RequestMirrorPolicies, &routev3.RouteAction_RequestMirrorPolicy{
		ClusterHeader:                 copyToHeader,
		DisableShadowHostSuffixAppend: true,
		RequestHeadersMutations:       mutations,
	})
	return route.Route
}

// chooseCopy returns Envoy's format string for the cluster of a request's copy. It follows [spec.Service.WhyNotCopied].
func chooseCopy(service spec.Service, cluster string) string {
	has := func(name string) string { return fmt.Sprintf("'%s' in request.headers", name) }
	value := func(name string) string { return fmt.Sprintf("request.headers['%s']", name) }

	isSmall := fmt.Sprintf("int(%s) <= %d", value("content-length"), service.MaxCopiedBody())
	isComplete := fmt.Sprintf("!(%s && %s == '[]')", has(copyToHeader), value(copyToHeader))
	conditions := []string{
		fmt.Sprintf("request.method in ['%s']", strings.Join(service.CopiedMethods(), "', '")),
		fmt.Sprintf("!(%s)", has("upgrade")),
		fmt.Sprintf("!(%s && %s.contains('%s'))", has("accept"), value("accept"), spec.EventStreamType),
		fmt.Sprintf("!(%s && %s.startsWith('%s'))", has("content-type"), value("content-type"), spec.GRPCTypePrefix),
		fmt.Sprintf("(%s ? %s : %s)", has("content-length"), isSmall, isComplete),
	}
	return fmt.Sprintf("%%CEL(%s ? '%s' : '')%%", strings.Join(conditions, " && "), cluster)
}

// restoreCopies makes a cluster undo what Envoy does to a copy after its route: Envoy marks the copy as internal, and adds
// its own address to x-forwarded-for. A backend would then take an outsider's request for an insider's.
//
// A proxy uses new routes while a changed cluster still warms, so only a filter that is there beforehand meets every copy.
// Its name changes all the same, so that the shadow has a cluster of its own, and leaves no full circuit breaker to the first users.
func (b *builder) restoreCopies(cluster *clusterv3.Cluster, getsCopies bool) {
	options := protocolOptionsOf(cluster)
	if options == nil {
		return
	}

	if len(options.HttpFilters) == 0 {
		options.HttpFilters = []*hcmv3.HttpFilter{b.httpFilter("envoy.filters.http.upstream_codec", &codecv3.UpstreamCodec{})}
	}
	restore := &mutationv3.HeaderMutation{Mutations: &mutationv3.Mutations{RequestMutations: []*rulesv3.HeaderMutation{
		mutateRemove("x-envoy-internal"),
		mutateSet("x-forwarded-for", "%REQ("+forwardedForHeader+")%"), // Other requests lack it, and Envoy sets no empty value.
		mutateRemove(forwardedForHeader),
	}}}
	name := "controlplane.no_shadow"
	if getsCopies {
		name = "controlplane.shadow"
	}
	options.HttpFilters = slices.Insert(options.HttpFilters, 0, b.httpFilter(name, restore))

	if cluster.TypedExtensionProtocolOptions == nil {
		cluster.TypedExtensionProtocolOptions = map[string]*anypb.Any{}
	}
	cluster.TypedExtensionProtocolOptions[string(proto.MessageName(options))] = b.pack(options)
}

// protocolOptionsOf returns the options that a cluster has, in the form that can hold filters. It returns nil if raw fields hide them.
//
//nolint:staticcheck // Raw fields can set the deprecated ones, which Envoy ignores once there are typed options.
func protocolOptionsOf(cluster *clusterv3.Cluster) *upstreamv3.HttpProtocolOptions {
	options := &upstreamv3.HttpProtocolOptions{}
	if packed := cluster.GetTypedExtensionProtocolOptions()[string(proto.MessageName(options))]; packed != nil {
		if packed.UnmarshalTo(options) != nil {
			return nil
		}
		return options
	}

	options.CommonHttpProtocolOptions = cluster.GetCommonHttpProtocolOptions()
	options.UpstreamHttpProtocolOptions = cluster.GetUpstreamHttpProtocolOptions()
	if cluster.GetProtocolSelection() == clusterv3.Cluster_USE_DOWNSTREAM_PROTOCOL {
		return nil
	}

	explicit := &upstreamv3.HttpProtocolOptions_ExplicitHttpConfig{
		ProtocolConfig: &upstreamv3.HttpProtocolOptions_ExplicitHttpConfig_HttpProtocolOptions{
			HttpProtocolOptions: cmp.Or(cluster.GetHttpProtocolOptions(), &corev3.Http1ProtocolOptions{}),
		},
	}
	if http2 := cluster.GetHttp2ProtocolOptions(); http2 != nil {
		explicit.ProtocolConfig = &upstreamv3.HttpProtocolOptions_ExplicitHttpConfig_Http2ProtocolOptions{Http2ProtocolOptions: http2}
	}
	options.UpstreamProtocolOptions = &upstreamv3.HttpProtocolOptions_ExplicitHttpConfig_{ExplicitHttpConfig: explicit}
	return options
}

func mutateSet(name, format string) *rulesv3.HeaderMutation {
	return &rulesv3.HeaderMutation{Action: &rulesv3.HeaderMutation_Append{Append: setHeader(name, format)}}
}

func mutateRemove(name string) *rulesv3.HeaderMutation {
	return &rulesv3.HeaderMutation{Action: &rulesv3.HeaderMutation_Remove{Remove: name}}
}

func inMillis(d time.Duration) string { return strconv.FormatInt(max(1, d.Milliseconds()), 10) }
