package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/health/grpc_health_v1"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

// from is book with other sources for its two sides.
func from(blue, green string) string {
	return strings.NewReplacer("static: [$blue]", blue, "static: [$green]", green).Replace(book)
}

func checked(keys string) string {
	return "    health: {interval: 100ms, timeout: 1s, startup: 1ms, " + keys + "}\n"
}

// instances starts the backends i0, i1 and so on, and returns them with their source.
func (s *site) instances(count int) (all []*backend, source string) {
	var addresses []string
	for i := range count {
		all, addresses = append(all, s.backend(fmt.Sprint("i", i), nil)), append(addresses, fmt.Sprint("$i", i))
	}
	return all, "static: [" + strings.Join(addresses, ", ") + "]"
}

func (s *site) endpoint(name string) api.Endpoint {
	for _, e := range get[api.Endpoints](s, "/services/book/endpoints").Endpoints {
		if e.Address == s.address(name) {
			return e
		}
	}
	return api.Endpoint{}
}

func (s *site) side(name string) api.Backend {
	return get[api.Service](s, "/service?service=book").Backends[name]
}

func (s *site) awaitReady(backend string, count int) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint(backend, " has ", count, " ready"), func() bool { return s.side(backend).Ready == count })
}

func TestFieldASwitchToASideWithNoReadyInstanceIsRefused(t *testing.T) {
	s, _ := running(t, from("static: [$blue]", "registry: next"), "a")
	check := s.load("http://$main/", nil)
	assert.Contains(t, s.run(3, "switch green"), "green of book has no ready instance (its source lists none)")
	s.register("next", "green", "ready=false")
	refusal := s.call(409, switchTo("green")).problem
	assert.Equal(t, api.NotReady, refusal.Code)
	assert.Contains(t, refusal.Detail, s.expand("$green: it says that it is not ready"))

	// The endpoints reach the proxy before the route does, however soon the switch follows.
	s.register("next", "green", "ready=true")
	assert.Equal(t, "v2", s.ok(switchTo("green")).Version)
	check()
}

func TestFieldARefusalSaysWhatTheCheckGot(t *testing.T) {
	for got, breakIt := range map[string]func(*backend){
		"connection refused":       (*backend).stop,
		"no reply within 1s":       func(b *backend) { b.hang.Store(true) },
		"the backend answered 301": func(b *backend) { b.ready.Store(301) },
		"the backend answered 500": func(b *backend) { b.ready.Store(500) },
	} {
		for _, by := range []string{"controlplane", "proxy"} {
			t.Run(by+"/"+got, func(t *testing.T) {
				s, _ := running(t, book+checked("path: /ready, by: "+by), "a")
				s.awaitReady("green", 1)
				breakIt(s.green)
				s.awaitReady("green", 0)

				refusal := s.run(3, "switch green")
				assert.Contains(t, refusal, "green of book has no ready instance")
				if by == "proxy" { // Envoy's admin does not say what its check got.
					assert.Contains(t, refusal, s.expand("($green: it fails the health check of the proxy a)"))
				} else {
					assert.Contains(t, refusal, s.expand("$green: GET http://$green/ready"))
					assert.Contains(t, refusal, got)
				}
				assert.Equal(t, "blue", s.live())
			})
		}
	}
}

func TestFieldUnreadyInstancesGetNothing(t *testing.T) {
	for _, by := range []string{"controlplane", "proxy"} {
		t.Run(by, func(t *testing.T) {
			s := newSite(t)
			all, source := s.instances(4)
			s.serve(from(source, "static: [$green]") + checked("path: /ready, by: "+by))
			e := s.fleet("a")[0]
			s.awaitAnswers("i0", "i1", "i2", "i3")
			routes := e.stat("rds.*update_success|cds.update_success")
			check := s.load("http://$main/", nil)
			for _, b := range all[1:] {
				b.ready.Store(503)
			}
			s.awaitReady("blue", 1)
			s.awaitAnswers("i0")
			assert.Equal(t, map[string]int{"i0": 200}, s.spread(200))
			assert.NotEmpty(t, s.endpoint("i1").Reason)

			all[3].ready.Store(200)
			s.awaitAnswers("i0", "i3")
			check()
			assert.Equal(t, routes, e.stat("rds.*update_success|cds.update_success"), "endpoints travel alone")
			assert.Equal(t, "v1", s.ok("GET /releases/latest").Version)
		})
	}
}

