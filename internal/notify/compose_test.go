package notify_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

func TestASwitchAndItsRollbackEachSendOneMessage(t *testing.T) {
	run(t, toTeam+sim.Book, func(t *testing.T, s site) {
		_, err := s.Switch("book", "green", api.Options{Reason: "build 7"})
		require.NoError(t, err)
		m := s.expect("v2 (switch: book on green) succeeded")[0]
		assert.Equal(t, api.Notification{
			ID: m.header.Get("Webhook-Id"), Type: "release.succeeded", Event: "succeeded", Timestamp: m.Timestamp, Title: m.Title,
			Services: []string{"book"}, Actor: sim.Admin.Name, Reason: "build 7", Version: "v2", Status: release.Proven,
			Details: []string{"Evidence: 1 of 1 proxies have accepted v2, and real requests have passed through 1."},
			Link:    "https://cp.test/ui/releases/v2",
		}, m.Notification)

		_, err = s.Rollback("book", sim.Wait)
		require.NoError(t, err)
		assert.Equal(t, "rolled_back", s.expect("v2 was rolled back by v3 (rollback: book on blue)")[0].Event)
	})
}

func TestWhatChangesNothingSendsNothing(t *testing.T) {
	config := toTeam + strings.Replace(sim.Book, "{path: /}", "{path: /, before: true}", 1)
	run(t, config, func(t *testing.T, s site) {
		s.MustApply(config)
		_, err := s.Switch("book", "green", api.Options{DryRun: true})
		require.NoError(t, err)
		s.Network.Break(sim.Green, sim.Answers500)
		_, err = s.Switch("book", "green", sim.Wait)
		s.Problem(api.NotReady, err)
		_, err = s.Freezer.Unfreeze(sim.Admin)
		require.NoError(t, err)
		s.Crash()
		s.Start()
		s.expect()
	})
}

func TestAFailureAndItsRollbackAreOneMessage_AlsoForThoseWhoAskForFailures(t *testing.T) {
	config := `notify: [{url: "https://team.test"}, {url: "https://pager.test", on: failed}]` + sim.Book
	run(t, config, func(t *testing.T, s site) {
		s.Network.Break(sim.Green, sim.Answers500)
		_, err := s.Switch("book", "green", sim.Wait)
		s.Problem(api.Failed, err)
		const title = "v2 (switch: book on green) failed, and was rolled back by v3 (rollback: book on blue)"
		m := s.expect(title)[0]
		assert.Equal(t, "rolled_back", m.Event)
		assert.Equal(t, release.Verified, m.FirstMissing)
		assert.Contains(t, m.Hint, "Check that the backend runs")
		assert.Equal(t, sim.Admin.Name, m.Actor)
		s.expectAt("pager.test", title)

		s.Network.Break(sim.Green, sim.Healthy)
		s.MustSwitch("book", "green")
		_, err = s.Rollback("book", sim.Wait)
		require.NoError(t, err)
		s.expectAt("pager.test")
	})
}

func TestAFailureThatStaysInPlaceSaysWhy_AndOnlyOnce(t *testing.T) {
	run(t, toTeam+sim.Book, func(t *testing.T, s site) {
		s.Proxy("a").RejectChanged(snapshot.RDS)
		_, err := s.Switch("book", "green", api.Options{OnFailure: release.Hold})
		require.NoError(t, err)
		m := s.expect("v2 (switch: book on green) was rejected")[0]
		assert.Equal(t, []string{"It was not rolled back: on_failure is hold."}, m.Details)

		s.Crash()
		s.Start()
		s.expect()
	})
}

func TestARollbackThatIsNotProvenIsAFailure_UntilItIsProven(t *testing.T) {
	run(t, toTeam+sim.Book, func(t *testing.T, s site) {
		s.Connect("b", "default").Freeze(true)
		s.Proxy("a").RejectChanged(snapshot.RDS)
		_, err := s.Switch("book", "green", within(10*time.Second))
		require.NoError(t, err)
		s.expect()

		time.Sleep(10 * time.Second)
		m := s.expect("v2 (switch: book on green) was rejected, and its rollback v3 is not proven")[0]
		assert.Equal(t, "failed", m.Event)
		assert.Contains(t, m.Details[1], "The proxy b")

		s.Proxy("b").Freeze(false)
		s.expect("v2 (switch: book on green) was rejected, and was rolled back by v3 (rollback: book on blue)")
	})
}

