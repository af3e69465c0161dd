package snapshot

import (
	"net/http"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	brotliv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/compression/brotli/compressor/v3"
	gzipv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/compression/gzip/compressor/v3"
	zstdv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/compression/zstd/compressor/v3"
	compressorv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/compressor/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

const (
	brotliFilter = "controlplane.brotli"
	zstdFilter   = "controlplane.zstd"
	gzipFilter   = "controlplane.gzip"

	minCompressedLength = 256
)

// compressedTypes has no event stream and no gRPC. It is part of each edge listener, so a change to it drains them all.
// An Envoy that does not know the field for it uses its own list of the common text types.
func compressedTypes() []*matcherv3.StringMatcher {
	var types []*matcherv3.StringMatcher
	for _, name := range []string{
		"application/javascript", "application/json", "application/wasm", "application/x-javascript", "application/xml", "application/yaml",
		"font/otf", "font/ttf", "image/vnd.microsoft.icon", "image/x-icon",
		"text/calendar", "text/css", "text/csv", "text/html", "text/javascript", "text/markdown", "text/plain", "text/xml",
	} {
		types = append(types, matchExact(name))
	}
	for _, name := range []string{"activity", "geo", "graphql-response", "hal", "jrd", "ld", "manifest", "problem", "vnd.api"} {
		types = append(types, matchExact("application/"+name+"+json")) // Not every +json, since gRPC has one too.
	}
	return append(types, &matcherv3.StringMatcher{MatchPattern: &matcherv3.StringMatcher_Suffix{Suffix: "+xml"}})
}

func compressPolicy() policy {
	return policy{used: func(rule *spec.Rule) bool { return rule.Compress != nil }, filters: compressFilters, apply: applyCompress}
}

func compressFilters(b *builder) []*hcmv3.HttpFilter {
	compressor := func(name string, library message) *hcmv3.HttpFilter {
		return b.httpFilter(name, &compressorv3.Compressor{
			CompressorLibrary: &corev3.TypedExtensionConfig{Name: name, TypedConfig: b.pack(library)},
			ChooseFirst:       name == brotliFilter, // Browsers name gzip first, and like them all the same.
			ResponseDirectionConfig: &compressorv3.Compressor_ResponseDirectionConfig{
				CommonConfig: &compressorv3.Compressor_CommonDirectionConfig{
					MinContentLength:   wrapperspb.UInt32(minCompressedLength),
					ContentTypeMatcher: compressedTypes(),
				},
				UncompressibleResponseCodes: []uint32{http.StatusPartialContent}, // A range counts the bytes before compression.
				WeakenEtagOnCompress:        true,                                // An Envoy that lacks this field drops a strong ETag.
			},
		})
	}
	return []*hcmv3.HttpFilter{
		compressor(brotliFilter, &brotliv3.Brotli{}),
		compressor(zstdFilter, &zstdv3.Zstd{}),
		compressor(gzipFilter, &gzipv3.Gzip{WindowBits: wrapperspb.UInt32(15)}),
	}
}

func applyCompress(b *builder, route *ruleRoute) {
	on := b.pack(&compressorv3.CompressorPerRoute{Override: &compressorv3.CompressorPerRoute_Overrides{
		Overrides: &compressorv3.CompressorOverrides{ResponseDirectionConfig: &compressorv3.ResponseDirectionOverrides{}},
	}})
	for _, filter := range []string{brotliFilter, zstdFilter, gzipFilter} {
		route.configureFilter(filter, on)
	}
}
