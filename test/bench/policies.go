package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// policy is one key of a service, and a request that meets it.
type policy struct {
	name string
	key  string
	exchange
}

// The user ann, with the password "secret".
const (
	htpasswd    = "ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=\n"
	credentials = "Authorization: Basic YW5uOnNlY3JldA==\r\n"
)

// policies starts with none, which shows how far two equal Envoys differ.
func policies(checker string) []policy {
	const ok = http.StatusOK
	return []policy{
		{"none", "", plainExchange},
		{"request_headers", "request_headers: {set: {x-tenant: shop}}", plainExchange},
		{"response_headers", "response_headers: {set: {x-shop: open}}", exchange{"", ok, "X-Shop"}},
		{"rewrite", "rewrite: {prefix: /v2}", plainExchange},
		{"redirect", "routes: [{match: {path: /page}, redirect: {host: blog.example.com, status: 301}}]", exchange{"", http.StatusMovedPermanently, "Location"}},
		{"respond", "routes: [{match: {path: /page}, respond: {status: 202, body: hello}}]", exchange{"", http.StatusAccepted, ""}},
		{"cors", "cors: {origins: ['https://app.example.com']}", exchange{"Origin: https://app.example.com\r\n", ok, "Access-Control-Allow-Origin"}},
		{"compress", "compress: true", exchange{"Accept-Encoding: gzip\r\n", ok, "Content-Encoding"}},
		{"max_body", "max_body: 1MiB", plainExchange},
		{"error_page", "error_page: down.html", plainExchange},
		{"rate_limit", "rate_limit: {requests: 1000000, per: 1s}", plainExchange},
		{"allow", "allow: [127.0.0.0/8]", plainExchange},
		{"deny", "deny: [192.0.2.0/24]", plainExchange},
		{"basic_auth", "basic_auth: {file: users.htpasswd}", exchange{credentials, ok, ""}},
		{"forward_auth", fmt.Sprintf("forward_auth: {url: 'http://%s/auth'}", checker), plainExchange},
		{"retries", "retries: 2", plainExchange},
	}
}

// measurePolicies gives one Envoy each policy in turn, and loads it beside one that has none.
func (b *bench) measurePolicies(ctx context.Context) error {
	apps := startBackends()
	defer apps.close()

	without, err := b.startShop(ctx, ours, apps)
	if err != nil {
		return err
	}
	defer without.close()
	with, err := b.startShop(ctx, ours, apps)
	if err != nil {
		return err
	}
	defer with.close()
	if err := errors.Join(with.write("down.html", page), with.write("users.htpasswd", htpasswd)); err != nil {
		return err
	}

	envoys := []loaded{{without.envoy, without.traffic}, {with.envoy, with.traffic}}
	measure := func(p policy) ([]series, error) {
		if _, err := with.receipt("PUT /config?wait=verified", shopConfig(ours, with.ports, apps, p.key)); err != nil {
			return nil, err
		}
		return b.cpuPerRequest(ctx, b.plan.policyRounds, envoys, []exchange{plainExchange, p.exchange})
	}

	var failures error
	rows := newTable("Envoy's CPU for a request with one policy", "Policy", "Microseconds", "Over no policy")
	for _, p := range policies(apps.address(1)) {
		costs, err := measure(p)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", p.name, err))
			continue
		}
		rows.add("`"+p.name+"`", number(costs[1].median()), ratios(costs[1], costs[0]).ratioSpread())
	}
	rows.print()
	return failures
}
