package dashboard_test

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

const (
	latestRollout = "/ui/rollouts/latest"
	newRollout    = "/ui/rollouts/new?service=book"
	second        = spec.Duration(time.Second)
	hour          = spec.Duration(time.Hour)
)

// rollOut starts a rollout, by default of green in book.
func (in *installation) rollOut(caller api.Grant, bake spec.Duration, p api.StartRollout) {
	in.T.Helper()
	if p.Service == "" {
		p.Service = "book"
	}
	if p.Backend == "" {
		p.Backend = "green"
	}
	p.Bake = &bake
	_, err := in.Rollouts.Start(in.T.Context(), caller, p)
	require.NoError(in.T, err)
}

func (in *installation) bookRollout() rollout.Rollout {
	r, err := in.RolloutLog.Get(in.T.Context(), "latest", api.GetRollout{Service: "book"})
	require.NoError(in.T, err)
	return r
}

func (in *installation) abortBook() {
	in.T.Helper()
	_, err := in.Rollouts.Steer(in.T.Context(), sim.Admin, "latest", control.Abort, api.SteerRollout{Service: "book"})
	require.NoError(in.T, err)
}

func (in *installation) awaitRollout(phase rollout.Phase) {
	in.T.Helper()
	in.Eventually("the rollout is "+string(phase), func() bool { return in.bookRollout().Phase == phase })
}

// serveBook has the proxy a answer ten good requests a second from each side.
func (in *installation) serveBook(seconds int) {
	for range seconds {
		in.Proxy("a").Serve("book_blue", 10, 0)
		in.Proxy("a").Serve("book_green", 10, 0)
		time.Sleep(time.Second)
	}
}

func (v view) lane(wave string) view {
	return v.part(`<section class="lane" data-wave="`+wave+`">`, "</section>")
}
func (v view) figure(title string) view {
	return v.part("<figcaption>"+title+"</figcaption>", "</figure>")
}
func (v view) element(tag, id string) view {
	v.t.Helper()
	opening := regexp.MustCompile(`<` + tag + ` [^>]*id="` + id + `"[^>]*>`).FindString(v.html)
	require.NotEmpty(v.t, opening, "there is no %s in: %s", id, v.text())
	return v.part(opening, "</"+tag+">")
}

// path returns the first line of a plot that has a class.
func (v view) path(class string) string {
	return strings.TrimPrefix(v.part(`<path class="`+class+`" d="`, `"`).html, `<path class="`+class+`" d="`)
}

func TestEachWaveShowsItsOwnWeight(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		in.Connect("z", "west")
		in.Connect("y", "east")
		in.rollOut(sim.Admin, 4*second, api.StartRollout{Steps: []int{10}, Waves: []string{"west", "east"}})
		in.Eventually("the second wave bakes", func() bool { return in.bookRollout().Step == 3 && in.bookRollout().Baked > 2*second })

		page := in.tab().open(latestRollout)
		assert.Regexp(t, "In west green 100% 10% passed 100% passed In east blue 90%, green 10% 10% baking.* In the remaining groups blue 100% 10% to come", page.text())
		first := page.figure("Published weight in west")
		assert.Contains(t, first.text(), "green: 100%")
		assert.Regexp(t, `^(.[\d.]+ 90.00H[\d.]+)+(L[\d.]+ 0.00H[\d.]+)+$`, first.path("backend-green"), "it rises, and never falls")
		assert.Contains(t, page.figure("Published weight in east").text(), "green: 10%")

		const inOrder = "west:? green 100% ?(In )?east:? blue 90%, green 10% ?(In )?the remaining groups:? blue 100%"
		assert.Regexp(t, inOrder, in.tab().open("/ui/rollouts").text())
		assert.Regexp(t, inOrder, in.tab().open("/ui/service?name=book").text())
	})
}

func TestThePlotsHaveAGapWhereTheServerWasStopped(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		// If a sample and the server's look at it came at the same instant, a point could have no requests, and make another gap.
		const offset = 70 * time.Millisecond
		in.rollOut(sim.Admin, hour, api.StartRollout{})
		time.Sleep(offset)
		in.serveBook(10)
		assert.NotContains(t, in.tab().open(latestRollout).text(), "not observed")

		in.Stop()
		in.serveBook(18)
		in.Start()
		time.Sleep(offset)
		in.serveBook(10)

		page := installOver(in.Site).tab().open(latestRollout)
		for _, title := range []string{"Published weight", "Error rate"} {
			assert.Regexp(t, `not observed: (1[89]|2[01])s`, page.figure(title).text())
			assert.Equal(t, 2, strings.Count(page.figure(title).path("backend-green"), "M"), "%s has two pieces", title)
		}
	})
}

