package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

func TestPromiseNoRequestIsLostToARelease_100Switches(t *testing.T) {
	s, envoys := running(t, book, "a")
	user, check := s.visitor(nil), s.load("http://$main/", nil)
	for i := range 100 {
		require.Equal(t, release.Proven, s.ok(switchTo(side(i), "wait=verified")).Status)
		require.Equal(t, side(i), user.visit("http://$main/"), "the request after switch %d", i)
	}
	check()
	assert.Equal(t, 1, envoys[0].stat("listener_manager.lds.update_success"), "a switch sends routes alone")
	assert.Equal(t, 1, envoys[0].stat("cluster_manager.cds.update_success"), "a switch sends routes alone")
}

func TestPromiseNoRequestIsLostToARelease_ABackendIsAddedAndSwitchedToAtOnce(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	s.relay().delay.Store(int64(15 * time.Millisecond)) // So that the switch comes while the cluster is on its way.
	envoys := []*envoy{s.envoy("a", "--xds $relay")}
	s.ok("GET /releases/v1?wait=last")
	check, previous := s.load("http://$main/", nil), "blue"
	for i := range 100 {
		next := fmt.Sprint("b", i)
		s.apply(200, fmt.Sprintf(`
listeners: [{name: main, address: $main}]
proxies: {$proxies}
services:
  book:
    initial: %s
    backends: {%[1]s: {static: [$%s]}, %s: {static: [$%s]}}
    verify: {path: /}
`, previous, side(i+1), next, side(i)), noWait)
		s.ok(switchTo(next))
		require.Equal(t, side(i), s.live())
		previous = next
	}
	check()
	eventually(t, "the retired clusters have gone", func() bool { return envoys[0].stat("cluster_manager.active_clusters") == 3 })
	assert.Zero(t, envoys[0].stat("listener_manager.listener_modified"))
}

func TestPromiseNoClaimWithoutEvidence_NoProxy(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	a := s.call(424, switchTo("green", "wait=acked&timeout=300ms"))
	assert.Equal(t, api.WaitRanOut, a.problem.Code)
	assert.Equal(t, release.Sent, *a.FirstMissing)
	assert.Contains(t, a.Hint, "No proxy")

	a = s.call(424, switchTo("blue", "wait=verified&deadline=200ms"))
	assert.Equal(t, release.TimedOut, a.Status)
	s.envoy("a")
	eventually(t, "late evidence completes it", func() bool { return s.ok("GET /releases/v3").Status == release.Proven })
	assert.True(t, s.ok("GET /releases/v3").Late)
}

func TestPromiseNoClaimWithoutEvidence_AFrozenProxy(t *testing.T) {
	s, envoys := running(t, book, "a")
	envoys[0].signal(syscall.SIGSTOP)
	plain := s.ok("POST /switch?backend=green")
	assert.Equal(t, release.Pending, plain.Status)
	a := s.call(424, "GET /releases/v2?wait=acked&timeout=500ms")
	assert.Equal(t, release.Acked, *a.FirstMissing)
	assert.Equal(t, release.Counts{Targets: 1, Sent: 1}, a.Counts)
	assert.Contains(t, a.Hint, "The proxy a was sent the release and has not replied")

	envoys[0].signal(syscall.SIGCONT)
	assert.Equal(t, release.Proven, s.ok("GET /releases/v2?wait=verified").Status)
}

func TestPromiseNoClaimWithoutEvidence_AnotherProxysReply(t *testing.T) {
	s, envoys := running(t, book, "a", "b")
	s.ok(switchTo("green", "wait=verified"))
	assert.Equal(t, release.RowVerified, s.rows("v2")["b"].Status, "each is reached in the end, on the port that they share")

	// Now b ACKs, and a answers every request.
	_, err := envoys[1].try("POST", "/drain_listeners")
	require.NoError(t, err)
	eventually(t, "b has closed its port", func() bool { return envoys[1].stat("listener_manager.listener_stopped") == 1 })
	s.ok("POST /switch?backend=blue")
	eventually(t, "a has answered for b", func() bool {
		rows := s.rows("v3")
		return rows["a"].Status == release.RowVerified && (rows["b"].Status == release.RowVerified || strings.Contains(rows["b"].Detail, `answered by the proxy "a"`))
	})
	a := s.call(424, "GET /releases/v3?wait=verified&timeout=300ms")
	assert.Equal(t, 1, a.Counts.Verified)
	assert.Contains(t, a.Hint, "The proxy b")
}

