package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/controlplane/internal/spec"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// checker starts a server that answers as oauth2-proxy does, by the cookie "session". It returns its last request.
func (s *site) checker(name string) (last func() *http.Request, stop func()) {
	var seen atomic.Pointer[http.Request]
	stop = s.handle(name, func(w http.ResponseWriter, r *http.Request) {
		seen.Store(r)
		w.Header().Add("Set-Cookie", "first=1")
		w.Header().Add("Set-Cookie", "second=2")
		switch r.Header.Get("Cookie") {
		case "session=good":
			w.Header().Set("Remote-User", "ann")
			w.Header().Set("X-Unlisted", "1")
			w.WriteHeader(http.StatusAccepted)
		case "session=banned":
			http.Error(w, "banned", http.StatusForbidden)
		case "session=crash":
			http.Error(w, "a stack trace", http.StatusInternalServerError)
		case "session=hang":
			<-r.Context().Done()
		default:
			w.Header().Set("Location", "https://login.test/?rd="+r.Header.Get("X-Forwarded-Uri"))
			w.WriteHeader(http.StatusFound)
		}
	})
	return seen.Load, stop
}

// mirrorRequest answers with the request's headers, and the size of its body in Body-Size.
func mirrorRequest(w http.ResponseWriter, r *http.Request) {
	size, _ := io.Copy(io.Discard, r.Body)
	r.Header.Set("Body-Size", fmt.Sprint(size))
	_ = json.NewEncoder(w).Encode(r.Header)
}

func TestForwardAuthAsksTheCheckerAsTheUsualOnesExpect(t *testing.T) {
	withAndWithoutEdge(t, func(t *testing.T, edge bool) {
		s := newSite(t)
		lastCheck, stopChecker := s.checker("checker")
		s.blue.fail(mirrorRequest)
		s.serve(trustingOneHop(edge) + `    forward_auth: {url: "http://$checker/oauth2/auth?group=a%20b", copy_headers: [Remote-User, Remote-Groups]}
    routes:
      - {match: {prefix: /public}, forward_auth: false}
  other: # A copied header must not lead a request here.
    match: {prefix: /, headers: {remote-user: ann}}
    forward_auth: false
    backends: {main: {static: [$green]}}
`)
		a := s.fleet("a")[0]
		assert.Empty(t, lastCheck().Header.Get(spec.ProbeHeader), "a probe asks the checker, and keeps its secret")
		forged := []string{
			"From", "user", "Host", "shop.test", "X-Forwarded-For", "10.0.0.1, 192.0.2.1", "X-Forwarded-Proto", "https", "X-Key", "k",
			"Remote-User", "root", "Remote_User", "root", "Remote-Groups", "root", "X-Forwarded-Uri", "/root", "X_Forwarded_Uri", "/root",
			"X-Forwarded-Host", "root", "X-Forwarded-Method", "root", "X-Original-URL", "root", "X-Real-IP", "root",
		}
		backendSees := func(call, body string) (reply, request http.Header) {
			reply, status, text := s.ask(call, body, append(forged, "Cookie", "session=good")...)
			require.Equal(t, 200, status, text)
			require.NoError(t, json.Unmarshal([]byte(text), &request), text)
			return reply, request
		}

		reply, request := backendSees("POST /cart?item=1", strings.Repeat("x", 3<<20))
		check := lastCheck()
		assert.Equal(t, "GET "+s.address("checker")+"/oauth2/auth?group=a%20b", check.Method+" "+check.Host+check.RequestURI)
		for name, want := range map[string]string{
			"X-Forwarded-Method": "POST", "X-Forwarded-Proto": "https", "X-Forwarded-Host": "shop.test", "X-Forwarded-Uri": "/cart?item=1",
			"X-Forwarded-For": "192.0.2.1", "X-Original-Url": "https://shop.test/cart?item=1", "X-Key": "k",
		} {
			assert.Equal(t, []string{want}, check.Header[name], name)
		}
		assert.NotContains(t, fmt.Sprint(check.Header), "root")
		assert.Equal(t, []string{"ann"}, request["Remote-User"])
		assert.Equal(t, fmt.Sprint(3<<20), request.Get("Body-Size"))
		assert.Empty(t, request.Get("Remote_User")+request.Get("Remote-Groups")+request.Get("X-Unlisted"))
		assert.Equal(t, []string{"first=1", "second=2"}, reply["Set-Cookie"])

		_, request = backendSees("GET /public", "")
		assert.Empty(t, request.Get("Remote-User")+request.Get("Remote_User")+request.Get("Remote-Groups"), "where no checker is asked")
		assert.Equal(t, 404, s.statusFor("192.0.2.1", "/", "Host", "controlplane-ping.invalid"))

		reply, status, _ := s.ask("GET /cart", "")
		assert.Equal(t, 302, status)
		assert.Equal(t, "https://login.test/?rd=/cart", reply.Get("Location"))
		assert.Equal(t, []string{"first=1", "second=2"}, reply["Set-Cookie"])
		assert.Equal(t, "error: 403 banned", s.visit("http://$main/", "Cookie", "session=banned"))

		const failed = "error: 503 The access check failed."
		assert.Equal(t, failed, s.visit("http://$main/", "Cookie", "session=crash"))
		assert.Equal(t, failed, s.visit("http://$main/", "Cookie", "session=hang"))
		stopChecker()
		assert.Equal(t, failed, s.visit("http://$main/", "Cookie", "session=good"))
		assert.Positive(t, a.stat("^cluster.controlplane_auth.*upstream_rq_202$"))
		assert.Zero(t, a.stat("lua.errors$"))
	})
}

