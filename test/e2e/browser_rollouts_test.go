//go:build integrations

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (b *browser) fill(id, text string) { b.do(chromedp.SendKeys(chromedp.ID(id), text)) }

func (b *browser) awaitRollouts(rows int) {
	b.t.Helper()
	eventually(b.t, fmt.Sprintf("the list has %d rows", rows), func() bool {
		return b.holds(fmt.Sprintf("document.querySelectorAll('#rollouts tbody tr').length == %d", rows))
	})
}

func TestIntegrationRolloutsComeInPages(t *testing.T) {
	s := newSite(t)
	s.serve(book)
	b := s.browser()
	b.open("/ui/service?name=book")
	b.await("#figures", "no proxy that serves book is known")
	b.look("service-quiet")
	b.open("/ui/rollouts")
	b.await("main", "no rollouts yet")

	for i := range 53 {
		s.ok("POST /rollouts?backend=green")
		s.ok(fmt.Sprintf("POST /rollouts/latest/abort?reason=try-%d.", i))
	}
	b.await("tbody tr", "try-52.")
	b.awaitRollouts(50)

	b.do(chromedp.Click(chromedp.CSS(`a[href*="next="]`)))
	b.awaitRollouts(3)
	b.await("tbody tr", "try-2.")
	b.look("rollouts-last-page")
	b.press("Newer")
	b.awaitRollouts(50)
	b.await("tbody tr", "try-52.")
	assert.Empty(t, b.console())

	older := regexp.MustCompile(`add (--before \S+)\.`).FindStringSubmatch(s.run(0, "rollout list --limit 50"))
	require.NotNil(t, older)
	rest := s.run(0, "rollout list "+older[1])
	assert.Len(t, regexp.MustCompile(` book +green `).FindAllString(rest, -1), 3)
	assert.NotContains(t, rest, "--before")
	assert.Contains(t, s.run(2, "rollout list --before v7"), "not the id of a rollout")
}

const checkedInTwoGroups = `
listeners: [{name: early, address: $early, groups: [canary]}, {name: main, address: $main, groups: [main]}]
proxies: {nodes: {a: {admin: "http://$admin_a", traffic: "http://$early"}, b: {admin: "http://$admin_b", traffic: "http://$main"}}}
services:
  book:
    initial: green
    backends: {blue: {static: [$blue]}, green: {static: [$green]}}
    verify: {path: /}
    response_headers: {set: {x-frame-options: DENY}}
    routes: [{match: {prefix: /upload, methods: [POST]}, max_body: 10MiB, timeout: 1m}]
    guard:
      min_requests: 20
      max_error_rate: 5%
      max_p99: 5s
      hang_after: 2s
      checks: [{name: declined, prometheus: "http://$prometheus", query: declined, max: 5%, interval: 1s}]
`

func TestIntegrationAShadowIsStartedInTheDashboardAndACheckEndsIt(t *testing.T) {
	s := newSite(t)
	var declined atomic.Value
	declined.Store("0.02")
	s.handle("prometheus", func(w http.ResponseWriter, _ *http.Request) { // A stand-in for Prometheus.
		fmt.Fprintf(w, `{"status":"success","data":{"resultType":"scalar","result":[1,%q]}}`, declined.Load())
	})
	s.serve(checkedInTwoGroups)
	first := s.envoy("a", "--group canary")
	s.envoy("b", "--group main")
	s.awaitSync("a", "b")
	users := s.users("http://$early/")

	b := s.browser()
	b.open("/ui/service?name=book")
	b.fill("url", s.url("http://$early/upload/1"))
	b.fill("method", "post\r")
	b.await("#answer", "routes[0]: the prefix /upload by POST")
	b.await("#figures", "on every proxy")
	b.await(`[data-backend="green"]`, "p99")
	b.look("service")

	b.press("Start a rollout")
	b.await("h1", "Roll out book")
	for id, text := range map[string]string{"steps": "50", "bake": "1h", "shadow": "1s", "pause_at": "0", "waves": "canary"} {
		b.fill(id, text)
	}
	b.look("rollout-form")
	b.press("Show the plan")
	b.await("#plan", "shadow for 1s and a pause, 50%, 100%")
	b.look("rollout-plan")
	b.press("Start the rollout")
	b.await("h1", "paused")
	b.await("#guard", "blue, copies")
	b.look("rollout-shadow")
	assert.Contains(t, s.run(0, "rollout status --no-wait"), "you may: resume, promote, abort")

	b.press("Resume")
	b.press("Resume the rollout of book")
	b.await("#checks", "0.02")
	b.await(`[data-wave="canary"]`, "blue 50%, green 50%")
	b.await(`[data-wave="the remaining groups"]`, "green 100%")
	assert.Regexp(t, `in canary: blue 50%, green 50%\s+in the remaining groups: green 100%`, s.run(0, "rollout status --no-wait"))
	b.look("rollout-waves")
	const blueIsBlue = `(([red, green, blue]) => blue > green && blue > red)(
		getComputedStyle([...document.querySelectorAll(".legend li")].find((e) => e.innerText.includes("blue")).querySelector("path"))
			.stroke.match(/\d+/g).map(Number))`
	assert.True(t, b.holds(blueIsBlue), "blue is drawn in blue, although it is the new side")

	users.stop()
	first.signal(syscall.SIGSTOP)
	declined.Store("0.4")
	b.await("h1", "rolling back")
	b.await("#checks", "0.4")
	b.await("main", "not proven in v4")
	b.await(".plots", "The check declined")
	b.look("rollout-unproven")
	b.open("/ui/service?name=book")
	b.await("#not-certain", "Not certain")
	b.look("service-troubled")

	first.signal(syscall.SIGCONT)
	b.open("/ui/rollouts")
	b.await("#rollouts", "rolled back")
	assert.Empty(t, b.console())
}