func TestAFailureIsToldEvenIfItsRollbackIsReplaced(t *testing.T) {
	run(t, toTeam+sim.Book, func(t *testing.T, s site) {
		s.Connect("b", "default").Freeze(true)
		s.Network.Break(sim.Green, sim.Answers500)
		_, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		s.Eventually("it is being rolled back", func() bool { return s.Head().Generation == 3 })

		s.Network.Break(sim.Green, sim.Healthy)
		_, err = s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		s.expect("v2 (switch: book on green) failed, and its rollback v3 is not proven")
	})
}

func TestATimeoutIsToldOnce_AndSoIsALateProof(t *testing.T) {
	run(t, toTeam+sim.Book, func(t *testing.T, s site) {
		s.Proxy("a").Freeze(true)
		_, err := s.Switch("book", "green", within(time.Second))
		require.NoError(t, err)
		m := s.expect("v2 (switch: book on green) was not proven by its deadline")[0]
		assert.Equal(t, release.Acked, m.FirstMissing)

		s.Crash()
		s.Start()
		s.expect()
		s.Proxy("a").Freeze(false)
		assert.NotEqual(t, m.ID, s.expect("v2 (switch: book on green) succeeded, after its deadline")[0].ID)
	})
}

func TestASupersededReleaseLeavesTheWordToTheNext(t *testing.T) {
	run(t, toTeam+sim.Book, func(t *testing.T, s site) {
		s.Proxy("a").Freeze(true)
		for _, backend := range []string{"green", "blue"} {
			_, err := s.Switch("book", backend, api.Options{})
			require.NoError(t, err)
		}
		s.Proxy("a").Freeze(false)
		s.expect("v3 (switch: book on blue) succeeded")
	})
}

func TestARolloutOfTwoServicesTellsOfItsPauseAndItsEnd_AndOfNoStep(t *testing.T) {
	run(t, toTeam+unprobed, func(t *testing.T, s site) {
		started := s.rollOut("book,shop", api.StartRollout{PauseAt: []int{50}})
		s.awaitPhase(rollout.Paused, "")
		s.Crash()
		s.Start()
		m := s.expect("The rollout of green in book, shop is paused at step 2 of 3")[0]
		assert.Equal(t, []string{"book", "shop"}, m.Services)
		assert.Equal(t, "https://cp.test/ui/rollouts/"+started.ID, m.Link)
		assert.Contains(t, m.Details, "Traffic: green has 50% of the traffic, and blue the rest.")

		s.steer(control.Resume)
		s.awaitPhase(rollout.Done, "")
		m = s.expect("The rollout of green in book, shop succeeded")[0]
		assert.Contains(t, m.Details, "Evidence: 1 of 1 proxies have accepted v4; no request was sent to test it.")
		assert.Contains(t, m.Details, "Last command: resume, by anonymous.")
	})
}

func TestAGuardsRollbackIsAFailure_AndAnAbortIsNone(t *testing.T) {
	run(t, `notify: [{url: "https://team.test"}, {url: "https://pager.test", on: failed}]`+unprobed, func(t *testing.T, s site) {
		const title = "The rollout of green in book, shop was rolled back"
		s.rollOut("book,shop", api.StartRollout{})
		s.awaitPhase(rollout.RolledBack, "shop_green")
		assert.Regexp(t, "^Why: shop: .*requests to green failed", s.expect(title)[0].Details[0])
		s.expectAt("pager.test", title)

		s.rollOut("book,shop", api.StartRollout{})
		s.steer(control.Abort)
		assert.Contains(t, s.expect(title)[0].Details[0], "aborted it")
		s.expectAt("pager.test")
	})
}

func TestAFailedStepIsOneMessage(t *testing.T) {
	run(t, toTeam+sim.Book, func(t *testing.T, s site) {
		s.Network.Break(sim.Green, sim.Answers500)
		s.rollOut("book", api.StartRollout{})
		s.awaitPhase(rollout.RolledBack, "")
		assert.Contains(t, s.expect("The rollout of green in book was rolled back")[0].Details[0], "its probes failed")

		s.rollOut("book", api.StartRollout{OnFailure: release.Hold})
		s.awaitPhase(rollout.Failed, "")
		assert.Contains(t, s.expect("The rollout of green in book failed")[0].Details[0], "not rolled back")
	})
}

