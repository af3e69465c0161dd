package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
)

var registered = from("registry: web", "static: [$green]")

// register enters one of the site's backends, for an hour unless the query says otherwise.
func (s *site) register(name, instance, query string) {
	s.t.Helper()
	if !strings.Contains(query, "ttl=") {
		query += "&ttl=1h"
	}
	s.ok(s.expand(fmt.Sprintf("PUT /registry/%s/%s?address=$%[2]s&%s", name, instance, query)))
}

// heartbeats keeps instances registered with a TTL of 2 s, until the function that it returns is called.
func (s *site) heartbeats(instances ...string) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var beating sync.WaitGroup
	beating.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			for _, name := range instances {
				_, _ = s.try(s.expand("PUT /registry/web/"+name+"?ttl=2s&address=$"+name), "")
			}
		}
	})
	return func() { cancel(); beating.Wait() }
}

func TestEveryInstanceIsReplacedWithNoSleepAndNoLostRequest(t *testing.T) {
	s := newSite(t)
	s.serve(registered)
	s.envoy("a")
	s.envoy("b")
	s.awaitSync("a", "b")
	s.write("deploy.sh", `set -e
trap 'kill $(jobs -p)' EXIT
start() { "$CP" register web --address "$2" --ready-path / -- "$CP" demo backend "$1" "$2" & pids+=($!); "$CP" await serving "$2"; }
`+s.expand("start old $i0; start old $i1; start old $i2; new=($i3 $i4 $i5)")+`
echo started; read -r
for n in 0 1 2; do start new "${new[n]}"; kill "${pids[n]}"; wait "${pids[n]}"; done
echo replaced; read -r
`)
	cmd := command(s.dir, append(s.environment(), "CP="+binary), "bash", "deploy.sh")
	proceed, err := cmd.StdinPipe()
	require.NoError(t, err)
	script := spawn(t, cmd)
	t.Cleanup(func() { _ = proceed.Close(); script.wait(t) })
	script.awaitOutput(t, "started")
	check := s.load("http://$main/", nil)
	fmt.Fprintln(proceed)
	script.awaitOutput(t, "replaced")
	check()
	assert.Equal(t, map[string]int{"new\n": 30}, s.spread(30))
	assert.Equal(t, 3, strings.Count(script.output(), "deregistered"))
}

func TestRegisterHoldsTheSignalUntilTheProxiesHaveAcked(t *testing.T) {
	s, envoys := running(t, from("static: [$blue]", "registry: web"), "a")
	s.write("app.sh", "trap 'echo stopping; exit 7' TERM; echo \"token=$CONTROLPLANE_TOKEN.\"; while sleep 0.05; do :; done")
	s.token = s.createToken("ops --role admin")
	app := s.start("register web --address $green -- sh app.sh")
	app.awaitOutput(t, "token=.")
	s.run(0, "await serving $green")

	envoys[0].signal(syscall.SIGSTOP)
	app.signal(syscall.SIGTERM)
	s.awaitReady("green", 0)
	assert.Contains(t, s.run(5, "await retired 127.0.0.1:1 --timeout 1s"), "the proxy a has not ACKed")
	assert.NotContains(t, app.output(), "stopping")
	envoys[0].signal(syscall.SIGCONT)
	assert.Equal(t, 7, app.wait(t))

	s.run(3, "register web --address $green --token wrong -- touch ran")
	s.run(2, "register web --address nowhere -- touch ran")
	assert.NoFileExists(t, filepath.Join(s.dir, "ran"))
	s.run(1, "register web --address $green -- false")
	assert.Zero(t, s.side("green").Instances)
}

func TestARemovalWaitsForALostProxyAndOutlivesACrash(t *testing.T) {
	s := newSite(t)
	s.serve(registered)
	link := s.relay()
	s.envoy("a", "--xds $relay")
	s.register("web", "blue", "wait=acked")
	s.register("web", "green", "wait=acked")
	link.cut(true)
	s.awaitLost("a")
	assert.Contains(t, s.call(424, "DELETE /registry/web/green?wait=acked&timeout=300ms").problem.Detail, "the proxy a is lost")
	link.cut(false)
	s.ok("DELETE /registry/web/green?wait=acked")
	s.green.stop()

	check := s.load("http://$main/", nil)
	s.server.kill()
	s.serve("")
	s.awaitSync("a")
	assert.Equal(t, map[string]int{"blue": 20}, s.spread(20))
	check()
}

