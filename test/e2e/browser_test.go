//go:build integrations

package e2e

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/rollout"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the dashboard's pages")

// browser is a real Chromium.
type browser struct {
	*site
	ctx    context.Context
	origin string

	mu     sync.Mutex
	errors []string // Of its console.
}

func (s *site) browser(more ...chromedp.ExecAllocatorOption) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(s.find("chromium")), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	s.t.Cleanup(stop)
	return s.openTab(ctx, s.scheme+"://"+s.address(s.api))
}

// tab opens another page in the same browser.
func (b *browser) tab() *browser { return b.openTab(b.ctx, b.origin) }

func (s *site) openTab(parent context.Context, origin string) *browser {
	ctx, stop := chromedp.NewContext(parent)
	s.t.Cleanup(stop)
	b := &browser{site: s, ctx: ctx, origin: origin}
	s.t.Cleanup(b.logPageIfFailed)
	require.NoError(s.t, chromedp.Do(ctx, chromedp.EmulateViewport(1200, 700)))
	require.NoError(s.t, chromedp.Listen(ctx, func(event any) {
		b.mu.Lock()
		defer b.mu.Unlock()
		switch e := event.(type) {
		case *log.EventEntryAdded:
			b.errors = append(b.errors, e.Entry.URL+": "+e.Entry.Text)
		case *runtime.EventExceptionThrown:
			b.errors = append(b.errors, e.ExceptionDetails.Text+fmt.Sprint(e.ExceptionDetails.Exception))
		}
	}))
	return b
}

func (b *browser) logPageIfFailed() {
	if !b.t.Failed() {
		return
	}
	ctx, cancel := context.WithTimeout(b.ctx, 5*time.Second)
	defer cancel()
	text, err := chromedp.Run(ctx, chromedp.Evaluate[string]("location.href + '\\n' + document.body.innerText"))
	b.t.Logf("the page (%v): %.3000s", err, text)
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, actions...))
}

func (b *browser) open(path string) { b.do(chromedp.Navigate(b.origin + path)) }

// holds is false while a page is loading.
func (b *browser) holds(condition string) bool {
	is, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.readyState == 'complete' && Boolean("+condition+")"))
	return is
}

func (b *browser) await(selector, text string) {
	b.t.Helper()
	eventually(b.t, selector+" shows "+text, func() bool {
		return b.holds(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
	})
}

// press goes to a link or a button with the Tab key, and presses Enter.
func (b *browser) press(label string) {
	b.t.Helper()
	b.await("main", label)
	eventually(b.t, "the keyboard reaches "+label, func() bool {
		b.do(chromedp.KeyEvent("\t"))
		return b.holds(fmt.Sprintf("document.activeElement.innerText == %q", label))
	})
	b.do(chromedp.KeyEvent("\r"))
}

// look checks that the page fits a phone, and takes its pictures if asked to.
func (b *browser) look(name string) {
	type view struct {
		width  int64
		scheme string
	}
	views := []view{{375, "dark"}, {1200, "light"}}
	if *screenshots != "" {
		views = append([]view{{375, "light"}, {1200, "dark"}}, views...)
	}

	for _, view := range views {
		b.do(chromedp.EmulateViewport(view.width, 500), chromedp.Func(func(ctx context.Context, t *chromedp.Target) error {
			_, err := cdp.Call(ctx, t, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}}})
			return err
		}))
		assert.True(b.t, b.holds("document.documentElement.scrollWidth <= innerWidth"), "%s is wider than %d", name, view.width)
		if *screenshots != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			require.NoError(b.t, err)
			require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, view.width, view.scheme)), picture, 0o600))
		}
	}
}

func (b *browser) console() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.errors
}

