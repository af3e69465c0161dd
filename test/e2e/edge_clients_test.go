package e2e

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
)

// edge has a service with a host of its own, and one for all other hosts.
const edge = `
edition: 2
listeners:
  - {name: plain, address: $plain}
  - {name: main, address: $main, tls: [{cert: www.crt, key: www.key}]}
proxies: {$proxies}
services:
  shop:
    hosts: [shop.test]
    initial: blue
    backends: {blue: {static: [$shop]}, green: {static: [$green]}}
    verify: {path: /}
  other:
    initial: blue
    backends: {blue: {static: [$other]}, green: {static: [$green]}}
`

// received is what a mirror got.
type received struct {
	Backend, Method, Target string
	Header                  http.Header
	BodyBytes               int64
}

// mirror starts a backend that answers each request with what it received.
func (s *site) mirror(name string) {
	s.handle(name, func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		_ = json.NewEncoder(w).Encode(received{Backend: name, Method: r.Method, Target: r.RequestURI, Header: r.Header, BodyBytes: size})
	})
}

func runningEdge(t *testing.T, config string) (*site, *envoy) {
	s := newSite(t)
	s.install("www", certstest.NewCA(t).Issue(t, "shop.test"))
	s.mirror("shop")
	s.mirror("other")
	s.serve(config)
	return s, s.fleet("a")[0]
}