func TestARolloutWithASilentProxyClaimsNothing(t *testing.T) {
	run(t, toTeam+sim.Book, func(t *testing.T, s site) {
		s.Proxy("a").Freeze(true)
		s.rollOut("book", api.StartRollout{Deadline: spec.Duration(time.Second)})
		s.expect("v2 (a step of the rollout of green in book) was not proven by its deadline")

		s.steer(control.Abort)
		assert.Contains(t, s.expect("The rollout of green in book failed")[0].Details[0], "the fleet may be mixed")

		s.Proxy("a").Freeze(false)
		s.expect("v2 was rolled back by v3 (rollback: book on blue), after its deadline")
	})
}

func TestAWatchEndsQuietly_OrTellsOfItsRollbackOnce(t *testing.T) {
	run(t, toTeam+unprobed, func(t *testing.T, s site) {
		s.MustSwitch("book,shop", "green")
		s.awaitPhase(rollout.Done, "")
		m := s.expect("v2 (switch: book, shop on green) succeeded")[0]
		assert.Contains(t, m.Details, "The guard of shop watches it for 5s, and may still roll it back.")

		s.MustSwitch("book,shop", "blue")
		s.awaitPhase(rollout.RolledBack, "book_blue")
		m = s.expect(
			"v3 (switch: book, shop on blue) succeeded",
			"v3 (switch: book, shop on blue) failed its guard, and was rolled back by v4 (rollback: book, shop on green)",
		)[1]
		assert.Contains(t, m.Details[0], "requests to blue failed")
		assert.Empty(t, m.Status)
	})
}

func TestAGuardThatCannotRollBackTells_AndNoLateProofClearsThat(t *testing.T) {
	run(t, toTeam+unprobed, func(t *testing.T, s site) {
		s.Connect("b", "default").Freeze(true)
		_, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		withoutBlue := strings.Replace(unprobed, `blue: {static: ["10.0.1.1:80"]}`, `blue: {registry: none}`, 1)
		_, err = s.Apply(toTeam+withoutBlue, api.Options{})
		require.NoError(t, err)
		s.awaitPhase(rollout.Failed, "book_green")
		assert.Contains(t, s.expect("The guard's watch on green in book failed")[0].Details[0], "It was not rolled back")

		s.Proxy("b").Freeze(false)
		s.expect("v3 (apply: book) succeeded")
		assert.True(t, s.Release("v2").Status.Succeeded())
	})
}

func TestAReceiverGetsItsServicesAndEvents_AndWhatConcernsAll(t *testing.T) {
	config := `notify: [{url: "https://team.test", services: SHOP}, {url: "https://pager.test", on: [frozen]}]` + sim.Book + sim.Shop
	run(t, config, func(t *testing.T, s site) {
		s.MustSwitch("book", "green")
		s.MustSwitch("shop", "green")
		s.freeze("the sale")
		s.freeze("the sale")
		_, err := s.Freezer.Unfreeze(api.Grant{Name: "ann"})
		require.NoError(t, err)
		s.expect("v3 (switch: shop on green) succeeded", "Releases are frozen", "Releases are allowed again")
		freezes := s.expectAt("pager.test", "Releases are frozen", "Releases are allowed again")
		assert.Equal(t, "the sale", freezes[0].Reason)
		assert.Equal(t, "ann", freezes[1].Actor)
	})
}

func write(t *testing.T, path, content string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(t.TempDir(), path)
	}
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestAMessageSpeaksOnlyOfTheServicesWhoseRolloutHasEnded(t *testing.T) {
	run(t, toTeam+unprobed, func(_ *testing.T, s site) {
		s.rollOut("book,shop", api.StartRollout{})
		s.Proxy("a").Freeze(true)
		s.steer(control.Abort)
		s.rollOut("shop", api.StartRollout{})
		s.expect("The rollout of green in shop failed")

		s.Proxy("a").Freeze(false)
		s.expect("The rollout of green in book was rolled back")
	})
}

func TestASuccessLeavesOutAServiceThatMovedAgainBeforeTheProof(t *testing.T) {
	run(t, toTeam+sim.Book+sim.Shop, func(t *testing.T, s site) {
		s.Proxy("a").Freeze(true)
		_, err := s.Switch("book,shop", "green", api.Options{})
		require.NoError(t, err)
		_, err = s.Rollback("book", api.Options{})
		require.NoError(t, err)
		s.Proxy("a").Freeze(false)

		told := map[string][]string{}
		for _, message := range s.got("team.test") {
			told[message.Title] = message.Services
		}
		assert.Equal(t, map[string][]string{
			"v2 (switch: book, shop on green) succeeded, except for book": {"shop"},
			"v2 was rolled back by v3 (rollback: book on blue)":           {"book"},
		}, told)
	})
}
