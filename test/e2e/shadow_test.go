package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// usersOf starts a crowd. The function that it returns stops the crowd, and checks that exactly these backends gave all the answers.
func (s *site) usersOf(backends ...string) (check func()) {
	v := s.visitor(nil)
	v.Transport.(*http.Transport).MaxIdleConnsPerHost = 100
	var answers sync.Map
	users := s.crowd(func(context.Context) { answers.Store(v.visit("http://$main/", "From", "user"), true) })
	return func() {
		users.stop()
		var seen []any
		for answer := range answers.Range {
			seen = append(seen, answer)
		}
		assert.ElementsMatch(s.t, backends, seen)
	}
}

// Each build passes its probes, and fails only users' requests.
func TestABadBuildIsCaughtInTheShadowWithNoFailedRequest(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		reason string
		fault  http.HandlerFunc
	}{
		"500":                {"copies to green failed", serverError},
		"404":                {"copies to green got a 4xx", http.NotFound},
		"slow":               {"copies to green took over 500ms", func(http.ResponseWriter, *http.Request) { time.Sleep(800 * time.Millisecond) }},
		"hangs":              {"copies to green", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		"resets in mid-body": {"copies to green were cut short", breakOff},
	} {
		t.Run(name, func(t *testing.T) {
			s, envoys := running(t, "edition: 2"+book, "a")
			var copies atomic.Int32
			s.green.fail(func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, "true", r.Header.Get(spec.ShadowHeader), "a user has reached green")
				copies.Add(1)
				c.fault(w, r)
			})
			noneFailed := s.usersOf("blue")

			output := s.run(4, "rollout start green --shadow 1h --max-p99 500ms --hang-after 2s --timeout 60s")
			assert.Contains(t, output, "green of book was rolled back by v3, which is proven")
			assert.Contains(t, output, c.reason)
			assert.NotContains(t, envoys[0].routes(), "request_mirror_policies")
			assert.Zero(t, envoys[0].stat("downstream_cx_drain_close"))

			s.run(0, "drain --backend green") // So no copy hangs on.
			drained := copies.Load()
			noneFailed()
			assert.Equal(t, "blue", s.visit("http://$main/", "From", "user"))
			assert.Equal(t, drained, copies.Load())
			assert.Equal(t, 1, envoys[0].stat("listener_manager.lds.update_success"))
		})
	}
}

func TestAGoodBuildGoesOnFromTheShadow(t *testing.T) {
	s, _ := running(t, "edition: 2"+book, "a")
	noneFailed := s.usersOf("blue", "green")

	const where = "blue has all the traffic, while green gets copies of requests"
	assert.Contains(t, s.run(0, "rollout start green --shadow 1s --steps 50 --bake 0s --hang-after 2s --pause-at 0 --wait paused"), where)
	assert.Equal(t, map[string]int{"blue": 50}, s.spread(50))
	assert.Equal(t, "blue\n", s.run(0, "live"))
	assert.Contains(t, s.run(0, "status"), where)
	assert.Contains(t, s.run(3, "idle"), where)
	assert.Contains(t, s.run(3, "drain --backend green"), "has no users, but gets copies")
	assert.Contains(t, s.run(0, "route http://$main/"), "copy:     to green")
	assert.Equal(t, "green", get[api.Traffic](s, "/services/book/traffic").Shadow)

	s.run(0, "rollout resume --timeout 60s")
	noneFailed()
	assert.Equal(t, "green", s.live())
	assert.Len(t, s.rollout().Releases, 3)
}

// inbox is a backend that keeps the headers of each request, by its query.
type inbox struct{ sync.Map }

func (i *inbox) keep(_ http.ResponseWriter, r *http.Request) {
	size, _ := io.Copy(io.Discard, r.Body)
	header := r.Header.Clone()
	header.Set("Request", fmt.Sprint(r.Method, " ", r.Host, r.URL.Path, " ", size))
	i.Store(r.URL.RawQuery, header)
}

func (i *inbox) header(query string) http.Header {
	kept, _ := i.Load(query)
	header, _ := kept.(http.Header)
	return header
}

