package spec_test

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

// guardedShop is a config whose service has these keys, from line 5 on.
func guardedShop(keys ...string) string {
	const start = "listeners: [{name: main, address: ':80'}]\nservices:\n  shop:\n    backends: {main: {static: '10.0.0.1:80'}}\n    "
	return start + strings.Join(keys, "\n    ") + "\n"
}

func ruleFor(config *spec.Config, method, target string) *spec.Rule {
	l := config.Listeners[0]
	return config.RuleTable(l).Find(spec.NewRequest(l, method, "shop.test", target, nil))
}

func TestARouteInheritsTheAccessRulesOfTheRouteThatItLiesIn(t *testing.T) {
	config := spectest.Parse(t, guardedShop("allow: 10.0.0.0/8", "routes:",
		"- {match: {prefix: /admin}, allow: 10.1.0.0/16, basic_auth: {file: users}}",
		"- {match: {prefix: /admin/root}, allow: 10.1.1.1}",
		"- {match: [{prefix: /admin/upload}, {path: /admin/root/x}, {regex: '/admin/a.*z'}, {prefix: /api}], timeout: 1m}",
		"- {match: {prefix: /admin, methods: POST}, timeout: 1m}",
		"- {match: {prefix: /admin/open}, allow: all, basic_auth: false}",
		"- {match: {prefix: /admin/open/big}, timeout: 1m}",
	))
	for call, want := range map[string]string{
		"GET /":               "[10.0.0.0/8] false",
		"GET /api":            "[10.0.0.0/8] false",
		"GET /admin/upload":   "[10.1.0.0/16] true",
		"GET /admin/abz":      "[10.1.0.0/16] true",
		"POST /admin":         "[10.1.0.0/16] true",
		"GET /admin/root":     "[10.1.1.1] true",
		"GET /admin/root/x":   "[10.1.1.1] true",
		"GET /admin/open":     "[] false",
		"GET /admin/open/big": "[10.1.0.0/16] true", // An opt-out is not inherited.
	} {
		method, target, _ := strings.Cut(call, " ")
		rule := ruleFor(config, method, target)
		assert.Equal(t, want, fmt.Sprint(rule.Allow, rule.BasicAuth != nil), call)
	}
}

func TestARuleThatWouldLoseAnAccessRuleIsRefused(t *testing.T) {
	const (
		admin = "- {match: {prefix: /admin}, allow: 10.1.0.0/16}"
		other = "\n  other:\n    backends: {main: {static: '10.0.0.2:80'}}"
		lost  = "may take requests from the prefix /admin of services.shop.routes[0], and so get round its allow; "
	)
	for name, test := range map[string]struct {
		keys           []string
		fault, warning string
	}{
		"a regex":                               {keys: []string{"routes:", admin, `- match: {regex: '.*\.php'}`}, fault: lost + "set allow here too, or opt out with allow: all"},
		"a regex with the service's wider rule": {keys: []string{"allow: 10.0.0.0/8", "routes:", admin, `- match: {regex: '.*\.php'}`}, fault: lost},
		"a regex with another kind of rule":     {keys: []string{"routes:", admin, `- {match: {regex: '.*\.php'}, deny: 10.0.0.1}`}, fault: lost},
		"a regex that opts out":                 {keys: []string{"routes:", admin, `- {match: {regex: '.*\.php'}, allow: all}`}},
		"a regex elsewhere":                     {keys: []string{"routes:", admin, `- match: {regex: '/blog/.*\.php'}`}},
		"the service's own regex":               {keys: []string{`match: {regex: '.*\.php'}`, "allow: all", "routes:", admin}, fault: lost + "move that match to a route"},
		"a longer prefix under a method": {
			keys:  []string{"routes:", "- {match: {prefix: /admin, methods: POST}, deny: 10.0.0.1}", "- match: {prefix: /admin/x}"},
			fault: "get round its deny",
		},
		"another method":                {keys: []string{"routes:", "- {match: {prefix: /a, methods: POST}, deny: 10.0.0.1}", "- match: {prefix: /a/x, methods: GET}"}},
		"another service's header":      {keys: []string{"routes:", admin + other, "match: {prefix: /admin, headers: {a: b}}"}, fault: lost},
		"another service's prefix":      {keys: []string{"routes:", admin + other, "prefix: /admin/docs"}, warning: lost},
		"another service that opts out": {keys: []string{"routes:", admin + other, "prefix: /admin/docs", "allow: all"}},
		"a gRPC service":                {keys: []string{"protocol: grpc", "routes:", admin}, warning: "a proxyless gRPC client calls the backends itself"},
		"a raw match":                   {keys: []string{"allow: 10.0.0.1", "envoy: {route: {match: {case_sensitive: false}}}"}, fault: "cannot go with an access rule"},
	} {
		t.Run(name, func(t *testing.T) {
			_, warnings, err := spec.ParseWithWarnings("test.yaml", []byte(guardedShop(test.keys...)))
			if test.fault != "" {
				require.ErrorContains(t, err, test.fault)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, test.warning == "", len(warnings) == 0, "%v", warnings)
			assert.Contains(t, warnings.Error(), test.warning)
		})
	}
}

