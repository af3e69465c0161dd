package e2e

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/release"
)

// policySite has a service whose backends answer with [policyBackend].
type policySite struct {
	*site
	envoy  *envoy
	isEdge bool
}

// policyConfig takes whether the listener is an edge listener. Keys that are added to it belong to its service.
const policyConfig = `
listeners: [{name: main, address: $main, edge: %t, trusted_hops: 1}]
proxies: {$proxies}
services:
  shop:
    initial: blue
    backends: {blue: {static: [$one]}, green: {static: [$two]}}
    verify: {path: /up, before: true}
`

// policyBackend answers with what it received. The query can choose the reply: status, size, hang, break, and any header.
func policyBackend(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") == "websocket" && r.URL.Path == "/socket" {
		answerWith("socket", w, r)
		return
	}
	size, _ := io.Copy(io.Discard, r.Body)
	query := r.URL.Query()
	if query.Has("hang") {
		<-r.Context().Done()
	}
	if query.Has("break") {
		panic(http.ErrAbortHandler)
	}
	for name, values := range query {
		w.Header()[http.CanonicalHeaderKey(name)] = values
	}
	status, _ := strconv.Atoi(query.Get("status"))
	w.WriteHeader(cmp.Or(status, http.StatusOK))

	if length, err := strconv.Atoi(query.Get("size")); err == nil {
		_, _ = w.Write(bytes.Repeat([]byte("a"), length))
		return
	}
	r.Header.Set("Host", r.Host)
	_ = json.NewEncoder(w).Encode(received{Method: r.Method, Target: r.RequestURI, Header: r.Header, BodyBytes: size})
}

// onEachListener runs a test on an edge listener and on another one.
func onEachListener(t *testing.T, test func(*testing.T, policySite)) {
	t.Parallel()
	for name, isEdge := range map[string]bool{"edge": true, "other": false} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.handle("one", policyBackend)
			s.handle("two", policyBackend)
			s.serve(fmt.Sprintf(policyConfig, isEdge))
			test(t, policySite{site: s, envoy: s.fleet("a")[0], isEdge: isEdge})
		})
	}
}

// use applies the keys, and proves them by a trial and a switch. An edge listener must stay as it is.
func (s policySite) use(keys string) {
	s.t.Helper()
	applied := s.send(http.StatusOK, "PUT /config?wait=last", s.expand(fmt.Sprintf(policyConfig, s.isEdge))+keys)
	require.EqualValues(s.t, release.Verified, applied.Status)
	require.EqualValues(s.t, release.Verified, s.ok(switchTo("green")).Status)
	if s.isEdge {
		require.Zero(s.t, s.envoy.stat("listener_manager.listener_modified"))
	}
}

// ask sends a request like "GET /a" with the given header lines, on a new connection.
func (s policySite) ask(line string, headers ...string) reply {
	s.t.Helper()
	if !strings.Contains(strings.Join(headers, "\n"), "Host: ") {
		headers = append(headers, "Host: shop.test")
	}
	return exchange(s.t, s.dial(s.t, "main"), line+" HTTP/1.1\r\n"+strings.Join(headers, "\r\n")+"\r\n\r\n")
}

