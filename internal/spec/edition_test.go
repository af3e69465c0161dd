package spec_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

const (
	edition2    = "edition: 2\n"
	withTraffic = "proxies: {traffic: 'http://{peer}:80'}\n"
)

func TestAnEditionIsOnlyDefaults(t *testing.T) {
	for text, want := range map[string]bool{
		clean + "    verify: {}\n" + withTraffic:                                               false,
		clean + "    verify: {before: true}\n" + withTraffic:                                   true,
		clean + "    verify: {}\n" + withTraffic + edition2:                                    true,
		clean + "    verify: {before: false}\n" + withTraffic + edition2:                       false,
		clean + "    verify: {}\nproxies: {nodes: {a: {traffic: 'http://a:80'}}}\n" + edition2: true,
		clean + "    verify: {}\n" + edition2:                                                  false,
		clean + withTraffic + edition2:                                                         false,
	} {
		config := spectest.Parse(t, text)
		assert.Equal(t, want, config.TriesFirst("book"), text)

		exported, err := spec.YAML(config)
		require.NoError(t, err)
		assert.EqualExportedValues(t, config, spectest.Parse(t, string(exported)))

		withoutEdition := spectest.Parse(t, strings.Replace(string(exported), edition2, "", 1))
		withoutEdition.Edition = config.Edition
		assert.EqualExportedValues(t, config, withoutEdition, "an export spells out every default of its edition")
	}
}

func TestAConfigWithoutAnEditionGainsNoKey(t *testing.T) {
	stored, err := json.Marshal(spectest.Parse(t, clean+"    verify: {}\n"+withTraffic))
	require.NoError(t, err)
	assert.NotContains(t, string(stored), "edition")
	assert.Contains(t, string(stored), `"verify":{"path":"/"}`)
}

func TestTurningOnTheTrialTouchesNoTraffic(t *testing.T) {
	text := clean + "    verify: {}\n" + withTraffic
	before, err := spec.State{}.Apply(spectest.Parse(t, text))
	require.NoError(t, err)
	next := spectest.Parse(t, clean+"    verify: {before: true}\n"+withTraffic)
	after, err := before.Apply(next)
	require.NoError(t, err)

	delta := before.Compare(next)
	assert.Contains(t, delta.Describe(), "service book: set verify.before to true")
	assert.Empty(t, delta.Touches(after))
	assert.Empty(t, delta.Warnings(before, next))
	assert.True(t, next.TriesFirst("book"))
}

func TestABadEditionOrVerifyHasItsPlace(t *testing.T) {
	headers := func(text string) string { return clean + "    verify:\n      headers:\n        " + text + "\n" }
	for want, text := range map[string]string{
		"f:10:1: edition: 3 is unknown":                                clean + "edition: 3\n",
		"f:10:1: edition: 0 is unknown":                                clean + "edition: 0\n",
		`f:10:10: edition: "two" is not a whole number`:                clean + "edition: two\n",
		"f:10:14: services.book.verify.before: needs proxies.traffic":  clean + "    verify: {before: true}\n",
		"f:12:9: services.book.verify.headers.host: cannot be set":     headers("Host: a"),
		"f:12:9: services.book.verify.headers.:path: is a pseudo":      headers("':path': /"),
		"f:12:9: services.book.verify.headers.upgrade: belongs to":     headers("upgrade: h2c"),
		"f:12:9: services.book.verify.headers.content-length: belongs": headers("content-length: 1"),
		"f:12:9: services.book.verify.headers.x-envoy-a: names that":   headers("X-Envoy-A: 1"),
		"headers.x-controlplane-probe: names that":                     headers("x-controlplane-probe: 1"),
		`"a b" is not a header's name`:                                 headers("a b: 1"),
		"headers.X-A: is given twice":                                  headers("{x-a: 1, X-A: 2}"),
		"cannot hold a line break":                                     headers(`x-a: "1\n2"`),
	} {
		_, err := spec.Parse("f", []byte(text))
		if assert.ErrorContains(t, err, want) {
			assert.Len(t, err, 1, "one mistake is one fault")
		}
	}

	config := spectest.Parse(t, headers("X-Key: Secret"))
	assert.Equal(t, map[string]string{"x-key": "Secret"}, config.Services["book"].Verify.Headers)
}

// serviceLine is a service with two backends and some more keys.
func serviceLine(name, keys string) string {
	return "  " + name + ": {initial: a, backends: {a: {static: '[::1]:1'}, b: {static: '[::1]:2'}}, " + keys + "}\n"
}

