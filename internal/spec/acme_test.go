package spec_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

const withACME = `
acme: {email: ops@example.com, agree_tos: true}
listeners:
  - {name: http, address: ":80", redirect_to_https: true}
  - {name: https, address: ":443", groups: [edge], tls: [{hosts: [Shop.example.com, example.com], acme: true}]}
services: {shop: {backends: {main: {static: ["10.0.0.1:80"]}}}}
`

func TestWhatACMECannotDoIsRefusedWithTheReason(t *testing.T) {
	for _, test := range [][3]string{
		{"Shop.example.com", `"*.example.com"`, "tls[0].hosts[0]: *.example.com is a wildcard"},
		{"Shop.example.com", "10.0.0.1", "10.0.0.1 is an IP address"},
		{"Shop.example.com", `"[::1]"`, "[::1] is an IP address"},
		{"Shop.example.com", "Example.com", "already claimed"},
		{"hosts: [Shop.example.com, example.com], ", "", "tls[0]: needs hosts"},
		{"acme: true", "acme: true, cert: a.crt, key: a.key", "either acme, or cert and key"},
		{"redirect_to_https: true", "tls: [{cert: a.crt, key: a.key}]", "needs a listener without tls"},
		{"redirect_to_https: true", "groups: [inner]", "needs a listener without tls on the same proxies"},
		{", agree_tos: true", "", "acme.agree_tos: must be true"},
		{"acme: {email: ops@example.com, agree_tos: true}", "", "needs the top-level key acme"},
		{"ops@example.com", "ops", "acme.email"},
		{"agree_tos: true", `agree_tos: true, directory: "http://ca.internal/dir"`, "must be an https URL"},
	} {
		_, err := spec.Parse("config", []byte(strings.Replace(withACME, test[0], test[1], 1)))
		assert.ErrorContains(t, err, test[2])
	}
}

func TestAddingOrRemovingAnACMEHostDrainsNoOther(t *testing.T) {
	before := spec.State{Config: spectest.Parse(t, withACME)}
	warnings := func(hosts string) string {
		after := spectest.Parse(t, strings.Replace(withACME, "Shop.example.com, example.com", hosts, 1))
		return strings.Join(before.Compare(after).Warnings(before, after), "\n")
	}

	assert.Empty(t, warnings("a.example.com, example.com, shop.example.com"))
	assert.Contains(t, warnings("shop.example.com"), "its connections for example.com ")
}
