package e2e

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/rollout"
)

// rpc returns a gRPC client of the main listener.
func (s *site) rpc() grpc_health_v1.HealthClient {
	conn, err := grpc.NewClient(s.address("main"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return grpc_health_v1.NewHealthClient(conn)
}

const overGRPC = "    protocol: grpc\n"

func grpcError(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/grpc")
	w.(http.Flusher).Flush()
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "13")
}

// Each canary passes its probes, so only the guard can tell. With -v this prints the figures in docs/guard-method.md.
func TestABadCanaryIsRolledBackWithNoOperator(t *testing.T) {
	var tries atomic.Int32
	slow := func(http.ResponseWriter, *http.Request) { time.Sleep(800 * time.Millisecond) }
	for name, c := range map[string]struct {
		keys, proxy, reason string
		fault               http.HandlerFunc
	}{
		"500": {reason: "to green failed", fault: serverError},
		"404": {keys: "    guard: {max_4xx_increase: 5%}\n", reason: "to green got a 4xx", fault: http.NotFound},
		"hidden by retries": {
			keys: "    envoy: {route: {route: {retry_policy: {retry_on: 5xx, num_retries: 10}}}}\n", reason: "to green failed",
			fault: func(w http.ResponseWriter, r *http.Request) {
				if tries.Add(1)%2 == 1 {
					serverError(w, r)
				}
			},
		},
		"slow":  {reason: "to green took over 500ms", fault: slow},
		"hangs": {reason: "to green were cut short or hang", fault: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		"resets in mid-body": {reason: "to green were cut short or hang", fault: func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte("half of"))
			w.(http.Flusher).Flush()
			time.Sleep(20 * time.Millisecond)
			panic(http.ErrAbortHandler)
		}},
		"gRPC error inside a 200": {keys: overGRPC, reason: "to green failed", fault: grpcError},
		"gRPC error at the edge":  {keys: overGRPC + "edition: 2\n", reason: "to green failed", fault: grpcError},
		"500, seen by the admin":  {proxy: "--stats-interval 0", reason: "to green failed", fault: serverError},
		"slow, seen by the admin": {proxy: "--stats-interval 0", reason: "to green took over 500ms", fault: slow},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.serve(unchecked + c.keys)
			s.envoy("a", c.proxy)
			s.awaitSync("a")
			var affected atomic.Int32
			s.green.fail(func(w http.ResponseWriter, r *http.Request) { affected.Add(1); c.fault(w, r) })
			var users *crowd
			if strings.HasPrefix(c.keys, overGRPC) {
				client := s.rpc()
				users = s.crowd(func(ctx context.Context) {
					_, _ = client.Check(metadata.AppendToOutgoingContext(ctx, "from", "user"), &grpc_health_v1.HealthCheckRequest{})
				})
			} else {
				users = s.users("http://$main/")
			}

			start, earlier := time.Now(), users.all.Load()
			output := s.run(4, "rollout start green --bake 1h --max-p99 500ms --timeout 60s")
			requests := users.all.Load() - earlier
			t.Logf("rolled back and proven after %.1f s; %d tries for %d requests met the fault", time.Since(start).Seconds(), affected.Load(), requests)
			assert.Contains(t, output, "green of book was rolled back by v3, which is proven")
			assert.Contains(t, output, c.reason)
			users.stop()
			assert.Equal(t, map[string]int{"blue": 50}, s.spread(50))
		})
	}
}

// unchecked is book with the default probe, which suits every protocol.
const unchecked = `
listeners: [{name: main, address: $main}]
proxies: {$proxies}
services:
  book:
    initial: blue
    backends: {blue: {static: [$blue]}, green: {static: [$green]}}
    verify: {}
`

func TestFieldAGuardRollsBackWhilePaused(t *testing.T) {
	s, _ := running(t, book, "a")
	s.users("http://$main/")
	s.run(0, "rollout start green --bake 1s --pause-at 10 --guard --wait paused --timeout 60s")
	s.green.fail(serverError)
	assert.Regexp(t, `\d+ of \d+ requests to green failed \(.*%; the limit is 1%\), against 0 of \d+ to blue`, s.awaitPhase(rollout.RolledBack).Reason)
	assert.Equal(t, map[string]int{"blue": 100}, s.spread(100))
}

func TestFieldACanaryWithNoTrafficIsInconclusive(t *testing.T) {
	s, _ := running(t, book, "a")
	s.run(0, "rollout start green --bake 1s --guard --no-wait")
	s.awaitPhase(rollout.Inconclusive)
	assert.Contains(t, s.run(5, "rollout status --timeout 3s"), "goes on at 10%; it is inconclusive: too little traffic")
	assert.Equal(t, "v2", s.ok("GET /releases/latest").Version)
}