// dial connects to a named address until the test ends.
func (s *site) dial(t testing.TB, name string) net.Conn {
	conn, err := net.Dial("tcp", s.address(name))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

// reply is a response, with its whole body.
type reply struct {
	status int
	header http.Header
	body   string
}

func readReply(t testing.TB, response *http.Response) reply {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return reply{status: response.StatusCode, header: response.Header, body: string(body)}
}

// exchange sends a request as it is written, and returns the final reply.
func exchange(t testing.TB, conn net.Conn, request string) reply {
	_, err := io.WriteString(conn, request)
	require.NoError(t, err)

	method, _, _ := strings.Cut(request, " ")
	for reader := bufio.NewReader(conn); ; {
		response, err := http.ReadResponse(reader, &http.Request{Method: method})
		require.NoError(t, err)
		if got := readReply(t, response); got.status != http.StatusContinue {
			return got
		}
	}
}

func (r reply) received(t testing.TB) (got received) {
	require.Equal(t, http.StatusOK, r.status, r.body)
	require.NoError(t, json.Unmarshal([]byte(r.body), &got))
	return got
}

// ordinaryRequest is one that a default nginx passes on. Its empty fields are those of a GET for shop.test/.
type ordinaryRequest struct {
	method, host, target string
	header               http.Header
	body                 string
	arrivesAs            string // The target that the backend sees, if it is another.
	dropped              bool   // The backend does not see the headers.
	http2Only            bool   // Envoy's parser of HTTP/1 answers 400, and has no setting for it. docs/edge.md says so.
}

func numberedHeaders(count, size int) http.Header {
	header := http.Header{}
	for i := range count {
		header.Set(fmt.Sprint("X-Number-", i), strings.Repeat("v", size))
	}
	return header
}

var ordinaryRequests = map[string]ordinaryRequest{
	"a trailing dot":            {host: "shop.test."},
	"a trailing dot and a port": {host: "shop.test.:8443"},
	"a host in capitals":        {host: "SHOP.Test"},
	"PROPFIND":                  {method: "PROPFIND", body: "<propfind/>"},
	"PURGE":                     {method: "PURGE"},
	"QUERY":                     {method: "QUERY", body: "q", header: http.Header{"Content-Type": {"text/plain"}}},
	"VERSION-CONTROL":           {method: "VERSION-CONTROL"},
	"a method of its own":       {method: "RPC_IN_DATA"},
	"a GET with a body":         {body: `{"query": {}}`},
	"a DELETE with a body":      {method: "DELETE", body: "id=1"},
	"an upload of 1 MiB":        {method: "POST", body: strings.Repeat("b", 1<<20)},
	"Expect: 100-continue":      {method: "PUT", body: "b", header: http.Header{"Expect": {"100-continue"}}, dropped: true},
	"UTF-8 in the path":         {target: "/café", arrivesAs: "/caf%C3%A9", http2Only: true},
	"UTF-8 in the query":        {target: "/?q=café", http2Only: true},
	"signs in the path":         {target: "/a|b/{c}/[d]/^", arrivesAs: "/a%7Cb/%7Bc%7D/[d]/%5E"},
	"signs in the query":        {target: "/?q={\"a\":[1]}|^`<>\\&rate=100%"},
	"path parameters":           {target: "/a;jsessionid=1/b,c=@:"},
	"an escaped slash":          {target: "/projects/a%2Fb/c%2fd"},
	"doubled slashes":           {target: "/a//b///c?next=http://x//y", arrivesAs: "/a/b/c?next=http://x//y"},
	"dot segments":              {target: "/a/./b/../c", arrivesAs: "/a/c"},
	"a URL of 8 kB":             {target: "/?q=" + strings.Repeat("q", 8000)},
	"a cookie of 8 kB":          {header: http.Header{"Cookie": {"a=" + strings.Repeat("c", 8000)}}},
	"180 cookies":               {header: http.Header{"Cookie": {strings.Repeat("a=b; ", 179) + "a=b"}}},
	"32 kB of headers":          {header: numberedHeaders(4, 7900)},
	"500 headers":               {header: numberedHeaders(500, 1)},
	"UTF-8 in a header":         {header: http.Header{"X-Name": {"Zoë"}}},
	"an empty header":           {header: http.Header{"X-Empty": {""}}},
	"an app as the Referer":     {header: http.Header{"Referer": {"android-app://com.example.mail/"}}},
	"underscores":               {header: http.Header{"X_forwarded_for": {"10.0.0.1"}}, dropped: true},
}

func (o ordinaryRequest) withDefaults() ordinaryRequest {
	o.method = cmp.Or(o.method, http.MethodGet)
	o.host = cmp.Or(o.host, "shop.test")
	o.target = cmp.Or(o.target, "/")
	o.arrivesAs = cmp.Or(o.arrivesAs, o.target)
	return o
}

// send uses the protocol, and leaves the target as it is written.
func (o ordinaryRequest) send(t *testing.T, address, protocol string) reply {
	transport := &http.Transport{Protocols: new(http.Protocols), TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	transport.Protocols.SetHTTP1(protocol == "HTTP/1.1")
	transport.Protocols.SetHTTP2(protocol == "HTTP/2.0")
	defer transport.CloseIdleConnections()

	request, err := http.NewRequestWithContext(t.Context(), o.method, "https://"+address, strings.NewReader(o.body))
	require.NoError(t, err)
	path, query, _ := strings.Cut(o.target, "?")
	request.URL = &url.URL{Scheme: "https", Host: address, Opaque: path, RawQuery: query}
	request.Host = o.host
	if o.header != nil {
		request.Header = o.header
	}

	response, err := transport.RoundTrip(request)
	require.NoError(t, err)
	require.Equal(t, protocol, response.Proto)
	return readReply(t, response)
}

// http1Requests are those that only HTTP/1 can express, with the backend and the target that each should reach.
var http1Requests = map[string]struct{ text, reaches string }{
	"HTTP/1.0":                 {"GET /a HTTP/1.0\r\nHost: shop.test\r\n\r\n", "shop /a"},
	"HTTP/1.0 with keep-alive": {"GET /a HTTP/1.0\r\nHost: shop.test\r\nConnection: Keep-Alive\r\n\r\n", "shop /a"},
	"HTTP/1.0 with no host":    {"OPTIONS / HTTP/1.0\r\n\r\n", "other /"},
	"an offer of TLS":          {"GET /a HTTP/1.1\r\nHost: shop.test\r\nUpgrade: TLS/1.2\r\nConnection: Upgrade\r\n\r\n", "shop /a"},
	"offers of TLS":            {"GET /a HTTP/1.1\r\nHost: shop.test\r\nUpgrade: TLS/1.2,TLS/1.1\r\nConnection: Upgrade\r\n\r\n", "shop /a"},
	"an offer of h2c": {"POST /a HTTP/1.1\r\nHost: shop.test\r\nUpgrade: h2c\r\nConnection: Upgrade, HTTP2-Settings\r\n" +
		"HTTP2-Settings: AAMAAABkAAQAAP__\r\nContent-Length: 1\r\n\r\nb", "shop /a"},
	"an offer of h2 and h2c":    {"GET /a HTTP/1.1\r\nHost: shop.test\r\nUpgrade: h2,h2c\r\nConnection: Upgrade\r\n\r\n", "shop /a"},
	"Connection: upgrade alone": {"GET /a HTTP/1.1\r\nHost: shop.test\r\nConnection: upgrade\r\n\r\n", "shop /a"},
	"an absolute URL":           {"GET http://shop.test/a?b HTTP/1.1\r\nHost: other.test\r\n\r\n", "shop /a?b"},
	"an absolute URL, no path":  {"GET http://shop.test HTTP/1.1\r\nHost: shop.test\r\n\r\n", "shop /"},
	"two leading slashes":       {"GET //a//b HTTP/1.1\r\nHost: shop.test\r\n\r\n", "shop /a/b"},
	"an IPv6 host":              {"GET /a HTTP/1.1\r\nHost: [::1]:80\r\n\r\n", "other /a"},
	"an underscore in the host": {"GET /a HTTP/1.1\r\nHost: my_app:80\r\n\r\n", "other /a"},
	"bare line feeds":           {"GET /a HTTP/1.1\nHost: shop.test\n\n", "shop /a"},
	"an empty line first":       {"\r\nGET /a HTTP/1.1\r\nHost: shop.test\r\n\r\n", "shop /a"},
	"a POST with no length":     {"POST /a HTTP/1.1\r\nHost: shop.test\r\n\r\n", "shop /a"},
	"chunks and a trailer": {"POST /a HTTP/1.1\r\nHost: shop.test\r\nTransfer-Encoding: Chunked\r\n\r\n" +
		"1;name=value\r\nb\r\n0\r\nChecksum: 1\r\n\r\n", "shop /a"},
	"TE, as from Perl's LWP": {"GET /a HTTP/1.1\r\nHost: shop.test\r\nTE: deflate,gzip;q=0.3\r\nConnection: TE, close\r\n\r\n", "shop /a"},
}

func TestAnEdgeListenerServesOrdinaryClients(t *testing.T) {
	s, _ := runningEdge(t, edge)

	for name, request := range ordinaryRequests {
		request = request.withDefaults()
		for _, protocol := range []string{"HTTP/1.1", "HTTP/2.0"} {
			t.Run(name+" over "+protocol, func(t *testing.T) {
				reply := request.send(t, s.address("main"), protocol)
				if request.http2Only && protocol == "HTTP/1.1" {
					assert.Equal(t, http.StatusBadRequest, reply.status)
					return
				}

				got := reply.received(t)
				assert.Equal(t, "shop", got.Backend)
				assert.Equal(t, request.method+" "+request.arrivesAs, got.Method+" "+got.Target)
				assert.EqualValues(t, len(request.body), got.BodyBytes)
				for key, values := range request.header {
					if request.dropped {
						values = nil
					}
					assert.Equal(t, values, got.Header[key], key)
				}
			})
		}
	}

	for name, request := range http1Requests {
		t.Run(name, func(t *testing.T) {
			got := exchange(t, s.dial(t, "plain"), request.text).received(t)
			assert.Equal(t, request.reaches, got.Backend+" "+got.Target)
			assert.Empty(t, got.Header["Upgrade"])
		})
	}

	// docs/edge.md lists these as refused.
	for request, want := range map[string]int{
		"GET /a#b HTTP/1.1\r\n": http.StatusBadRequest,
		"GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n": http.StatusForbidden,
	} {
		assert.Equal(t, want, exchange(t, s.dial(t, "plain"), request+"Host: shop.test\r\n\r\n").status, request)
	}
}
