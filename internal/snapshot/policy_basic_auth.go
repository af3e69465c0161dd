package snapshot

import (
	"cmp"

	basicauthv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/basic_auth/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"

	"example.com/controlplane/internal/spec"
)

const basicAuthFilter = "controlplane.basic_auth"

// noUsers is a password file that lets no one in. Envoy may reject an empty one.
const noUsers = "#\n"

// basicAuthRealm is the same for all paths, so that a browser asks once. An Envoy that does not know the field names the URL.
const basicAuthRealm = "Restricted"

func basicAuthPolicy() policy {
	return policy{
		used:   func(rule *spec.Rule) bool { return rule.BasicAuth != nil },
		guards: true,
		filters: func(b *builder) []*hcmv3.HttpFilter {
			return []*hcmv3.HttpFilter{b.httpFilter(basicAuthFilter, &basicauthv3.BasicAuth{Users: inlineText(noUsers)})}
		},
		apply: func(b *builder, route *ruleRoute) {
			if route.forProbe {
				return
			}
			users, _ := b.file(spec.PasswordFile, route.rule.BasicAuth.File) // A missing file has no users.
			config := &basicauthv3.BasicAuthPerRoute{Users: inlineText(cmp.Or(string(users), noUsers)), Realm: basicAuthRealm}
			route.configureFilter(basicAuthFilter, b.pack(config))
		},
	}
}
