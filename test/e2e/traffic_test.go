package e2e

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
)

// backend is an application that speaks HTTP/1.1, HTTP/2, gRPC and WebSocket, and says its name in each.
type backend struct {
	status  atomic.Int32 // Instead of 200.
	ready   atomic.Int32 // Likewise, for /ready.
	hang    atomic.Bool
	holding atomic.Int32                     // Requests with on=NAME, which it never answers.
	fault   atomic.Pointer[http.HandlerFunc] // Answers the users, while probes and checks stay good.
	health  *health.Server
	server  *http.Server
}

func (s *site) backend(name string, config *tls.Config) *backend {
	b, rpc := &backend{health: health.NewServer()}, grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(rpc, b.health)
	b.server = &http.Server{ErrorLog: log.New(io.Discard, "", 0), Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Backend", name)
		switch fault := b.fault.Load(); {
		case fault != nil && r.Header.Get("From") == "user":
			(*fault)(w, r)
		case strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc"):
			rpc.ServeHTTP(w, r)
		case r.Header.Get("Upgrade") == "websocket":
			answerWith(name, w, r)
		case b.hang.Load():
			<-r.Context().Done()
		case r.URL.Query().Get("on") == name:
			b.holding.Add(1)
			<-r.Context().Done()
		case r.URL.Path == "/ready":
			w.Header().Set("Location", "/")
			w.WriteHeader(cmp.Or(int(b.ready.Load()), http.StatusOK))
		case r.URL.RawQuery == "echo":
			fmt.Fprint(w, r.Proto, " ", r.Header.Get("X-Envoy-External-Address"))
		default:
			w.WriteHeader(cmp.Or(int(b.status.Load()), http.StatusOK))
			fmt.Fprint(w, name)
		}
	})}
	b.server.Protocols.SetHTTP1(true)
	b.server.Protocols.SetUnencryptedHTTP2(true)
	listener, err := net.Listen("tcp", s.address(name))
	require.NoError(s.t, err)
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	go func() { _ = b.server.Serve(listener) }()
	s.t.Cleanup(b.stop)
	return b
}

func (b *backend) stop() { _ = b.server.Close() }

// hangUp is the message that makes a backend close its WebSocket.
const hangUp = "hang up"

func answerWith(name string, w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	for err == nil {
		var message []byte
		_, message, err = conn.Read(r.Context())
		if string(message) == hangUp {
			_ = conn.Close(websocket.StatusNormalClosure, "")
			return
		}
		if err == nil {
			err = conn.Write(r.Context(), websocket.MessageText, []byte(name))
		}
	}
}

// visitor is a user with a kept-alive connection. Every host name leads to loopback.
type visitor struct {
	site *site
	*http.Client
	dials atomic.Int32
}

func (s *site) visitor(config *tls.Config) *visitor {
	v := &visitor{site: s}
	v.Client = &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{TLSClientConfig: config, ResponseHeaderTimeout: patience, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			v.dials.Add(1)
			_, port, _ := net.SplitHostPort(address)
			return new(net.Dialer).DialContext(ctx, network, "127.0.0.1:"+port)
		}},
	}
	return v
}

// url expands a text like "http://shop.test@$main/path", which means that name on that port.
func (s *site) url(text string) string {
	u, err := url.Parse(s.expand(text))
	require.NoError(s.t, err)
	if u.User != nil {
		u.Host, u.User = u.User.Username()+":"+u.Port(), nil
	}
	return u.String()
}

// visit returns the body of a 200, and otherwise what went wrong.
func (v *visitor) visit(target string, headers ...string) string {
	return v.visitUntil(context.Background(), target, headers...)
}

func (v *visitor) visitUntil(ctx context.Context, target string, headers ...string) string {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, v.site.url(target), nil)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := v.Do(request)
	if err != nil {
		return "error: " + err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return strings.TrimSpace(fmt.Sprintf("error: %d %s%s", response.StatusCode, response.Header.Get("Location"), body))
	}
	return string(body)
}

// visit makes one request on a new connection.
func (s *site) visit(target string, headers ...string) string {
	v := s.visitor(nil)
	defer v.CloseIdleConnections()
	return v.visit(target, headers...)
}

func (s *site) live() string { return s.visit("http://$main/") }

func (s *site) awaitLive(backend string) {
	s.t.Helper()
	eventually(s.t, backend+" answers", func() bool { return s.live() == backend })
}

// spread makes some requests, and counts the answers.
func (s *site) spread(requests int) map[string]int {
	v, counts := s.visitor(nil), map[string]int{}
	defer v.CloseIdleConnections()
	for range requests {
		counts[v.visit("http://$main/")]++
	}
	return counts
}

// awaitAnswers waits until exactly these instances answer.
func (s *site) awaitAnswers(names ...string) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint("the answers come from ", names), func() bool {
		return slices.Equal(slices.Sorted(maps.Keys(s.spread(20+10*len(names)))), slices.Sorted(slices.Values(names)))
	})
}

// load keeps four visitors busy. The function that it returns stops them, and
// checks that no request failed and that each kept its one connection.
func (s *site) load(target string, config *tls.Config, headers ...string) (check func()) {
	ctx, stop := context.WithCancel(s.t.Context())
	var workers sync.WaitGroup
	var requests, dials atomic.Int32
	var failures sync.Map
	for range 4 {
		v := s.visitor(config)
		require.NotContains(s.t, v.visit(target, headers...), "error")
		workers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
				if got := v.visit(target, headers...); strings.HasPrefix(got, "error") {
					failures.Store(got, true)
				}
				requests.Add(1)
			}
			dials.Add(v.dials.Load())
			v.CloseIdleConnections()
		})
	}
	return func() {
		s.t.Helper()
		stop()
		workers.Wait()
		failures.Range(func(failure, _ any) bool { return assert.Fail(s.t, "a request was lost", "%s", failure) })
		assert.EqualValues(s.t, 4, dials.Load(), "a connection was cut")
		assert.Positive(s.t, requests.Load())
		s.t.Logf("%d requests under load", requests.Load())
	}
}

// socket opens a WebSocket, and returns what asks who is at its other end.
func (s *site) socket(target string, config *tls.Config) func() string {
	conn, _, err := websocket.Dial(s.t.Context(), s.url(target), &websocket.DialOptions{HTTPClient: s.visitor(config).Client}) //nolint:bodyclose // The library does.
	if err != nil {
		return func() string { return "error: " + err.Error() }
	}
	s.t.Cleanup(func() { _ = conn.CloseNow() })
	return func() string {
		ctx, cancel := context.WithTimeout(s.t.Context(), patience)
		defer cancel()
		_ = conn.Write(ctx, websocket.MessageText, []byte("who?")) // The read tells of a failure.
		_, name, err := conn.Read(ctx)
		if err != nil {
			return "error: " + err.Error()
		}
		return string(name)
	}
}
