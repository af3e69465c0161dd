package dashboard_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
)

const toGreen = "/ui/confirm/switch?service=book&backend=green"

var twoGreens = strings.Replace(sim.Book, `"`+sim.Green+`"`, `"`+sim.Green+`", "10.0.2.2:80"`, 1)

func TestARefusedTrialNamesItsInstancesAndKeepsTheReason(t *testing.T) {
	install(t, "edition: 2"+twoGreens, func(t *testing.T, in *installation) {
		form := in.tab().open(toGreen)
		assert.Contains(t, form.text(), "passed its trial with 2 of 2 instances")
		in.Network.Break("10.0.2.2:80", sim.Answers500)

		refused := form.submit("reason", `the "fix"`)
		failures := refused.part(`<table data-trial="failed"`, "</table>").text()
		assert.Regexp(t, `1 of 2 instances passed.* 10.0.2.2:80 .*500`, failures)
		assert.NotContains(t, failures, sim.Green)
		assert.Equal(t, "v1", in.Head().Version())

		refused.submit("force", "on")
		assert.Equal(t, `the "fix"`, in.Release("v2").Reason)
		assert.True(t, in.Release("v2").Forced)
	})
}

func TestAConfirmationSaysWhatElseItEnds(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		in.pauseRollout(sim.Admin, "book")
		form := in.tab().open("/ui/").press("Switch to green")
		assert.Contains(t, form.text(), "It also ends the rollout of green in book, which is paused at step 1 of 3")
		assert.Contains(t, form.submit("force", "on").text(), "It ended the rollout of green in book")
	})
}

func TestAConfirmationNamesAllTheServicesOfARollout(t *testing.T) {
	install(t, bookAndShop, func(t *testing.T, in *installation) {
		in.pauseRollout(sim.Admin, "book,shop")
		row := in.tab().open("/ui/").row("shop")
		assert.Equal(t, []string{"Resume", "Promote", "Abort", "Start maintenance"}, row.buttons(), "one cannot be switched alone")
		assert.Equal(t, "Abort the rollout of book, shop?", row.press("Abort").heading())
	})
}

func TestTheAbortOfAWatchNamesEveryServiceThatItTakesBack(t *testing.T) {
	install(t, bookAndShop+"    guard: {watch: 5m}\n", func(t *testing.T, in *installation) {
		in.MustSwitch("book,shop", "green")
		form := in.tab().open("/ui/").row("shop").press("Abort")
		assert.Contains(t, form.text(), "book, which the same switch moved: send all the traffic back too")

		form.submit()
		assert.Equal(t, "blue", in.Service("book").Live)
	})
}

func TestMaintenanceIsStartedAndEnded(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		b := in.tab()
		b.open("/ui/").press("Start maintenance").submit("message", "Back at noon", "reason", "a migration")
		in.Eventually("the proxies show the page", func() bool { return in.Release("v2").Status.Succeeded() })
		assert.NotEmpty(t, in.Proxy("a").MaintenancePage("book"))

		attention := b.open("/ui/").attention()
		assert.Regexp(t, "book: in maintenance.*a migration", attention.text())
		attention.press("End maintenance").submit()
		in.Eventually("users are back", func() bool { return in.Release("v3").Status.Succeeded() })
		assert.Empty(t, in.Proxy("a").MaintenancePage("book"))
	})
}

func TestAFormWhoseTokenHasLapsedDoesNothingAndComesBack(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		ops, err := in.keyring.Create(api.Grant{Name: "ops", Role: api.Admin})
		require.NoError(t, err)
		form := in.tabOf(api.Grant{Name: "ci", Role: api.Releaser}).open(toGreen)
		_, err = in.keyring.Revoke("ci")
		require.NoError(t, err)

		signIn := form.submit("reason", "wait... now")
		assert.Contains(t, signIn.text(), "Nothing was done")
		again := signIn.submit("token", ops.Secret)
		assert.Equal(t, "Switch book to green?", again.heading())
		assert.Equal(t, "v1", in.Head().Version())

		again.submit()
		assert.Equal(t, "wait... now", in.Release("v2").Reason)
	})
}

func TestALinkThatNamesNothingChangesNothing(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		in.MustSwitch("book", "green")
		b := in.tab()
		for _, action := range []string{"switch", "rollback", "maintenance_on", "abort"} {
			assert.Contains(t, b.open("/ui/confirm/"+action).text(), "this link names no")
			assert.Contains(t, b.read(b.client.PostForm(origin+"/ui/confirm/"+action+"?backend=blue", nil)).text(), "Not done")
		}
		assert.Equal(t, "v2", in.Head().Version())
	})
}

func TestAPlanWhoseTokenHasLapsedComesBack(t *testing.T) {
	install(t, sim.Book, func(t *testing.T, in *installation) {
		ops, err := in.keyring.Create(api.Grant{Name: "ops", Role: api.Admin})
		require.NoError(t, err)
		plan := in.tabOf(api.Grant{Name: "ci", Role: api.Releaser}).open("/ui/rollouts/new?service=book&backend=green&steps=7,42&plan=1")
		_, err = in.keyring.Revoke("ci")
		require.NoError(t, err)

		assert.Contains(t, plan.submit().submit("token", ops.Secret).html, `value="7,42"`)
		assert.Equal(t, "v1", in.Head().Version())
	})
}
