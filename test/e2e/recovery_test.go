package e2e

import (
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

const badRegex = `    envoy: {route: {match: {safe_regex: {regex: "("}}}}
`

func TestANackEndsInAProvenRollback(t *testing.T) {
	s, _ := running(t, book, "a")
	before, check := s.ok("GET /config").body, s.load("http://$main/", nil)
	a := s.apply(422, book+badRegex)
	assert.Equal(t, release.Rejected, a.Status)
	assert.Equal(t, release.Acked, *a.FirstMissing)
	assert.Contains(t, a.problem.Detail, "The proxy a sent a NACK")
	assert.Contains(t, s.rows("v2")["a"].Types["rds"].Error, "missing )")
	assert.Equal(t, &release.Recovery{State: release.Restored, Version: "v3"}, a.Recovery)

	rollback := s.ok("GET /releases/v3")
	assert.Equal(t, release.Proven, rollback.Status)
	assert.Equal(t, "v2", *rollback.RollbackOf)
	assert.JSONEq(t, before, s.ok("GET /config").body)
	check()
}

func TestOneOfThreeProxiesRejectsASwitch(t *testing.T) {
	s, envoys := running(t, book+withRegex, "a", "b", "c")
	envoys[1].rejectRoutes(true)
	a := s.call(422, switchTo("green"))
	assert.Equal(t, release.Rejected, a.Status)
	assert.Contains(t, a.Hint, "The proxy b sent a NACK")
	assert.Equal(t, release.Restored, a.Recovery.State)

	envoys = append(envoys, s.envoy("d"))
	s.awaitSync("d")
	fresh := envoys[3]
	eventually(t, "the fresh proxy has answered users", func() bool {
		before := fresh.stat(`^cluster.book_blue.upstream_rq_total$`)
		require.Equal(t, map[string]int{"blue": 40}, s.spreadOverConnections(40))
		return fresh.stat(`^cluster.book_blue.upstream_rq_total$`) >= before+5
	})

	s.server.kill()
	s.serve(book + withRegex)
	s.awaitSync("a", "b", "c", "d")
	for _, e := range envoys {
		assert.Contains(t, e.routes(), `"cluster": "book_blue"`)
	}
	assert.Contains(t, s.call(422, "GET /releases/v2?wait=acked").Hint, "The proxy b sent a NACK")
	assert.Equal(t, "b", get[api.Rows](s, "/releases/v2/nodes?status=nacked").Nodes[0].ID)

	// The proxies share a port. With the others gone, only the fresh one can answer.
	for _, e := range envoys[:3] {
		e.kill()
	}
	assert.Equal(t, map[string]int{"blue": 10}, s.spreadOverConnections(10))
}

// spreadOverConnections makes each request on a new connection, so that every proxy on the port gets some. It counts the answers.
func (s *site) spreadOverConnections(requests int) map[string]int {
	counts := map[string]int{}
	for range requests {
		counts[s.live()]++
	}
	return counts
}

func TestAnAckedRouteToABrokenBackendFails(t *testing.T) {
	for cause, breakIt := range map[string]func(*backend){
		"Envoy itself answered 503": (*backend).stop,
		"the backend answered 500":  func(b *backend) { b.status.Store(500) },
		"Envoy itself answered 504": func(b *backend) { b.hang.Store(true) },
	} {
		t.Run(cause, func(t *testing.T) {
			s, _ := running(t, book, "a")
			breakIt(s.green)
			a := s.call(422, switchTo("green", "wait=verified&timeout=1m"))
			assert.Equal(t, release.Failed, a.Status)
			assert.Equal(t, release.Verified, *a.FirstMissing)
			assert.Equal(t, release.Counts{Targets: 1, Sent: 1, Acked: 1, Active: 1}, a.Counts)
			assert.Contains(t, a.Hint, cause)
			assert.Equal(t, release.Restored, a.Recovery.State)
			assert.Equal(t, "blue", s.live())
			assert.False(t, s.ok("POST /rollback").Changed, "a rollback never returns to the broken side")
		})
	}
}

func TestHoldLeavesAFailedSwitchInPlace(t *testing.T) {
	s, _ := running(t, strings.Replace(book, "path: /", "body: blue", 1), "a")
	a := s.call(422, switchTo("green", "wait=verified&on_failure=hold"))
	assert.Contains(t, a.Hint, `the body lacks "blue"`)
	assert.Equal(t, release.Held, a.Recovery.State)
	assert.Equal(t, "green", s.live())
	s.ok("POST /rollback?wait=verified")
	assert.Equal(t, "blue", s.live())
}

func TestAListenerWhosePortIsTakenIsRejected(t *testing.T) {
	s := newSite(t)
	squatter, err := net.Listen("tcp", s.address("main"))
	require.NoError(t, err)
	s.serve(book)
	e := s.envoy("a")
	a := s.call(422, "GET /releases/v1?wait=verified")
	assert.Equal(t, release.Rejected, a.Status)
	assert.Contains(t, a.Hint, "Address already in use")
	assert.Equal(t, release.Held, a.Recovery.State)
	assert.Contains(t, s.run(0, "nodes diff a"), "rejected")
	sent := func() int { return e.stat("cluster.controlplane_xds.upstream_cx_rx_bytes_total") }
	settled := sent()
	never(t, func() bool { return sent() > settled+2000 }, time.Second, 100*time.Millisecond, "responses go round in a loop")

	require.NoError(t, squatter.Close())
	s.apply(200, strings.Replace(book, "name: main,", "name: main, trusted_hops: 1,", 1))
	assert.Equal(t, "blue", s.live())
}

func TestASecondListenerWhosePortIsTakenIsRolledBack(t *testing.T) {
	s, _ := running(t, book, "a")
	check := s.load("http://$main/", nil)
	a := s.apply(422, strings.Replace(book, "$main}", "$main}, {name: second, address: $blue}", 1))
	assert.Contains(t, a.Hint, "Address already in use")
	assert.Equal(t, release.Restored, a.Recovery.State)
	s.awaitSync("a")
	check()
}

func TestARejectedClusterIsRolledBackAndBlocksNoSwitch(t *testing.T) {
	s, _ := running(t, book, "a")
	check := s.load("http://$main/", nil)
	a := s.apply(422, book+`
  bad:
    hosts: [bad.test]
    initial: blue
    backends: {blue: {static: [$blue]}, green: {static: [$green]}}
    envoy: {cluster: {eds_cluster_config: null}}
`)
	assert.Equal(t, release.Restored, a.Recovery.State, a.body)
	s.ok(switchTo("green"))
	s.awaitSync("a")
	check()
}

func TestAProxyBehindASilentLinkIsLostAndComesBack(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	link := s.relay()
	s.envoy("a", "--xds $relay")
	s.ok("GET /releases/v1?wait=verified")

	link.silent.Store(true)
	s.ok("POST /switch?backend=green")
	s.awaitLost("a")
	a := s.call(424, "GET /releases/v2?wait=acked&timeout=0s")
	assert.Equal(t, []string{"a"}, a.Lost)
	assert.Equal(t, "blue", s.live())

	link.silent.Store(false)
	s.ok("GET /releases/v2?wait=verified&timeout=1m")
	assert.Equal(t, "green", s.live())
}

func TestALostProxyBlocksUntilItIsForgotten(t *testing.T) {
	s, envoys := running(t, book, "a", "b")
	s.run(3, "nodes forget b")
	envoys[1].kill()
	s.awaitLost("b")
	s.server.stop(t)
	s.serve(book)
	s.awaitSync("a")
	assert.Contains(t, s.run(5, "switch green --timeout 1s"), "The proxy b is lost")

	s.run(0, "nodes forget b")
	assert.Equal(t, []string{"b"}, s.ok("GET /releases/v2?wait=verified").Lost, "the receipt still names it")
}

func TestALostProxyLeavesTheRosterButTheMinimumHolds(t *testing.T) {
	s, envoys := running(t, strings.Replace(book, "$proxies", "$proxies, lost_after: 1s, min: 2", 1), "a", "b")
	envoys[1].kill()
	eventually(t, "b has left", func() bool { return s.node("b").ID == "" })
	s.ok("POST /switch?backend=green")
	eventually(t, "a is verified", func() bool { return s.rows("v2")["a"].Status == release.RowVerified })
	assert.Contains(t, s.call(424, "GET /releases/v2?wait=acked&timeout=0s").Hint, "Only 1 of the 2 proxies")
	s.envoy("c")
	assert.Equal(t, 2, s.ok("GET /releases/v2?wait=verified").Counts.Verified)
}

func TestARestartResumesAReleaseAndTheCommandThatWaitsForIt(t *testing.T) {
	s, envoys := running(t, book, "a")
	s.green.stop()
	envoys[0].signal(syscall.SIGSTOP)
	command := s.start("switch green --timeout 1m")
	eventually(t, "it is published", func() bool { return s.ok("GET /releases/latest").Version == "v2" })
	s.server.kill()
	s.serve(book)
	envoys[0].signal(syscall.SIGCONT)

	assert.Equal(t, 4, command.wait(t))
	assert.Contains(t, command.output(), "rolled back by v3, which is proven")
	assert.Equal(t, "blue", s.live())
}
