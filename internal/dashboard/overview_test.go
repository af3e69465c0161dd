package dashboard_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/certs/certstest"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/doctor"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

const bookAndShop = sim.Book + sim.Shop

var holdOnFailure = api.Options{Waiting: sim.Wait.Waiting, OnFailure: release.Hold, Force: true}

// leaveFailedSwitch puts book on a green that fails, as v2.
func (in *installation) leaveFailedSwitch() {
	in.Network.Break(sim.Green, sim.Answers500)
	_, err := in.Switch("book", "green", holdOnFailure)
	in.Problem(api.Failed, err)
}

// pauseRollout takes services to 10% on green, where the rollout waits.
func (in *installation) pauseRollout(caller api.Grant, services string) {
	_, err := in.Rollouts.Start(in.T.Context(), caller, api.StartRollout{
		Backend: "green", Target: api.Target{Service: services}, PauseAt: []int{10}, Bake: new(spec.Duration(time.Second)),
	})
	require.NoError(in.T, err)
	in.Eventually("the rollout is paused", func() bool { return in.Service("book").Rollout.Phase == rollout.Paused })
}

func TestAFailedSwitchStaysInItsRowUntilItsTrafficMoves(t *testing.T) {
	install(t, bookAndShop, func(t *testing.T, in *installation) {
		assert.NotContains(t, in.tab().open("/ui/").text(), "Needs attention")
		in.leaveFailedSwitch()
		in.MustSwitch("shop", "green")
		in.Crash()
		in.Start()
		b := installOver(in.Site).tab()

		overview := b.open("/ui/")
		assert.Contains(t, overview.row("book").text(), "v2 failed, and is still in force")
		assert.NotContains(t, overview.row("shop").text(), "fault")
		assert.True(t, strings.HasPrefix(overview.text(), "Needs attention fault book: v2 failed"), overview.text())

		form := overview.attention().press("Roll back")
		assert.Equal(t, "Roll back v2 of book?", form.heading())
		form.submit()
		in.Eventually("the rollback is proven", func() bool { return in.Release("v4").Status.Succeeded() })
		assert.NotContains(t, b.open("/ui/").text(), "Needs attention")
	})
}

func TestAReleaseThatAProxyHasMissedStaysInItsRow(t *testing.T) {
	install(t, bookAndShop, func(t *testing.T, in *installation) {
		in.Proxy("b").Freeze(true)
		_, err := in.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		time.Sleep(5 * time.Second)
		assert.Contains(t, in.tab().open("/ui/").row("book").text(), "warning v2 is not proven yet")

		time.Sleep(api.DefaultDeadline)
		row := in.tab().open("/ui/").row("book").text()
		assert.Contains(t, row, "fault v2 was not proven by its deadline")
		assert.Contains(t, row, "green live?")

		in.Proxy("b").Freeze(false)
		in.Eventually("it settles late", func() bool { return in.Release("v2").Status.Succeeded() })
		assert.NotContains(t, in.tab().open("/ui/").text(), "Needs attention")
	})
}

func TestAFailedApplyStaysInItsRowThoughAnotherServiceIsChanged(t *testing.T) {
	install(t, bookAndShop, func(t *testing.T, in *installation) {
		in.Network.Break("10.0.9.9:80", sim.Dead)
		broken := strings.Replace(bookAndShop, sim.Blue, "10.0.9.9:80", 1)
		_, err := in.Apply(broken, holdOnFailure)
		in.Problem(api.Failed, err)
		in.MustApply(broken + "    timeout: 9s\n")

		overview := in.tab().open("/ui/")
		assert.Contains(t, overview.row("book").text(), "v2 failed, and is still in force")
		assert.NotContains(t, overview.row("shop").text(), "fault")
		assert.Equal(t, "Roll back v2 of book?", overview.attention().press("Roll back").heading())

		in.MustApply(bookAndShop)
		assert.NotContains(t, in.tab().open("/ui/").text(), "Needs attention")
	})
}

func TestAFailedApplyOfTwoServicesStaysInTheRowOfTheOneThatIsNotChangedAgain(t *testing.T) {
	install(t, bookAndShop, func(t *testing.T, in *installation) {
		in.Network.Break("10.0.9.9:80", sim.Dead)
		broken := strings.Replace(bookAndShop, sim.Blue, "10.0.9.9:80", 1)
		_, err := in.Apply(broken+"    timeout: 9s\n", holdOnFailure)
		in.Problem(api.Failed, err)
		in.MustApply(broken)

		overview := in.tab().open("/ui/")
		assert.Contains(t, overview.row("book").text(), "v2 failed, and is still in force")
		assert.NotContains(t, overview.row("shop").text(), "fault")

		in.Network.Break("10.0.9.9:80", sim.Healthy)
		in.MustSwitch("book", "blue")
		assert.NotContains(t, in.tab().open("/ui/").text(), "Needs attention")
	})
}

