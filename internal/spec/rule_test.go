package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
)

const routedHead = "edition: 2\nlisteners: [{name: main, address: ':80'}]\nservices:\n"

func routedService(name, keys string) string {
	return fmt.Sprintf("  %s: {backends: {main: {static: ['10.0.0.1:80']}}, %s}\n", name, keys)
}

func TestRulesComeInGatewayAPIsOrder(t *testing.T) {
	config, err := spec.Parse("", []byte(routedHead+
		routedService("b", `match: [{prefix: /x, query: {b: "1"}}, {prefix: /}], routes: [
   {match: {prefix: /x/, query: {p: "1", q: "1"}}}, {match: {prefix: /x, headers: {A: "1"}}}, {match: {prefix: /x, methods: post}},
   {match: {prefix: /x/y}}, {match: {regex: '/r.+'}}, {match: {regex: '/q.+'}}, {match: {path: /x}},
   {match: {prefix: /x, headers: {b: "1", c: "1"}}}]`)+
		routedService("a", `match: {prefix: /x, query: {z: "1"}}`)))
	require.NoError(t, err)

	var order []string
	for _, rule := range config.RuleTable(config.Listeners[0])["*"].Rules {
		order = append(order, rule.Service+": "+rule.Match.String())
	}
	assert.Equal(t, []string{
		"b: the path /x",
		"b: the regex /r.+",
		"b: the regex /q.+",
		"b: the prefix /x/y",
		"b: the prefix /x by POST",
		"b: the prefix /x with the header b, c",
		"b: the prefix /x with the header a",
		"b: the prefix /x with the parameter p, q",
		"a: the prefix /x with the parameter z",
		"b: the prefix /x with the parameter b",
		"b: the prefix /",
	}, order)
}

func TestARouteInheritsEachKeyThatItDoesNotSet(t *testing.T) {
	config, err := spec.Parse("", []byte(routedHead+routedService("a", `timeout: 5s, retries: 2, compress: true, cors: {origins: ['*']}, routes: [
   {match: {path: /same}}, {match: {path: /other}, timeout: 0s, retries: 0, compress: false, cors: false}]`)))
	require.NoError(t, err)

	rules := config.Rules("a")
	summary := func(r *spec.Rule) string { return fmt.Sprint(r.Timeout, r.Retries, r.Compress != nil, r.CORS != nil) }
	assert.Equal(t, "5s 2 true true", summary(rules[0]))
	assert.Equal(t, "0s 0 false false", summary(rules[1]))

	exported, err := spec.YAML(config)
	require.NoError(t, err)
	again, err := spec.Parse("", exported)
	require.NoError(t, err)
	assert.EqualExportedValues(t, config, again, "an export keeps what is switched off")
}

func TestBadRoutesAreReportedAllAtOnce_WithPositions(t *testing.T) {
	faults := []struct{ route, message string }{
		{`{timeout: 1s}`, "match: is required"},
		{`{match: {methods: [GET]}}`, "needs one of path, prefix and regex"},
		{`{match: {path: /a, prefix: /a}}`, "needs one of path, prefix and regex"},
		{`{match: {prefix: api}}`, "must start with /"},
		{`{match: {path: /a/../b}}`, "can never match, since paths are normalised first; write /b"},
		{`{match: {regex: '/(a'}}`, "is not a regular expression of RE2: missing closing )"},
		{`{match: {regex: '/\Qa'}}`, `has a \Q with no \E`},
		{`{match: {regex: '/(?!a)'}}`, "is not a regular expression of RE2"},
		{`{match: {regex: '\.php$'}}`, "it must match the whole path"},
		{`{match: {regex: '/a\?b=1'}}`, "use the key query"},
		{`{match: {regex: '/\pL{1,500}'}}`, "and the limit is 10000"},
		{`{match: {regex: '/` + strings.Repeat("a", 1000) + `'}}`, "limit of 1000 bytes"},
		{`{match: {prefix: /, methods: ["GET POST"]}}`, "is not a method"},
		{`{match: {prefix: /, headers: {"a b": c}}}`, "is not a header's name"},
		{`{match: {prefix: /, headers: {Host: c}}}`, "use the service's hosts"},
		{`{match: {prefix: /, headers: {a: "b\nc"}}}`, "line break"},
		{`{match: {prefix: /, query: {a: "b c"}}}`, "must be written as in a URL"},
		{`{match: {prefix: /}, retries: 11}`, "must be at most 10"},
		{`{match: {prefix: /}, redirect: {host: a.test}, respond: {body: hi}}`, "cannot go with redirect"},
	}
	text := routedHead + "  a:\n    backends: {main: {static: ['10.0.0.1:80']}}\n    routes:\n"
	firstLine := strings.Count(text, "\n") + 1
	for _, fault := range faults {
		text += "      - " + fault.route + "\n"
	}

	_, err := spec.Parse("f", []byte(text))
	var problems spec.Problems
	require.ErrorAs(t, err, &problems)
	require.Len(t, problems, len(faults), err)
	for i, fault := range faults {
		assert.Equal(t, firstLine+i, problems[i].Line)
		assert.Contains(t, problems[i].String(), fault.message)
	}
}

