package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

// handle serves an address with a handler of the test's own.
func (s *site) handle(name string, handler http.HandlerFunc) (stop func()) {
	listener, err := net.Listen("tcp", s.address(name))
	require.NoError(s.t, err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	stop = func() { _ = server.Close() }
	s.t.Cleanup(stop)
	return stop
}

func breakOff(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "100")
	fmt.Fprint(w, "gre")
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

func TestPromiseNoUserIsTheTest(t *testing.T) {
	s := newSite(t)
	instances, source := s.instances(10)
	s.serve("edition: 2" + strings.Replace(book, "static: [$green]", source, 1))
	s.fleet("a", "b")
	check := s.load("http://$main/", nil)
	refused := func(answer string, bad ...int) {
		t.Helper()
		out := s.run(3, "switch green")
		assert.Contains(t, out, fmt.Sprintf("failed its trial, with %d of 10 instances passing", 10-len(bad)))
		assert.Contains(t, out, answer)
		for _, i := range bad {
			assert.Contains(t, out, s.address(fmt.Sprint("i", i)))
		}
	}
	all := []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}
	each := func(change func(*backend)) {
		for _, instance := range instances {
			change(instance)
		}
	}

	each(func(b *backend) { b.status.Store(500) })
	refused("500", all...)
	each(func(b *backend) { b.status.Store(0); b.hang.Store(true) })
	refused("response_timeout", all...)
	each(func(b *backend) { b.hang.Store(false) })

	instances[7].status.Store(500)
	refused("500", 7)
	trial := s.call(409, "POST /switch?backend=green&dry_run=true").problem.Trial
	assert.Equal(t, s.address("i7"), trial.Failures[0].Address)
	assert.NotContains(t, s.call(409, switchTo("green")).problem.Detail, "--force")
	instances[7].stop()
	stop := s.handle("i7", breakOff)
	refused("broke off", 7)
	stop()

	each((*backend).stop)
	refused("Envoy itself answered 503", all...)
	assert.Equal(t, "v1", s.ok("GET /releases/latest").Version, "no version is used")

	s.instances(10)
	assert.Contains(t, s.run(0, "switch green"), "trial: green of book passed its trial with 10 of 10 instances")
	assert.Contains(t, s.run(0, "explain v2"), "passed its trial")
	assert.Contains(t, s.viewer().open("/ui/releases/v2"), "passed its trial with 10 of 10 instances")
	check()
}

func TestOnlyTheSecretChoosesASideOrAnInstance_AndNoBackendSeesIt(t *testing.T) {
	s := newSite(t)
	var seen sync.Map
	var probes atomic.Int32
	for _, name := range []string{"i0", "i1", "idle"} {
		s.handle(name, func(w http.ResponseWriter, r *http.Request) {
			if r.UserAgent() == "controlplane-probe" {
				probes.Add(1)
			}
			seen.Store(r.Header.Get(spec.ProbeHeader), true)
			fmt.Fprint(w, name)
		})
	}
	s.serve("edition: 2" + strings.NewReplacer("$blue", "$i0, $i1", "$green", "$idle").Replace(book))
	s.fleet("a")
	s.ok("POST /switch?backend=green&dry_run=true")

	user := s.visitor(nil)
	answers := map[string]int{}
	for _, secret := range []string{"", "a guess", "true"} {
		for range 10 {
			answers[user.visit("http://$main/", spec.ProbeHeader, secret, spec.TrialHeader, "book",
				spec.ClusterHeader, "book_green", spec.InstanceHeader, s.address("i1"))]++
		}
	}
	assert.Equal(t, map[string]int{"i0": 15, "i1": 15}, answers)
	assert.Positive(t, probes.Load())
	seen.Range(func(value, _ any) bool { return assert.Empty(t, value) })
}

func TestWithNoEditionEveryInstanceAndTheWholeReplyAreVerified(t *testing.T) {
	s := newSite(t)
	instances, source := s.instances(4)
	s.serve(strings.Replace(book, "static: [$green]", source, 1))
	s.fleet("a", "b")

	for _, instance := range instances[1:] {
		instance.status.Store(500)
	}
	out := s.run(4, "switch green")
	for _, name := range []string{"i1", "i2", "i3"} {
		assert.Contains(t, out, s.address(name))
	}
	s.awaitLive("blue")

	for _, instance := range instances {
		instance.status.Store(0)
	}
	instances[2].stop()
	s.handle("i2", breakOff)
	assert.Contains(t, s.run(4, "switch green"), "broke off")
	s.awaitLive("blue")
}

func TestAStoppedSideIsNoWayBack(t *testing.T) {
	s, _ := running(t, book, "a")
	check := s.load("http://$main/", nil)
	s.run(0, "switch green")
	assert.Regexp(t, `(?m)yes, to blue$`, s.run(0, "status"))
	s.run(0, "drain")
	s.blue.stop()

	assert.Contains(t, s.run(0, "status"), "no: blue of book fails its check")
	refusal := s.run(3, "rollback")
	assert.Contains(t, refusal, "Start blue")
	assert.NotContains(t, refusal, "--force")
	assert.NotContains(t, s.viewer().open("/ui/confirm/rollback?of=v2"), "Force it anyway")

	s.backend("blue", nil)
	eventually(t, "blue is a way back again", func() bool { return get[api.Service](s, "/service").CanRollBack })
	s.run(0, "rollback")
	check()
}

func TestTheHealthCheckAloneChecksTheWayBack(t *testing.T) {
	s, _ := running(t, strings.Replace(book, "verify: {path: /}", "health: {path: /ready, interval: 5m}", 1), "a")
	s.awaitReady("green", 1)
	s.run(0, "switch green")
	service := get[api.Service](s, "/service")
	assert.True(t, service.CanRollBack && service.RollbackChecked)

	s.blue.stop()
	eventually(t, "blue is no way back", func() bool { return !get[api.Service](s, "/service").CanRollBack })
}

func TestAnApplyThatResetsEveryConnectionIsUndone(t *testing.T) {
	s, _ := running(t, book, "a")
	const proxyProtocol = `envoy: {listener: {listener_filters: [{name: proxy_protocol, typed_config: ` +
		`{"@type": type.googleapis.com/envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol}}]}}`
	failed := s.apply(422, strings.Replace(book, "address: $main", "address: $main, "+proxyProtocol, 1))
	assert.Contains(t, failed.Hint, "that address answered just before the release")
	s.awaitLive("blue")
}

func TestAnApplyThatTakesAnotherServicesProbeIsUndone(t *testing.T) {
	config := strings.Replace(book, "verify: {path: /}", "verify: {path: /up}", 1)
	s, _ := running(t, config, "a")
	s.backend("other", nil)
	failed := s.apply(422, config+`  status:
    prefix: /up
    initial: blue
    backends: {blue: {static: [$other]}, green: {static: [$other]}}
    verify: {path: /up}
`)
	assert.Contains(t, failed.Hint, `was routed to "status_blue", not to book_blue`)
	s.run(0, "switch book green")
}