func TestAShadowCopiesOnlyPlainRequestsAndAsTheyAre(t *testing.T) {
	withAndWithoutEdge(t, func(t *testing.T, edge bool) {
		s, _ := running(t, trustingOneHop(edge)+`    shadow: {methods: [put]}
    preview: {header: x-preview}
    retries: 1
    rewrite: {host: inner.test}
    request_headers: {set: {x-set: "1"}, add: {x-added: "1"}, remove: [x-gone]}
    routes:
      - {match: {prefix: /old}, rewrite: {prefix: /new, host: inner.test}}
      - {match: {prefix: /closed}, allow: 10.0.0.0/8}
      - {match: {prefix: /limited}, rate_limit: {requests: 1, per: 1h}}
`, "a")
		var blue, green inbox
		s.blue.fail(blue.keep)
		s.green.fail(green.keep)
		forged := []string{spec.ShadowHeader, "true", "X-Controlplane-Forwarded-For", "10.0.0.1", "X-Controlplane-Copy-To", "book_green"}
		ask := func(call, body string, headers ...string) int {
			headers = append(headers, "From", "user", "X-Gone", "1", "X-Forwarded-For", "192.0.2.1")
			reply, status, _ := s.ask(call, body, append(headers, forged...)...)
			assert.NotContains(t, fmt.Sprint(reply), "Controlplane")
			return status
		}

		ask("GET /?before", "")
		assert.NotContains(t, blue.header("before"), http.CanonicalHeaderKey(spec.ShadowHeader))
		s.run(0, "rollout start green --shadow 1h --no-wait")
		s.awaitPhase(rollout.Baking)

		ask("POST /?post", "x")
		ask("PUT /?large", strings.Repeat("x", 16<<10+1))
		ask("GET /?upgrade", "", webSocketOffer...)
		ask("GET /?events", "", "Accept", "text/event-stream")
		ask("GET /?grpc", "", "Content-Type", "application/grpc-web")
		assert.Equal(t, 403, ask("GET /closed?refused", ""))
		assert.Equal(t, 200, ask("GET /limited?first", ""))
		assert.Equal(t, 429, ask("GET /limited?second", ""))
		ask("GET /?preview", "", "X-Preview", "1")
		ask("GET /old/page?get", "")
		ask("HEAD /?head", "")
		ask("PUT /?put", strings.Repeat("x", 16<<10))

		for _, query := range []string{"first", "get", "head", "put"} {
			eventually(t, "green has a copy of "+query, func() bool { return green.header(query) != nil })
			live, copied := blue.header(query), green.header(query)
			assert.Empty(t, live.Get(spec.ShadowHeader))
			live.Del("X-Controlplane-Copy-To")
			live.Set(spec.ShadowHeader, "true")
			live.Set("X-Envoy-Expected-Rq-Timeout-Ms", "10000")
			assert.Equal(t, live, copied)
		}
		assert.Equal(t, "GET inner.test/new/page 0", green.header("get").Get("Request"))
		for _, query := range []string{"post", "large", "upgrade", "events", "grpc", "refused", "second"} {
			assert.Nil(t, green.header(query), query)
		}
		assert.Nil(t, blue.header("preview"))
		assert.Empty(t, green.header("preview").Get(spec.ShadowHeader))
		assert.Equal(t, blue.header("get").Get("X-Forwarded-For"), green.header("preview").Get("X-Forwarded-For"))
	})
}

// Green reads no body and never answers, and its copies are not given up during the test. So a user whom it held up would never finish.
func TestAStalledShadowHoldsUpNoUser(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"http", "http2"} {
		t.Run(protocol, func(t *testing.T) {
			s, _ := running(t, "edition: 2"+book+"    shadow: {methods: [POST]}\n    protocol: "+protocol+"\n", "a")
			var stalled atomic.Int32
			s.blue.fail(new(inbox).keep)
			s.green.fail(func(http.ResponseWriter, *http.Request) { stalled.Add(1); <-t.Context().Done() })
			s.run(0, "rollout start green --shadow 1h --hang-after 10m --no-wait")
			s.awaitPhase(rollout.Baking)

			user := s.visitor(nil)
			user.Timeout = patience
			send := func(method string, body io.Reader) {
				request, err := http.NewRequest(method, s.url("http://$main/"), body)
				require.NoError(t, err)
				request.Header.Set("From", "user")
				reply, err := user.Do(request)
				require.NoError(t, err)
				require.NoError(t, reply.Body.Close())
				require.Equal(t, "blue", reply.Header.Get("Backend"))
			}

			large := make([]byte, 24<<20)
			for _, method := range []string{http.MethodGet, http.MethodPost} {
				send(method, bytes.NewReader(large))
				send(method, io.MultiReader(bytes.NewReader(large))) // Its length is unknown, so it is chunked.
				for range 20 {
					send(method, bytes.NewReader(large[:16<<10]))
					send(method, nil)
				}
			}
			want := map[string]int32{"http": 80, "http2": 40}[protocol]
			eventually(t, "the small requests were copied", func() bool { return stalled.Load() == want })
		})
	}
}

func TestHangingCopiesLeaveTheCircuitBreakersToTheUsers(t *testing.T) {
	s, _ := running(t, book+"    shadow: {}\n    envoy: {cluster: {circuit_breakers: {thresholds: [{max_requests: 20}]}}}\n", "a")
	s.run(0, "rollout start green --shadow 1h --hang-after 10m --no-wait")
	s.awaitPhase(rollout.Baking)
	eventually(t, "the copies fill green's circuit breaker", func() bool {
		assert.Equal(t, "blue", s.visit("http://$main/?on=green"))
		return s.green.holding.Load() >= 20
	})

	s.run(0, "switch green --force --wait verified")
	assert.Equal(t, map[string]int{"green": 20}, s.spread(20))
}

func TestAFailedShadowThatIsHeldShowsUntilItsRollback(t *testing.T) {
	s, _ := running(t, book, "a")
	s.green.fail(serverError)
	s.users("http://$main/")
	assert.Contains(t, s.run(4, "rollout start green --shadow 1h --on-failure hold --timeout 60s"), "green gets copies of requests")
	assert.Contains(t, s.run(0, "status"), "green still gets copies")
	assert.Contains(t, s.run(0, "rollback"), "stop copying requests to green")
	assert.Equal(t, "green\n", s.run(0, "idle"))
}
