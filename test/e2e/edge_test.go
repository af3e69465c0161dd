package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
)

const getShop = "GET / HTTP/1.1\r\nHost: shop.test\r\n\r\n"

// A client that vanishes cannot be staged on loopback, so this reads the timer that the kernel has set for Envoy's socket.
func TestAnEdgeListenerAsksWhetherAQuietClientIsThere(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc/net/tcp")
	}
	s, proxy := runningEdge(t, edge)
	if !proxy.isAtLeast(37) {
		t.Skip("Envoy 1.36 has no tcp_keepalive for a listener")
	}
	conn := s.dial(t, "plain")
	exchange(t, conn, getShop).received(t)

	port := func(address net.Addr) int { return address.(*net.TCPAddr).Port }
	const keepaliveTimer = `:%04X \w+:%04X 01 \S+ 02:(\w+)`
	pattern := regexp.MustCompile(fmt.Sprintf(keepaliveTimer, port(conn.RemoteAddr()), port(conn.LocalAddr())))
	var timer [][]byte
	eventually(t, "the socket has a keepalive timer", func() bool {
		sockets, _ := os.ReadFile("/proc/net/tcp")
		timer = pattern.FindSubmatch(sockets)
		return timer != nil
	})

	hundredths, err := strconv.ParseInt(string(timer[1]), 16, 64)
	require.NoError(t, err)
	assert.LessOrEqual(t, hundredths, int64(60*100))
}

// The listener's timeouts are shortened, and two connections that they do close serve as the clock.
func TestQuietStreamsOutliveTheTimeoutsOfAnEdgeListener(t *testing.T) {
	const short = "envoy: {http: {stream_idle_timeout: 1s, stream_flush_timeout: 1s, common_http_protocol_options: {idle_timeout: 1s}}}"
	s, _ := running(t, strings.Replace(book, "address: $main", "address: $main, edge: true, "+short, 1), "a")
	goOn := make(chan struct{})
	events := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "first ")
		w.(http.Flusher).Flush()
		select {
		case <-goOn:
			fmt.Fprint(w, "second")
		case <-r.Context().Done():
		}
	})
	s.blue.fault.Store(&events)

	socket := s.socket("ws://$main/", nil)
	var streams []io.Reader
	for _, http2 := range []bool{false, true} {
		transport := &http.Transport{Protocols: new(http.Protocols)}
		transport.Protocols.SetHTTP1(!http2)
		transport.Protocols.SetUnencryptedHTTP2(http2)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.url("http://$main/"), nil)
		require.NoError(t, err)
		request.Header.Set("From", "user")
		response, err := transport.RoundTrip(request)
		require.NoError(t, err)
		defer response.Body.Close()
		streams = append(streams, response.Body)
	}

	for range 2 {
		_, err := s.dial(t, "main").Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
	}

	close(goOn)
	assert.Equal(t, "blue", socket())
	for _, stream := range streams {
		body, err := io.ReadAll(stream)
		require.NoError(t, err)
		assert.Equal(t, "first second", string(body))
	}
}

// The listener has no such timeout, so Envoy has to start the timer for the route.
func TestARoutesOwnIdleTimeoutWorksOnAnEdgeListener(t *testing.T) {
	s, _ := running(t, trustingOneHop(true)+"    envoy: {route: {route: {idle_timeout: 1s}}}\n", "a")
	hang := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s.blue.fault.Store(&hang)

	_, _, body := s.ask("GET /", "", "From", "user")
	assert.Equal(t, "stream timeout", body)
}

