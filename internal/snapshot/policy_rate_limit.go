package snapshot

import (
	"math"
	"strings"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	descriptorv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	limitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/local_ratelimit/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	metadatav3 "github.com/envoyproxy/go-control-plane/envoy/type/metadata/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/controlplane/internal/spec"
)

const rateLimitFilter = "controlplane.rate_limit"

// maxLimitedClients is how many clients a proxy remembers for each limit. It forgets the one that was quiet for longest.
const maxLimitedClients = 10_000

// The keys of the descriptors by which Envoy finds a bucket. Envoy itself chooses the last two.
const (
	limitKey    = "limit"
	clientIPKey = "remote_address"
	noHeaderKey = "header_match"
)

// rateLimitPolicy keeps the buckets in the route table. In a route, they would be that route's alone,
// and a client would get its limit once for each host name, match, preview and sticky route.
func rateLimitPolicy() policy {
	return policy{
		used: func(rule *spec.Rule) bool { return rule.RateLimit != nil },
		filters: func(b *builder) []*hcmv3.HttpFilter {
			return []*hcmv3.HttpFilter{b.httpFilter(rateLimitFilter, &limitv3.LocalRateLimit{StatPrefix: "rate_limit"})}
		},
		shared: func(l spec.Listener, rules []*spec.Rule) (string, message) {
			return rateLimitFilter, rateLimits(l, rules)
		},
		apply: func(b *builder, route *ruleRoute) {
			if !route.forProbe {
				b.useSharedFilter(route, rateLimitFilter, map[string]*structpb.Value{limitKey: structpb.NewStringValue(route.rule.RateLimitOwner())})
			}
		},
	}
}

// rateLimits returns the filter's config for all the limited rules of a listener.
func rateLimits(l spec.Listener, rules []*spec.Rule) *limitv3.LocalRateLimit {
	limits := map[string]*spec.RateLimit{}
	headers := map[string]bool{}
	for _, rule := range rules {
		limits[rule.RateLimitOwner()] = rule.RateLimit
		headers[rule.RateLimit.Header] = true
	}

	always := &corev3.RuntimeFractionalPercent{DefaultValue: &typev3.FractionalPercent{Numerator: 100}}
	config := &limitv3.LocalRateLimit{
		StatPrefix:     "http." + l.Name, // Beside the listener's other stats, which every bootstrap keeps.
		FilterEnabled:  always,
		FilterEnforced: always,
		// Envoy requires a bucket for all clients together. No request draws on it.
		TokenBucket:                     tokenBucket(math.MaxInt32, math.MaxInt32, time.Second),
		AlwaysConsumeDefaultTokenBucket: wrapperspb.Bool(false),
		MaxDynamicDescriptors:           wrapperspb.UInt32(maxLimitedClients),
		RateLimitedAsResourceExhausted:  true,
		EnableRetryAfterHeader:          true,
	}
	for _, header := range spec.Names(headers) {
		config.RateLimits = append(config.RateLimits, describeClient(header)...)
	}
	for _, owner := range spec.Names(limits) {
		config.Descriptors = append(config.Descriptors, clientBuckets(owner, limits[owner])...)
	}
	return config
}

// describeClient tells Envoy how to describe a request: by its route's limit, and by a header or else by its IP.
func describeClient(header string) []*routev3.RateLimit {
	limit := &routev3.RateLimit_Action{ActionSpecifier: &routev3.RateLimit_Action_Metadata{Metadata: &routev3.RateLimit_Action_MetaData{
		DescriptorKey: limitKey,
		Source:        routev3.RateLimit_Action_MetaData_ROUTE_ENTRY,
		MetadataKey: &metadatav3.MetadataKey{Key: rateLimitFilter, Path: []*metadatav3.MetadataKey_PathSegment{
			{Segment: &metadatav3.MetadataKey_PathSegment_Key{Key: limitKey}},
		}},
	}}}
	clientIP := &routev3.RateLimit_Action{ActionSpecifier: &routev3.RateLimit_Action_RemoteAddress_{
		RemoteAddress: &routev3.RateLimit_Action_RemoteAddress{},
	}}
	if header == "" {
		return []*routev3.RateLimit{{Actions: []*routev3.RateLimit_Action{limit, clientIP}}}
	}

	value := &routev3.RateLimit_Action{ActionSpecifier: &routev3.RateLimit_Action_RequestHeaders_{
		RequestHeaders: &routev3.RateLimit_Action_RequestHeaders{HeaderName: header, DescriptorKey: headerKey(header)},
	}}
	noValue := &routev3.RateLimit_Action{ActionSpecifier: &routev3.RateLimit_Action_HeaderValueMatch_{
		HeaderValueMatch: &routev3.RateLimit_Action_HeaderValueMatch{
			DescriptorValue: headerKey(header),
			ExpectMatch:     wrapperspb.Bool(false),
			Headers:         []*routev3.HeaderMatcher{{Name: header, HeaderMatchSpecifier: &routev3.HeaderMatcher_PresentMatch{PresentMatch: true}}},
		},
	}}
	return []*routev3.RateLimit{
		{Actions: []*routev3.RateLimit_Action{limit, value}},
		{Actions: []*routev3.RateLimit_Action{limit, noValue, clientIP}},
	}
}

// headerKey holds no %, which Envoy may read as a format.
func headerKey(header string) string { return "header:" + strings.ReplaceAll(header, "%", ":") }

// clientBuckets returns the descriptors of one limit. For an entry with no value, Envoy keeps a bucket for each value that it meets.
func clientBuckets(owner string, limit *spec.RateLimit) []*descriptorv3.LocalRateLimitDescriptor {
	type entry = descriptorv3.RateLimitDescriptor_Entry
	buckets := func(client ...*entry) *descriptorv3.LocalRateLimitDescriptor {
		return &descriptorv3.LocalRateLimitDescriptor{
			Entries:     append([]*entry{{Key: limitKey, Value: owner}}, client...),
			TokenBucket: tokenBucket(limit.Burst, limit.Requests, time.Duration(limit.Per)),
		}
	}
	if limit.Header == "" {
		return []*descriptorv3.LocalRateLimitDescriptor{buckets(&entry{Key: clientIPKey})}
	}
	return []*descriptorv3.LocalRateLimitDescriptor{
		buckets(&entry{Key: headerKey(limit.Header)}),
		buckets(&entry{Key: noHeaderKey, Value: headerKey(limit.Header)}, &entry{Key: clientIPKey}),
	}
}

func tokenBucket(size, tokens uint32, per time.Duration) *typev3.TokenBucket {
	return &typev3.TokenBucket{MaxTokens: size, TokensPerFill: wrapperspb.UInt32(tokens), FillInterval: durationpb.New(per)}
}