func TestThePlotsMarkWhereAProxysFiguresAreMissing(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		in.rollOut(sim.Admin, hour, api.StartRollout{Guard: &spec.Guard{}})
		in.serveBook(10)
		assert.NotContains(t, in.tab().open(latestRollout).text(), "some proxies missing")

		in.Proxy("b").CutAdmin(true)
		in.serveBook(10)
		assert.Contains(t, in.tab().open(latestRollout).figure("Error rate").text(), "some proxies missing")
	})
}

func TestAnUnprovenAbortDoesNotLookFinished(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		in.rollOut(sim.Admin, hour, api.StartRollout{Steps: []int{40}})
		in.serveBook(5)
		in.Proxy("b").Freeze(true)
		in.abortBook()
		in.serveBook(5)

		page := in.tab().open(latestRollout)
		assert.Contains(t, page.text(), "some proxies may still send requests to green")
		assert.Contains(t, page.text(), "not proven in v3 blue 100% 40% rolling back")
		assert.Regexp(t, "green: 0% ?blue: 100% ?not proven: [3-6]", page.figure("Published weight").text())
		assert.Contains(t, in.tab().open("/ui/rollouts").text(), "blue 100% not proven in v3")

		in.Proxy("b").Freeze(false)
		in.awaitRollout(rollout.RolledBack)
		assert.Contains(t, in.tab().open(latestRollout).text(), "when it ended proven in v3 blue 100%")
	})
}

func TestARolloutThatASwitchHasEndedShowsThatSwitchsWeights(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		in.rollOut(sim.Admin, hour, api.StartRollout{Steps: []int{40}})
		in.serveBook(5)
		_, err := in.Switch("book", "green", api.Options{Force: true})
		require.NoError(t, err)

		page := in.tab().open(latestRollout)
		assert.Contains(t, page.text(), "set by v3; see there whether that is proven green 100%")
		assert.Regexp(t, "green: 100% ?blue: 0%", page.figure("Published weight").text())
		assert.NotContains(t, page.text(), "moved since")

		in.MustSwitch("book", "blue")
		assert.Contains(t, in.tab().open(latestRollout).text(), "The traffic has moved since, last in v4")
	})
}

func TestTheTimelineSaysWhoSteeredAndWhy(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		in.rollOut(api.Grant{Name: "ci", Role: api.Releaser}, hour, api.StartRollout{Reason: "build 7"})
		b := in.tabOf(api.Grant{Name: "ops", Role: api.Admin})
		for _, step := range [][2]string{{"Pause", "<b>slow</b>"}, {"Resume", "a false alarm"}, {"Promote", "no time"}} {
			in.serveBook(2)
			b.open(latestRollout).press(step[0]).submit("reason", step[1])
		}
		in.awaitRollout(rollout.Done)

		page := b.open(latestRollout)
		assert.Regexp(t, "start by ci: build 7 .* v2 verified send 10% .* pause by ops, at step 1: <b>slow</b> .* resume by ops, at step 1: a false alarm "+
			".* promote by ops, at step 1: no time .* v3 verified send 100% .* end done it was promoted", page.element("ol", "timeline").text())
		assert.Contains(t, page.lane("").text(), "10% skipped 50% skipped 100% done", "no step has passed its bake time")
	})
}

func TestABackendKeepsItsColour(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		in.MustSwitch("book", "green")
		in.rollOut(sim.Admin, hour, api.StartRollout{Backend: "blue"})
		in.serveBook(5)

		weight := in.tab().open(latestRollout).figure("Published weight")
		assert.Regexp(t, `class="backend-blue" d="M0 4H28"/></svg> blue:`, weight.html)
		assert.Regexp(t, `class="backend-green old" d="M0 4H28"/></svg> green:`, weight.html)
	})
}