func TestHeaderPoliciesSetAddAndRemoveText(t *testing.T) {
	onEachListener(t, func(t *testing.T, s policySite) {
		s.use(`    request_headers: {set: {X-Set: "100% %REQ(:path)%"}, add: {x-add: ours}, remove: [X-Gone]}
    response_headers: {set: {x-set: "%", set-cookie: a=b}, add: {x-add: ours}, remove: [x-gone]}
    sticky: {cookie: side}
    routes:
      - {match: {path: /bare}, request_headers: false, response_headers: false}
      - {match: {path: /fixed}, respond: {body: hello}}
`)
		got := s.ask("GET /?x-set=theirs&x-add=theirs&x-gone=theirs", "X-Set: theirs", "X-Add: theirs", "X-Gone: theirs")
		sent := got.received(t).Header
		assert.Equal(t, []string{"100% %REQ(:path)%"}, sent["X-Set"])
		assert.Equal(t, []string{"theirs", "ours"}, sent["X-Add"])
		assert.NotContains(t, sent, "X-Gone")
		assert.Equal(t, []string{"%"}, got.header["X-Set"])
		assert.Equal(t, []string{"theirs", "ours"}, got.header["X-Add"])
		assert.NotContains(t, got.header, "X-Gone")

		bare := s.ask("GET /bare")
		assert.NotContains(t, bare.header, "X-Set")
		assert.NotContains(t, bare.received(t).Header, "X-Set")
		assert.Equal(t, []string{"ours"}, s.ask("GET /fixed").header["X-Add"])

		s.run(0, "rollout start blue --steps 50 --bake 0s --pause-at 50 --wait paused")
		cookies := s.ask("GET /").header["Set-Cookie"]
		require.Len(t, cookies, 2)
		assert.Equal(t, "a=b", cookies[0])
		assert.Regexp(t, "^side=[0-9a-f-]{36};", cookies[1])
	})
}

func TestRewritesFollowGatewayAPI(t *testing.T) {
	onEachListener(t, func(t *testing.T, s policySite) {
		s.use(`    match: [{prefix: /up}, {prefix: /docs}]
    rewrite: {prefix: /v2}
    routes:
      - {match: [{prefix: /docs/api}, {path: /docs/login}, {regex: "/docs/.*[.]png"}], timeout: 5s}
      - {match: {prefix: /foo}, rewrite: {prefix: /xyz/}}
      - {match: {prefix: /a.b/}, rewrite: {prefix: /}}
      - {match: {prefix: /, headers: {x-all: "1"}}, rewrite: {prefix: /all}}
      - {match: {prefix: /whole}, rewrite: {path: "/100%25$1", host: "app.internal:81"}}
      - {match: {prefix: /users}, rewrite: {regex: "^/users/([^/]+)/(.*)$", to: '/$2/of/\1'}}
`)
		for target, want := range map[string]string{
			"/foo/bar": "/xyz/bar", "/foo": "/xyz", "/foo/": "/xyz/", "/foo/foo?a=/foo": "/xyz/foo?a=/foo",
			"/a.b/bar": "/bar", "/a.b/": "/", "/a.b": "/", "/a.b?q": "/?q", "/a.b//bar": "/bar",
			"/docs/x": "/v2/x", "/docs/api/x": "/v2/api/x", "/docs/login": "/v2/login", "/docs/i/a.png": "/v2/i/a.png",
			"/whole/x?q=1":       "/100%25$1?q=1",
			"/users/ann/posts?q": "/posts/of/ann?q", "/users": "/users",
		} {
			assert.Equal(t, want, s.ask("GET "+target).received(t).Target, target)
		}
		assert.Equal(t, "/all/x/y", s.ask("GET /x/y", "X-All: 1").received(t).Target)
		assert.Equal(t, "app.internal:81", s.ask("GET /whole").received(t).Header.Get("Host"))
	})
}