func TestPromiseNoClaimWithoutEvidence_AnotherProxysAdmin(t *testing.T) {
	s := newSite(t)
	s.serve(strings.Replace(book, "$proxies", `admin: "http://$admin_a"`, 1))
	s.fleet("a")
	s.envoy("b")
	s.awaitSync("b")
	s.ok(switchTo("green", "wait=acked"))
	eventually(t, "b's admin was read", func() bool { return s.rows("v2")["b"].Detail != "" || s.rows("v2")["b"].ActiveAt != nil })
	assert.Equal(t, release.Active, *s.call(424, "GET /releases/v2?wait=active&timeout=300ms").FirstMissing)
	assert.Equal(t, release.RowAcked, s.rows("v2")["b"].Status)
}

func TestPromiseWhatIsServedWasStoredFirst_Kill9(t *testing.T) {
	s, _ := running(t, book, "a")
	check, random := s.load("http://$main/", nil), rand.New(rand.NewPCG(1, 2))
	answered := map[string]release.Release{}
	for range 10 {
		var switcher sync.WaitGroup
		first, lifetime := random.IntN(2), time.Duration(random.IntN(150))*time.Millisecond
		switcher.Go(func() {
			for i := first; ; i++ {
				a, err := s.try("POST /switch?backend="+side(i), "")
				if err != nil {
					return
				}
				answered[a.Version] = a.Release
			}
		})
		time.Sleep(lifetime) // The kill comes at a random moment among the switches.
		s.server.kill()
		switcher.Wait()

		s.serve(book)
		latest := s.ok("GET /releases/latest?wait=verified")
		stored := map[string]string{}
		for _, r := range get[api.Releases](s, "/releases?limit=10000").Releases {
			stored[r.Version] = r.ID
		}
		for version, r := range answered {
			require.Equal(t, r.ID, stored[version], "%s was answered with 200", version)
		}
		s.awaitSync("a")
		require.Equal(t, latest.Versions["rds"], s.node("a").Types["rds"].Version)
		s.awaitLive(get[api.Service](s, "/service").Live)
	}
	check()
	assert.NotEmpty(t, answered)
}

func TestPromiseAVersionNeverNamesTwoContents_AWipedDatabase(t *testing.T) {
	s, _ := running(t, book, "a")
	before := s.node("a").Types
	s.server.kill()
	require.NoError(t, os.RemoveAll(filepath.Join(s.dir, "data")))

	s.backend("red", nil)
	s.serve(strings.NewReplacer("initial: blue", "initial: green", "$green", "$red").Replace(book))
	assert.Equal(t, "v1", s.ok("GET /releases/latest?wait=verified").Version)
	assert.Equal(t, "red", s.live())
	for _, changed := range []string{"rds", "eds"} {
		after := s.node("a").Types[changed].Version
		assert.True(t, strings.HasPrefix(after, "v1-"))
		assert.NotEqual(t, before[changed].Version, after)
	}
}