func TestWhatAGuardRollsBackForIsPlotted(t *testing.T) {
	faults := map[string]func(*sim.Proxy){
		"Cut short or hanging": func(p *sim.Proxy) {
			p.AddStat("book_green", "upstream_rq_total", 10)
			p.AddStat("book_green", "upstream_rq_active", 10)
		},
		"4xx": func(p *sim.Proxy) {
			p.Serve("book_green", 10, 0)
			p.AddStat("book_green", "upstream_rq_4xx", 10)
		},
	}
	for title, serveGreen := range faults {
		install(t, "edition: 2"+sim.Book, func(t *testing.T, in *installation) {
			in.rollOut(sim.Admin, hour, api.StartRollout{Guard: &spec.Guard{}})
			in.Eventually("it is rolled back", func() bool {
				in.Proxy("a").Serve("book_blue", 90, 0)
				serveGreen(in.Proxy("a"))
				time.Sleep(time.Second)
				return in.bookRollout().Phase == rollout.RolledBack
			})

			page := in.tab().open(latestRollout)
			assert.Regexp(t, `green: unknown, last [1-9][\d.]*% ?blue: unknown, last 0%`, page.figure(title).text())
			assert.Regexp(t, title+` ?[1-9]\d* of \d+ \([\d.]+%\) ?0 of`, page.element("table", "guard").text())
		})
	}
}

func TestAStepPastItsDeadlineCanBeResumed(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		in.Proxy("b").Freeze(true)
		in.rollOut(sim.Admin, hour, api.StartRollout{Deadline: 10 * second, Force: true})
		assert.Equal(t, []string{"Pause", "Promote", "Abort"}, in.tab().open(latestRollout).buttons())

		time.Sleep(15 * time.Second)
		in.Proxy("b").Kill()
		page := in.tab().open(latestRollout).press("Resume").submit()
		assert.Regexp(t, "v2 timed out .* resume by .* v3", page.element("ol", "timeline").text())
	})
}

func TestARolloutOffersOnlyWhatWillWork(t *testing.T) {
	install(t, sim.Book+sim.Shop+"    approvers: [lead, oncall]\n", func(t *testing.T, in *installation) {
		lead := api.Grant{Name: "lead", Role: api.Releaser}
		in.rollOut(lead, second, api.StartRollout{Target: api.Target{Service: "book,shop"}, PauseAt: []int{10}})
		in.awaitRollout(rollout.Paused)
		admin := in.tabOf(api.Grant{Name: "root", Role: api.Admin})
		oncall := in.tabOf(api.Grant{Name: "oncall", Role: api.Releaser})

		offers := func(b *tab, refusal string, buttons ...string) {
			t.Helper()
			page := b.open(latestRollout)
			assert.Equal(t, buttons, page.buttons(), refusal)
			assert.Contains(t, page.text(), refusal)

			onService := b.open(bookPage).part(`<div class="title">`, "</div>").buttons()
			onService = slices.DeleteFunc(onService, func(label string) bool { return label == "Start maintenance" })
			assert.ElementsMatch(t, buttons, onService, "the service's page agrees")
		}
		offers(oncall, "lead, oncall (for shop). Only they may resume or promote it, and not lead", "Resume", "Promote", "Abort")
		offers(admin, "You cannot resume, promote: root is not among the approvers of shop", "Abort")
		offers(in.tabOf(lead), "lead started this rollout", "Abort")
		offers(in.tabOf(api.Grant{Name: "viewer", Role: api.Reader}), "You cannot resume, promote, abort: the token viewer may not release")
		offers(in.tabOf(api.Grant{Name: "half", Role: api.Releaser, Services: []string{"shop"}}), "half may not release book")

		_, err := in.Freezer.Freeze(sim.Admin, api.Reason{AllowRollback: true})
		require.NoError(t, err)
		offers(oncall, "You cannot promote: anonymous froze releases", "Resume", "Abort")
		_, err = in.Freezer.Freeze(sim.Admin, api.Reason{})
		require.NoError(t, err)
		offers(oncall, "You cannot promote, abort: anonymous froze releases", "Resume")
		assert.Equal(t, "v2", in.Head().Version(), "looking changes nothing")
	})
}

func TestARolloutSaysWhatNeedsForce(t *testing.T) {
	install(t, bookWithInstances(8), func(t *testing.T, in *installation) {
		in.rollOut(sim.Admin, hour, api.StartRollout{Steps: []int{5}})
		page := in.tab().open(latestRollout)
		assert.Equal(t, []string{"Pause", "Promote", "Abort"}, page.buttons())
		assert.Contains(t, page.text(), "You need force to promote: green of book has far fewer ready instances")
	})
}

