//go:build integrations

package e2e

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
)

// trusting makes Chromium accept the key of one certificate.
func trusting(cert tls.Certificate) chromedp.ExecAllocatorOption {
	digest := sha256.Sum256(cert.Leaf.RawSubjectPublicKeyInfo)
	return chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(digest[:]))
}

// awaitEvent opens a stream of events from the page, and waits for the event that a change causes.
func (b *browser) awaitEvent(change func()) {
	b.holds(`window.stream = new EventSource("/ui/events"), stream.addEventListener("release", () => window.heard = true)`)
	eventually(b.t, "the stream is open", func() bool { return b.holds("stream.readyState == EventSource.OPEN") })
	change()
	eventually(b.t, "the event has come", func() bool { return b.holds("window.heard") })
}

func TestIntegrationTheDashboardWorksOverTLSAndBehindAReverseProxy(t *testing.T) {
	s, ca := newSite(t), certstest.NewCA(t)
	pair := s.install("server", ca.Issue(t, "cp.test"))
	cert, err := tls.X509KeyPair([]byte(pair.CertPEM), []byte(pair.KeyPEM))
	require.NoError(t, err)
	s.scheme, s.token, s.client = "https", "0123456789abcdef", s.visitor(ca.Trusted()).Client
	s.serve(book, "--admin-token", s.token, "--http-cert server.crt --http-key server.key")

	// Like nginx by default, this one speaks HTTP/1.1 to the browser, and puts the server's address in the Host header.
	front := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: s.address("api")}) },
		Transport: &http.Transport{TLSClientConfig: ca.Trusted()},
	})
	front.TLS = &tls.Config{Certificates: []tls.Certificate{cert}}
	front.StartTLS()
	t.Cleanup(front.Close)

	b := s.browser(trusting(cert))
	for _, origin := range []string{b.origin, front.URL} {
		b.origin = origin
		b.open("/")
		b.signIn(s.token)
		b.press("Switch to green")
		b.press("Switch book to green")
		b.await("h1", "book on green")
		assert.True(t, b.holds(fmt.Sprintf("location.origin == %q && document.cookie == ''", origin)))

		b.awaitEvent(func() { s.ok(switchTo("blue", noWait)) })
		b.await("h1", "superseded")
		b.do(chromedp.Focus(chromedp.CSS(".viewer button")), chromedp.KeyEvent("\r"))
		b.await("h1", "Sign in")
	}
	assert.Empty(t, b.console())
}

func TestIntegrationTheDashboardOnReplicasSaysWhatItDoesNotKnow(t *testing.T) {
	c := replicated(t, 1, 2, book)
	leader, follower := c.replicas[0], c.replicas[1]
	require.Equal(t, leader.name, follower.awaitReplicas(2))
	b := follower.browser(oneRenderer)
	b.open("/ui/proxies")
	b.await("main", "Replicas of the server")
	b.look("replicas")

	overview := b.tab()
	overview.keepVisible()
	overview.open("/ui/")
	b.keepVisible()
	b.open("/ui/confirm/switch?service=book&backend=green")
	b.do(chromedp.SendKeys(chromedp.ID("reason"), "build 412"))

	// etcd is sent the commit, and does not answer.
	c.members[0].signal(syscall.SIGSTOP)
	b.do(chromedp.KeyEvent("\r"))
	b.await(".note[role=alert]", "The outcome is unknown")
	b.await("h1", "Switch book to green?")
	overview.await("main", "This may be out of date")
	assert.True(t, overview.holds("!document.querySelector('main .button')"), "nothing is offered")
	b.look("confirm-unknown")
	overview.look("stale")

	c.members[0].signal(syscall.SIGCONT)
	overview.await("#services", "Switch to")
	assert.False(t, overview.holds("document.body.innerText.includes('out of date')"))
	follower.awaitReplicas(2)
	b.press("Send it again")
	b.await("main", "build 412")
	assert.Equal(t, "v2", follower.ok("GET /releases/latest").Version, "the two forms made one release")
}

func TestIntegrationTheDashboardPagesThroughGRPCClients(t *testing.T) {
	s, _ := running(t, book+service("api", "hosts: [api.test], protocol: grpc"), "a")
	for i := range 51 {
		require.Equal(t, "blue", s.caller(fmt.Sprintf("client-%02d", i), "api")())
	}
	b := s.browser()
	b.open("/ui/proxies")
	b.await(".figures", "52 proxies connected")
	assert.True(t, b.holds("document.querySelectorAll('#proxies tbody tr').length == 50"))

	b.do(chromedp.Focus(chromedp.CSS("p.actions a")), chromedp.KeyEvent("\r"))
	b.await("#proxies tbody tr", "client-49")
	b.await("#proxies tbody tr", "gRPC client of api")
	b.look("proxies-clients")
	b.press("client-50")
	b.await("main", "A gRPC client of api")
	assert.False(t, b.holds("document.querySelector('.note')"), "a client has no admin, and that is no fault")

	b.open("/ui/releases/" + s.ok(switchTo("green", "service=api&wait=verified")).Version)
	b.await(`[data-stage="acked"]`, "52/52")
	b.await(`[data-stage="verified"]`, "1/1")
	assert.Empty(t, b.console())
}
