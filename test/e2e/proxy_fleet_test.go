package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
)

// lenientGuard is the flags of a guard that needs few requests.
const lenientGuard = " --max-error-rate 10% --min-requests 20"

// steadyUsers keeps some visitors busy, who may have to connect again. The function that it returns
// stops them, and checks that no request failed. Their requests are POSTs, which no client repeats by itself.
func (s *site) steadyUsers() (check func()) {
	ctx, stop := context.WithCancel(s.t.Context())
	var users sync.WaitGroup
	var requests atomic.Int32
	for range 8 {
		v := s.visitor(nil)
		users.Go(func() {
			defer v.CloseIdleConnections()
			for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
				request, _ := http.NewRequest(http.MethodPost, s.url("http://$main/"), nil)
				request.Header.Set("From", "user")
				response, err := v.Do(request)
				if !assert.NoError(s.t, err, "a request was lost") {
					return
				}
				_ = response.Body.Close()
				assert.Equal(s.t, http.StatusOK, response.StatusCode)
				requests.Add(1)
			}
		})
	}
	check = sync.OnceFunc(func() {
		stop()
		users.Wait()
		s.t.Logf("%d requests under load", requests.Load())
	})
	s.t.Cleanup(check)
	return check
}

func TestProxiesComeAndGoWhileARolloutRunsAndADrainClears(t *testing.T) {
	s := newSite(t)
	s.serve(strings.Replace(book, "$proxies", `min: 2, traffic: "http://$main", nodes: {`+list(50, `p%d: {admin: "http://$admin_p%[1]d"}`)+"}", 1))
	const flags = "--stats-interval 250ms"
	fleet := []*envoy{s.proxy("p0", flags), s.proxy("p1", flags)}
	s.ok("GET /releases/latest?wait=last")
	takesAWhile := func(http.ResponseWriter, *http.Request) { time.Sleep(30 * time.Millisecond) }
	s.blue.fail(takesAWhile)
	s.green.fail(takesAWhile)
	check := s.steadyUsers()

	replaced := 0
	replaceUntilEnd := func(command *process) {
		for {
			fleet = append(fleet, s.proxy(fmt.Sprint("p", replaced+2), flags))
			require.Zero(t, fleet[replaced].stop(t))
			replaced++
			select {
			case <-command.done:
				require.Zero(t, command.wait(t), command.output())
				return
			case <-time.After(time.Second):
			}
		}
	}
	replaceUntilEnd(s.start("rollout start green --steps 20,50 --bake 1s --timeout 45s" + lenientGuard))
	assert.Equal(t, rollout.Done, s.rollout().Phase)
	replaceUntilEnd(s.start("drain book --timeout 45s"))
	s.blue.stop()
	require.Zero(t, fleet[replaced].stop(t))
	check()

	t.Logf("%d proxies were replaced", replaced)
	assert.Equal(t, []string{fleet[replaced+1].id}, s.roster())
	assert.Contains(t, s.run(5, "switch green --timeout 1s"), "Only 1 of the 2 proxies")
}

func TestFieldNothingWaitsForAnEnvoyThatHasStopped(t *testing.T) {
	s := newSite(t)
	s.serve(book + "edition: 2\n")
	link := s.relay()
	a, b := s.envoy("a"), s.envoy("b", "--xds $relay")
	s.awaitSync("a", "b")
	s.ok("GET /releases/latest?wait=last")
	s.run(0, "drain book --backend green") // By now the server has asked their ports.

	link.cut(true)
	s.awaitLost("b")
	require.Zero(t, a.stop(t))
	s.envoy("c")
	eventually(t, "a has left", func() bool { return strings.Join(s.roster(), " ") == "b c" })
	assert.Contains(t, s.run(5, "switch green --timeout 2s"), "The proxy b is lost", "it still serves")

	b.kill()
	s.ok("GET /releases/latest?wait=last")
	row := s.rows("latest")["b"]
	assert.Equal(t, release.RowLeft, row.Status)
	assert.Contains(t, row.Detail, "its ports no longer answered")
	s.run(0, "drain book")
}

func TestAnOperatorRetiresAProxy(t *testing.T) {
	s, fleet := running(t, book, "a", "b", "c")
	assert.Contains(t, s.run(1, "nodes retire x"), `the roster has no proxy "x"`)
	assert.Contains(t, s.run(0, "nodes retire a"), "a is still connected")
	assert.Regexp(t, `\na .* stopping\n`, s.run(0, "nodes"))
	require.Zero(t, fleet[0].stop(t))
	require.Zero(t, fleet[1].stop(t))
	s.awaitLost("b")

	assert.Contains(t, s.run(5, "switch green --timeout 1s"), "The proxy b is lost")
	assert.Contains(t, s.run(0, "nodes retire b"), "b is off the roster")
	s.ok("GET /releases/latest?wait=last")
	assert.Contains(t, s.rows("latest")["b"].Detail, "an operator retired it")
	s.run(0, "drain book")
}

func TestAStoppedProxyRetiresOnlyItself(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	link := s.relay()
	twin := s.proxy("a", "--xds $relay")
	first := s.proxy("a", "--admin $admin_b")
	require.Zero(t, first.stop(t))
	s.ok(switchTo("green"))
	s.run(0, "drain book --timeout 20s")

	second := s.proxy("a", "--admin $admin_b")
	link.cut(true)
	eventually(t, "one stream is left", func() bool { return s.node("a").Streams == 1 })
	require.Zero(t, second.stop(t))
	assert.Contains(t, s.run(5, "switch blue --timeout 1s"), "The proxy a is lost", "its twin still serves green")

	link.cut(false)
	s.awaitSync("a")
	require.Zero(t, twin.stop(t))
	assert.Empty(t, s.roster())
}

func TestAProxyLeavesThroughAFollower(t *testing.T) {
	c := replicated(t, 1, 2, book)
	require.Equal(t, "r0", c.replicas[1].awaitReplicas(2))
	a := c.replicas[1].proxy("a")
	require.Equal(t, []string{"a"}, c.roster())
	require.Zero(t, a.stop(t))
	assert.Contains(t, a.output(), "the server has been told")
	assert.Empty(t, c.roster())
}

func TestAGuardJudgesTheLastRequestsOfAProxyThatHasLeft(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	a := s.proxy("a", "--stats-interval 2s") // It is gone before its next sample is due.
	s.ok("GET /releases/latest?wait=last")
	s.run(0, "rollout start green --steps 50 --bake 1h --guard --no-wait")
	eventually(t, "the rollout bakes", func() bool { return s.rollout().Baked > 0 })

	s.green.fail(serverError)
	user := s.visitor(nil)
	for range 60 {
		user.visit("http://$main/", "From", "user")
	}
	user.CloseIdleConnections()
	a.signal(syscall.SIGTERM)
	eventually(t, "the guard has rolled back", func() bool { return strings.Contains(s.rollout().Reason, "to green failed") })
}
