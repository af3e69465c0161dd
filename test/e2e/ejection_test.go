package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ejected counts the instances that the proxy has ejected now.
func (e *envoy) ejected() int { return strings.Count(e.admin("/clusters"), "/failed_outlier_check") }

func TestFieldAnEjectedInstanceServesOnceItIsTheLast(t *testing.T) {
	s := newSite(t)
	all, _ := s.instances(2)
	s.serve(registered)
	s.register("web", "i0", "")
	s.register("web", "i1", "")
	e := s.fleet("a")[0]

	all[1].status.Store(503)
	s.awaitAnswers("i0")
	require.Equal(t, 1, e.ejected())
	all[1].status.Store(200)

	s.ok("DELETE /registry/web/i0?wait=acked")
	counts := s.spread(50)
	assert.NotContains(t, counts, "error: 503 no healthy upstream")
	assert.Positive(t, counts["i1"])
}

func TestAProxyThatChecksKeepsItsLastReadyInstanceAndSparesTheUnready(t *testing.T) {
	s := newSite(t)
	all, source := s.instances(2)
	s.serve(from(source, "static: [$green]") + "    health: {path: /ready, by: proxy, interval: 1s, failures: 1}\n")
	s.fleet("a")
	all[0].ready.Store(503)
	s.awaitAnswers("i1")

	all[1].status.Store(503)
	assert.Equal(t, map[string]int{"error: 503 i1": 100}, s.spread(100))
	all[1].status.Store(200)
	assert.Equal(t, map[string]int{"i1": 20}, s.spread(20))

	all[1].ready.Store(503)
	s.awaitAnswers("error: 503 no healthy upstream")
}

func TestADeadInstanceIsEjectedBeforeAnyCheckNotices(t *testing.T) {
	for name, keys := range map[string]string{
		"no checks":     "",
		"no WebSockets": "    websocket: false\n",
		"controlplane":  "    health: {interval: 1h}\n",
		"proxy":         "    health: {interval: 1h, by: proxy}\n",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			all, source := s.instances(2)
			s.serve(from(source, "static: [$green]") + keys)
			e := s.fleet("a")[0]
			s.awaitAnswers("i0", "i1")

			all[0].stop()
			s.awaitAnswers("i1")
			assert.Equal(t, 1, e.ejected())
		})
	}
}

// patientConn leaves it to the server to close the connection, as a browser does at the end of a WebSocket.
type patientConn struct{ net.Conn }

func (patientConn) Close() error { return nil }

func (s *site) dialPatiently(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s.t.Cleanup(func() { _ = conn.Close() })
	return patientConn{conn}, nil
}

// endSockets opens WebSockets, holds them with no other traffic, and has the instances end them all.
func (s *site) endSockets(e *envoy, count int, hold time.Duration) {
	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: &http.Transport{DialContext: s.dialPatiently}}}
	var sockets []*websocket.Conn
	for range count {
		conn, _, err := websocket.Dial(s.t.Context(), s.url("ws://$main/"), options) //nolint:bodyclose // The library does.
		require.NoError(s.t, err)
		sockets = append(sockets, conn)
	}
	never(s.t, func() bool { return e.stat("book_blue.upstream_rq_active") != count }, hold, 100*time.Millisecond)

	for _, conn := range sockets {
		require.NoError(s.t, conn.Write(s.t.Context(), websocket.MessageText, []byte(hangUp)))
		_, _, err := conn.Read(s.t.Context())
		require.Equal(s.t, websocket.StatusNormalClosure, websocket.CloseStatus(err))
	}
	eventually(s.t, "the instances have closed them", func() bool { return e.stat("book_blue.upstream_rq_active") == 0 })
}

func TestFieldWebSocketsThatInstancesCloseEjectNothing(t *testing.T) {
	for name, keys := range map[string]string{
		"no checks":    "",
		"controlplane": checked("path: /ready"),
		"proxy":        "    health: {interval: 1h, by: proxy}\n", // A check would bring an ejected instance back at once.
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			_, source := s.instances(2)
			s.serve(from(source, "static: [$green]") + keys)
			e := s.fleet("a")[0]
			s.awaitAnswers("i0", "i1")

			s.endSockets(e, 12, 1500*time.Millisecond)
			never(t, func() bool { return e.ejected() > 0 }, 1500*time.Millisecond, 100*time.Millisecond, "an instance is ejected")
		})
	}
}

func TestFieldAPassingCheckCancelsNoEjection(t *testing.T) {
	s := newSite(t)
	listener, err := net.Listen("tcp", s.address("full"))
	require.NoError(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/ready" {
			w.Header().Set("Connection", "close")
		}
		fmt.Fprint(w, "full")
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })

	s.serve(from("static: [$blue, $full]", "static: [$green]") + "    websocket: false\n" + checked("path: /ready, by: proxy"))
	e := s.fleet("a")[0]
	s.awaitAnswers("blue", "full")

	// The instance takes no new connection, and goes on passing the checks on the one that they have.
	require.NoError(t, listener.Close())
	s.spread(20)
	never(t, func() bool { return e.ejected() == 0 }, time.Second, 50*time.Millisecond, "the instance is not ejected")
	assert.NotContains(t, e.admin("/clusters"), "/failed_active_hc")
	eventually(t, "the ejection has run out", func() bool { return e.ejected() == 0 })
}
