package e2e

import (
	"bytes"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
)

// example returns a config of deploy/examples, with its addresses replaced in pairs.
func example(t *testing.T, name string, replacements ...string) string {
	text, err := os.ReadFile("../../deploy/examples/" + name)
	require.NoError(t, err)
	require.NotContains(t, string(text), "envoy:", "a port needs no raw field")
	for i := 0; i < len(replacements); i += 2 {
		require.Contains(t, string(text), replacements[i])
	}
	return strings.NewReplacer(replacements...).Replace(string(text))
}

// needsMaxBody skips a test on an Envoy that is too old for max_body. Call it before the server starts.
func (s *site) needsMaxBody() {
	e := s.envoy("version")
	defer e.kill()
	if !e.isAtLeast(40) {
		s.t.Skip("max_body needs Envoy 1.40")
	}
}

// applications starts backends that answer with their name, the path, the size of the body and enough text to compress.
func (s *site) applications(names ...string) (stop map[string]func()) {
	stop = map[string]func(){}
	for _, name := range names {
		stop[name] = s.handle(name, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Upgrade") == "websocket" {
				answerWith(name, w, r)
				return
			}
			size, _ := io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "text/html")
			w.Header().Set("Content-Disposition", "inline")
			fmt.Fprintln(w, name, r.URL.Path, size)
			fmt.Fprint(w, strings.Repeat(" ", 2000))
		})
	}
	return stop
}

