package spec_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

// withPolicies ends on line 5. Keys that are added to it belong to its service.
const withPolicies = `listeners: [{name: main, address: ":80"}]
services:
  shop:
    initial: blue
    backends: {blue: {static: ["10.0.0.1:80"]}, green: {static: ["10.0.0.2:80"]}}
    `

func TestABadPolicyIsRefusedAtItsPlace(t *testing.T) {
	for keys, want := range map[string]string{
		`request_headers: {set: {"a b": c}}`:                        `6:29: services.shop.request_headers.set.a b: "a b" is not a header's name`,
		`request_headers: {set: {X-A: "b\r\nc: d"}}`:                `6:29: services.shop.request_headers.set.x-a: a header's value cannot hold a line break`,
		`request_headers: {set: {Host: a}}`:                         `use rewrite.host`,
		`request_headers: {add: {a: ""}}`:                           `needs a value`,
		`request_headers: {set: {a: b, A: c}}`:                      `names a a second time`,
		`request_headers: {set: {a: b}, remove: A}`:                 `remove[0]: names a a second time`,
		`request_headers: {set: {x-envoy-retry-on: a}}`:             `reserved`,
		`response_headers: {remove: X-Controlplane-Node}`:           `reserved`,
		`response_headers: {remove: content-length}`:                `framing`,
		`response_headers: {remove: server}`:                        `server_name`,
		`response_headers: {set: {":status": "200"}}`:               `pseudo-header`,
		"sticky: true\n    request_headers: {remove: x-request-id}": `from which sticky makes its cookie`,

		`rewrite: true`:                        `needs prefix, path, regex or host`,
		`rewrite: {prefix: /a, path: /b}`:      `takes only one of`,
		`rewrite: {prefix: a}`:                 `6:15: services.shop.rewrite.prefix: "a" must start with /`,
		`rewrite: {path: '/a\1'}`:              `must start with /`,
		`rewrite: {regex: "(", to: /}`:         `is not a regular expression`,
		`rewrite: {regex: a}`:                  `go together`,
		`rewrite: {regex: "^/(a)", to: /$2}`:   `names the group 2, but the regex has 1`,
		`rewrite: {regex: "^/(a)", to: "/?b"}`: `no spaces, ? or #`,
		`rewrite: {regex: "^/(a)", to: b}`:     `must start with /`,
		`rewrite: {host: "http://a"}`:          `is not a host`,
		`rewrite: {host: ":80"}`:               `is not a host`,

		`routes: [{match: {path: /a}, rewrite: {prefix: /b}}]`:                       `routes[0].rewrite.prefix: replaces a matched prefix, but the path /a is none`,
		`routes: [{match: {regex: /a.*}, redirect: {prefix: /b}}]`:                   `routes[0].redirect.prefix: replaces a matched prefix`,
		"prefix: /a\n    rewrite: {prefix: /}\n    routes: [{match: {regex: /a.*}}]": `routes[0]: inherits rewrite.prefix`,
		`routes: [{match: {path: /a}, rewrite: {path: /b}, respond: true}]`:          `cannot go with redirect or respond`,

		`redirect: {status: 301}`:               `would lead back to itself`,
		`redirect: {path: /, status: 200}`:      `must be 301, 302`,
		`redirect: {scheme: ftp}`:               `is not http or https`,
		`redirect: {host: "a'b"}`:               `is not a host`,
		`redirect: {host: "a:1"}`:               `is not a host`,
		`redirect: {port: 65536}`:               `at most 65535`,
		`redirect: {path: "/a\nb"}`:             `must start with /`,
		`redirect: {path: /a, prefix: /b}`:      `takes only one of`,
		`respond: {status: 101}`:                `from 200 to 599`,
		`respond: {status: 204, body: a}`:       `has no body`,
		`respond: {body: a, file: b}`:           `takes only one of`,
		`respond: {content_type: json}`:         `is not a media type`,
		`respond: {content_type: "a/b;\n c=d"}`: `line break`,

		`cors: true`:                                `origins: is required`,
		`cors: {origins: a.test}`:                   `is not an origin`,
		`cors: {origins: "https://a.test/b"}`:       `is not an origin`,
		`cors: {origins: "https://a.*.test"}`:       `is not an origin`,
		`cors: {origins: "https://a'b"}`:            `is not an origin`,
		`cors: {origins: "*", methods: "GET, PUT"}`: `is not a method`,
		`cors: {origins: "*", headers: [a, "*"]}`:   `must stand alone`,
		`cors: {origins: "*", max_age: 10ms}`:       `whole seconds`,

		`max_body: big`: `6:15: services.shop.max_body: "big" is not a size`,
		`max_body: -1`:  `is not a size`,
		`max_body: 2t`:  `over the limit of 1TiB`,
	} {
		_, err := spec.Parse("f", []byte(withPolicies+keys))
		assert.ErrorContains(t, err, want, keys)
	}
}