func TestAnOutageOfBothSidesIsNotBlamedOnTheCanary(t *testing.T) {
	s, _ := running(t, book, "a")
	s.blue.fail(serverError)
	s.green.fail(serverError)
	users := s.users("http://$main/")
	s.run(0, "rollout start green --steps 50 --bake 1s --guard --no-wait")
	eventually(t, "the outage has gone on", func() bool { return users.all.Load() > 1500 })
	assert.Equal(t, 1, s.rollout().Step)
	s.blue.fault.Store(nil)
	s.green.fault.Store(nil)
	s.awaitPhase(rollout.Done)
}

func TestAGuardWatchesAPlainSwitch(t *testing.T) {
	s, _ := running(t, book+"    guard: {watch: 1h}\n", "a")
	s.users("http://$main/")
	assert.Contains(t, s.run(0, "switch green"), "its guard watches green for 1h")
	eventually(t, "the watch holds the drain", func() bool {
		return len(s.call(424, "GET /services/book/drain?"+noWait).problem.Drain.Holders) == 0
	})
	assert.Contains(t, s.run(5, "drain --timeout 0s"), "may yet roll back")
	s.green.fail(serverError)
	s.awaitPhase(rollout.RolledBack)
	assert.Equal(t, "blue", s.live())
}

func TestFiguresSurviveARestartAndAMissingProxyIsUnknown(t *testing.T) {
	s, fleet := running(t, book, "a", "b")
	s.users("http://$main/")
	traffic := get[api.Traffic](s, "/services/book/traffic")
	assert.Zero(t, traffic.Unknown)
	assert.Positive(t, traffic.Backends["blue"].Requests)
	assert.Positive(t, traffic.Backends["blue"].P99)
	assert.Zero(t, traffic.Backends["green"].Requests)

	s.run(0, "rollout start green --steps 50 --bake 1h --guard --no-wait")
	eventually(t, "figures have come", func() bool { return s.rollout().Canary.Requests > 0 })
	fleet[1].kill()
	stood := s.awaitPhase(rollout.Inconclusive)
	assert.Contains(t, stood.Reason, "the proxy b is lost")
	assert.Contains(t, s.run(0, "traffic"), "Left out: the proxy b is lost")
	assert.Equal(t, stood.Baked, s.rollout().Baked)

	s.envoy("b")
	_, err := fleet[0].try(http.MethodPost, "/reset_counters")
	require.NoError(t, err)
	eventually(t, "time counts again", func() bool { return s.rollout().Baked > stood.Baked+2e9 })
	r := s.rollout()
	assert.Greater(t, r.Canary.Requests, stood.Canary.Requests)
	assert.Zero(t, r.Canary.Errors)
}

func TestIdleRefusesWhileItsBackendHasUsers(t *testing.T) {
	s, _ := running(t, book, "a")
	s.run(0, "rollout start green --steps 50 --bake 0s --pause-at 50 --wait paused")
	assert.Contains(t, s.run(3, "idle"), "green has 50% of the traffic")
	assert.Contains(t, s.run(3, "idle --json"), `"code": "conflict"`)

	s.run(0, "rollout abort")
	assert.Equal(t, "green\n", s.run(0, "idle"))
}

func TestTheLimitOn4xxIsSetOrSwitchedOffByAFlag(t *testing.T) {
	s, _ := running(t, "edition: 2"+book, "a")
	const dryRun = "rollout start green --dry-run --json "
	assert.Contains(t, s.run(0, dryRun+"--guard"), `"max_4xx_increase": 0.05`)
	assert.Contains(t, s.run(0, dryRun+"--max-4xx-increase 20%"), `"max_4xx_increase": 0.2`)
	assert.Contains(t, s.run(0, dryRun+"--max-4xx-increase off"), `"max_4xx_increase": 1`)
	assert.Contains(t, s.run(2, dryRun+"--max-4xx-increase 5"), `is not a share above 0 and below 1`)
	s.call(400, "POST /rollouts?backend=green&guard.max_4xx_increase=0")
}

func TestProbesAreNoRequestsOfUsers(t *testing.T) { withAndWithoutEdge(t, probesAreNoRequestsOfUsers) }

func probesAreNoRequestsOfUsers(t *testing.T, edge bool) {
	config := trustingOneHop(edge)
	s, _ := running(t, config, "a")
	s.run(0, "rollout start green --steps 50 --bake 1h --guard --no-wait")
	eventually(t, "figures have come", func() bool { return s.rollout().Baked > 0 })
	s.run(0, "rollout pause")

	s.apply(200, config+"    timeout: 30s\n", "wait=verified") // Its proof probes both sides.
	toGreen := int64(s.spread(40)["green"])
	s.run(0, "rollout resume --no-wait")
	baked := s.rollout().Baked
	eventually(t, "all requests are counted", func() bool { return s.rollout().Baked > baked+3e9 })

	r := s.rollout()
	assert.Equal(t, toGreen, r.Canary.Requests)
	assert.Equal(t, toGreen, r.Canary.Timed)
	assert.Equal(t, 40-toGreen, r.Live.Requests)
}