func TestRedirectsKeepOrDropThePort(t *testing.T) {
	onEachListener(t, func(t *testing.T, s policySite) {
		s.use(`    routes:
      - {match: {prefix: /host}, redirect: {host: new.test, status: 301}}
      - {match: {prefix: /secure}, redirect: {scheme: https, status: 308}}
      - {match: {prefix: /both}, redirect: {scheme: https, host: new.test, prefix: /, status: 307}}
      - {match: {prefix: /port}, redirect: {port: 8443, status: 303}}
      - {match: {prefix: /443}, redirect: {port: 443}}
      - {match: {prefix: /80}, redirect: {scheme: http, port: 80}}
      - {match: {prefix: /old}, redirect: {prefix: /new}}
      - {match: {prefix: /path}, redirect: {path: /100%25}}
      - {match: {prefix: /query}, redirect: {host: new.test, path: "/a?b=c"}}
      - {match: {prefix: /fragment}, redirect: {path: "/#/login"}}
`)
		for _, c := range []struct {
			from   string
			status int
			to     string
		}{
			{"http://shop.test/host/a?b=%20", 301, "http://new.test/host/a?b=%20"},
			{"http://shop.test:81/host?a", 301, "http://new.test:81/host?a"},
			{"https://shop.test:444/host", 301, "https://new.test:444/host"},
			{"http://shop.test:81/secure", 308, "https://shop.test/secure"},
			{"https://shop.test:444/secure", 308, "https://shop.test:444/secure"},
			{"http://[::1]:81/secure", 308, "https://[::1]/secure"},
			{"http://[::1]/secure", 308, "https://[::1]/secure"},
			{"http://shop.test:81/both/a?b", 307, "https://new.test/a?b"},
			{"http://shop.test:81/port", 303, "http://shop.test:8443/port"},
			{"http://shop.test:81/443", 302, "http://shop.test:443/443"},
			{"https://shop.test:444/443", 302, "https://shop.test/443"},
			{"https://shop.test:444/80", 302, "http://shop.test/80"},
			{"http://shop.test:81/old/a?b", 302, "http://shop.test:81/new/a?b"},
			{"https://shop.test/old", 302, "https://shop.test/new"},
			{"http://shop.test/path/a?b", 302, "http://shop.test/100%25?b"},
			{"http://shop.test/query?z", 302, "http://new.test/a?b=c"},
			{"http://shop.test/fragment?z", 302, "http://shop.test/#/login"},
		} {
			scheme, rest, _ := strings.Cut(c.from, "://")
			host, target, _ := strings.Cut(rest, "/")
			got := s.ask("GET /"+target, "Host: "+host, "X-Forwarded-Proto: "+scheme)
			assert.Equal(t, c.status, got.status, c.from)
			assert.Equal(t, []string{c.to}, got.header["Location"], c.from)
		}
	})
}

func TestRespondSendsItsBodyAsItIs(t *testing.T) {
	onEachListener(t, func(t *testing.T, s policySite) {
		large := "\ufeff\x00\xff" + strings.Repeat("%", 256<<10-5)
		s.write("icon.png", large)
		s.use(`    routes:
      - {match: {path: /text}, respond: {body: "  100% %REQ(:path)%\n"}}
      - {match: {path: /json}, respond: {status: 410, body: "{}", content_type: application/json}}
      - {match: {path: /empty}, respond: {status: 204}}
      - {match: {path: /file}, respond: {file: icon.png}}
`)
		for path, want := range map[string]struct {
			status            int
			contentType, body string
		}{
			"/text":  {200, "text/plain; charset=utf-8", "  100% %REQ(:path)%\n"},
			"/json":  {410, "application/json", "{}"},
			"/empty": {204, "", ""},
			"/file":  {200, "image/png", large},
		} {
			got := s.ask("GET " + path)
			assert.Equal(t, want.status, got.status, path)
			assert.Equal(t, want.contentType, got.header.Get("Content-Type"), path)
			assert.True(t, want.body == got.body, "%s: %.100q", path, got.body)
		}

		s.write("icon.png", "new")
		eventually(t, "the new file is served", func() bool { return s.ask("GET /file").body == "new" })
	})
}