func TestAnInstanceLapsesButTheSilenceOfAllIsDoubted(t *testing.T) {
	s := newSite(t)
	s.serve(registered, "--doubt-empty 4s")
	stopBlue, stopGreen := s.heartbeats("blue"), s.heartbeats("green")
	s.fleet("a")
	s.awaitAnswers("blue", "green")
	stopGreen()
	s.awaitAnswers("blue")

	stopBlue()
	eventually(t, "it is stale", func() bool { return s.side("blue").StaleSince != nil })
	assert.Equal(t, "blue", s.live())
	assert.Equal(t, "its heartbeats have stopped", s.endpoint("blue").Reason)
	s.awaitAnswers("error: 503 no healthy upstream")

	s.register("web", "blue", "wait=acked")
	s.ok("DELETE /registry/web/blue?wait=acked")
	assert.Contains(t, s.live(), "503", "a deliberate removal is not doubted")
}

func TestFieldARestartPushesNoEmptyOrPartialSet(t *testing.T) {
	for name, flags := range map[string]string{"from its checkpoint": "", "with no database": "--data empty"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.instances(3)
			dns := s.nameServer()
			dns.set("127.0.0.1")
			config := registered + checked("path: /ready") + strings.NewReplacer("static: [$blue]", "dns: app.test:"+port(s.address("blue"))).Replace(service("named", "prefix: /named"))
			s.serve(config, "--dns $dns")
			stop := s.heartbeats("i0", "i1", "i2")
			e := s.fleet("a")[0]
			s.awaitAnswers("i0", "i1", "i2")
			s.run(0, "await serving $i2")
			changes := e.stat("cluster.(book|named)_blue.membership_change")
			checks := []func(){s.load("http://$main/", nil), s.load("http://$main/named", nil)}

			stop()
			s.server.kill()
			dns.silent.Store(true)
			time.Sleep(2100 * time.Millisecond) // The length of the outage: longer than the registrations' TTL.
			s.serve(config, "--dns $dns", flags)
			for _, instance := range []string{"i0", "i1", "i2"} {
				s.register("web", instance, "ttl=20s")
				s.awaitSync("a")
			}
			eventually(t, "the slow source has failed", func() bool { return strings.Contains(s.run(0, "status"), "look up A app.test.") })
			assert.Equal(t, changes, e.stat("cluster.(book|named)_blue.membership_change"))
			for _, check := range checks {
				check()
			}
		})
	}
}

func TestBadRegistrationsAreRefused(t *testing.T) {
	s := newSite(t)
	s.serve(registered + strings.Replace(service("shop", "prefix: /shop"), "static: [$blue]", "registry: shop", 1))
	for body, cause := range map[string]string{
		`{}`: "address", `{"address": "app.test:80"}`: "IP address", `{"address": "10.0.0.1"}`: "IP address", `{"address": "0.0.0.0:80"}`: "connect to",
		`{"address": "10.0.0.1:80", "ttl": 10}`: "with a unit", `{"address": "10.0.0.1:80", "ttl": "0s"}`: "from 1s", `{"address": "10.0.0.1:80", "ttl": "2h"}`: "from 1s",
		`{"address": "10.0.0.1:80", "weight": 0}`: "above 0", `{"address": "10.0.0.1:80", "weight": 99999}`: "limit",
	} {
		assert.Contains(t, s.send(400, "PUT /registry/web/x", body).problem.Detail, cause, body)
	}
	assert.Zero(t, s.side("blue").Instances)

	s.token = s.createToken("ops --role admin")
	s.token = s.createToken("app --role register --services shop")
	s.register("Shop", "blue", "")
	s.call(403, s.expand("PUT /registry/web/x?address=$blue"))
}

func TestChurnCausesABoundedRateOfPushes(t *testing.T) {
	s, envoys := running(t, from("static: [$blue]", "registry: web"), "a")
	start, pushes := time.Now(), func() int { return envoys[0].stat("cluster.book_green.update_success") }
	before := pushes()
	var callers sync.WaitGroup
	for caller := range 10 {
		callers.Go(func() {
			for i := range 100 {
				_, _ = s.try(fmt.Sprintf("PUT /registry/web/%d-%d?address=127.1.%[1]d.%d:9&ttl=1h", caller, i, i+1), "")
				_, _ = s.try(fmt.Sprintf("PUT /registry/web/flapping?address=127.2.0.1:9&ready=%t", i%2 == 0), "")
			}
		})
	}
	callers.Wait()
	s.ok("DELETE /registry/web/flapping?wait=acked")
	assert.Equal(t, 1000, envoys[0].stat("cluster.book_green.membership_total"))
	assert.LessOrEqual(t, pushes()-before, 6+int(5*time.Since(start).Seconds()))
	assert.Len(t, get[api.Endpoints](s, "/services/book/endpoints?limit=2000").Endpoints, 1001)
}

func TestAHostNameUnderStaticComesFromTheHostsFile(t *testing.T) {
	s := newSite(t)
	hosts, err := os.ReadFile("/etc/hosts")
	require.NoError(t, err)
	require.Contains(t, string(hosts), "localhost")
	s.serve(from("static: [$blue, localhost:"+port(s.address("green"))+"]", "static: [$green]"), "--dns $dead")
	s.fleet("a")
	s.awaitAnswers("blue", "green")
}