func TestTheFaultsOfPoliciesComeTogether(t *testing.T) {
	keys := `max_body: x
    cors: true
    routes: [{match: {path: /a}, rewrite: {prefix: /}, respond: false}]
    respond: {body: ` + strings.Repeat("a", spec.MaxPageSize+1) + "}"
	_, err := spec.Parse("f", []byte(withPolicies+keys))
	var problems spec.Problems
	require.ErrorAs(t, err, &problems)
	var lines []int
	for _, problem := range problems {
		lines = append(lines, problem.Line)
	}
	assert.Equal(t, []int{6, 7, 8, 9}, lines, problems)
}

func TestCredentialsWithAnyOriginAreAWarning(t *testing.T) {
	for origin, want := range map[string]int{"*": 1, "https://*": 1, "https://*.shop.test": 0} {
		_, warnings, err := spec.ParseWithWarnings("f", []byte(withPolicies+`cors: {credentials: true, origins: "`+origin+`"}`))
		require.NoError(t, err)
		assert.Len(t, warnings, want, origin)
	}
}

func TestSizesAreReadAsUsersTypeThem(t *testing.T) {
	for text, want := range map[string]spec.Size{
		"1MiB": 1 << 20, "1m": 1 << 20, "1Mi": 1 << 20, "10MB": 10_000_000, "512k": 512 << 10, "1.5 GiB": 3 << 29,
		"1025": 1025, "0.1b": 1, "0": 0, "off": 0,
	} {
		size := *spectest.Parse(t, withPolicies+"max_body: "+text).Services["shop"].MaxBody
		assert.Equal(t, want, size, text)

		var again spec.Size
		require.NoError(t, again.UnmarshalText([]byte(size.String())))
		assert.Equal(t, want, again, text)
	}
}

func TestABodyKeepsItsSpacesThroughAnExport(t *testing.T) {
	for written, want := range map[string]spec.Verbatim{"|\n        a\n         b\n": "a\n b\n", `"  a \n\n"`: "  a \n\n", `"\ta\r\n"`: "\ta\r\n", "no": "no"} {
		config := spectest.Parse(t, withPolicies+"respond:\n      body: "+written)
		assert.Equal(t, want, config.Services["shop"].Respond.Body)

		exported, err := spec.YAML(config)
		require.NoError(t, err)
		assert.EqualExportedValues(t, config, spectest.Parse(t, string(exported)))
	}
}

func TestChecksOfAnInstanceLookLikeWhatAProxyPassesOn(t *testing.T) {
	service := spectest.Parse(t, "edition: 2\n"+withPolicies+`prefix: /shop
    rewrite: {regex: "^/shop/(.*)", to: "/$1/$x", host: app.internal}
    request_headers: {set: {x-key: secret}, remove: [x-gone, x-forwarded-for]}
    health: {path: /ready}
    verify: {path: "/shop/up?a=/shop/b", headers: {x-gone: a, x-kept: b}}
`).Services["shop"]

	verify := service.VerifyAtBackend()
	assert.Equal(t, "/up/$x?a=/shop/b", verify.Path)
	assert.Equal(t, "app.internal", verify.Host)
	assert.Equal(t, map[string]string{"x-key": "secret", "x-kept": "b"}, verify.Headers)
	assert.Equal(t, "app.internal", service.Health.Host)
	assert.Equal(t, map[string]string{"x-key": "secret", "x-forwarded-proto": "http"}, service.Health.Headers)
}