func TestAVerifyThatMissesItsServiceIsRefusedFromEdition2On(t *testing.T) {
	const listeners = "listeners: [{name: main, address: ':80'}, {name: side, address: ':81'}]\n"
	for _, c := range []struct{ traffic, own, other, want string }{
		{traffic: ":80", own: "verify: {path: /api/up}", other: "prefix: /api", want: "listener main, a probe of /api/up goes to the service other"},
		{traffic: ":80", own: "verify: {host: a.test}", other: "hosts: a.test, prefix: /api", want: "a.test/ goes to no service"},
		{traffic: ":80", own: "verify: {path: /a/../b}, prefix: /a", other: "prefix: /", want: "/b goes to the service other"},
		{traffic: ":81", own: "verify: {path: /api}", other: "prefix: /api, listeners: side", want: "on the listener side"},
		{traffic: ":80", own: "verify: {path: /api}", other: "prefix: /api, listeners: side"},
		{traffic: "", own: "verify: {path: /api}", other: "prefix: /api, listeners: main", want: "on the listener main"},
		{traffic: ":9999", own: "verify: {path: /api}", other: "prefix: /api, listeners: main"},
		{traffic: ":9999", own: "verify: {path: /api}", other: "prefix: /api", want: "goes to the service other"},
		{traffic: ":80", own: "verify: {host: p.test}, preview: {host: p.test}", other: "prefix: /api", want: "would reach the idle backend"},
		{traffic: ":80", own: "verify: {headers: {x-p: a}}, preview: {header: x-p}", other: "prefix: /api", want: "would reach the idle backend"},
		{traffic: ":80", own: "verify: {headers: {x-p: a}}, preview: {header: x-p, value: b}", other: "prefix: /api"},
	} {
		text := listeners + "proxies: {traffic: 'http://{peer}" + c.traffic + "'}\nservices:\n" +
			serviceLine("own", c.own) + serviceLine("other", c.other)
		_, warnings, err := spec.ParseWithWarnings("f", []byte(text))
		require.NoError(t, err, "a config without an edition still starts")
		_, err = spec.Parse("f", []byte(text+edition2))

		if c.want == "" {
			assert.Empty(t, warnings, "%+v", c)
			assert.NoError(t, err, "%+v", c)
			continue
		}
		require.Len(t, warnings, 1, "%+v", c)
		assert.Regexp(t, `^f:4:\d+: services.own.verify`, warnings[0].String())
		assert.Contains(t, warnings[0].Message, c.want)
		assert.EqualError(t, err, warnings[0].String())
	}
}

func TestEdition2WarnsOfAServiceThatCannotBeTried(t *testing.T) {
	for text, want := range map[string]string{
		clean:                                 "",
		clean + withTraffic + edition2:        "f:4:3: services.book: has no verify",
		clean + "    verify: {}\n" + edition2: "f:10:5: services.book.verify: proxies.traffic is not set",
		clean + "    verify: {before: false}\n" + edition2:  "",
		clean + "    verify: {}\n" + withTraffic + edition2: "",
	} {
		_, warnings, err := spec.ParseWithWarnings("f", []byte(text))
		require.NoError(t, err)
		assert.Equal(t, want == "", len(warnings) == 0, text)
		assert.Contains(t, warnings.Error(), want)
	}
}

func TestManyWarningsAreCutShortAndRefuseNothing(t *testing.T) {
	text := edition2 + clean
	for i := range 299 {
		text += serviceLine(fmt.Sprint("s", i), fmt.Sprint("prefix: /", i))
	}
	_, warnings, err := spec.ParseWithWarnings("f", []byte(text))
	require.NoError(t, err)
	require.Len(t, warnings, 51)
	assert.Equal(t, "and 250 more warnings", warnings[50].String())
}

func TestAProbeGoesToTheMostSpecificHostAndThenTheLongestPrefix(t *testing.T) {
	for _, c := range []struct{ own, other, want string }{
		{own: "verify: {path: /api/up}", other: "prefix: /api", want: "other"},
		{own: "verify: {path: '/api?a=1'}", other: "prefix: /api", want: "other"},
		{own: "verify: {path: /x/../api}", other: "prefix: /api", want: "other"},
		{own: "verify: {path: /apiary}", other: "prefix: /api", want: "own"},
		{own: "verify: {path: /api}", other: "prefix: /api, listeners: side", want: "own"},
		{own: "verify: {path: /api}", other: "prefix: /api, hosts: a.test", want: "own"},
		{own: "verify: {host: a.test}", other: "hosts: '*.test'", want: "other"},
		{own: "verify: {host: a.test}", other: "hosts: a.test, prefix: /api", want: ""},
		{own: "verify: {host: a.test}", other: "hosts: b.test, preview: {host: a.test}", want: "other"},
		{own: "verify: {}, hosts: '*.a.test'", other: "hosts: '*.test'", want: "own"},
		{own: "verify: {}", other: "hosts: edge.test", want: "other"},
		{own: "verify: {path: /v2}, prefix: /v1, envoy: {route: {match: {prefix: /v}}}", other: "prefix: /", want: "own"},
	} {
		config := spectest.Parse(t, "listeners: [{name: main, address: ':80'}, {name: side, address: ':81'}]\n"+
			"proxies: {traffic: 'http://edge.test:80'}\nservices:\n"+serviceLine("own", c.own)+serviceLine("other", c.other))
		assert.Equal(t, c.want, config.TakersOfProbes(config.Listeners[0])["own"], "%+v", c)
	}
}