func TestInAValidConfigOnlyARouteThatSaysSoTakesARequestFromAnAccessRule(t *testing.T) {
	matches := []string{
		"prefix: /", "prefix: /a", "prefix: /a/b", "prefix: /b", "path: /a", "path: /a/b",
		"regex: /a.*", "regex: /a/.*", "regex: .*b", "regex: '/(a|b)/b'",
	}
	rapid.Check(t, func(t *rapid.T) {
		keys := []string{"routes:"}
		for _, match := range rapid.SliceOfN(rapid.SampledFrom(matches), 2, 4).Draw(t, "matches") {
			methods := rapid.SampledFrom([]string{"", "", ", methods: POST"}).Draw(t, "methods")
			allow := rapid.SampledFrom([]string{"", "", ", allow: all", ", allow: 10.0.0.1"}).Draw(t, "allow")
			keys = append(keys, "- {match: {"+match+methods+"}"+allow+"}")
		}
		config, err := spec.Parse("test.yaml", []byte(guardedShop(keys...)))
		if err != nil {
			return
		}

		rules := config.Rules("shop")
		for _, method := range []string{"GET", "POST"} {
			for _, path := range []string{"/", "/a", "/ab", "/a/b", "/a/c", "/a/b/c", "/b", "/b/b"} {
				request := spec.Request{Method: method, Path: path}
				matching := slices.DeleteFunc(slices.Clone(rules), func(rule *spec.Rule) bool { return !rule.Matches(request) })
				taker := matching[0]
				optsOut := taker.Route != spec.OwnMatch && config.Services["shop"].Routes[taker.Route].Allow != nil
				if slices.ContainsFunc(matching, (*spec.Rule).Guarded) {
					require.True(t, taker.Guarded() || optsOut, "%s %s", method, path)
				}
			}
		}
	})
}

func TestOtherSpellingsOfAGuardedPathAreRefused(t *testing.T) {
	config := spectest.Parse(t, guardedShop("routes:",
		"- {match: [{path: /login}, {path: /login/}, {prefix: /caf%C3%A9}, {prefix: /a%2Fb}], allow: 10.0.0.1}",
		"- {match: [{regex: '^/u/[a-z@]{1,3}/(keys|mail)$'}, {regex: '/debug/.*'}], allow: 10.0.0.1}",
		"- {match: {prefix: /edit, methods: POST}, allow: 10.0.0.1}",
	))
	for want, calls := range map[string][]string{
		"guarded": {"GET /login", "GET /login/", "GET /café", "GET /debug/a%2Fb", "POST /edit"},
		"refused": {
			"GET /Login", "GET //login", "GET /login;x", "GET /caf%c3%a9/x", "GET /a/b", "GET /u/a%40/keys", "GET /U/A//MAIL/",
			"GET /debug%2Fx", "GET /debug", "POST /EDIT", "GET /x/.%2Fy",
		},
		"open": {"GET /logins", "GET /login/x", "GET /u/abcd/keys", "GET /debugger", "GET /EDIT", "GET /x/...%2Fy", "GET /x%2Fy"},
	} {
		for _, call := range calls {
			method, target, _ := strings.Cut(call, " ")
			got := "open"
			if rule := ruleFor(config, method, target); rule.Refusal != nil {
				got = "refused"
			} else if rule.Guarded() {
				got = "guarded"
			}
			assert.Equal(t, want, got, call)
		}
	}

	for _, rule := range config.RuleTable(config.Listeners[0])["*"].Rules {
		_, err := regexp.Compile(rule.Match.Regex)
		assert.NoError(t, err)
	}
}

