package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

func (s *site) rollout() rollout.Rollout { return get[rollout.Rollout](s, "/rollouts/latest") }

func (s *site) awaitPhase(phase rollout.Phase) (r rollout.Rollout) {
	s.t.Helper()
	eventually(s.t, "the rollout is "+string(phase), func() bool {
		r = s.rollout()
		require.True(s.t, r.Phase == phase || !r.Phase.Final(), "it is %s: %s", r.Phase, r.Reason)
		return r.Phase == phase
	})
	return r
}

func (b *backend) fail(fault http.HandlerFunc) { b.fault.Store(&fault) }

func serverError(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusInternalServerError)
}

// crowd is users who come at a steady rate, whether or not the earlier ones were answered.
type crowd struct {
	all  atomic.Int32
	stop func()
}

func (s *site) crowd(visit func(context.Context)) *crowd {
	ctx, cancel := context.WithCancel(s.t.Context())
	var users sync.WaitGroup
	c := &crowd{stop: func() { cancel(); users.Wait() }}
	users.Go(func() {
		for tick := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-tick {
			c.all.Add(1)
			users.Go(func() { visit(ctx) })
		}
	})
	s.t.Cleanup(c.stop)
	return c
}

// users is a crowd of 200 requests a second, which a backend's fault applies to.
func (s *site) users(target string) *crowd {
	v := s.visitor(nil)
	v.Transport.(*http.Transport).MaxIdleConnsPerHost = 100
	return s.crowd(func(ctx context.Context) { v.visitUntil(ctx, target, "From", "user") })
}

func TestARolloutTakesEachStepAsAProvenRelease(t *testing.T) {
	s, _ := running(t, book, "a", "b")
	assert.Contains(t, s.run(0, "rollout start green --steps 20,60 --dry-run"), "20% 60% 100%")
	check := s.load("http://$main/", nil)
	command := s.start("rollout start green --steps 20,60 --bake 1s --guard --reason build-7")
	require.Equal(t, 0, command.wait(t), command.output())
	check()
	assert.Regexp(t, `(?s)green at 20% \(step 1 of 3\), baking.*green at 60%.*blue to green, done.*0 of \d+ requests to green failed`, command.output())
	assert.NotContains(t, command.output(), "\x1b")
	assert.Equal(t, []string{"v2", "v3", "v4"}, s.rollout().Releases)
	for _, version := range s.rollout().Releases {
		r := s.ok("GET /releases/" + version)
		assert.Equal(t, []any{release.Rollout, release.Proven, 2, "build-7"}, []any{r.Kind, r.Status, r.Counts.Verified, r.Reason})
	}
	assert.Equal(t, map[string]int{"green": 50}, s.spread(50))
	assert.Contains(t, s.run(0, "drain"), "blue of book is drained")

	for _, verb := range []string{"pause", "resume", "abort"} {
		assert.Contains(t, s.run(3, "rollout "+verb), "is done, so nothing changed")
	}
	s.run(0, "rollout promote")
	assert.Equal(t, "v4", s.ok("GET /releases/latest").Version)
	s.run(0, "rollback")
	assert.Equal(t, map[string]int{"blue": 50}, s.spread(50), "a rollback undoes the whole rollout")
}