func TestPromiseASlowWriterNeverOverwritesANewerOne_50ConcurrentSwitches(t *testing.T) {
	s, envoys := running(t, book, "a")
	answers := make([]answer, 50)
	var callers sync.WaitGroup
	for i := range answers {
		callers.Go(func() { answers[i], _ = s.try("POST /switch?backend="+side(i), "") })
	}
	callers.Wait()
	slices.SortFunc(answers, func(a, b answer) int { return int(a.Generation) - int(b.Generation) })
	for i, a := range answers {
		require.EqualValues(t, i+2, a.Generation, a.body)
	}
	last := s.ok("GET /releases/v51?wait=verified")
	assert.Equal(t, answers[49].Backend, s.live())
	assert.Contains(t, envoys[0].admin("/stats?filter=rds.*version_text"), last.Versions["rds"])
	assert.Equal(t, api.Stale, s.call(412, switchTo("blue", "if_generation=50")).problem.Code)
}

func TestPromiseStaleBeatsEmpty_AServerWithNoState(t *testing.T) {
	s, _ := running(t, book, "a")
	check := s.load("http://$main/", nil)
	s.server.kill()
	s.serve("", "--data", "empty")
	s.ok("GET /healthz")
	s.call(503, "GET /readyz")
	fresh := s.envoy("b")
	eventually(t, "both have asked", func() bool { return s.node("a").Connected && s.node("b").Connected })
	never(t, func() bool { return len(s.node("a").Types) > 0 }, time.Second, 100*time.Millisecond, "something was sent")
	assert.NotEqual(t, "LIVE", fresh.admin("/ready"))

	s.apply(200, book)
	s.ok("GET /readyz")
	eventually(t, "the new proxy is ready", func() bool { return fresh.admin("/ready") == "LIVE" })
	check()
}

func TestPromiseOneBadProxyHurtsNoOther_ANackCausesNoResend(t *testing.T) {
	s, envoys := running(t, book+withRegex, "a")
	envoys[0].rejectRoutes(true)
	for i := range 3 {
		s.apply(422, book+withRegex+fmt.Sprintf("    timeout: %ds\n", i+1), "wait=acked&on_failure=hold")
	}
	rejected := func() int { return envoys[0].stat("rds.*update_rejected") }
	never(t, func() bool { return rejected() != 3 }, time.Second, 100*time.Millisecond, "each version is sent once")

	s.apply(200, book)
	s.ok(switchTo("green"))
	assert.Equal(t, "green", s.live())
	assert.Equal(t, 3, rejected())
}

func TestPromiseOneBadProxyHurtsNoOther_AStalledProxyDelaysNobody(t *testing.T) {
	s, envoys := running(t, strings.Replace(book, "    verify: {path: /}\n", "", 1), "a", "b")
	envoys[1].signal(syscall.SIGSTOP)
	for i := range 30 {
		version := s.ok("POST /switch?backend=" + side(i)).Version
		eventually(t, "a has "+version, func() bool { return s.rows(version)["a"].Status == release.RowActive })
	}
	envoys[1].signal(syscall.SIGCONT)
	assert.Equal(t, release.Converged, s.ok("GET /releases/v31?wait=active").Status)
	assert.Equal(t, release.Superseded, s.call(424, "GET /releases/v30?wait=acked").Status)
}

func TestPromiseTheProxiesOutliveTheControlPlane(t *testing.T) {
	s, envoys := running(t, book, "a")
	receipt := s.ok(switchTo("green")).body
	rows, routes := s.ok("GET /releases/v2/nodes").body, envoys[0].routes()
	socket, check := s.socket("ws://$main/", nil), s.load("http://$main/", nil)

	for _, stop := range []func(){func() { assert.Zero(t, s.server.stop(t)) }, func() { s.server.kill() }} {
		stop()
		assert.Equal(t, "green", s.live())
		s.serve(book)
		s.awaitSync("a")
		assert.Equal(t, routes, envoys[0].routes(), "Envoy saw no change")
		assert.JSONEq(t, receipt, s.ok("GET /releases/v2").body)
		assert.JSONEq(t, rows, s.ok("GET /releases/v2/nodes").body)
	}
	assert.Equal(t, "green", socket())
	assert.Zero(t, envoys[0].stat("listener_modified|cluster_modified"))
	assert.Equal(t, "v3", s.ok(switchTo("blue")).Version)
	check()
}