func TestChangesOfRoutesAndRawFieldsAreSaidOneByOne(t *testing.T) {
	const lua = `envoy: {route: {metadata: {filter_metadata: {a: {code: "one\ntwo\nthree\n"}}}, request_headers_to_add: [{header: {key: a}}]}}`
	for _, c := range []struct {
		before, after string
		want          []string
	}{
		{"", "routes: [{match: {prefix: /up, methods: POST}, max_body: 1g, cors: {origins: '*'}}]", []string{
			`service shop: add a route for the prefix /up by POST`,
			`service shop, route for "the prefix /up by POST": set cors.origins to ["*"]`,
			`service shop, route for "the prefix /up by POST": set max_body to "1GiB"`,
		}},
		{"routes: [{match: {path: /a}}, {match: {path: /b}, max_body: 1k}]", "routes: [{match: {path: /b}, max_body: 2k}]", []string{
			`service shop: remove the route for the path /a`,
			`service shop, route for "the path /b": change max_body from "1KiB" to "2KiB"`,
		}},
		{"routes: [{match: {path: /a}}, {match: {path: /b}}]", "routes: [{match: {path: /b}}, {match: {path: /a}}]", []string{
			`service shop: change the order of the routes`,
		}},
		{"routes: [{match: {path: /a, headers: {k: a}}}]", "routes: [{match: {path: /a, headers: {k: b}}}]", []string{
			`service shop, route for "the path /a with the header k": change match[0].headers.k from "a" to "b"`,
		}},
		{"routes: [{match: {path: /a}}]", "routes: [{match: {path: /a}, cors: false}]", []string{
			`service shop, route for "the path /a": set cors to false`,
		}},
		{"routes: [{match: {path: /a}, cors: false}]", "routes: [{match: {path: /a}, cors: {origins: ['*']}}]", []string{
			`service shop, route for "the path /a": remove cors, which was false`,
			`service shop, route for "the path /a": set cors.origins to ["*"]`,
		}},
		{"", "match: [{prefix: /a}, {path: /b}]", []string{`service shop: match the prefix /a and the path /b, in place of the prefix /`}},
		{"", "envoy: {route: {route: {timeout: null}}}", []string{`service shop: set envoy.route.route.timeout to null`}},
		{lua, strings.NewReplacer(`two\n`, `two\nx < y\n`, "[", "[{header: {key: b}}, ").Replace(lua), []string{
			`service shop: set envoy.route.metadata.filter_metadata.a.code[line 3] to "x < y"`,
			`service shop: set envoy.route.request_headers_to_add[0].header.key to "b"`,
		}},
	} {
		before := spec.State{Config: spectest.Parse(t, withPolicies+c.before)}
		assert.Equal(t, c.want, before.Compare(spectest.Parse(t, withPolicies+c.after)).Describe())
	}
}

func TestAHeaderThatAnEdgeListenerDropsIsAWarning(t *testing.T) {
	for keys, field := range map[string]string{
		`match: [{prefix: /, headers: {a_b: c}}]`:                                        "match[0].headers.a_b",
		`routes: [{match: {prefix: /, headers: {a_b: c}}}]`:                              "routes[0].match[0].headers.a_b",
		`preview: {header: a_b}`:                                                         "preview.header",
		`sticky: {header: a_b}`:                                                          "sticky.header",
		`hash_on: {header: a_b}`:                                                         "hash_on.header",
		`rate_limit: {requests: 1, per: 1s, header: a_b}`:                                "rate_limit.header",
		`routes: [{match: {path: /a}, rate_limit: {requests: 1, per: 1s, header: a_b}}]`: "routes[0].rate_limit.header",
	} {
		_, warnings, err := spec.ParseWithWarnings("f", []byte(withPolicies+keys))
		require.NoError(t, err)
		assert.Empty(t, warnings, keys)

		onEdge := strings.Replace(withPolicies, "name: main", "name: main, edge: true", 1)
		_, warnings, err = spec.ParseWithWarnings("f", []byte(onEdge+keys))
		require.NoError(t, err)
		if assert.Len(t, warnings, 1, keys) {
			assert.Equal(t, "services.shop."+field, warnings[0].Field)
			assert.Contains(t, warnings[0].Message, "the listener main drops")
		}
	}
}

func TestANewCheckerIsSaidToBeUnproven(t *testing.T) {
	const asksA = `forward_auth: {url: "http://a.test/auth?token=1"}`
	before, err := spec.State{}.Apply(spectest.Parse(t, withPolicies+asksA))
	require.NoError(t, err)
	warningsOf := func(keys string) []string {
		next := spectest.Parse(t, withPolicies+keys)
		return before.Compare(next).Warnings(before, next)
	}

	assert.Empty(t, warningsOf(asksA+"\n    compress: true"))
	assert.Empty(t, warningsOf("forward_auth: false"))
	assert.Equal(t,
		[]string{"service shop: no probe asks the checker at b.test:443; if it does not answer, users get 503 even though the release is verified"},
		warningsOf(`routes: [{match: {path: /a}, forward_auth: {url: "https://b.test/auth?token=1"}}]`))
}
