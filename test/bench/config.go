package main

import (
	"cmp"
	"fmt"
	"strings"
)

const (
	routeTable   = "main_routes"
	spareCluster = "service-0_spare" // Its instances come from a registry.
)

var sides = []string{"blue", "green"}

// config is a file that today's server and the released one both take.
// Each service has a host and two backends, and the first is the one that is switched.
type config struct {
	services  int
	instances func(service, side int) []string
	verifyAll bool   // Otherwise only the first service has verify.
	listener  string // Its address.
	top       string // Further top-level keys.
	first     string // Further keys of the first service, each with a comma after it.
}

// fleetConfig is the config of the fan-out: each service has a probe, and backends of ten instances.
func fleetConfig(services int) config {
	return config{services: services, instances: madeUpInstances(10), verifyAll: true}
}

// madeUpInstances gives each backend its own addresses. They are for simulated proxies, which connect to none.
func madeUpInstances(count int) func(service, side int) []string {
	return func(service, side int) []string {
		addresses := make([]string, count)
		for n := range addresses {
			addresses[n] = fmt.Sprintf("127.%d.%d.%d:%d", 1+service/250, service%250, 1+n, 8081+side)
		}
		return addresses
	}
}

func (c config) String() string {
	var text strings.Builder
	fmt.Fprintln(&text, c.top)
	fmt.Fprintf(&text, "listeners: [{name: main, address: '%s'}]\n", cmp.Or(c.listener, ":8080"))
	fmt.Fprintln(&text, "services:")
	for i := range c.services {
		fmt.Fprintf(&text, "  service-%d: %s\n", i, c.service(i))
	}
	return text.String()
}

func (c config) service(i int) string {
	var backends []string
	for side, name := range sides {
		addresses := strings.Join(c.instances(i, side), "', '")
		backends = append(backends, fmt.Sprintf("%s: {static: ['%s']}", name, addresses))
	}

	keys := fmt.Sprintf("hosts: [service-%d.example.com], initial: blue, ", i)
	if i == 0 || c.verifyAll {
		keys += "verify: {path: /}, "
	}
	if i == 0 {
		keys += c.first
		backends = append(backends, "spare: {registry: spare}")
	}
	return fmt.Sprintf("{%sbackends: {%s}}", keys, strings.Join(backends, ", "))
}

// clusterNames returns the clusters of a config with so many services.
func clusterNames(services int) []string {
	var names []string
	for i := range services {
		for _, side := range sides {
			names = append(names, fmt.Sprintf("service-%d_%s", i, side))
		}
	}
	return append(names, spareCluster)
}