func TestAFailedApplyStaysUntilALaterOneProbesWhatItBroke(t *testing.T) {
	broken := strings.Replace(bookAndShop, sim.Blue, "10.0.9.9:80", 1)
	onMain := strings.ReplaceAll(broken, "    initial:", "    listeners: [main]\n    initial:")
	for name, later := range map[string]string{
		"its idle backend changes":  strings.Replace(onMain, sim.Green, "10.0.2.2:80", 1),
		"its guard changes":         strings.Replace(onMain, "  book:\n", "  book:\n    guard: {watch: 5m}\n", 1),
		"another listener is added": strings.Replace(onMain, `":8080"}`, `":8080"}, {name: side, address: ":8081"}`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			install(t, strings.Replace(onMain, "10.0.9.9:80", sim.Blue, 1), func(t *testing.T, in *installation) {
				in.Network.Break("10.0.9.9:80", sim.Dead)
				_, err := in.Apply(onMain, holdOnFailure)
				in.Problem(api.Failed, err)
				in.MustApply(later)
				assert.Contains(t, in.tab().open("/ui/").row("book").text(), "v2 failed, and is still in force")

				in.MustApply(strings.Replace(later, "10.0.9.9:80", sim.Blue, 1))
				assert.NotContains(t, in.tab().open("/ui/").text(), "Needs attention")
			})
		})
	}
}

func TestAnApplyThatWasSupersededBeforeItsProbesNeedsAttention(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		in.Network.Break("10.0.9.9:80", sim.Dead)
		broken := strings.Replace(sim.Book, sim.Blue, "10.0.9.9:80", 1)
		_, err := in.Apply(broken, api.Options{})
		require.NoError(t, err)
		in.MustApply(strings.Replace(broken, sim.Green, "10.0.2.2:80", 1))
		require.Equal(t, release.Superseded, in.Release("v2").Status)
		assert.Contains(t, in.tab().open("/ui/").row("book").text(), "v2 was superseded before it was proven")

		in.MustApply(sim.Book)
		assert.NotContains(t, in.tab().open("/ui/").text(), "Needs attention")
	})
}

func TestAnyEditReplacesAnApplyThatHadNoProbes(t *testing.T) {
	unprobed := strings.Replace(sim.Book, "verify: {path: /}", "timeout: 1s", 1)
	install(t, unprobed, func(t *testing.T, in *installation) {
		in.Proxy("b").Freeze(true)
		edited := strings.Replace(unprobed, "1s", "2s", 1)
		_, err := in.Apply(edited, sim.Wait)
		in.Problem(api.TimedOut, err)
		_, err = in.Apply(strings.Replace(edited, sim.Green, "10.0.2.2:80", 1), api.Options{})
		require.NoError(t, err)

		in.Proxy("b").Freeze(false)
		in.Eventually("the edit is proven", func() bool { return in.Release("v3").Status.Succeeded() })
		assert.NotContains(t, in.tab().open("/ui/").text(), "Needs attention")
	})
}

func TestAFailedChangeOfAListenerStaysThoughAServiceIsChanged(t *testing.T) {
	install(t, bookAndShop, func(t *testing.T, in *installation) {
		in.Network.Break(sim.Blue, sim.Answers500)
		changed := strings.Replace(bookAndShop, `":8080"}`, `":8080", trusted_hops: 1}`, 1)
		_, err := in.Apply(changed, holdOnFailure)
		in.Problem(api.Failed, err)
		in.MustApply(changed + "    timeout: 9s\n")
		assert.Contains(t, in.tab().open("/ui/").attention().text(), "v2 failed, and is still in force")

		in.Network.Break(sim.Blue, sim.Healthy)
		in.tab().open("/ui/").attention().press("Roll back").submit()
		in.Eventually("the rollback is proven", func() bool { return in.Release("v4").Status.Succeeded() })
		assert.NotContains(t, in.tab().open("/ui/").text(), "Needs attention")
	})
}

func TestABackendThatItsGuardHasFailedNeedsAttentionWhileItIsLive(t *testing.T) {
	install(t, sim.Book+"    guard: {watch: 5m}\n", func(t *testing.T, in *installation) {
		_, err := in.Rollouts.Start(t.Context(), sim.Admin, api.StartRollout{Backend: "green", Steps: []int{100}, OnFailure: release.Hold})
		require.NoError(t, err)
		in.Eventually("the guard fails it", func() bool {
			in.Proxy("a").Serve("book_green", 10, 10)
			return in.Head().Traffic["book"].Bad
		})

		attention := in.tab().open("/ui/").attention()
		assert.Contains(t, attention.text(), "fault book: green has failed, and is still live")
		assert.Contains(t, fmt.Sprint(doctor.Check(t.Context(), in.Controller, doctor.Process{})), "green has failed")

		attention.press("Roll back").submit()
		in.Eventually("the rollback is proven", func() bool { return in.Release("v3").Status.Succeeded() })
		assert.NotContains(t, in.tab().open("/ui/").text(), "Needs attention")
	})
}

