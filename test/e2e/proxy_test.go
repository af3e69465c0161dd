package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
)

// launchProxy starts "controlplane envoy". Its admin is at $admin_ID, and its server is the site's, unless the flags name others.
func (s *site) launchProxy(id string, flags ...string) *envoy {
	line := strings.Join(flags, " ")
	if !strings.Contains(line, "--xds ") {
		line += " --xds " + s.xds
	}
	if !strings.Contains(line, "--admin ") {
		line += " --admin $admin_" + id
	}
	line = fmt.Sprintf("envoy --envoy %s --node %s %s -- --concurrency 1", envoyBinary, id, line)
	env := append(s.environment(), "TMPDIR="+s.shortTempDir())
	return &envoy{site: s, id: id, process: spawn(s.t, command(s.dir, env, binary, strings.Fields(s.expand(line))...))}
}

// shortTempDir returns a folder with room in its path for a socket's name, which that of a test's own folder may lack.
func (s *site) shortTempDir() string {
	dir, err := os.MkdirTemp("", "e2e")
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// proxy starts "controlplane envoy", and waits until its Envoy serves.
func (s *site) proxy(id string, flags ...string) *envoy {
	e := s.launchProxy(id, flags...)
	e.awaitOutput(s.t, "Envoy is serving")
	return e
}

// signalEnvoy signals the Envoy that "controlplane envoy" runs.
func (e *envoy) signalEnvoy(signal syscall.Signal) {
	pid, err := strconv.Atoi(regexp.MustCompile(`pid=(\d+)`).FindStringSubmatch(e.output())[1])
	require.NoError(e.site.t, err)
	require.NoError(e.site.t, syscall.Kill(pid, signal))
}

func (s *site) roster() (ids []string) {
	for _, node := range get[api.Nodes](s, "/nodes").Nodes {
		ids = append(ids, node.ID)
	}
	return ids
}

// slowRequest starts a request that blue holds. The function that it returns lets blue answer, and returns the answer.
func (s *site) slowRequest() (finish func() string) {
	arrived, answer := make(chan struct{}), make(chan string, 1)
	held, letGo := context.WithCancel(s.t.Context())
	s.blue.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(arrived)
		<-held.Done()
		fmt.Fprint(w, "done")
	})))
	go func() { answer <- s.visit("http://$main/", "From", "user") }()
	select {
	case <-arrived:
	case got := <-answer:
		require.Fail(s.t, "the request did not reach the backend", got)
	}
	s.blue.fault.Store(nil)
	return func() string { letGo(); return <-answer }
}

func (s *site) awaitRefusing(name string) {
	s.t.Helper()
	eventually(s.t, name+" refuses connections", func() bool {
		conn, err := net.Dial("tcp", s.address(name))
		if err == nil {
			_ = conn.Close()
		}
		return err != nil
	})
}

func TestAStoppedProxyFinishesItsRequestsAndOnlyThenLeavesTheRoster(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	a := s.proxy("a", "--drain-timeout 10m")
	s.ok("GET /releases/latest?wait=last")
	idle := s.visitor(nil)
	require.Equal(t, "blue", idle.visit("http://$main/"))
	finish := s.slowRequest()
	s.ok(switchTo("green"))

	a.signal(syscall.SIGTERM)
	a.awaitOutput(t, "stopping")
	a.signal(syscall.SIGTERM) // As from a parent that also signals the process group.
	s.awaitRefusing("main")
	assert.Contains(t, s.run(5, "drain book --timeout 3s"), "the proxy a has requests or streams open: 1")
	assert.Equal(t, "done", finish())
	require.Zero(t, a.wait(t), "an idle connection holds nothing up")
	assert.Empty(t, s.roster())

	b := s.proxy("b")
	s.ok(switchTo("blue"))
	s.run(0, "drain book")
	assert.Zero(t, b.stop(t))
}

func TestTheWaitForOpenRequestsEnds(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	limited := s.proxy("a", "--drain-timeout 300ms")
	s.slowRequest()
	assert.Zero(t, limited.stop(t))
	assert.Contains(t, limited.output(), "is cut off\" requests=1")

	patient := s.proxy("b", "--drain-timeout 10m")
	require.Equal(t, "blue", s.socket("ws://$main/", nil)())
	patient.signal(syscall.SIGTERM)
	patient.awaitOutput(t, "waiting for open requests")
	eventually(t, "a second signal ends the wait", func() bool {
		patient.signal(syscall.SIGTERM)
		return strings.Contains(patient.output(), "is cut off")
	})
	assert.Zero(t, patient.wait(t))
	assert.Empty(t, s.roster())
}

func TestAProxyThatCannotStartSaysWhy(t *testing.T) {
	s := newSite(t)
	assert.Contains(t, s.run(1, "envoy --node a --envoy ./none"), "there is no Envoy to run")
	assert.Contains(t, s.run(2, "envoy --node a -- -c other.yaml"), "-c cannot be passed to Envoy")
	assert.Contains(t, s.run(2, "envoy --node a other.yaml"), `go after "--"`)
	assert.Contains(t, s.run(2, "envoy --node a --admin localhost"), "is not IP:port")
	fails := func(code int, e *envoy, why string) {
		t.Helper()
		assert.Equal(t, code, e.wait(t))
		assert.Contains(t, e.output(), s.expand(why))
	}
	fails(1, s.launchProxy("a", "--admin $blue"), "the admin's address $blue is already in use")

	early := s.launchProxy("a", "--token wrong")
	early.awaitOutput(t, "Envoy started")
	s.serve(strings.Replace(book, "address: $main", "address: $green", 1))
	token := "--token " + s.createToken("edge --role proxy --group default")
	_ = early.wait(t) // Until the first token was made, any was good, so it may have met the port first.

	fails(3, s.launchProxy("a", "--token wrong"), "the server refuses this proxy's credentials")
	fails(1, s.launchProxy("a", token), "the listener main has no port: cannot bind '$green'")
	assert.Empty(t, s.roster(), "a proxy that could not start blocks nothing")

	s.server.kill()
	waiting := s.launchProxy("a", "--token wrong")
	waiting.awaitOutput(t, "Envoy started")
	s.serve("")
	fails(3, waiting, "the server refuses this proxy's credentials")
}

func TestPromiseAProxyOutlivesItsServerAndItsToken(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	s.createToken("other --role proxy --group default")
	flags := "--standby-dir copy --token " + s.createToken("edge --role proxy --group default")
	first := s.proxy("a", flags)
	first.awaitOutput(t, "copy saved")
	require.FileExists(t, filepath.Join(s.dir, "copy/standby.json"))

	// The machine restarts while the server is down.
	s.server.kill()
	assert.Zero(t, first.stop(t))
	assert.Contains(t, first.output(), "the server could not be told")
	second := s.proxy("a", flags)
	check := s.load("http://$main/", nil)
	s.serve("")
	s.ok(switchTo("green"))
	check()
	assert.Zero(t, second.stop(t))
	assert.Empty(t, s.roster())

	third := s.proxy("a", flags)
	check = s.load("http://$main/", nil)
	s.run(0, "token revoke edge")
	third.awaitOutput(t, "the server refuses this standby")
	s.apply(200, strings.Replace(book, "address: $main", "address: $blue", 1), noWait)
	check()

	third.signalEnvoy(syscall.SIGKILL)
	assert.Equal(t, 137, third.wait(t))
	assert.Equal(t, []string{"a"}, s.roster(), "a crash stays in sight")
}
