package snapshot

import (
	"regexp"
	"strings"

	"example.com/controlplane/internal/spec"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// matchRequest returns Envoy's form of a match.
func matchRequest(m spec.Match) *routev3.RouteMatch {
	match := matchPath(m.Prefix)
	switch {
	case m.Path != "":
		match.PathSpecifier = &routev3.RouteMatch_Path{Path: m.Path}
	case m.Regex != "":
		match.PathSpecifier = &routev3.RouteMatch_SafeRegex{SafeRegex: regex(m.Regex)}
	}

	if len(m.Methods) > 0 {
		match.Headers = append(match.Headers, matchHeader(":method", matchAny(m.Methods)))
	}
	for _, name := range spec.Names(m.Headers) {
		match.Headers = append(match.Headers, matchHeader(name, matchExact(m.Headers[name])))
	}
	for _, name := range spec.Names(m.Query) {
		value := &routev3.QueryParameterMatcher_StringMatch{StringMatch: matchExact(m.Query[name])}
		match.QueryParameters = append(match.QueryParameters, &routev3.QueryParameterMatcher{Name: name, QueryParameterMatchSpecifier: value})
	}
	return match
}

// matchPath takes whole segments: /api matches /api and /api/v1, not /apiary.
func matchPath(prefix string) *routev3.RouteMatch {
	if strings.HasSuffix(prefix, "/") {
		return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Prefix{Prefix: prefix}}
	}
	return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_PathSeparatedPrefix{PathSeparatedPrefix: prefix}}
}

func matchPreview(preview spec.Preview) *routev3.HeaderMatcher {
	if preview.Value == "" {
		return matchPresent(preview.Header)
	}
	return matchHeader(preview.Header, matchExact(preview.Value))
}

func matchPresent(name string) *routev3.HeaderMatcher {
	return &routev3.HeaderMatcher{Name: name, HeaderMatchSpecifier: &routev3.HeaderMatcher_PresentMatch{PresentMatch: true}}
}

func matchHeader(name string, value *matcherv3.StringMatcher) *routev3.HeaderMatcher {
	return &routev3.HeaderMatcher{Name: name, HeaderMatchSpecifier: &routev3.HeaderMatcher_StringMatch{StringMatch: value}}
}

func matchExact(text string) *matcherv3.StringMatcher {
	return &matcherv3.StringMatcher{MatchPattern: &matcherv3.StringMatcher_Exact{Exact: text}}
}

func matchPrefix(text string) *matcherv3.StringMatcher {
	return &matcherv3.StringMatcher{MatchPattern: &matcherv3.StringMatcher_Prefix{Prefix: text}}
}

func matchContains(text string) *matcherv3.StringMatcher {
	return &matcherv3.StringMatcher{MatchPattern: &matcherv3.StringMatcher_Contains{Contains: text}}
}

// matchAny matches each of the texts exactly.
func matchAny(texts []string) *matcherv3.StringMatcher {
	if len(texts) == 1 {
		return matchExact(texts[0])
	}
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = regexp.QuoteMeta(text)
	}
	return &matcherv3.StringMatcher{MatchPattern: &matcherv3.StringMatcher_SafeRegex{SafeRegex: regex(strings.Join(quoted, "|"))}}
}

// defaultRegexLimit is the size of program above which Envoy rejects an expression.
const defaultRegexLimit = 100

// regex returns Envoy's form of an expression. One that may pass Envoy's limit gets a limit of its own.
// That field is deprecated, but the only other way is a setting in each proxy's bootstrap.
func regex(expression string) *matcherv3.RegexMatcher {
	matcher := &matcherv3.RegexMatcher{Regex: expression}
	if size := spec.RegexSize(expression); size > defaultRegexLimit*9/10 {
		limit := wrapperspb.UInt32(uint32(10 * size))
		matcher.EngineType = &matcherv3.RegexMatcher_GoogleRe2{
			GoogleRe2: &matcherv3.RegexMatcher_GoogleRE2{MaxProgramSize: limit},
		}
	}
	return matcher
}
