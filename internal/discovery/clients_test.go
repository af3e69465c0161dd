package discovery

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/spec"
)

func TestClientsGetTheInstancesThatTheProxiesFindReady(t *testing.T) {
	const a, b, c = "10.0.0.1:80", "10.0.0.2:80", "10.0.0.3:80"
	synctest.Test(t, func(t *testing.T) {
		catalog := Open(Options{Log: slog.New(slog.DiscardHandler)}, Checkpoint{})
		defer catalog.Close()
		configure := func(addresses ...string) {
			backends := map[string]spec.Backend{"blue": {Cluster: "blue", Static: addresses}}
			service := spec.Service{Hosts: []string{"*"}, Protocol: spec.GRPC, Health: &spec.Health{By: spec.ByProxy}, Backends: backends}
			catalog.Configure(&spec.Config{Services: map[string]spec.Service{"s": service}})
		}
		show := func(passes map[string]bool) { catalog.SetPassesForClients(map[string]map[string]bool{"blue": passes}) }
		silence := func(length time.Duration) {
			catalog.SetPassesForClients(nil)
			time.Sleep(length)
			catalog.SetPassesForClients(nil)
		}
		expect := func(why string, addresses ...string) {
			t.Helper()
			pools, _ := catalog.Endpoints()
			var given []string
			for _, e := range pools["blue"].Endpoints {
				if !e.Withheld {
					given = append(given, e.Address)
				}
			}
			assert.Equal(t, strings.Join(addresses, " "), strings.Join(given, " "), why)
		}

		configure(a, b)
		expect("nothing is known yet", a, b)
		show(map[string]bool{a: true, b: false})
		expect("one fails", a)

		configure(a, b, c)
		expect("a new instance waits for its check", a)
		show(map[string]bool{a: true, b: false})
		silence(maxProxySilence - time.Second)
		expect("a short silence changes nothing", a)
		silence(time.Second)
		expect("no proxy is left to check the new instance", a, c)

		show(map[string]bool{a: false, b: false, c: false})
		expect("all fail")
		silence(maxProxySilence)
		expect("no proxy is left to see them recover", a, b, c)
	})
}