func TestTCPAndGRPCChecksWorkFromBothSides(t *testing.T) {
	for _, by := range []string{"controlplane", "proxy"} {
		for keys, breakIt := range map[string]func(*backend){
			checked("by: " + by): (*backend).stop,
			checked("by: "+by) + "    protocol: grpc\n": func(b *backend) {
				b.health.SetServingStatus("", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
			},
		} {
			t.Run(by, func(t *testing.T) {
				s, _ := running(t, strings.Replace(book, "{path: /}", "{}", 1)+keys, "a")
				s.awaitReady("blue", 1)
				s.awaitReady("green", 1)
				s.ok(switchTo("green"))
				assert.Contains(t, s.run(0, "status"), "yes, to blue")
				breakIt(s.blue)
				s.awaitReady("blue", 0)
				assert.Contains(t, s.run(0, "status"), "no: blue of book has no ready instance")
				s.run(3, "rollback")
			})
		}
	}
}

func TestAliveReadyAndAnsweringAreKeptApart(t *testing.T) {
	s := newSite(t)
	all, source := s.instances(3)
	s.serve(from("static: [$blue]", source) + checked("path: /ready, live_path: /?echo"))
	all[0].ready.Store(503)
	all[1].status.Store(500)
	all[2].stop()
	eventually(t, "the checks are in", func() bool {
		alive := s.endpoint("i2").Alive
		return s.side("green").Ready == 1 && !s.endpoint("i0").Ready && alive != nil && !*alive
	})
	table := s.run(0, "endpoints")
	for _, row := range []string{
		`$blue .* yes +yes +yes +- +-`, `$i0 .* yes +no +yes .* answered 503`, `$i1 .* yes +yes +no .* answered 500`, `$i2 .* no +no +no .* connection refused`,
	} {
		assert.Regexp(t, s.expand(row), table)
	}
}

func TestASideWithFarLessCapacityNeedsForce(t *testing.T) {
	s := newSite(t)
	_, source := s.instances(3)
	s.serve(from(source, "static: [$green]"))
	assert.Equal(t, api.LowCapacity, s.call(409, switchTo("green", "dry_run=true")).problem.Code)
	forced := s.ok(switchTo("green", "force=true"))
	assert.True(t, forced.Forced)
	assert.Contains(t, forced.Warnings[0], "1 against 3")
	s.ok("POST /rollback")
	s.apply(200, from(source, "static: [$green]")+"    min_capacity: 30\n", noWait)
	s.ok("POST /switch?backend=green")
}

func TestAnAutomaticRollbackNeverPicksAnEmptySide(t *testing.T) {
	s, _ := running(t, book+checked("path: /ready"), "a")
	s.awaitReady("green", 1)
	s.blue.stop()
	s.awaitReady("blue", 0)
	s.green.status.Store(500)
	a := s.call(422, switchTo("green"))
	assert.Equal(t, release.Held, a.Recovery.State)
	assert.Contains(t, a.Recovery.Detail, "blue of book has no ready instance")
}

func TestAMistypedCheckOrSourceTakesNothingOutOfService(t *testing.T) {
	s, _ := running(t, book, "a")
	s.blue.ready.Store(404)
	check := s.load("http://$main/", nil)
	for config, cause := range map[string]string{book + checked("path: /ready"): "answered 404", from("registry: typo", "static: [$green]"): "from before its config changed"} {
		assert.Contains(t, s.apply(424, config, "wait=verified&timeout=1s").Hint, cause)
	}
	s.server.stop(t)
	s.serve("")
	s.awaitSync("a")
	never(t, func() bool { return s.live() != "blue" }, 500*time.Millisecond, 50*time.Millisecond)

	s.apply(200, from("registry: right", "static: [$green]"), noWait)
	s.register("right", "green", "wait=acked")
	s.ok("GET /releases/latest?wait=verified")
	require.Equal(t, "green", s.live())
	check()
}
