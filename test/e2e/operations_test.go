package e2e

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

// events follows /events, and returns what reads all that has come so far.
func (s *site) events() func() string {
	response, err := s.client.Get(s.url("http://$api/events"))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = response.Body.Close() })
	var received process
	go func() { _, _ = io.Copy(&received, response.Body) }()
	return received.output
}

func TestPromiseAVersionNeverNamesTwoContents_ABackupTakenUnderLoad(t *testing.T) {
	s, _ := running(t, book, "a")
	s.token = s.createToken("ops --role admin")
	check := s.load("http://$main/", nil)
	ctx, stop := context.WithCancel(t.Context())
	var switcher sync.WaitGroup
	switcher.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			_, _ = s.try(switchTo(side(i)), "")
		}
	})
	passed := func(generation uint64) {
		eventually(t, "there are more releases", func() bool { return s.ok("GET /releases/latest").Generation > generation })
	}
	passed(10)
	s.run(0, "backup state.backup")
	passed(s.ok("GET /releases/latest").Generation + 3)
	stop()
	switcher.Wait()
	lost, rows := get[api.Releases](s, "/releases?limit=10000").Releases, s.rows("v5")
	s.server.kill()

	s.run(3, "restore state.backup")
	s.run(0, "restore state.backup --data restored")
	s.serve(book, "--data restored")
	kept := get[api.Releases](s, "/releases?limit=10000").Releases
	require.Greater(t, len(kept), 10)
	require.Less(t, len(kept), len(lost))
	assert.Equal(t, lost[len(lost)-len(kept)+1:], kept[1:], "the history is whole; only its newest release may have been open")
	assert.Equal(t, rows, s.rows("v5"))

	s.awaitSync("a")
	s.awaitLive(kept[0].Backend)
	assert.Greater(t, s.ok(switchTo("green")).Generation, lost[0].Generation)
	check()
}

func TestAFreezeRefusesEveryReleaseAndSurvivesARestart(t *testing.T) {
	s, _ := running(t, book, "a")
	events := s.events()
	s.run(0, "switch green")
	s.run(0, "freeze --reason audit")
	eventually(t, "the events have come", func() bool { return strings.Contains(events(), "event: freeze") })
	assert.Contains(t, events(), "event: release\ndata: {")
	s.server.kill()
	s.serve(book)

	assert.Contains(t, s.run(3, "switch blue --force"), "audit")
	s.run(3, "rollback")
	assert.Equal(t, api.Frozen, s.apply(409, book+"    retries: 1\n").problem.Code)
	assert.Contains(t, s.run(0, "status"), "Frozen by anonymous")
	s.run(0, "unfreeze")
	assert.Contains(t, s.run(0, "rollback"), "v3 verified")
}

func TestTheHistoryAndTheMetricsStayBounded(t *testing.T) {
	s := newSite(t)
	s.serve(book, "--retention 5")
	s.fleet("a")
	series := func() int { // Those that name a service have a bound of their own.
		metrics := s.ok("GET /metrics").body
		return strings.Count(metrics, "\ncontrolplane_") - strings.Count(metrics, `service="`)
	}
	s.ok(switchTo("green"))
	s.apply(200, book+"    retries: 1\n")
	few := series()
	s.apply(200, manyServices(20)+"default_service: book\n")
	s.fleet("b")
	for i := range 20 {
		s.ok(switchTo(side(i)))
	}
	assert.Equal(t, few, series())
	assert.Contains(t, s.ok("GET /metrics").body, `controlplane_releases_total{kind="switch",status="verified"} 21`)

	// The apply that is in force stays too.
	eventually(t, "the history is pruned", func() bool { return len(get[api.Releases](s, "/releases").Releases) == 6 })
	s.call(404, "GET /releases/v2")
	assert.Equal(t, release.Proven, s.ok("POST /rollback?wait=verified").Status)
}

func TestSigtermEndsWaitingCallsAndTheServer(t *testing.T) {
	s := newSite(t)
	s.serve(book, "--log-format json")
	s.events()
	var caller sync.WaitGroup
	caller.Go(func() {
		a, err := s.try(switchTo("green", "wait=acked&timeout=1h"), "")
		assert.NoError(t, err)
		assert.Equal(t, 424, a.status)
	})
	s.server.awaitOutput(t, `"msg":"release published","version":"v2"`)
	assert.Zero(t, s.server.stop(t))
	caller.Wait()
}

func TestAServerThatCannotStartSaysWhy(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	assert.Contains(t, s.run(1, "serve --http $http2 --xds $xds2"), "locked by another process")
	assert.Contains(t, s.run(1, "serve --data other --http $api --xds $xds2"), "already in use; stop the program that has it, or choose another with --http")
	assert.Contains(t, s.run(2, "serve --config missing.yaml"), "no such file")
	assert.Contains(t, s.run(1, "demo --envoy /no/envoy"), "there is no Envoy to run")

	s.server.stop(t)
	require.NoError(t, os.Truncate(filepath.Join(s.dir, "data/controlplane.db"), 9000))
	before := s.read("data/controlplane.db")
	assert.Contains(t, s.run(1, "serve --http $api --xds $xds"), "is damaged")
	assert.Equal(t, before, s.read("data/controlplane.db"))
}