func TestARolloutObeysItsOperator(t *testing.T) {
	s, _ := running(t, book, "a")
	const start = "rollout start green --steps 30,60 --bake 0s --pause-at 30,60 --wait paused"
	assert.Contains(t, s.run(0, start+" --idempotency-key one"), "green at 30% (step 1 of 3), paused")
	assert.InDelta(t, 300, s.spread(1000)["green"], 80)
	assert.Equal(t, spec.Weights{"blue": 70, "green": 30}, get[api.Service](s, "/service").Weights)
	assert.Contains(t, s.run(0, "status"), "green at 30%")
	s.run(0, start+" --idempotency-key one")
	for _, refused := range []string{start, "switch green", "switch blue"} {
		assert.Contains(t, s.run(3, refused), "green is being rolled out")
	}
	assert.Contains(t, s.run(3, "drain --backend blue"), "has traffic")
	assert.Contains(t, s.run(5, "rollout status --timeout 1s"), "goes on at 30%")
	assert.Contains(t, s.run(0, "rollout resume book --wait paused"), "green at 60%")

	s.run(0, "rollout abort --reason typo")
	assert.Equal(t, map[string]int{"blue": 100}, s.spread(100))
	assert.Contains(t, s.run(4, "rollout status "+s.rollout().ID), "aborted it: typo")

	s.run(0, start)
	s.run(0, "rollback")
	s.awaitPhase(rollout.RolledBack)
	assert.Equal(t, map[string]int{"blue": 100}, s.spread(100))

	s.run(0, start)
	s.run(0, "switch green --force")
	assert.Contains(t, s.awaitPhase(rollout.Failed).Reason, "a forced switch to green")
	s.run(0, "rollback")

	s.run(0, "rollout start green --bake 1h --no-wait")
	s.run(0, "rollout pause")
	s.run(0, "rollout promote")
	assert.Equal(t, map[string]int{"green": 100}, s.spread(100))
	assert.Len(t, get[api.Rollouts](s, "/rollouts").Rollouts, 4)
}

func TestABadRolloutIsRefusedBeforeAnythingMoves(t *testing.T) {
	s := newSite(t)
	s.serve(strings.Replace(book, "proxies: {$proxies}", "", 1))
	s.envoy("a", "--stats-interval 0")
	s.awaitSync("a")
	for body, cause := range map[string]string{
		`"steps":[50,10]`:                  "steps must rise",
		`"steps":[10,10]`:                  "steps must rise",
		`"steps":[0,10]`:                   "from 1 to 100",
		`"steps":[10,101]`:                 "from 1 to 100",
		`"steps":[2.5]`:                    "not a whole number",
		`"pause_at":[20]`:                  "none of the steps",
		`"waves":["nowhere"]`:              `the group "nowhere"`,
		`"bake":"soon"`:                    "not a duration",
		`"guard":{}`:                       "the proxy a has no source of figures",
		`"guard":{"max_error_rate":5}`:     "not a share",
		`"guard":{"max_error_rates":0.01}`: "max_error_rate",
	} {
		assert.Contains(t, s.send(400, "POST /rollouts", `{"backend":"green",`+body+`}`).problem.Detail, cause)
	}
	assert.Contains(t, s.run(2, "rollout start green --bake -1s"), "bake")
	assert.Contains(t, s.run(2, "rollout start green --min-requests -1"), "min_requests")
	assert.Contains(t, s.run(2, "switch green --wait drained"), "no source of figures")
	assert.Contains(t, s.run(3, "rollout start blue"), "already live")
	s.call(404, "GET /rollouts/latest")
	assert.Equal(t, "v1", s.ok("GET /releases/latest").Version)
}

func TestFieldAStickyUserNeverFlips(t *testing.T) {
	s, _ := running(t, book+"    sticky: true\n", "a", "b")
	shared := s.visitor(nil).Transport
	shared.(*http.Transport).MaxIdleConnsPerHost = 8
	users := make([]*visitor, 1000)
	for i := range users {
		jar, _ := cookiejar.New(nil)
		users[i] = &visitor{site: s, Client: &http.Client{Jar: jar, Transport: shared}}
	}
	onGreen := func(requests int) (green []int) {
		sides := make([]string, len(users))
		var workers sync.WaitGroup
		for worker := range 8 {
			workers.Go(func() {
				for i := worker; i < len(users); i += 8 {
					for range requests {
						side := users[i].visit("http://$main/")
						if sides[i] = cmp.Or(sides[i], side); !assert.Equal(t, sides[i], side, "user %d flipped", i) {
							return
						}
					}
				}
			})
		}
		workers.Wait()
		for i, side := range sides {
			if require.NotContains(t, side, "error"); side == "green" {
				green = append(green, i)
			}
		}
		return green
	}
	s.run(0, "rollout start green --steps 10,25 --bake 0s --pause-at 10,25 --wait paused")
	first := onGreen(50)
	assert.InDelta(t, 100, len(first), 45)
	s.run(0, "rollout resume --wait paused")
	second := onGreen(2)
	assert.InDelta(t, 250, len(second), 65)
	assert.Subset(t, second, first)
	s.run(0, "rollout abort")
	assert.Empty(t, onGreen(2))
	t.Logf("on green: %d users at 10%%, %d at 25%%", len(first), len(second))
}