func TestAnInconclusiveWatchIsNoSuccess(t *testing.T) {
	install(t, sim.Book+"    guard: {watch: 5s}\n", func(t *testing.T, in *installation) {
		in.MustSwitch("book", "green")
		assert.Equal(t, []string{"Promote", "Abort"}, in.tab().open(latestRollout).buttons())
		in.awaitRollout(rollout.Done)

		assert.Equal(t, "book: blue to green inconclusive", in.tab().open(latestRollout).heading())
		assert.NotContains(t, in.tab().open("/ui/rollouts").text(), "done")
	})
}

// plan fills in the form that starts a rollout.
func (b *tab) plan(fields url.Values) view {
	return b.open(newRollout + "&plan=1&backend=green&" + fields.Encode())
}

func TestAShadowOfSeveralServicesIsStartedFromTheForm(t *testing.T) {
	install(t, sim.Book+sim.Shop, func(t *testing.T, in *installation) {
		b := in.tab()
		assert.Equal(t, "Roll out book", b.open("/ui/service?name=book").press("Start a rollout").heading())
		plan := b.plan(url.Values{"with": {"shop"}, "shadow": {"2m"}, "steps": {"25%, 50"}, "pause_at": {"0"}})
		assert.Equal(t, "Roll out green in book,shop?", plan.heading())
		assert.Contains(t, plan.text(), "shadow for 2m0s and a pause, 25%, 50%, 100%")
		assert.Contains(t, plan.text(), "really carries out each copy")
		assert.Equal(t, "25%, 50", plan.press("Change the plan").fields().Get("steps"))
		assert.Equal(t, "v1", in.Head().Version())

		plan.submit()
		page := plan.submit()
		assert.Equal(t, "v2", in.Head().Version(), "a form that is sent twice starts one rollout")
		assert.Contains(t, page.text(), "The shadow step: green gets copies of requests")
		assert.Regexp(t, "book ?this page .* shop ", page.element("table", "together").text())
		assert.Contains(t, b.open(newRollout).text(), "You cannot start a rollout: green is being rolled out")

		in.abortBook()
		in.awaitRollout(rollout.RolledBack)
		assert.Regexp(t, "book rolled back .* shop ?this page rolled back", b.open(latestRollout).element("table", "together").text())
	})
}

func TestTheFormSaysWhatIsWrongWithAPlan(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		b := in.tab()
		for typed, want := range map[[2]string]string{
			{"steps", "ten"}:   `Steps: "ten" is not a whole percentage`,
			{"steps", "50,10"}: "steps must rise",
			{"shadow", "2"}:    `Shadow step: "2" is not a duration`,
			{"pause_at", "0"}:  "it is the shadow step",
			{"with", "shop"}:   "shop",
			{"waves", "mars"}:  `no known proxy of the group "mars"`,
		} {
			form := b.plan(url.Values{typed[0]: {typed[1]}})
			assert.Contains(t, form.part(`<p class="note bad"`, "</p>").text(), want)
			assert.Equal(t, typed[1], form.fields().Get(typed[0]), "what was typed stays")
		}

		plan := b.plan(url.Values{"steps": {""}})
		assert.Contains(t, plan.text(), "book has no guard")
		in.MustSwitch("book", "green")
		assert.Contains(t, plan.submit().text(), "Not started: green is live in book, not blue")
	})
}

func TestTheListOfRolloutsKeepsItsFilterFromPageToPage(t *testing.T) {
	install(t, sim.Book+sim.Shop, func(t *testing.T, in *installation) {
		b := in.tab()
		assert.Contains(t, b.open("/ui/rollouts").text(), "There are no rollouts yet")
		for range 51 {
			in.rollOut(sim.Admin, hour, api.StartRollout{Target: api.Target{Service: "book,shop"}, Force: true})
			in.abortBook()
		}

		first := b.open("/ui/rollouts?service=shop")
		assert.Equal(t, 50, strings.Count(first.text(), "shop: blue to green"))
		assert.Equal(t, []string{"Older"}, first.buttons())
		last := first.press("Older")
		assert.Equal(t, 1, strings.Count(last.text(), ": blue to green"))
		assert.Equal(t, []string{"Newest", "Newer"}, last.buttons())

		ids := regexp.MustCompile(`/ui/rollouts/[\w-]+`)
		assert.Equal(t, ids.FindAllString(first.html, -1), ids.FindAllString(last.press("Newer").html, -1))
		assert.Contains(t, b.open("/ui/rollouts?next=v7").text(), "not the id of a rollout")
		assert.Contains(t, b.open("/ui/rollouts?service=shp").part(`<p class="empty">`, "</p>").text(), "shp")
	})
}