func TestCORSAnswersPreflightsAndNamesAllowedOrigins(t *testing.T) {
	onEachListener(t, func(t *testing.T, s policySite) {
		s.use(`    cors: {origins: ["https://App.test:443/", "https://*.shop.test"], methods: [put, DELETE], headers: X-Key, expose: X-Total, credentials: true, max_age: 1h}
    routes:
      - {match: {prefix: /open}, cors: {origins: "*", methods: "*", headers: "*"}}
      - {match: {prefix: /fixed}, respond: {body: hello}}
      - {match: {prefix: /moved}, redirect: {path: /}}
      - {match: {prefix: /open-fixed}, cors: {origins: "*", methods: "*", headers: "*"}, respond: {body: hello}}
`)
		const allowOrigin = "Access-Control-Allow-Origin"
		preflight := func(path, origin string) reply {
			return s.ask("OPTIONS "+path, "Origin: "+origin, "Access-Control-Request-Method: PUT", "Access-Control-Request-Headers: x-other")
		}
		for origin, allowed := range map[string]bool{
			"https://app.test": true, "https://a.shop.test": true, "https://a.b.shop.test": true,
			"https://shop.test": false, "http://app.test": false, "https://a.shop.test.evil.test": false,
			"https://ashop.test": false, "https://a.shop.test:8443": false, "null": false,
		} {
			var want []string
			if allowed {
				want = []string{origin}
			}
			for _, path := range []string{"/", "/fixed", "/moved"} {
				answer := preflight(path, origin)
				assert.Equal(t, want, answer.header[allowOrigin], "%s %s", origin, path)
				assert.Equal(t, http.StatusOK, answer.status, "%s %s", origin, path)
				assert.Empty(t, answer.body, "the proxy answers every preflight")

				got := s.ask("GET "+path+"?access-control-allow-origin=*", "Origin: "+origin)
				assert.Equal(t, want, got.header[allowOrigin], "%s %s", origin, path)
				assert.Equal(t, []string{"Origin"}, got.header["Vary"])
			}
		}

		for _, path := range []string{"/", "/fixed"} {
			header := preflight(path, "https://app.test").header
			assert.Equal(t, "PUT, DELETE", header.Get("Access-Control-Allow-Methods"))
			assert.Equal(t, "x-key", header.Get("Access-Control-Allow-Headers"))
			assert.Equal(t, "3600", header.Get("Access-Control-Max-Age"))
			assert.Equal(t, "true", header.Get("Access-Control-Allow-Credentials"))
			assert.Equal(t, "x-total", s.ask("GET "+path, "Origin: https://app.test").header.Get("Access-Control-Expose-Headers"))
			assert.NotContains(t, s.ask("GET "+path).header, allowOrigin)
		}
		assert.Positive(t, s.envoy.stat("cors.origin_valid"))
		for _, path := range []string{"/open", "/open-fixed"} {
			header := preflight(path, "https://any.test").header
			assert.Equal(t, "https://any.test", header.Get(allowOrigin))
			assert.Equal(t, "PUT", header.Get("Access-Control-Allow-Methods"))
			assert.Equal(t, "x-other", header.Get("Access-Control-Allow-Headers"))
			assert.NotContains(t, header, "Access-Control-Allow-Credentials")
		}
	})
}

func TestCompressTakesOnlyText(t *testing.T) {
	onEachListener(t, func(t *testing.T, s policySite) {
		s.use("    compress: true\n    routes: [{match: {path: /plain}, compress: false}]\n")
		const page = "GET /?size=2000&content-type="
		for accepted, want := range map[string]string{"gzip": "gzip", "br": "br", "zstd": "zstd", "gzip, deflate, br, zstd": "br", "identity": ""} {
			assert.Equal(t, want, s.ask(page+"text/html", "Accept-Encoding: "+accepted).header.Get("Content-Encoding"), accepted)
		}

		got := s.ask(page+"application/json%3B+charset=utf-8", "Accept-Encoding: gzip")
		assert.Equal(t, "Accept-Encoding", got.header.Get("Vary"))
		unpacked, err := gzip.NewReader(strings.NewReader(got.body))
		require.NoError(t, err)
		text, err := io.ReadAll(unpacked)
		require.NoError(t, err)
		assert.Equal(t, strings.Repeat("a", 2000), string(text))

		for _, request := range []string{
			page + "text/event-stream", page + "application/grpc", page + "image/png",
			page + "text/html&status=206", "GET /plain?size=2000&content-type=text/html",
		} {
			assert.Len(t, s.ask(request, "Accept-Encoding: gzip, br, zstd").body, 2000, request)
		}
		if s.envoy.isAtLeast(40) {
			assert.Len(t, s.ask(page+"application/grpc-web%2Bproto", "Accept-Encoding: gzip").body, 2000)
			assert.Equal(t, `W/"a"`, s.ask(page+"text/html&etag=%22a%22", "Accept-Encoding: gzip").header.Get("Etag"))
		}
		assert.Equal(t, "socket", s.socket("ws://$main/socket", nil)())
		assert.Positive(t, s.envoy.stat("compressor.*gzip.*[.]compressed"))
	})
}

