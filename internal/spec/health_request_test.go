package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

func withHealth(listeners, keys string) string {
	return "listeners: [" + listeners + "]\nservices:\n" +
		"  book: {initial: a, backends: {a: {static: ['10.0.0.1:80']}, b: {static: ['10.0.0.2:80']}}, " + keys + "}\n"
}

const (
	plainListener    = "{name: plain, address: ':80'}"
	tlsListener      = "{name: tls, address: ':443', tls: [{cert: c, key: k}]}"
	balancedListener = "{name: plain, address: ':80', trusted_hops: 1}"
	bothListeners    = plainListener + ", " + tlsListener
)

func TestInEdition2ACheckHasWhatAUsersRequestHas(t *testing.T) {
	for _, c := range []struct{ listeners, keys, host, proto string }{
		{listeners: plainListener, keys: "health: {}", proto: "http"},
		{listeners: tlsListener, keys: "health: {}, hosts: ['*.a.test', b.test]", host: "b.test", proto: "https"},
		{listeners: bothListeners, keys: "health: {}, hosts: ['*.a.test']", host: "controlplane-probe.a.test", proto: "https"},
		{listeners: bothListeners, keys: "health: {}, listeners: [plain], verify: {host: v.test}", host: "v.test", proto: "http"},
		{listeners: balancedListener, keys: "health: {host: Own.test}, hosts: [a.test]", host: "own.test"},
		{listeners: tlsListener, keys: "health: {headers: {X-Forwarded-Proto: own}}", proto: "own"},
		{listeners: tlsListener, keys: "health: {headers: {x-forwarded-proto: ''}}"},
	} {
		config := spectest.Parse(t, edition2+withHealth(c.listeners, c.keys))
		want := map[string]string{"x-forwarded-for": "192.0.2.1"}
		if c.proto != "" {
			want["x-forwarded-proto"] = c.proto
		}
		assert.Equal(t, c.host, config.Services["book"].Health.Host, c.keys)
		assert.Equal(t, want, config.Services["book"].Health.SentHeaders(), c.keys)

		exported, err := spec.YAML(config)
		require.NoError(t, err)
		assert.EqualExportedValues(t, config, spectest.Parse(t, string(exported)))
	}

	released := spectest.Parse(t, withHealth(tlsListener, "health: {}, hosts: [a.test]")).Services["book"].Health
	assert.Empty(t, released.Host)
	assert.Empty(t, released.Headers)
}

func TestTheHostAndHeadersOfACheckAreValidated(t *testing.T) {
	parse := func(keys string) error {
		_, err := spec.Parse("f", []byte(withHealth(plainListener, "health: {"+keys+"}")))
		return err
	}
	for _, host := range []string{"a.test", "a.test:8080", "10.0.0.1", "10.0.0.1:80", "[::1]", "[::1]:80"} {
		assert.NoError(t, parse("host: '"+host+"'"))
	}
	for _, host := range []string{"*", "*.a.test", "http://a.test", "a.test:", "a.test:99999", "a b", "::1", "[a.test]", "a.test/x"} {
		assert.ErrorContains(t, parse("host: '"+host+"'"), "services.book.health.host: ", host)
	}
	assert.ErrorContains(t, parse("headers: {Host: a}"), "use services.book.health.host")
	assert.ErrorContains(t, parse(`headers: {a: "b\nc"}`), "cannot hold a line break")
}
