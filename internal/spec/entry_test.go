package spec_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

func TestAProbeOfAServiceWithNoHostsSendsANameThatTheListenerTakes(t *testing.T) {
	const named, wildcard = "{hosts: [shop.test], cert: a, key: a}", "{hosts: ['*.shop.test'], cert: a, key: a}"
	for _, c := range []struct{ tls, keys, traffic, want string }{
		{named, "", "https://10.0.0.1:443", "shop.test"},
		{named, "", "https://10.0.0.1:30443", "shop.test"},
		{named, "", "https://edge-1.internal:443", "shop.test"},
		{wildcard, "", "https://[::1]:443", "controlplane-probe.shop.test"},
		{wildcard, "", "https://edge.shop.test:443", ""},
		{named, "", "https://balancer.internal:30443", ""},
		{named + ", {cert: b, key: b}", "", "https://10.0.0.1:443", ""},
		{named, "hosts: [shop.test],", "https://10.0.0.1:443", ""},
	} {
		config := spectest.Parse(t, fmt.Sprintf(`
listeners: [{name: https, address: ":443", tls: [%s]}]
services: {shop: {%s backends: {main: {static: "10.0.0.5:80"}}, verify: {}}}`, c.tls, c.keys))
		_, entry, _ := config.ProbeEntry("shop", spec.AnyGroup, c.traffic)
		assert.Equal(t, c.want, entry.ServerName, "%+v", c)
	}
}