func TestACheckerIsAddedReplacedAndRemovedWithNoRequestLost(t *testing.T) {
	s, envoys := running(t, trustingOneHop(true), "a")
	var checks atomic.Int32
	for _, name := range []string{"first", "second"} {
		s.handle(name, func(http.ResponseWriter, *http.Request) { checks.Add(1) })
	}
	urls := []string{"http://$first", "http://localhost:" + port(s.address("second"))}

	check := s.load("http://$main/", nil)
	for i := range 6 {
		s.apply(http.StatusOK, trustingOneHop(true)+"    forward_auth: {url: '"+urls[i%2]+"'}\n")
		before := checks.Load()
		assert.Equal(t, "blue", s.socket("ws://$main/", nil)())
		assert.Greater(t, checks.Load(), before)
	}
	s.apply(http.StatusOK, trustingOneHop(true))
	eventually(t, "the checkers' clusters are gone", func() bool { return !strings.Contains(envoys[0].admin("/clusters"), "controlplane_auth") })
	check()
}

func TestTheRedirectToHTTPSAsksNoChecker(t *testing.T) {
	s := newSite(t)
	s.serve(strings.Replace(trustingOneHop(true), "edge: true", "edge: true, redirect_to_https: true", 1) +
		"    hosts: shop.test\n    forward_auth: {url: 'http://$absent'}\n")
	s.envoy("a")
	s.awaitSync("a")
	eventually(t, "the listener answers", func() bool { return strings.HasPrefix(s.visit("http://shop.test@$main/"), "error: 301") })
	assert.Equal(t, 301, s.statusFor("192.0.2.1", "/", "Host", "other.test"))
	assert.Equal(t, 503, s.statusFor("192.0.2.1", "/", "Host", "shop.test", "X-Forwarded-Proto", "https"))
}

func TestADeadCheckerIsNotVerified(t *testing.T) {
	guarded := "edition: 2" + book + "    forward_auth: {url: 'http://$checker/'}\n"
	s, _ := running(t, "edition: 2"+book, "a")
	const cause = "the checker of forward_auth is down"
	assert.Contains(t, s.apply(http.StatusUnprocessableEntity, guarded).Hint, cause)
	s.awaitLive("blue")

	_, stop := s.checker("checker") // It sends each probe to the login page.
	assert.Empty(t, s.apply(http.StatusOK, guarded).Warnings)
	s.run(0, "switch green")
	stop()
	assert.Contains(t, s.run(1, "doctor"), cause)
	assert.Contains(t, s.run(4, "rollback"), "trial: blue of book passed its trial")
}
