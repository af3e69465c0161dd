package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

// bookEdition2 has the listener of book, so that going from one to the other drains no connection.
var bookEdition2 = "edition: 2" + strings.Replace(book, "address: $main", "address: $main, edge: false", 1)

const (
	adoptRemedy = "controlplane nodes adopt"
)

// loseStore starts the server again on a folder that is empty.
func (s *site) loseStore(config, folder string) {
	s.server.kill()
	s.serve(config, "--data "+folder)
}

func (s *site) awaitHeld(ids ...string) {
	s.t.Helper()
	for _, id := range ids {
		eventually(s.t, id+" is held", func() bool { return strings.Contains(s.node(id).Problem, adoptRemedy) })
	}
}

func TestAnEmptyStoreLeavesRunningProxiesAloneUntilTheirStoreIsRestored(t *testing.T) {
	for name, config := range map[string]string{"the lost store had edition 2": bookEdition2, "it had no edition": book} {
		t.Run(name, func(t *testing.T) {
			s, _ := running(t, config, "a", "b")
			s.ok(switchTo("green"))
			s.run(0, "backup state.backup")
			s.apply(200, config+"    retries: 1\n") // The lost server goes on past its backup.
			s.blue.stop()
			check := s.load("http://$main/", nil)

			s.loseStore(bookEdition2, "empty")
			never(t, func() bool { return s.live() != "green" }, 2*time.Second, 20*time.Millisecond, "the proxies were moved")
			s.awaitHeld("a", "b")
			assert.Empty(t, s.node("a").Types, "it was sent nothing")
			assert.Contains(t, s.run(0, "status"), "2 connected, 0 in sync")
			for command, code := range map[string]int{"status": 0, "nodes": 0, "doctor": 1} {
				assert.Contains(t, s.run(code, command), adoptRemedy, command)
			}
			assert.Contains(t, s.server.output(), adoptRemedy)
			assert.Contains(t, s.run(3, "idle"), "held", "green has the users, so no deploy may go there")
			first := s.call(424, "GET /releases/v1?wait=verified&timeout=0s")
			assert.Contains(t, first.Hint, adoptRemedy)
			assert.Equal(t, release.Counts{Targets: 2}, first.Counts)
			s.call(424, "GET /services/book/drain?backend=green&timeout=3s")

			s.run(0, "restore state.backup --data restored")
			s.server.kill()
			s.serve("", "--data restored")
			s.awaitSync("a", "b")
			s.apply(200, bookEdition2)
			s.server.kill()
			s.serve("", "--data restored")
			s.awaitSync("a", "b")
			assert.Equal(t, "green", s.live())
			check()
		})
	}
}

func TestAdoptedProxiesAreTakenOverAndNoRequestFails(t *testing.T) {
	s, envoys := running(t, bookEdition2, "a", "b")
	s.ok(switchTo("green"))
	s.blue.stop()
	check := s.load("http://$main/", nil)

	// The proxies connect before the new store has a config.
	s.loseStore("", "empty")
	eventually(t, "both are connected", func() bool { return s.node("a").Connected && s.node("b").Connected })
	s.apply(200, bookEdition2, noWait)
	s.awaitHeld("a", "b")
	s.ok(switchTo("green", noWait))

	s.run(0, "freeze")
	s.run(3, "nodes adopt")
	s.run(0, "unfreeze")
	assert.Contains(t, s.call(404, "GET /nodes/adopt").problem.Detail, "the roster has no proxy")

	// b takes nothing before the restart, so only the stored adoption can release it.
	envoys[1].signal(syscall.SIGSTOP)
	assert.Contains(t, s.run(0, "nodes adopt"), "Proxies adopted: 2")
	s.awaitSync("a")
	s.server.kill()
	s.serve("", "--data empty")
	envoys[1].signal(syscall.SIGCONT)
	s.awaitSync("a", "b")
	assert.Equal(t, 2, s.ok("GET /releases/v2?wait=verified").Counts.Verified)
	assert.Contains(t, s.run(0, "nodes adopt"), "No proxy is held")
	check()
}

func TestAnEmptyStoreTakesProxiesOverIfItsConfigSaysSo(t *testing.T) {
	for name, config := range map[string]string{
		"no edition":  book,
		"adopt: true": strings.Replace(bookEdition2, "$proxies", "$proxies, adopt: true", 1),
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := running(t, bookEdition2, "a")
			s.ok(switchTo("green"))
			s.loseStore(config, "empty")
			s.awaitLive("blue")
			s.awaitSync("a")

			s.apply(200, bookEdition2)
			s.server.kill()
			s.serve("", "--data empty")
			s.awaitSync("a")
		})
	}
}

func TestAProxyThatLeftTheRosterIsNotHeldWhenItReturns(t *testing.T) {
	s := newSite(t)
	s.serve(bookEdition2)
	link := s.relay()
	s.envoy("b", "--xds $relay")
	s.fleet("a")
	s.awaitSync("b")

	link.silent.Store(true)
	s.awaitLost("b")
	s.run(0, "nodes forget b")
	s.apply(200, bookEdition2+"    retries: 1\n")
	s.server.kill()
	s.serve("")

	link.silent.Store(false)
	s.awaitSync("a", "b")
}