// fetch returns the status with the first line of the body, and the response.
func (v *visitor) fetch(method, target string, body []byte, headers ...string) (string, *http.Response) {
	request, err := http.NewRequest(method, v.site.url(target), bytes.NewReader(body))
	require.NoError(v.site.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := v.Do(request)
	require.NoError(v.site.t, err)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	line, _, _ := strings.Cut(string(text), "\n")
	return strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", response.Header.Get("Location"), line)), response
}

func (v *visitor) says(method, target string, body []byte, headers ...string) string {
	answer, _ := v.fetch(method, target, body, headers...) //nolint:bodyclose // fetch has closed it.
	return answer
}

func (v *visitor) header(target, name string) string {
	_, response := v.fetch(http.MethodGet, target, nil) //nolint:bodyclose // Likewise.
	if name == "Content-Encoding" && response.Uncompressed {
		return "gzip"
	}
	return response.Header.Get(name)
}

func htpasswd(user, password string) (line, authorization string) {
	hash := sha1.Sum([]byte(password))
	encode := base64.StdEncoding.EncodeToString
	return user + ":{SHA}" + encode(hash[:]) + "\n", "Basic " + encode([]byte(user+":"+password))
}

func TestThePortOfMastodonSwitchesUnderLoad(t *testing.T) {
	s, ca := newSite(t), certstest.NewCA(t)
	s.needsMaxBody()
	stop := s.applications("web_blue", "web_green", "stream_blue", "stream_green")
	s.install("social", ca.Issue(t, "social.example.com", "www.social.example.com"))
	s.write("500.html", "We are sorry")
	s.serve(example(t, "mastodon.yaml", "0.0.0.0:80", "$plain", "0.0.0.0:443", "$main", "{peer}:443", "$main",
		"127.0.0.1:3000", "$web_blue", "127.0.0.1:3001", "$web_green", "127.0.0.1:4000", "$stream_blue", "127.0.0.1:4001", "$stream_green"))
	s.fleet("a", "b")

	const site = "https://social.example.com@$main"
	user, upload := s.visitor(ca.Trusted()), make([]byte, 3<<20)
	assert.Equal(t, "301 "+s.url(site+"/@me"), user.says("GET", "http://social.example.com@$plain/@me", nil))
	assert.Equal(t, "301 "+s.url(site+"/@me"), user.says("GET", "https://www.social.example.com@$main/@me", nil))
	assert.Equal(t, "200 web_blue /api/v2/media 3145728", user.says("POST", site+"/api/v2/media", upload))
	assert.Contains(t, user.says("POST", site+"/inbox", upload[:1<<20+1], "Expect", "100-continue"), "413")
	assert.Contains(t, user.says("GET", site+"/admin/reports", nil), "403")
	assert.Equal(t, "public, max-age=2419200, must-revalidate", user.header(site+"/packs/a.js", "Cache-Control"))
	assert.Equal(t, "max-age=63072000; includeSubDomains", user.header(site+"/system/a.png", "Strict-Transport-Security"))
	assert.Equal(t, "gzip", user.header(site+"/", "Content-Encoding"))

	socket := s.socket("wss://social.example.com@$main/api/v1/streaming", ca.Trusted())
	require.Equal(t, "stream_blue", socket())
	checkWeb, checkAPI := s.load(site+"/home", ca.Trusted()), s.load(site+"/api/v1/streaming/public", ca.Trusted())
	assert.Contains(t, s.run(0, "switch web,streaming green"), "v2 verified: switch, web, streaming on green")
	assert.Equal(t, "200 web_green /home 0", user.says("GET", site+"/home", nil))
	assert.Equal(t, "stream_green", s.socket("wss://social.example.com@$main/api/v1/streaming", ca.Trusted())())
	assert.Equal(t, "stream_blue", socket())
	s.run(0, "drain web")
	assert.Contains(t, s.run(5, "drain web,streaming --timeout 3s"), "blue of streaming must not be stopped")
	stop["web_blue"]()
	checkWeb()
	checkAPI()

	stop["web_green"]()
	assert.Equal(t, "503 We are sorry", user.says("GET", site+"/home", nil))
}

func TestThePortOfSentrySwitchesUnderLoad(t *testing.T) {
	s := newSite(t)
	s.needsMaxBody()
	stop := s.applications("web_blue", "web_green", "relay_blue", "relay_green", "files")
	passwords, authorization := htpasswd("admin", "secret")
	s.write("admins.htpasswd", passwords)
	s.serve(example(t, "sentry.yaml", "0.0.0.0:80", "$main", "{peer}:80", "$main", "dns:", "static:", ", access_log: stdout", "",
		"web-blue:9000", "$web_blue", "web-green:9000", "$web_green", "relay-blue:3000", "$relay_blue", "relay-green:3000", "$relay_green",
		"static:8080", "$files"))
	s.fleet("a", "b")

	const site = "http://sentry.test@$main"
	user := s.visitor(nil)
	assert.Equal(t, "200 relay_blue /api/42/envelope/ 2097152", user.says("POST", site+"/api/42/envelope/", make([]byte, 2<<20)))
	assert.Equal(t, "200 relay_blue /api/0/relays/live/ 0", user.says("GET", site+"/api/0/relays/live/", nil))
	assert.Equal(t, "200 web_blue /api/0/projects/a/b/ 0", user.says("GET", site+"/api/0/projects/a/b/", nil))
	assert.Equal(t, "200 web_blue /_static/dist/sentry/app.js 0", user.says("GET", site+"/_assets/app.js", nil))
	assert.Empty(t, user.header(site+"/_static/app.js", "Content-Disposition"))
	assert.Equal(t, "302 "+s.url(site+"/auth/login/"), user.says("GET", site+"/login", nil))
	assert.Contains(t, user.says("GET", site+"/manage/users", nil), "401")
	assert.Equal(t, "200 web_blue /manage/users 0", user.says("GET", site+"/manage/users", nil, "Authorization", authorization))
	_, script := user.fetch("GET", site+"/js-sdk/a.js", nil, "Origin", "https://app.test") //nolint:bodyclose // fetch has closed it.
	assert.NotEmpty(t, script.Header.Get("Access-Control-Allow-Origin"))

	checkWeb, checkRelay := s.load(site+"/issues", nil), s.load(site+"/api/1/store/", nil)
	s.run(0, "switch sentry,relay green --wait drained")
	stop["web_blue"]()
	stop["relay_blue"]()
	assert.Equal(t, "200 relay_green /api/store/ 0", user.says("GET", site+"/api/store/", nil))
	assert.Equal(t, "200 web_green / 0", user.says("GET", site+"/", nil))
	checkWeb()
	checkRelay()
}

func TestEachPolicyIsAddedChangedAndRemovedUnderLoad(t *testing.T) {
	s := newSite(t)
	s.needsMaxBody()
	s.applications("app")
	s.handle("checker", func(http.ResponseWriter, *http.Request) {})
	s.handle("checker2", func(http.ResponseWriter, *http.Request) {})
	passwords, authorization := htpasswd("user", "secret")
	s.write("one.htpasswd", passwords)
	s.write("two.htpasswd", passwords+strings.Replace(passwords, "user", "other", 1))
	s.write("one.html", "one")
	s.write("two.html", "two")
	config := "edition: 2" + strings.Replace(book, "[$blue]", "[$app]", 1)
	s.serve(config)
	envoy := s.fleet("a")[0]

	socket := s.socket("ws://$main/socket", nil)
	check := s.load("http://$main/page", nil, "Authorization", authorization, "Origin", "https://a.test")
	for _, values := range [][2]string{
		{"request_headers: {set: {a: one}}", "request_headers: {add: {a: two}, remove: [b]}"},
		{"response_headers: {set: {a: one}}", "response_headers: {remove: [content-disposition]}"},
		{"rewrite: {prefix: /one}", "rewrite: {regex: '^/(.*)', to: '/two/\\1', host: two.test}"},
		{"routes: [{match: {path: /old}, redirect: {path: /one}}]", "routes: [{match: {path: /old}, redirect: {host: two.test, status: 308}}]"},
		{"routes: [{match: {path: /page}, respond: {body: one}}]", "routes: [{match: {path: /page}, respond: {file: two.html}}]"},
		{"timeout: 20s", "routes: [{match: {path: /page}, timeout: 30s}]"},
		{"retries: 1", "routes: [{match: {path: /page}, retries: 2}]"},
		{"cors: {origins: ['https://a.test']}", "cors: {origins: ['https://*.test'], credentials: true}"},
		{"compress: true", "routes: [{match: {path: /page}, compress: true}]"},
		{"max_body: 1KiB", "max_body: 1GiB"},
		{"rate_limit: {requests: 100000, per: 1s}", "rate_limit: {requests: 200000, per: 1s, header: authorization}"},
		{"allow: [127.0.0.0/8]", "allow: [127.0.0.1]"},
		{"deny: [10.0.0.0/8]", "deny: [192.168.0.0/16]"},
		{"basic_auth: {file: one.htpasswd}", "basic_auth: {file: two.htpasswd}"},
		{"forward_auth: {url: 'http://$checker/'}", "forward_auth: {url: 'http://$checker2/check', copy_headers: [x-user]}"},
		{"error_page: one.html", "error_page: two.html"},
	} {
		for _, keys := range []string{values[0], values[1], ""} {
			applied := s.apply(200, config+"    "+keys+"\n")
			require.True(t, applied.Changed, keys)
			assert.NotContains(t, strings.Join(applied.Warnings, " "), "drained", keys)
			require.Equal(t, "app", socket(), keys)
		}
	}
	check()
	assert.Equal(t, 1, envoy.stat("listener_manager.lds.update_success"), "no policy changes the listener")
}