func TestAStickyDomainKeepsAUserOnOneSideOverItsHosts(t *testing.T) {
	s, _ := running(t, book+"    hosts: [www.shop.test, static.shop.test]\n    sticky: {domain: shop.test}\n", "a")
	s.run(0, "rollout start green --steps 50 --bake 0s --pause-at 50 --wait paused")
	v := s.visitor(nil)
	sides := map[string]bool{}
	for range 50 {
		v.Jar, _ = cookiejar.New(nil)
		side := v.visit("http://www.shop.test@$main/")
		require.Equal(t, side, v.visit("http://static.shop.test@$main/"))
		sides[side] = true
	}
	assert.Equal(t, []string{"blue", "green"}, spec.Names(sides))
}

func TestAStickyHeaderKeepsAUserOnOneSide(t *testing.T) {
	s, _ := running(t, book+"    sticky: {header: X-User}\n", "a")
	s.run(0, "rollout start green --steps 50 --bake 0s --pause-at 50 --wait paused")
	v, sides := s.visitor(nil), map[string]bool{}
	for user := range 50 {
		side := v.visit("http://$main/", "X-User", fmt.Sprint(user))
		for range 5 {
			require.Equal(t, side, v.visit("http://$main/", "X-User", fmt.Sprint(user)))
		}
		sides[side] = true
	}
	assert.Equal(t, []string{"blue", "green"}, spec.Names(sides))
}

func TestFieldNoRollbackLandsOnASideThatHasShrunk(t *testing.T) {
	s := newSite(t)
	s.serve(from("registry: old", "registry: new"))
	for i := range 10 {
		s.backend(fmt.Sprint("old", i), nil)
		s.register("old", fmt.Sprint("old", i), "")
		s.backend(fmt.Sprint("new", i), nil).fail(serverError)
		s.register("new", fmt.Sprint("new", i), "")
	}
	s.fleet("a")
	const start = "rollout start green --steps 90 --bake 1h --guard --no-wait --force"
	s.run(0, start)
	s.awaitPhase(rollout.Baking)
	for i := range 9 {
		s.ok(fmt.Sprint("DELETE /registry/old/old", i+1))
	}
	for _, line := range []string{"rollback", "rollout abort"} {
		assert.Contains(t, s.run(3, line), "blue of book has far fewer ready instances than green: 1 against 10")
	}
	s.run(0, "rollback --force")
	assert.Equal(t, map[string]int{"old0": 20}, s.spread(20))

	s.run(0, start)
	s.awaitPhase(rollout.Baking)
	s.ok("DELETE /registry/old/old0?wait=acked")
	users := s.users("http://$main/")
	assert.Contains(t, s.awaitPhase(rollout.Inconclusive).Reason, "both sides are over the limit")
	users.stop()
	s.run(0, "rollout abort --force --no-wait")

	// At 100% no other side shares the blame.
	s.run(0, "rollout start green --steps 100 --bake 1h --guard --no-wait --force")
	s.users("http://$main/")
	assert.Contains(t, s.awaitPhase(rollout.Failed).Reason, "It was not rolled back: blue of book has no ready instance")
	assert.Equal(t, "green", get[api.Service](s, "/service").Live)
}

