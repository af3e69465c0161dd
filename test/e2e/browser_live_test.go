//go:build integrations

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// oneRenderer spares each further tab the start of a process.
var oneRenderer = chromedp.Flag("process-per-site", true)

func (b *browser) signIn(token string) {
	b.await("h1", "Sign in")
	b.do(chromedp.SendKeys(chromedp.ID("token"), token+"\r"))
}

// mouse presses or releases the left button at a point.
func (b *browser) mouse(kind input.DispatchMouseEventType, at []float64) {
	b.do(chromedp.Func(func(ctx context.Context, t *chromedp.Target) error {
		params := input.DispatchMouseEventParams{Type: kind, X: at[0], Y: at[1], Button: input.MouseButtonLeft, ClickCount: 1}
		_, err := cdp.Call(ctx, t, input.DispatchMouseEvent, params)
		return err
	}))
}

// middleOf returns the middle of an element, in the window's coordinates.
func (b *browser) middleOf(selector string) []float64 {
	script := fmt.Sprintf("(r => [r.x + r.width/2, r.y + r.height/2])(document.querySelector(%q).getBoundingClientRect())", selector)
	point, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]float64](script))
	require.NoError(b.t, err)
	return point
}

// keepVisible makes the page visible and focused whichever tab is in front, as in a window of its own.
func (b *browser) keepVisible() {
	b.do(chromedp.Func(func(ctx context.Context, t *chromedp.Target) error {
		_, err := cdp.Call(ctx, t, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
		return err
	}))
}

// longName is a token's name of 54 characters.
var longName = strings.Repeat("deploy", 9)

func TestIntegrationTheDashboardStaysUsableWhileItIsLive(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	s.token = s.createToken("ops --role admin")
	b := s.browser(oneRenderer)
	b.open("/ui/")
	b.signIn(s.createToken(longName + " --role release"))
	b.await("#attention", "no proxy is connected")

	checkAClickSurvivesARefresh(b)
	checkALapsedTokenDoesNothing(b)
	checkALongNameFitsAPhone(b)
	checkARefreshKeepsWhatWasTyped(b)
	checkSevenVisiblePagesAreLive(b)
}

func checkAClickSurvivesARefresh(b *browser) {
	b.await("#attention", "v1 is not proven yet")
	button := b.middleOf(`a[href^="/ui/confirm/switch"]`)
	b.mouse(input.DispatchMouseEventTypeMousePressed, button)
	b.holds("performance.clearResourceTimings()")
	b.ok("POST /freeze") // This takes the button away.
	eventually(b.t, "the page was fetched again", func() bool {
		return b.holds("performance.getEntriesByName(location.href, 'resource').length > 0")
	})
	never(b.t, func() bool { return b.holds("document.body.innerText.includes('frozen')") }, 300*time.Millisecond, 50*time.Millisecond)
	b.mouse(input.DispatchMouseEventTypeMouseReleased, button)
	b.await("h1", "Switch book to green?")
	b.ok("POST /unfreeze")
}

func checkALapsedTokenDoesNothing(b *browser) {
	b.open("/ui/confirm/switch?service=book&backend=green")
	b.do(chromedp.SendKeys(chromedp.ID("reason"), "build 412"))
	b.run(0, "token revoke "+longName)
	b.press("Switch book to green")
	b.await(".note", "Nothing was done")
	b.look("sign-in-lapsed")
	b.signIn(b.createToken(longName + "2 --role release"))
	b.await("h1", "Switch book to green?")
	b.look("confirm-lapsed")
	assert.Equal(b.t, "v1", b.ok("GET /releases/latest").Version)

	b.press("Switch book to green")
	b.await("main", "build 412")
}

func checkALongNameFitsAPhone(b *browser) {
	b.look("release-long-name")
	b.open("/ui/releases")
	b.await("tbody", longName)
	b.look("releases-long-name")
}

func checkARefreshKeepsWhatWasTyped(b *browser) {
	b.do(chromedp.SendKeys(chromedp.ID("service"), "bo"))
	b.ok(switchTo("blue", noWait))
	b.await("tbody", "v3")
	assert.True(b.t, b.holds("document.activeElement.value == 'bo'"))
}

func checkSevenVisiblePagesAreLive(b *browser) {
	var pages []*browser
	for range 7 {
		page := b.tab()
		page.keepVisible()
		page.open("/ui/releases")
		pages = append(pages, page)
	}
	b.ok(switchTo("green", noWait))
	for _, page := range pages {
		page.await("tbody", "v4")
		assert.True(b.t, page.holds("!document.hidden && document.getElementById('lost').innerText == ''"))
	}
}