func TestAnEndOfMaintenanceThatFailedNeedsAttention(t *testing.T) {
	install(t, bookAndShop, func(t *testing.T, in *installation) {
		end := api.EndMaintenance{Service: "book", Options: holdOnFailure}
		_, err := in.Traffic.StartMaintenance(t.Context(), sim.Admin, api.StartMaintenance{EndMaintenance: end})
		require.NoError(t, err)
		in.Network.Break(sim.Blue, sim.Answers500)
		_, err = in.Traffic.EndMaintenance(t.Context(), sim.Admin, end)
		in.Problem(api.Failed, err)
		in.MustApply(bookAndShop + "    timeout: 9s\n")
		time.Sleep(time.Hour)

		attention := in.tab().open("/ui/").attention()
		assert.Contains(t, attention.text(), "fault book: v3 failed, and is still in force")
		assert.Equal(t, []string{"Roll back"}, attention.buttons())

		in.Network.Break(sim.Blue, sim.Healthy)
		_, err = in.Traffic.EndMaintenance(t.Context(), sim.Admin, end)
		require.NoError(t, err)
		assert.NotContains(t, in.tab().open("/ui/").text(), "Needs attention")
	})
}

func TestARollbackLeavesOutAServiceThatHasLostItsWayBack(t *testing.T) {
	install(t, bookAndShop, func(t *testing.T, in *installation) {
		in.MustSwitch("book,shop", "green")
		in.MustApply(sim.Book + strings.ReplaceAll(sim.Shop, "blue", "red"))

		form := in.tab().open("/ui/").row("book").press("Roll back")
		require.NotContains(t, form.text(), "Not done")
		form.submit()
		assert.Equal(t, "blue", in.Service("book").Live)
	})
}

func TestServicesShareTheEntryOfOneBadRelease(t *testing.T) {
	install(t, bookAndShop, func(t *testing.T, in *installation) {
		in.Proxy("b").RejectChanged(snapshot.RDS)
		_, err := in.Switch("book,shop", "green", holdOnFailure)
		in.Problem(api.Rejected, err)

		attention := in.tab().open("/ui/").attention()
		assert.Contains(t, attention.text(), "book, shop: v2 was rejected, and is still in force")
		assert.Contains(t, attention.text(), "1 proxy rejects the config")
		assert.Equal(t, []string{"Roll back"}, attention.buttons())
		assert.Equal(t, "Roll back v2 of book, shop?", attention.press("Roll back").heading())
	})
}

func TestAHeldProxyMakesLiveUncertainAndARollbackImpossible(t *testing.T) {
	install(t, "edition: 2"+sim.Book, func(t *testing.T, in *installation) {
		in.MustSwitch("book", "green")
		require.True(t, in.Service("book").CanRollBack)
		in.Proxy("b").ReturnFrom("0123abcd")

		service := in.Service("book")
		assert.False(t, service.CanRollBack)
		assert.Contains(t, service.LiveProblem, "held")
		overview := in.tab().open("/ui/")
		assert.Contains(t, overview.attention().text(), "1 proxy is held")
		assert.Contains(t, overview.row("book").text(), "green live?")
		assert.Contains(t, overview.row("book").text(), "would not get a rollback")
	})
}

func TestOnlyWhatWillWorkIsOffered(t *testing.T) {
	install(t, bookAndShop, func(t *testing.T, in *installation) {
		in.MustSwitch("book,shop", "green")
		ops := in.tabOf(api.Grant{Name: "ops", Role: api.Admin})
		reader := in.tabOf(api.Grant{Name: "viewer", Role: api.Reader})
		limited := in.tabOf(api.Grant{Name: "books", Role: api.Releaser, Services: []string{"book"}})
		all := []string{"Switch to blue", "Roll back", "Start maintenance"}

		assert.Equal(t, all, ops.open("/ui/").row("shop").buttons())
		assert.Equal(t, []string{"Roll back"}, ops.open("/ui/releases/v2").buttons())
		assert.Empty(t, ops.open("/ui/releases/v1").buttons(), "the first config cannot be undone")
		assert.Empty(t, reader.open("/ui/").buttons())
		assert.Empty(t, reader.open("/ui/releases/v2").buttons())
		assert.Equal(t, all, limited.open("/ui/").buttons())
		assert.Empty(t, limited.open("/ui/releases/v2").buttons(), "it also moved shop")

		_, err := in.Freezer.Freeze(sim.Admin, api.Reason{})
		require.NoError(t, err)
		assert.Equal(t, []string{"Unfreeze"}, ops.open("/ui/").buttons())
		assert.Empty(t, ops.open("/ui/releases/v2").buttons())
		assert.Empty(t, limited.open("/ui/").buttons())

		_, err = in.Freezer.Freeze(sim.Admin, api.Reason{AllowRollback: true})
		require.NoError(t, err)
		assert.Equal(t, []string{"Roll back"}, limited.open("/ui/").buttons())
		form := limited.open("/ui/").press("Roll back")
		assert.Contains(t, form.text(), "v2 also moved shop, which this rollback leaves where it is")
		assert.Contains(t, form.submit().heading(), "rollback of v2, book on blue")

		assert.NotContains(t, ops.open("/ui/").press("Unfreeze").submit().text(), "frozen")
	})
}

