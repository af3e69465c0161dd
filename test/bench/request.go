package main

import (
	"context"
	"fmt"
	"net"
	"time"
)

// barestConfig is the least with which Envoy proxies HTTP. It takes the ports of the listener and of the backend.
const barestConfig = `
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: %s}}
      filter_chains:
        - filters:
            - name: http
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: main
                route_config:
                  virtual_hosts: [{name: shop, domains: ["*"], routes: [{match: {prefix: /}, route: {cluster: blue}}]}]
                http_filters:
                  - name: router
                    typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
  clusters:
    - name: blue
      load_assignment:
        cluster_name: blue
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: %s}}}}]}]
`

// shopConfig is one service with verify, and with one further key if there is a policy.
func shopConfig(name string, p ports, apps backends, policy string) string {
	edition := "edition: 2"
	if name == released {
		edition = ""
	}
	return fmt.Sprintf(`%s
%s
listeners: [{name: main, address: '%s'}]
services:
  shop:
    initial: blue
    backends: {blue: {static: ['%s']}, green: {static: ['%s']}}
    verify: {path: /up}
    %s
`, edition, p.proxiesKey(), p.traffic, apps.address(0), apps.address(1), policy)
}

// startShop starts a site with no policy, whose Envoy is pinned.
func (b *bench) startShop(ctx context.Context, name string, apps backends) (*site, error) {
	return startSite(ctx, b.options, name, true, func(p ports) string { return shopConfig(name, p, apps, "") })
}

// measureRequest compares Envoy's CPU for a request under today's config and the released one with the barest.
func (b *bench) measureRequest(ctx context.Context) error {
	apps := startBackends()
	defer apps.close()

	box, err := newSandbox(ctx, b.options)
	if err != nil {
		return err
	}
	defer box.close()
	barest, err := box.startBarestEnvoy(b.envoy, apps)
	if err != nil {
		return err
	}

	envoys := []loaded{barest}
	for _, name := range versions {
		s, err := b.startShop(ctx, name, apps)
		if err != nil {
			return err
		}
		defer s.close()
		envoys = append(envoys, loaded{s.envoy, s.traffic})
	}

	costs, err := b.cpuPerRequest(ctx, b.plan.requestRounds, envoys, []exchange{plainExchange, plainExchange, plainExchange})
	if err != nil {
		return err
	}

	rows := newTable("Envoy's CPU for a request", "Config", "Microseconds", "Over the barest")
	rows.add("barest", costs[0].spread(), noFigure)
	for i, name := range versions {
		overBarest := ratios(costs[1+i], costs[0])
		rows.add(name, costs[1+i].spread(), overBarest.ratioSpread())
		b.scores.record(requestCPU, name, overBarest.median())
	}
	rows.print()
	return nil
}

func (s *sandbox) startBarestEnvoy(program string, apps backends) (loaded, error) {
	var address string
	if err := freePorts(&address); err != nil {
		return loaded{}, err
	}
	envoy, err := s.startEnvoy(program, fmt.Sprintf(barestConfig, portOf(address), portOf(apps.address(0))), true)
	if err != nil {
		return loaded{}, err
	}

	err = s.awaitStart("the barest Envoy", func() error {
		_, err := plainExchange.repeat(s.ctx, address, time.Now())
		return err
	})
	return loaded{envoy, address}, err
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address) // Each address comes from a listener.
	return port
}