func TestRulesThatCannotWorkTogetherAreRefused(t *testing.T) {
	for message, services := range map[string]string{
		"routes[1]: the prefix /a by GET can never match: the prefix /a by GET or POST of services.a.routes[0] comes first": routedService("a",
			`routes: [{match: {prefix: /a, methods: [GET, POST]}}, {match: {prefix: /a, methods: [GET]}}]`),
		"services.b: the prefix /api/v1 can never match: the regex /api/.*": routedService("a", `match: {regex: '/api/.*'}`) +
			routedService("b", "prefix: /api/v1"),
		"the prefix /a of the host * on the listener main is already claimed by services.a.routes[0]": routedService("a",
			`routes: [{match: {prefix: /a/}}]`) + routedService("b", "match: {prefix: /a}"),
		"cannot go with prefix":                             routedService("a", "prefix: /a, match: {prefix: /b}"),
		"needs a backend for the prefix /, or else":         "  a: {routes: [{match: {path: /a}, respond: {body: hi}}]}\n",
		"verify: needs a backend":                           "  a: {respond: {body: hi}, verify: {}}\n",
		"none of the service's matches takes a GET of /a":   routedService("a", "match: {prefix: /a, methods: POST}, verify: {}"),
		"/up is answered by the proxy itself":               routedService("a", "verify: {path: /up}, routes: [{match: {path: /up}, respond: {body: hi}}]"),
		"verify.path: is required, since the service's":     routedService("a", "match: {regex: '/a.+'}, verify: {}"),
		"a probe of /up goes to the service b":              routedService("a", "verify: {path: /up}") + routedService("b", "match: {regex: '/u.'}"),
		"has more than the limit of 1000 matches":           routedService("a", "match: ["+strings.Repeat("{prefix: /a}, ", 1001)+"]"),
		"envoy.route.match: cannot go with match or routes": routedService("a", "match: {prefix: /a}, envoy: {route: {match: {case_sensitive: false}}}"),
	} {
		_, err := spec.Parse("", []byte(routedHead+services))
		assert.ErrorContains(t, err, message)
	}
}

func TestARegexIsRefusedOnlyIfItCanTakeAGuardedRequest(t *testing.T) {
	for regex, refused := range map[string]bool{
		`/(assets|packs)/.*`: false, `/administer/.*`: false, `/api/[1-9]\d*/.*`: false, `/[^/]+\.png`: false,
		`/(assets|admin)/.*`: true, `.*\.png`: true, `(?i)/ADMIN/x`: true, `/[a-z]+`: true, `^/\w+\b/x$`: true,
	} {
		routes := fmt.Sprintf("routes: [{match: {prefix: /admin}, allow: [10.0.0.0/8]}, {match: {regex: '%s'}}]", regex)
		_, err := spec.Parse("", []byte(routedHead+routedService("a", routes)))
		assert.Equal(t, refused, err != nil, "%s: %v", regex, err)
	}
}