func TestOnlyAnotherApproverIsOfferedToLetARolloutGoOn(t *testing.T) {
	install(t, sim.Book+"    approvers: [lead, oncall]\n", func(t *testing.T, in *installation) {
		ci := in.tabOf(api.Grant{Name: "ci", Role: api.Admin})
		lead := in.tabOf(api.Grant{Name: "lead", Role: api.Releaser})
		oncall := in.tabOf(api.Grant{Name: "oncall", Role: api.Releaser})
		assert.Equal(t, []string{"Start maintenance"}, ci.open("/ui/").buttons())

		in.pauseRollout(api.Grant{Name: "lead", Role: api.Releaser}, "book")
		for _, b := range []*tab{ci, lead} {
			assert.Equal(t, []string{"Abort", "Start maintenance"}, b.open("/ui/").buttons())
			refused := b.open("/ui/confirm/resume?rollout=latest")
			assert.Contains(t, refused.text(), "approvers of book")
			assert.Empty(t, refused.fields(), "there is no form")
		}
		assert.Equal(t, []string{"Resume"}, oncall.open("/ui/").attention().buttons())
		oncall.open("/ui/").press("Resume").submit()
		assert.False(t, in.Service("book").Rollout.Paused)
	})
}

// receiver is a webhook that can be unreachable.
type receiver struct{ up atomic.Bool }

func (r *receiver) RoundTrip(*http.Request) (*http.Response, error) {
	if !r.up.Load() {
		return nil, errors.New("connection refused")
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestNotificationsThatCannotBeSentNeedAttention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, hook := sim.New(t), &receiver{}
		s.Options.Notify.Transport = hook
		s.Start()
		s.Connect("a", "default")
		s.MustApply(`notify: [{name: chat, url: "https://chat.test/s3cret"}]` + sim.Book)
		in := installOver(s)
		in.leaveFailedSwitch()
		time.Sleep(time.Second)

		overview := in.tab().open("/ui/")
		assert.Contains(t, overview.attention().text(), "notifications cannot be sent to chat")
		assert.Contains(t, overview.part(`<table id="receivers"`, "</table>").text(), "failing")
		assert.NotContains(t, overview.html, "s3cret")

		form := overview.press("Send a test message")
		assert.Contains(t, form.submit().text(), "Not done: chat did not take the message")
		hook.up.Store(true)
		assert.NotContains(t, form.submit().text(), "cannot be sent")
	})
}

func TestCertificatesThatEndOrAreMissingNeedAttention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		pair := certstest.NewCA(t).IssueFor(t, "www.test", time.Now().Add(-time.Hour), time.Now().Add(72*time.Hour))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "www.crt"), []byte(pair.CertPEM), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "www.key"), []byte(pair.KeyPEM), 0o600))
		s := sim.New(t)
		s.Options.Certs = certs.Dir(dir)
		s.Start() // With no proxy connected, no CA is asked.
		_, err := s.Apply(`
acme: {directory: "https://ca.test/directory", agree_tos: true}
listeners:
  - {name: plain, address: ":80"}
  - {name: files, address: ":8443", tls: {cert: www.crt, key: www.key}}
  - {name: issued, address: ":443", tls: {acme: true, hosts: [book.example.com]}}
services:
  book: {hosts: [book.example.com], backends: {blue: {static: ["10.0.1.1:80"]}}}
`, api.Options{})
		require.NoError(t, err)

		overview := installOver(s).tab().open("/ui/")
		assert.Contains(t, overview.attention().text(), "fault the certificate acme:book.example.com is not usable")
		assert.Regexp(t, `warning the certificate \S*www.crt expires on 2000-01-04`, overview.attention().text())
		assert.Regexp(t, `book.example.com.* missing.*www.crt expires soon`, overview.part(`<table id="certificates"`, "</table>").text())
	})
}