func TestProbesAndClientsSpeakTheProxyProtocol(t *testing.T) {
	config := strings.NewReplacer("address: $plain", "address: $plain, proxy_protocol: true", "address: $main", "address: $main, proxy_protocol: true")
	s, _ := runningEdge(t, config.Replace(edge))

	const version1 = "PROXY TCP4 203.0.113.7 192.0.2.1 4000 80\r\n"
	const version2 = "\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x0c" + "\xcb\x00\x71\x07" + "\xc0\x00\x02\x01" + "\x0f\xa0\x00\x50"
	for _, header := range []string{version1, version2} {
		for _, listener := range []string{"plain", "main"} {
			conn := s.dial(t, listener)
			_, err := io.WriteString(conn, header)
			require.NoError(t, err)
			if listener == "main" {
				conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
			}
			assert.Equal(t, "203.0.113.7", exchange(t, conn, getShop).received(t).Header.Get("X-Forwarded-For"))
		}
	}
	assert.Contains(t, s.visit("http://shop.test@$plain/"), "error: ", "a connection with no header is closed")

	moved := s.ok(switchTo("green", "service=shop&wait=last"))
	assert.Contains(t, s.ok("GET /releases/"+moved.Version+"/nodes").body, `"verified"`)
	s.run(0, "doctor")
}

func TestTLSMinVersion(t *testing.T) {
	s, _ := runningEdge(t, edge)
	connects := func(version uint16) bool {
		return tls.Client(s.dial(t, "main"), &tls.Config{InsecureSkipVerify: true, MinVersion: version, MaxVersion: version}).Handshake() == nil
	}
	assert.False(t, connects(tls.VersionTLS11))
	assert.True(t, connects(tls.VersionTLS12))

	applied := s.apply(200, strings.Replace(edge, "address: $main", "address: $main, tls_min_version: 1.3", 1))
	assert.Contains(t, strings.Join(applied.Warnings, "\n"), "listener main: all its connections will be drained")
	eventually(t, "TLS 1.2 is refused", func() bool { return !connects(tls.VersionTLS12) })
	assert.True(t, connects(tls.VersionTLS13))
}

func TestTheConnectionLimitSparesTheAdmin(t *testing.T) {
	s := newSite(t)
	s.serve(strings.Replace(book, "    verify: {path: /}\n", "", 1))
	proxy := s.envoy("a", "--max-connections 5")
	s.awaitSync("a")
	s.fleet()

	var held []net.Conn
	eventually(t, "five connections are open", func() bool {
		held = append(held, s.dial(t, "main"))
		return proxy.stat("http.main.downstream_cx_active") == 5
	})
	assert.Contains(t, s.live(), "error")
	assert.Positive(t, proxy.stat("downstream_global_cx_overflow"))
	s.ok(switchTo("green"))

	for _, conn := range held {
		require.NoError(t, conn.Close())
	}
	s.awaitLive("green")
}

func TestAProxyNearItsHeapLimitRefusesRequests(t *testing.T) {
	s := newSite(t)
	s.serve(strings.Replace(book, "    verify: {path: /}\n", "", 1))
	proxy := s.envoy("a", "--max-heap-mib 1")
	s.awaitLive("error: 503 envoy overloaded")
	assert.Equal(t, 1, proxy.stat("overload.*stop_accepting_requests.active"))
}

func TestEdition2DrainsEachListenerOnce(t *testing.T) {
	s, ca := newSite(t), certstest.NewCA(t)
	s.install("www", ca.Issue(t, "www.test"))
	s.serve(secure)
	proxy := s.fleet("a")[0]
	socket := s.socket("wss://www.test@$main/", ca.Trusted())

	s.apply(200, secure+"edition: 2\n")
	assert.Equal(t, 2, proxy.stat("listener_manager.listener_modified"))
	assert.Equal(t, "blue", socket(), "it has until the end of Envoy's drain time")
	for range 20 { // The old listener's socket must not go on taking a share of the new connections.
		conn := tls.Client(s.dial(t, "main"), &tls.Config{InsecureSkipVerify: true})
		assert.Equal(t, "blue", exchange(t, conn, "GET / HTTP/1.0\r\n\r\n").body)
	}

	s.apply(200, secure+"    retries: 2\nedition: 2\n")
	assert.Equal(t, 2, proxy.stat("listener_manager.listener_modified"))
}