func TestAFreshProxyIsServedBesideHeldOnesAndNoStandbyCopiesItsState(t *testing.T) {
	s, envoys := running(t, bookEdition2, "a")
	standby := s.start("standby --dir copy --xds $xds --listen $standby")
	standby.awaitOutput(t, s.ok(switchTo("green")).Versions["rds"])
	good := s.read("copy/standby.json")
	replaced := func() bool { return s.read("copy/standby.json") != good }

	// The fresh proxy proves the new store's state before the old proxy is back. It has a port of its own.
	envoys[0].signal(syscall.SIGSTOP)
	config := strings.ReplaceAll(s.expand(bookEdition2), s.address("main"), s.address("second"))
	s.loseStore(config, "empty")
	s.fleet("b")
	assert.Equal(t, "blue", s.visit("http://$second/"))
	never(t, replaced, 2*time.Second, 50*time.Millisecond, "the proxies have had no time to return")

	envoys[0].signal(syscall.SIGCONT)
	s.awaitHeld("a")
	assert.Equal(t, "green", s.live())
	assert.Contains(t, s.call(424, switchTo("green", "wait=verified&timeout=3s")).Hint, adoptRemedy)
	s.call(424, "GET /services/book/drain?backend=blue&timeout=2s")

	s.start("standby --dir second --xds $xds --listen $standby2").awaitOutput(t, "the server is up")
	copied := func() bool {
		_, err := os.Stat(filepath.Join(s.dir, "second/standby.json"))
		return err == nil
	}
	never(t, func() bool { return copied() || replaced() }, time.Second, 50*time.Millisecond, "a proxy is held")

	s.run(0, "nodes adopt")
	eventually(t, "the standbys follow the new store", func() bool { return copied() && replaced() })
}

func TestAProxyThatStartedFromAStandbyIsHeldOnlyByAnotherStore(t *testing.T) {
	s, envoys := running(t, bookEdition2, "a")
	standby := s.start("standby --dir copy --xds $xds --listen $standby")
	standby.awaitOutput(t, s.ok(switchTo("green")).Versions["rds"])
	s.server.kill()
	envoys[0].kill()
	s.envoy("a", "--standby $standby")
	s.awaitLive("green")

	s.serve(bookEdition2, "--data empty")
	s.awaitHeld("a")
	assert.Equal(t, "green", s.live())

	s.server.kill()
	s.serve(bookEdition2)
	s.awaitSync("a")
}

func TestAStandbyWithAnotherStoresCopyMovesNoRunningProxy(t *testing.T) {
	const standbyOn = "standby --xds $xds --listen $standby --dir "
	s, envoys := running(t, bookEdition2, "a")
	standby := s.start(standbyOn + "blue-copy")
	standby.awaitOutput(t, "copy saved")
	standby.kill()
	envoys[0].kill()

	s.loseStore(bookEdition2, "second")
	envoys = s.fleet("a")
	standby = s.start(standbyOn + "green-copy")
	standby.awaitOutput(t, s.ok(switchTo("green")).Versions["rds"])
	s.server.kill()
	envoys[0].kill()
	s.envoy("a", "--standby $standby")
	s.awaitLive("green")

	standby.kill()
	standby = s.start(standbyOn + "blue-copy")
	standby.awaitOutput(t, "proxy connected")
	never(t, func() bool { return s.live() != "green" }, time.Second, 20*time.Millisecond, "the standby moved the proxy")
	standby.awaitOutput(t, "proxy held")
}

func TestAGRPCClientIsHeldAndAdoptedLikeAnEnvoy(t *testing.T) {
	config := bookEdition2 + service("api", "hosts: [api.test], protocol: grpc")
	s, _ := running(t, config, "a")
	call := s.caller("client", "api")
	require.Equal(t, "blue", call())
	s.ok(switchTo("green", "service=api&wait=acked"))
	eventually(t, "the client has moved", func() bool { return call() == "green" })

	s.loseStore(config, "empty")
	s.awaitHeld("a", "client")
	never(t, func() bool { return call() != "green" }, time.Second, 20*time.Millisecond, "the client was moved")

	s.run(0, "nodes adopt")
	s.awaitSync("a", "client")
	eventually(t, "the client follows the new store", func() bool { return call() == "blue" })
}

func TestReplicasHoldProxiesAndAnAdoptionOutlivesItsLeader(t *testing.T) {
	c := replicated(t, 1, 2, bookEdition2)
	leader, follower := c.replicas[0], c.replicas[1]
	require.Equal(t, leader.name, follower.awaitReplicas(2))
	onFollower := []*envoy{follower.envoy("a"), follower.envoy("b")}
	c.awaitSync("a", "b")
	c.ok(switchTo("green"))

	for _, r := range c.replicas {
		r.kill()
	}
	for _, r := range c.replicas {
		r.flags += " --etcd-prefix /empty"
		r.launch().awaitOutput(t, "msg=serving")
	}
	c.awaitHeld("a", "b")
	assert.Equal(t, "green", c.live())
	assert.Zero(t, get[api.Status](follower.site, "/status").Proxies.InSync)

	onFollower[1].signal(syscall.SIGSTOP)
	follower.run(0, "nodes adopt")
	c.awaitSync("a")
	leader.stop(t)
	eventually(t, "the follower leads", func() bool { return follower.awaitReplicas(1) == follower.name })
	onFollower[1].signal(syscall.SIGCONT)
	follower.awaitSync("a", "b")
	c.awaitLive("blue")
}
