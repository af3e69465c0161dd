package notify_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/notify"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// toTeam is one receiver that asks for everything. Put it in front of a config.
const toTeam = `notify: [{url: "https://team.test/T0KEN"}]`

// unprobed has two services and no verify, so the admin proves a release.
const unprobed = `
listeners: [{name: main, address: ":8080"}]
proxies: {admin: "http://{peer}:9901"}
x-guard: &guard {watch: 5s}
services:
  book: {initial: blue, guard: *guard, backends: {blue: {static: ["10.0.1.1:80"]}, green: {static: ["10.0.2.1:80"]}}}
  shop: {initial: blue, guard: *guard, prefix: /shop, backends: {blue: {static: ["10.0.3.1:80"]}, green: {static: ["10.0.4.1:80"]}}}
`

// receivers plays every receiver, by host. It is the server's transport, so nothing leaves the process.
type receivers struct {
	mu       sync.Mutex
	handlers map[string]http.HandlerFunc // A host without one answers 200.
	attempts map[string][]attempt
}

func newReceivers() *receivers {
	return &receivers{handlers: map[string]http.HandlerFunc{}, attempts: map[string][]attempt{}}
}

type attempt struct {
	api.Notification
	header http.Header
	body   []byte
	at     time.Time
	taken  bool
}

func (r *receivers) RoundTrip(request *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(request.Body)
	a := attempt{header: request.Header, body: body, at: time.Now()}
	_ = json.Unmarshal(body, &a.Notification)

	r.mu.Lock()
	handler := r.handlers[request.Host]
	r.mu.Unlock()
	reply := httptest.NewRecorder()
	if handler != nil {
		handler(reply, request)
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}

	a.taken = reply.Code == http.StatusOK
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attempts[request.Host] = append(r.attempts[request.Host], a)
	return reply.Result(), nil
}

func (r *receivers) answer(host string, handler http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handlers[host] = handler
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// drain returns the attempts on a host since the last call.
func (r *receivers) drain(host string) []attempt {
	r.mu.Lock()
	defer r.mu.Unlock()
	attempts := r.attempts[host]
	delete(r.attempts, host)
	return attempts
}

type site struct {
	*sim.Site
	*receivers
}

// run starts a site with the proxy a, and forgets the messages on its first config.
func run(t *testing.T, config string, test func(*testing.T, site)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := site{sim.New(t), newReceivers()}
		s.Options.Notify = notify.Options{PublicURL: "https://cp.test", Transport: s.receivers}
		s.Start()
		s.Connect("a", "default")
		s.MustApply(config)
		synctest.Wait()
		clear(s.attempts)
		test(t, s)
	})
}

// got lets some seconds pass, and returns what a host has taken since the last call.
func (r *receivers) got(host string) []attempt {
	time.Sleep(3 * time.Second)
	return slices.DeleteFunc(r.drain(host), func(a attempt) bool { return !a.taken })
}

// expect requires that the team has got messages with exactly these titles since the last call.
func (s site) expect(titles ...string) []attempt {
	s.T.Helper()
	return s.expectAt("team.test", titles...)
}

func (s site) expectAt(host string, titles ...string) []attempt {
	s.T.Helper()
	// A crash just after a delivery repeats that message, under the same id.
	taken := slices.CompactFunc(s.got(host), func(a, b attempt) bool { return a.ID == b.ID })
	var got []string
	for _, a := range taken {
		got = append(got, a.Title)
	}
	require.Equal(s.T, titles, got)
	return taken
}

func (s site) receiver(i int) api.Receiver { return s.Notifier.Receivers().Receivers[i] }

func (s site) freeze(reason string) {
	_, err := s.Freezer.Freeze(sim.Admin, api.Reason{Reason: reason})
	require.NoError(s.T, err)
}

func (s site) rollOut(services string, params api.StartRollout) rollout.Rollout {
	s.T.Helper()
	params.Backend = "green"
	params.Service = services
	params.Bake = new(spec.Duration(time.Second))
	started, err := s.Rollouts.Start(s.T.Context(), sim.Admin, params)
	require.NoError(s.T, err)
	return started
}

func (s site) steer(verb control.Verb) {
	s.T.Helper()
	_, err := s.Rollouts.Steer(s.T.Context(), sim.Admin, "latest", verb, api.SteerRollout{Service: "book"})
	require.NoError(s.T, err)
}

// awaitPhase serves requests to every side until book's rollout is in a phase. Half of those to the broken cluster fail.
func (s site) awaitPhase(phase rollout.Phase, broken string) {
	s.T.Helper()
	s.Eventually("the rollout is "+string(phase), func() bool {
		for _, cluster := range []string{"book_blue", "book_green", "shop_blue", "shop_green"} {
			failures := 0.0
			if cluster == broken {
				failures = 50
			}
			s.Proxy("a").Serve(cluster, 100, failures)
		}
		found, err := s.RolloutLog.Get(s.T.Context(), "latest", api.GetRollout{Service: "book"})
		require.NoError(s.T, err)
		return found.Phase == phase
	})
}

func within(deadline time.Duration) api.Options {
	return api.Options{Deadline: spec.Duration(deadline)}
}