func TestABadFirstWaveLeavesTheSecondUntouched(t *testing.T) {
	s := newSite(t)
	s.serve(`
listeners: [{name: early, address: $early, groups: [canary]}, {name: main, address: $main, groups: [main]}]
proxies: {nodes: {a: {admin: "http://$admin_a", traffic: "http://$early"}, b: {admin: "http://$admin_b", traffic: "http://$main"}}}
services:
` + service("book", "guard: {min_requests: 20, max_error_rate: 5%}"))
	s.envoy("a", "--group canary")
	later := s.envoy("b", "--group main")
	s.awaitSync("a", "b")
	configOf := func(e *envoy) []any {
		return []any{e.routes(), e.stat("(rds.*|lds|cds).update_success")}
	}
	before := configOf(later)
	s.users("http://$early/")
	s.users("http://$main/")

	s.green.fail(serverError)
	assert.Contains(t, s.run(4, "rollout start green --steps 50 --bake 1h --waves canary,main"), "requests to green failed")
	assert.Equal(t, before, configOf(later))
	assert.Zero(t, later.stat("cluster.book_green.upstream_rq_total"))

	s.green.fault.Store(nil)
	s.run(0, "rollout start green --steps 50 --bake 0s --waves canary --pause-at 100 --wait paused")
	assert.Equal(t, "green", s.visit("http://$early/"))
	assert.Equal(t, before, configOf(later))
	assert.Contains(t, s.run(0, "rollout resume --wait paused"), "step 4 of 4, in the remaining groups")
	s.run(0, "rollout resume")
	assert.Equal(t, "green", s.live())
}

func TestARolloutResumesAfterAKillInEveryPhase(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	link := s.relay()
	s.envoy("a", "--xds $relay")
	s.awaitSync("a")
	// Each phase lasts until the test ends it, so the kill cannot miss.
	killIn := func(phase rollout.Phase) {
		t.Helper()
		before := s.awaitPhase(phase)
		s.server.kill()
		s.serve("")
		after := s.awaitPhase(phase)
		require.Equal(t, []any{before.ID, before.Step, before.Releases}, []any{after.ID, after.Step, after.Releases})
	}

	link.cut(true)
	command := s.start("rollout start green --steps 25,50 --bake 6s --pause-at 25 --max-error-rate 5% --min-requests 20")
	eventually(t, "it has begun", func() bool { return len(get[api.Rollouts](s, "/rollouts").Rollouts) > 0 })
	killIn(rollout.Proving)
	assert.Zero(t, s.rollout().Baked, "no proxy has the step")
	link.cut(false)

	eventually(t, "some time has counted", func() bool { return s.rollout().Baked > 0 })
	asked := time.Now()
	before := s.rollout()
	s.server.kill()
	died := time.Now()
	time.Sleep(time.Duration(before.Bake)) // The length of the outage: the whole bake time passes unobserved.
	restarted := time.Now()
	s.serve("")
	eventually(t, "time counts again", func() bool { return s.rollout().Baked > before.Baked })
	after := s.rollout()
	// The stored time can trail the clock by a sample and a look.
	assert.LessOrEqual(t, time.Duration(after.Baked-before.Baked), died.Sub(asked)+time.Since(restarted)+1500*time.Millisecond)
	assert.Equal(t, 1, after.Step)

	eventually(t, "the bake time is over", func() bool { return s.rollout().Baked == before.Bake })
	killIn(rollout.Inconclusive)
	s.users("http://$main/")
	killIn(rollout.Paused)
	s.run(0, "freeze")
	s.run(0, "rollout resume --no-wait")
	killIn(rollout.Blocked)
	s.run(0, "unfreeze")
	require.Equal(t, 0, command.wait(t), command.output())
	killIn(rollout.Done)
	var weights []string
	for _, r := range slices.Backward(get[api.Releases](s, "/releases").Releases[:3]) {
		weights = append(weights, r.Changes[0])
	}
	assert.Regexp(t, `^service book: send 25%.*send 50%.*send 100%[^%]*$`, strings.Join(weights, " "))

	s.run(0, "rollout start blue --steps 50 --bake 0s --pause-at 50 --wait paused")
	link.cut(true)
	s.run(0, "rollout abort --no-wait")
	killIn(rollout.RollingBack)
	link.cut(false)
	killIn(rollout.RolledBack)
	assert.Equal(t, map[string]int{"green": 50}, s.spread(50))
}