func TestASpellingThatGainsNothingIsNotRefused(t *testing.T) {
	config := spectest.Parse(t, guardedShop("allow: 10.0.0.1", "routes: [{match: {path: /upload}, timeout: 1m}]"))
	assert.True(t, ruleFor(config, "GET", "/Upload/").Guarded())
}

func TestAProbeThatWouldBeRefusedIsReported(t *testing.T) {
	text := guardedShop("verify: {path: /Admin}", "routes: [{match: {prefix: /admin}, allow: 10.0.0.1}]") + "edition: 2\n"
	_, err := spec.Parse("test.yaml", []byte(text))
	assert.ErrorContains(t, err, "/Admin goes to no service")
}

func TestBadAccessRulesAndRateLimitsAreReportedTogether(t *testing.T) {
	_, err := spec.Parse("test.yaml", []byte(guardedShop(
		"allow: [10.0.0.0/33, 10.0.0.1/8, all, 'fe80::1%eth0', shop.test]",
		"deny: []",
		"rate_limit: {requests: 0, per: 10ms, header: a b}",
		"basic_auth: true",
		"forward_auth: {url: 'http://ann:hunter2@auth.test', copy_headers: [Host, X-A, x-a, x-envoy-a]}",
		"routes:",
		"- match: {prefix: /a}",
		"  allow:",
		"  deny: all",
		"  basic_auth: {file: users, off: true}",
		"  forward_auth: {url: 'http://auth.test:70000'}",
	)))
	require.Error(t, err)
	lines := strings.Split(strings.ReplaceAll(err.Error(), "services.shop.", ""), "\n")
	wanted := []string{
		`5:13: allow[0]: "10.0.0.0/33" is not an IP address or a CIDR`,
		"5:26: allow[1]: 10.0.0.1/8 has bits beyond its prefix; write 10.0.0.0/8",
		"5:38: allow[2]: all switches the rule off",
		`5:43: allow[3]: "fe80::1%eth0" is not`,
		`5:59: allow[4]: "shop.test" is not`,
		"6:5: deny: is an empty list",
		"7:18: rate_limit.requests: must be at least 1",
		"7:31: rate_limit.per: must be from 1s to 24h",
		`7:42: rate_limit.header: "a b" is not a header's name`,
		"8:5: basic_auth.file: is required",
		"9:20: forward_auth.url: must be a URL",
		"9:72: forward_auth.copy_headers[0]: host belongs to the connection",
		"9:83: forward_auth.copy_headers[2]: x-a is given twice",
		"9:88: forward_auth.copy_headers[3]: names that start with",
		"12:7: routes[0].allow: has no value",
		"13:13: routes[0].deny[0]: to keep every client out",
		"14:33: routes[0].basic_auth.off: cannot go with other keys",
		"15:22: routes[0].forward_auth.url: must be a URL",
	}
	require.Len(t, lines, len(wanted), err)
	for i, want := range wanted {
		assert.Contains(t, lines[i], "test.yaml:"+want)
	}
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestNetworksHaveOneSpelling(t *testing.T) {
	config := spectest.Parse(t, guardedShop("allow: [10.0.0.1/32, '::FFFF:10.0.0.0/104', '2001:DB8:0::/32']", "deny: None"))
	assert.Equal(t, []string{"10.0.0.1", "10.0.0.0/8", "2001:db8::/32"}, config.Services["shop"].Allow)
	assert.Nil(t, config.Rules("shop")[0].Deny)
	assert.Equal(t, "::ffff:10.0.0.0/104", spec.MappedNetwork(netip.MustParsePrefix("10.0.0.0/8")).String())
}