func TestIntegrationTheDashboardSwitchesSeesANACKAndRollsBack(t *testing.T) {
	s := newSite(t)
	s.serve("")
	b := s.browser()
	for _, page := range []string{"", "releases", "rollouts", "proxies"} {
		b.open("/ui/" + page)
		b.look("empty-" + page)
	}
	s.token = s.createToken("ops --role admin")
	b.open("/")
	b.look("sign-in")
	b.do(chromedp.SendKeys(chromedp.ID("token"), s.token+"\r"))
	b.await("main", "no services yet")
	s.apply(200, book+withRegex, noWait)
	envoys := s.fleet("a", "b", "c")

	envoys[2].signal(syscall.SIGSTOP)
	b.press("Switch to green")
	b.await(".changes", "move the traffic from blue to green")
	b.look("confirm")
	assert.Equal(t, "v1", s.ok("GET /releases/latest").Version)
	b.press("Switch book to green")
	b.await(`[data-stage="acked"]`, "2/3")
	b.await(".note", "The proxy c was sent the release and has not replied")
	if *screenshots != "" { // This can take a while, because the frozen proxy shares the others' port.
		b.await(`[data-stage="verified"]`, "2/3")
	}
	b.look("release-pending")
	b.do(chromedp.Focus(chromedp.CSS(`a[href$="id=b"]`)))
	envoys[2].signal(syscall.SIGCONT)
	b.await(`[data-stage="verified"]`, "3/3")
	assert.True(t, b.holds("document.activeElement.innerText == 'b'"), "an update keeps the keyboard's place")
	b.look("release-verified")

	envoys[1].rejectRoutes(true)
	s.call(422, switchTo("blue", "wait=last", "on_failure=hold", "reason=%3Cimg+src%3Dx%3E"))
	b.open("/ui/")
	b.look("services-rejected")
	b.press("v3")
	b.await("tbody tr:first-child", "RE2 program size")
	b.await("main", "<img src=x>")
	b.look("release-rejected")
	b.open("/ui/proxies")
	b.look("proxies")
	b.press("b")
	b.await("main", "rejected")
	b.await("#lag", "has v2, needs v3: book from green to blue")
	b.look("proxy")
	envoys[1].rejectRoutes(false)
	b.open("/ui/releases/v3")
	b.press("Roll back")
	b.await(".changes", "from blue to green")
	b.press("Roll back v3 of book")
	b.await("h1", "verified")
	assert.Equal(t, map[string]int{"green": 30}, s.spread(30))
	b.open("/ui/releases/v3")
	b.await("[data-undone]", "ops undid it with v4")
	b.look("release-undone")
	b.open("/ui/releases")
	b.look("releases")
	assert.Empty(t, b.console())

	s.server.signal(syscall.SIGSTOP)
	b.await("#lost", "Not live: the server does not answer")
	b.look("lost")
	s.server.kill()
	s.serve("")
	s.ok(switchTo("blue"))
	b.await("tbody tr", "v5")
	assert.True(t, b.holds("document.getElementById('lost').innerText == ''"))
}

func TestIntegrationTheDashboardSteersARollout(t *testing.T) {
	s, _ := running(t, book+`  api: {hosts: [api.test], initial: blue, backends: {blue: {static: [$blue]}, green: {static: [$green]}}}
  shop: {hosts: [shop.test], initial: blue, backends: {blue: {static: [$blue]}, green: {registry: none}}}`, "a")
	const hostile = `<script>alert("x")</script>/../` + "\u202e"
	s.write("x.yaml", strings.Replace(s.run(0, "bootstrap --node ID --xds $xds --admin $admin_x"), "id: ID", fmt.Sprintf("id: %q", hostile), 1))
	odd := spawn(t, command(s.dir, nil, envoyBinary, "--config-path", "x.yaml", "--concurrency", "1", "--disable-hot-restart"))
	s.awaitSync(hostile)
	b := s.browser()
	b.open("/ui/proxies")
	b.press(hostile)
	b.await("h1", hostile)
	b.await(".note", "no admin address")
	b.open("/ui/proxies") // The proxy's own page would refresh into a 404.
	odd.kill()
	s.awaitLost(hostile)
	s.ok("DELETE /nodes/" + url.PathEscape(hostile))

	b.open("/ui/confirm/switch?service=shop&backend=green")
	b.await("main", "has no ready instance")
	b.look("confirm-refused")

	s.run(0, "switch api green --reason build-412")
	s.users("http://$main/")
	s.run(0, "rollout start book green --steps 10,50 --bake 4s --pause-at 50 --max-p99 2s --wait paused")
	b.open("/ui/")
	b.look("services")
	b.press("rollout")
	b.await(".plots", "Latency, p99")
	b.look("rollout")
	s.green.fail(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	b.await("h1", "rolled back")
	b.look("rollout-rolled-back")
	s.green.fault.Store(nil)

	for verb, phase := range map[string]rollout.Phase{"Abort": rollout.RolledBack, "Promote": rollout.Done} {
		s.ok(switchTo("blue", "service=book", "wait=last"))
		s.run(0, "rollout start book green --bake 1h --no-wait")
		b.open("/ui/rollouts/latest")
		for _, verb := range []string{"Pause", "Resume", verb} {
			b.press(verb)
			b.press(verb + " the rollout of book")
			b.await("h1", "book: blue to green")
		}
		s.awaitPhase(phase)
	}
	b.open("/ui/rollouts")
	b.look("rollouts")
	assert.Empty(t, b.console())
}
