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

func TestIntegrationTheDashboardStaysUsableWhileItIsLive(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	s.token = s.createToken("ops --role admin")
	b := s.browser(oneRenderer)
	longName := strings.Repeat("deploy", 9)
	b.open("/ui/")
	b.signIn(s.createToken(longName + " --role release"))
	b.await("#attention", "no proxy is connected")

	t.Run("a click survives a refresh", func(*testing.T) {
		b.await("#attention", "v1 is not proven yet")
		button := b.middleOf(`a[href^="/ui/confirm/switch"]`)
		b.mouse(input.DispatchMouseEventTypeMousePressed, button)
		b.holds("performance.clearResourceTimings()")
		s.ok("POST /freeze") // This takes the button away.
		eventually(t, "the page was fetched again", func() bool {
			return b.holds("performance.getEntriesByName(location.href, 'resource').length > 0")
		})
		never(t, func() bool { return b.holds("document.body.innerText.includes('frozen')") }, 300*time.Millisecond, 50*time.Millisecond)
		b.mouse(input.DispatchMouseEventTypeMouseReleased, button)
		b.await("h1", "Switch book to green?")
		s.ok("POST /unfreeze")
	})

	t.Run("a lapsed token does nothing, and the form comes back", func(*testing.T) {
		b.open("/ui/confirm/switch?service=book&backend=green")
		b.do(chromedp.SendKeys(chromedp.ID("reason"), "build 412"))
		s.run(0, "token revoke "+longName)
		b.press("Switch book to green")
		b.await(".note", "Nothing was done")
		b.look("sign-in-lapsed")
		b.signIn(s.createToken(longName + "2 --role release"))
		b.await("h1", "Switch book to green?")
		b.look("confirm-lapsed")
		assert.Equal(t, "v1", s.ok("GET /releases/latest").Version)

		b.press("Switch book to green")
		b.await("main", "build 412")
	})

	t.Run("a long name fits a phone", func(*testing.T) {
		b.look("release-long-name")
		b.open("/ui/releases")
		b.await("tbody", longName)
		b.look("releases-long-name")
	})

	t.Run("a refresh keeps what was typed", func(*testing.T) {
		b.do(chromedp.SendKeys(chromedp.ID("service"), "bo"))
		s.ok(switchTo("blue", noWait))
		b.await("tbody", "v3")
		assert.True(t, b.holds("document.activeElement.value == 'bo'"))
	})

	t.Run("seven visible pages are all live", func(*testing.T) {
		var pages []*browser
		for range 7 {
			page := b.tab()
			page.keepVisible()
			page.open("/ui/releases")
			pages = append(pages, page)
		}
		s.ok(switchTo("green", noWait))
		for _, page := range pages {
			page.await("tbody", "v4")
			assert.True(t, page.holds("!document.hidden && document.getElementById('lost').innerText == ''"))
		}
	})
}