// zeros is a body with no end.
type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestMaxBodyRefusesLargeBodiesAndStreamsTheRest(t *testing.T) {
	onEachListener(t, func(t *testing.T, s policySite) {
		if !s.envoy.isAtLeast(40) {
			t.Skip("max_body needs Envoy 1.40")
		}
		s.use(`    max_body: 1k
    routes: [{match: {path: /upload}, max_body: 1GiB}, {match: {path: /any}, max_body: 0}]
`)
		post := func(path string, size int) (withLength, chunked int) {
			start := "POST " + path + " HTTP/1.1\r\nHost: shop.test\r\n"
			body := strings.Repeat("a", size)
			withLength = exchange(t, s.dial(t, "main"), fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", start, size, body)).status
			chunks := fmt.Sprintf("1\r\na\r\n%x\r\n%s\r\n0\r\n\r\n", size-1, body[1:])
			return withLength, exchange(t, s.dial(t, "main"), start+"Transfer-Encoding: chunked\r\n\r\n"+chunks).status
		}
		for _, c := range []struct {
			path       string
			size, want int
		}{
			{"/", 1024, 200}, {"/", 1025, 413}, {"/any", 5000, 200},
		} {
			withLength, chunked := post(c.path, c.size)
			assert.Equal(t, []int{c.want, c.want}, []int{withLength, chunked}, c)
		}

		// A client cannot lift the limit by asking for a WebSocket that it does not get.
		for _, headers := range []string{"Upgrade: websocket", "Upgrade: websocket\r\nConnection: upgrade"} {
			request := "POST / HTTP/1.1\r\nHost: shop.test\r\nContent-Length: 2000\r\n" + headers + "\r\n\r\n" + strings.Repeat("a", 2000)
			assert.Equal(t, http.StatusRequestEntityTooLarge, exchange(t, s.dial(t, "main"), request).status, headers)
		}

		conn, _, err := websocket.Dial(t.Context(), s.url("ws://$main/socket"), nil) //nolint:bodyclose // The library does.
		require.NoError(t, err)
		defer conn.CloseNow() //nolint:errcheck // The test is over.
		require.NoError(t, conn.Write(t.Context(), websocket.MessageBinary, make([]byte, 5000)))
		_, answer, err := conn.Read(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "socket", string(answer))

		const upload = 1 << 30
		response, err := http.Post(s.url("http://$main/upload"), "", io.LimitReader(zeros{}, upload))
		require.NoError(t, err)
		assert.EqualValues(t, upload, readReply(t, response).received(t).BodyBytes)
		var memory struct {
			Heap int `json:"heap_size,string"`
		}
		require.NoError(t, json.Unmarshal([]byte(s.envoy.admin("/memory")), &memory))
		assert.Less(t, memory.Heap, upload/8)
	})
}

func TestMaxBodySparesGRPCOnlyWhereTheBackendCanSpeakIt(t *testing.T) {
	s, proxies := running(t, book, "a")
	if !proxies[0].isAtLeast(40) {
		t.Skip("max_body needs Envoy 1.40")
	}
	s.apply(http.StatusOK, book+"    max_body: 10\n    protocol: http2\n")
	call := func(contentType string) http.Header {
		const emptyCheck = "\x00\x00\x00\x00\x0c\x12\x0aaaaaaaaaaa" // A request with an unknown field.
		response, err := http.Post(s.url("http://$main/grpc.health.v1.Health/Check"), contentType, strings.NewReader(emptyCheck))
		require.NoError(t, err)
		defer response.Body.Close()
		return response.Header
	}
	assert.Equal(t, "blue", call("application/grpc").Get("Backend"))
	assert.Empty(t, call("text/plain").Get("Backend"))

	s.apply(http.StatusOK, book+"    max_body: 10\n")
	assert.Empty(t, call("application/grpc").Get("Backend"))
}

func TestDoctorNamesAProxyJustIfItIsTooOldForMaxBody(t *testing.T) {
	s := newSite(t)
	s.serve(book + "    max_body: 1m\n")
	if s.envoy("a").isAtLeast(40) {
		s.awaitSync("a")
		assert.NotContains(t, s.ok("GET /checkup").body, "max_body")
		return
	}
	eventually(t, "a rejects its routes", func() bool { return strings.Contains(s.ok("GET /checkup").body, "a rejects") })
	assert.Contains(t, s.ok("GET /checkup").body, "max_body in book needs Envoy 1.40")
}

func TestAnErrorPageReplacesOnlyEnvoysOwnErrors(t *testing.T) {
	onEachListener(t, func(t *testing.T, s policySite) {
		page := "<p>Zurück in 100% %RESPONSE_CODE%</p>\n" + strings.Repeat(" ", 200_000)
		s.write("down.html", page)
		s.write("down.json", `{"down": true}`)
		s.use(`    error_page: down.html
    response_headers: {add: {x-add: ours}}
    routes:
      - {match: {prefix: /api}, error_page: down.json}
      - {match: {prefix: /bare}, error_page: false}
      - {match: {prefix: /slow}, timeout: 10ms}
      - {match: {prefix: /fixed}, respond: {status: 503, body: closed}}
`)
		assert.Equal(t, "aaa", s.ask("GET /?status=503&size=3").body, "the backend's own")
		assert.Equal(t, "closed", s.ask("GET /fixed").body)

		got := s.ask("GET /slow?hang=1")
		assert.Equal(t, http.StatusGatewayTimeout, got.status)
		assert.True(t, got.body == page, "%.100q", got.body)

		got = s.ask("GET /?break=1")
		assert.Equal(t, http.StatusServiceUnavailable, got.status)
		assert.True(t, got.body == page, "%.100q", got.body)
		assert.Equal(t, "text/html; charset=utf-8", got.header.Get("Content-Type"))
		assert.Equal(t, []string{"ours"}, got.header["X-Add"])

		got = s.ask("GET /api?break=1")
		assert.JSONEq(t, `{"down": true}`, got.body)
		assert.Equal(t, "application/json", got.header.Get("Content-Type"))
		assert.Contains(t, s.ask("GET /bare?break=1").body, "upstream connect error")
		assert.Contains(t, s.ask("POST /?break=1", "Content-Type: application/grpc").header.Get("Grpc-Message"), "upstream connect error")

		s.write("down.html", "new")
		eventually(t, "the new page is served", func() bool { return s.ask("GET /?break=1").body == "new" })
	})
}

func TestAnErrorPageDoesNotPassForTheBackend(t *testing.T) {
	s := newSite(t)
	s.write("down.html", "blue green")
	s.blue.status.Store(http.StatusServiceUnavailable)
	s.serve(strings.Replace(book, "{path: /}", "{path: /, status: 503, body: blue, before: true}", 1) + "    error_page: down.html\n")
	s.fleet("a")

	s.green.stop()
	assert.Contains(t, s.call(http.StatusConflict, switchTo("green")).problem.Detail, "refused")
}

func TestAccessRulesComeBeforeRedirectsAndFixedReplies(t *testing.T) {
	onEachListener(t, func(t *testing.T, s policySite) {
		s.use(`    cors: {origins: "*"}
    routes:
      - {match: {prefix: /fixed}, allow: 192.0.2.1, respond: {body: secret}}
      - {match: {prefix: /moved}, allow: 192.0.2.1, redirect: {host: secret.test}}
      - {match: {prefix: /api}, allow: 192.0.2.1}
`)
		for path, status := range map[string]int{"/fixed": http.StatusOK, "/moved": http.StatusFound} {
			assert.Equal(t, status, s.ask("GET "+path, "X-Forwarded-For: 192.0.2.1").status, path)
			refused := s.ask("GET "+path, "X-Forwarded-For: 192.0.2.2")
			assert.Equal(t, http.StatusForbidden, refused.status, path)
			assert.NotContains(t, fmt.Sprint(refused), "secret", path)
		}
		assert.Equal(t, http.StatusOK, s.ask("OPTIONS /api", "Origin: https://a.test", "Access-Control-Request-Method: PUT").status)
	})
}
