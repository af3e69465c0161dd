package spec_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

const (
	certificate = "tls: [{cert: a.crt, key: a.key}]"
	forwarding  = "{name: http, address: ':80', redirect_to_https: true, trusted_hops: 1, edge: true}"
)

// bookOn returns a config whose one service, book, has further keys.
func bookOn(keys string, listeners ...string) string {
	return "listeners: [" + strings.Join(listeners, ", ") + "]\n" +
		"services: {book: {initial: a, backends: {a: {static: ['10.0.0.1:80']}, b: {static: ['10.0.0.2:80']}}, " + keys + "}}\n"
}

func TestAForwardingListenerGetsTheServicesOfItsTarget(t *testing.T) {
	const https = "{name: https, address: ':443', " + certificate + "}"
	const second = "{name: second, address: ':8443', " + certificate + "}"
	const inner = "{name: inner, address: ':444', groups: [inner], " + certificate + "}"

	for text, want := range map[string]bool{
		bookOn("", forwarding):                                                  true,
		bookOn("listeners: [https]", forwarding, https, second):                 true,
		bookOn("listeners: [second]", forwarding, https, second):                false,
		bookOn("listeners: [inner]", forwarding, inner, https):                  false,
		bookOn("listeners: [inner, https]", forwarding, inner, https):           true,
		bookOn("", strings.Replace(forwarding, "hops: 1", "hops: 0", 1), https): false,
		bookOn("", strings.Replace(forwarding, ", edge: true", "", 1), https):   false,
	} {
		config := spectest.Parse(t, text)
		assert.Equal(t, want, config.Services["book"].On(config.Listeners[0]), text)

		exported, err := spec.YAML(config)
		require.NoError(t, err)
		assert.EqualExportedValues(t, config, spectest.Parse(t, string(exported)))
	}
}

func TestAProbeBringsWhatItsListenerExpects(t *testing.T) {
	config := spectest.Parse(t, bookOn("", forwarding, "{name: https, address: ':443', proxy_protocol: true, "+certificate+"}"))
	for traffic, want := range map[string]spec.Entry{
		"http://proxy:80":     {ForwardedHTTPS: true},
		"http://proxy:30080":  {ForwardedHTTPS: true},
		"http://proxy":        {ProxyProtocol: true},
		"https://proxy:443":   {ProxyProtocol: true},
		"https://proxy:30443": {ProxyProtocol: true},
	} {
		_, entry, _ := config.ProbeEntry("book", spec.AnyGroup, traffic)
		assert.Equal(t, want, entry, traffic)
	}
}

func TestKeysForClientsThatCannotWorkAreRefused(t *testing.T) {
	listener := func(keys string) string { return bookOn("", "{name: main, address: ':80', "+keys+"}") }
	service := func(keys string) string { return bookOn(keys, "{name: main, address: ':80'}") }
	const rawFilter = `envoy: {listener: {listener_filters: [{name: p, typed_config:
	  {"@type": type.googleapis.com/envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol}}]}}`

	for text, want := range map[string]string{
		listener("tls_min_version: 1.3"):                                   "tls_min_version: has no effect without tls",
		listener("tls_min_version: 1.0, " + certificate):                   `tls_min_version: "1.0" is unknown`,
		listener("proxy_protocol: true, " + rawFilter):                     "proxy_protocol: envoy.listener has that filter too",
		service("retry_safe_methods: true"):                                "retry_safe_methods: has no effect without retries",
		service("sticky: {header: x-user, domain: a.test}"):                "sticky.domain: is for a cookie",
		service("sticky: {domain: 'a.test; Secure'}"):                      "is not a domain",
		service("sticky: {domain: '*.a.test'}"):                            "is not a domain",
		service("sticky: {domain: com}"):                                   "is not a domain",
		service("sticky: {domain: .A.test}, hosts: ['*.a.test', ba.test]"): "the host ba.test is outside a.test",
	} {
		_, err := spec.Parse("f", []byte(text))
		assert.ErrorContains(t, err, want)
	}
}
