package snapshot

import (
	"fmt"
	"path"
	"strings"

	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/config/accesslog/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	celfilterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/filters/cel/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"example.com/controlplane/internal/spec"
)

// errorPageKey is a key in metadata. Under it a route names its page and the page's type, and a virtual host holds the pages by name.
const errorPageKey = "controlplane.error_page"

// The types of an error page.
const (
	htmlPage = "text/html; charset=utf-8"
	jsonPage = "application/json"
)

// The listener has mappers for Envoy's own replies, which look the page up in the routes. Unlike the filter custom_response,
// a mapper never sees a backend's reply, and keeps the details that probes and the access log read.
func errorPagePolicy() policy {
	return policy{
		used:    func(rule *spec.Rule) bool { return rule.ErrorPage != nil && rule.ReachesBackend() },
		mappers: errorPageMappers,
		apply:   applyErrorPage,
	}
}

func errorPageMappers(b *builder) []*hcmv3.ResponseMapper {
	const (
		ofRoute = "xds.route_metadata.filter_metadata['" + errorPageKey + "']"
		page    = "%CEL(xds.virtual_host_metadata.filter_metadata['" + errorPageKey + "'][" + ofRoute + ".page])%"
		// gRPC would carry the page in a header.
		isGRPC = "'content-type' in request.headers && request.headers['content-type'].startsWith('application/grpc')"
	)

	var mappers []*hcmv3.ResponseMapper
	for _, contentType := range []string{htmlPage, jsonPage} {
		condition := fmt.Sprintf("response.code >= 502 && response.code <= 504 && %s.content_type == '%s' && !(%s)", ofRoute, contentType, isGRPC)
		filter := &accesslogv3.ExtensionFilter{
			Name:       "envoy.access_loggers.extension_filters.cel",
			ConfigType: &accesslogv3.ExtensionFilter_TypedConfig{TypedConfig: b.pack(&celfilterv3.ExpressionFilter{Expression: condition})},
		}
		format := &corev3.DataSource{Specifier: &corev3.DataSource_InlineString{InlineString: page}}
		mappers = append(mappers, &hcmv3.ResponseMapper{
			Filter: &accesslogv3.AccessLogFilter{FilterSpecifier: &accesslogv3.AccessLogFilter_ExtensionFilter{ExtensionFilter: filter}},
			BodyFormatOverride: &corev3.SubstitutionFormatString{
				Format:      &corev3.SubstitutionFormatString_TextFormatSource{TextFormatSource: format},
				ContentType: contentType,
			},
		})
	}
	return mappers
}

// applyErrorPage leaves Envoy's own text in place if the file is missing.
func applyErrorPage(b *builder, route *ruleRoute) {
	name := *route.rule.ErrorPage
	if _, found := b.file(spec.ErrorPageFile, name); !found {
		return
	}
	contentType := htmlPage
	if strings.EqualFold(path.Ext(name), ".json") {
		contentType = jsonPage
	}
	setPageMetadata(&route.Metadata, "page", name)
	setPageMetadata(&route.Metadata, "content_type", contentType)
}

// addErrorPages gives a virtual host one copy of each page that its routes name.
func (b *builder) addErrorPages(host *routev3.VirtualHost) {
	added := map[string]bool{}
	for _, route := range host.GetRoutes() {
		name := route.GetMetadata().GetFilterMetadata()[errorPageKey].GetFields()["page"].GetStringValue()
		if name == "" || added[name] {
			continue
		}
		if content, found := b.errorPage(name); found {
			added[name] = true
			setPageMetadata(&host.Metadata, name, content)
		}
	}
}

func setPageMetadata(metadata **corev3.Metadata, key, value string) {
	if *metadata == nil {
		*metadata = &corev3.Metadata{}
	}
	if (*metadata).FilterMetadata == nil {
		(*metadata).FilterMetadata = map[string]*structpb.Struct{}
	}
	namespaces := (*metadata).FilterMetadata
	if namespaces[errorPageKey] == nil {
		namespaces[errorPageKey] = &structpb.Struct{Fields: map[string]*structpb.Value{}}
	}
	namespaces[errorPageKey].Fields[key] = structpb.NewStringValue(value)
}
