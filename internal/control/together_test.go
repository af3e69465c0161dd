package control_test

import (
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
)

const shopBlue, shopGreen = "10.0.3.1:80", "10.0.4.1:80"

func lives(s *sim.Site) string { return s.Service("book").Live + " " + s.Service("shop").Live }

func TestSeveralServicesMoveInOneRelease(t *testing.T) {
	sim.Run(t, edition2+sim.Book+sim.Shop, two, func(t *testing.T, s *sim.Site) {
		s.Network.Break(shopGreen, sim.Answers500)
		_, err := s.Switch("book,shop", "green", sim.Wait)
		assert.Equal(t, "shop", s.Problem(api.NotReady, err).Trial.Service)
		s.Network.Break(shopGreen, sim.Healthy)

		limited := api.Grant{Name: "ci", Role: api.Releaser, Services: []string{"book"}}
		_, err = s.Traffic.Switch(t.Context(), limited, api.Switch{Backend: "green", Target: api.Target{Service: "book,shop"}})
		s.Problem(api.Forbidden, err)
		_, err = s.Switch("book,", "green", sim.Wait)
		s.Problem(api.BadRequest, err)
		_, err = s.Switch("book,shop,BOOK", "green", sim.Wait)
		assert.Contains(t, s.Problem(api.BadRequest, err).Detail, "names book twice")
		assert.Equal(t, "blue blue", lives(s))

		made := s.MustSwitch("book, SHOP", "green")
		assert.Equal(t, "v2 book, shop on green", made.Version+" "+made.DescribeMoves())
		assert.Len(t, made.Trials, 2)

		s.Proxy("a").AddStat("shop_blue", "upstream_rq_active", 1)
		_, err = s.Fleet.Drains.Await(t.Context(), "book,shop", api.AwaitDrain{})
		assert.Contains(t, s.Problem(api.WaitRanOut, err).Detail, "blue of shop must not be stopped")
		s.Proxy("a").AddStat("shop_blue", "upstream_rq_active", -1)
		drain, err := s.Fleet.Drains.Await(t.Context(), "book,shop", api.AwaitDrain{})
		require.NoError(t, err)
		assert.Equal(t, "book,shop", drain.Service)

		alone, err := s.Rollback("book", api.Options{DryRun: true})
		require.NoError(t, err)
		assert.Equal(t, []string{"v2 also moved shop, which this rollback leaves where it is"}, alone.Warnings)
		_, err = s.Traffic.Rollback(t.Context(), limited, api.Rollback{Of: "v2"})
		s.Problem(api.Forbidden, err)
		_, err = s.Traffic.Rollback(t.Context(), sim.Admin, api.Rollback{Of: "v2", Options: sim.Wait})
		require.NoError(t, err)
		assert.Equal(t, "blue blue", lives(s))
	})
}

func TestIfOneServiceFailsAllGoBack_OrNone(t *testing.T) {
	sim.Run(t, sim.Book+sim.Shop, two, func(t *testing.T, s *sim.Site) {
		s.Network.Break(shopGreen, sim.Answers500)
		_, err := s.Switch("book,shop", "green", sim.Wait)
		assert.Equal(t, release.Restored, s.Problem(api.Failed, err).Release.Recovery.State)
		assert.Equal(t, "blue blue", lives(s))

		s.MustSwitch("book", "green")
		_, err = s.Switch("book,shop", "green", sim.Wait)
		s.Problem(api.Failed, err)
		assert.Equal(t, "green blue", lives(s), "that release did not move book")

		hold := sim.Wait
		hold.OnFailure = release.Hold
		_, err = s.Switch("shop", "green", hold)
		s.Problem(api.Failed, err)
		s.Network.Break(shopBlue, sim.Answers500)
		_, err = s.Switch("book,shop", "blue", sim.Wait)
		assert.Equal(t, release.Held, s.Problem(api.Failed, err).Release.Recovery.State)
		assert.Equal(t, "blue blue", lives(s))
	})
}

func TestOneServicesGuardTakesAllBack_AndHoldsTheirDrains(t *testing.T) {
	const guard = "    guard: {watch: 10m}\n"
	for name, config := range map[string]string{"one guard": sim.Book + sim.Shop + guard, "two": sim.Book + guard + sim.Shop + guard} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, config, two, func(t *testing.T, s *sim.Site) {
				s.MustSwitch("book,shop", "green")
				_, err := s.Fleet.Drains.Await(t.Context(), "book", api.AwaitDrain{})
				assert.Contains(t, s.Problem(api.WaitRanOut, err).Detail, "is not over, and may yet roll back")

				s.Eventually("both are back", func() bool {
					s.Proxy("a").Serve("shop_green", 100, 50)
					time.Sleep(time.Second)
					return lives(s) == "blue blue"
				})
				assert.Equal(t, "v3", s.Head().Version(), "in one release")
				s.Eventually("the watches have ended", func() bool { return len(s.Head().Rollouts) == 0 })
				watches, err := s.RolloutLog.List(api.ListRollouts{})
				require.NoError(t, err)
				require.Len(t, watches.Rollouts, strings.Count(config, "guard"))
				for _, watch := range watches.Rollouts {
					assert.Equal(t, rollout.RolledBack, watch.Phase)
				}
			})
		})
	}
}

// builtBoth has a guard for shop, and builds for book.
var builtBoth = builtBook + sim.Shop + "    guard: {watch: 10m}\n"

func TestAGuardLeavesAllWhereTheyAreIfOneCannotGoBack(t *testing.T) {
	withBuilds(t, builtBoth, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("book,shop", "green")
		s.Network.Deploy(sim.Blue, "b3")
		s.Eventually("the watch has ended", func() bool {
			s.Proxy("a").Serve("shop_green", 100, 50)
			time.Sleep(time.Second)
			return len(s.Head().Rollouts) == 0
		})
		assert.Equal(t, "green green", lives(s))
		assert.Contains(t, rolloutOf(s, "shop").Reason, "It was not rolled back: blue of book was redeployed")
	})
}

func TestAbortingAWatchTakesBackAllThatItsSwitchMoved(t *testing.T) {
	withBuilds(t, builtBoth, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("book,shop", "green")
		abort := func(caller api.Grant) error {
			_, err := s.Rollouts.Steer(t.Context(), caller, "latest", control.Abort, api.SteerRollout{Service: "shop"})
			return err
		}
		s.Problem(api.Forbidden, abort(api.Grant{Name: "shop", Role: api.Releaser, Services: []string{"shop"}}))
		require.NoError(t, abort(sim.Admin))
		assert.Equal(t, "blue blue", lives(s))
	})
}

func TestAServiceCannotRollBackIfOneThatWouldGoWithItCannot(t *testing.T) {
	withBuilds(t, builtBoth, func(t *testing.T, s *sim.Site) {
		_, err := startBoth(s, sim.Admin, api.StartRollout{Steps: []int{100}})
		require.NoError(t, err)
		s.Network.Deploy(sim.Blue, "b3")
		time.Sleep(10 * time.Second)

		assert.Contains(t, s.Service("shop").RollbackProblem, "blue of book was redeployed")
		_, err = s.Rollback("shop", api.Options{})
		s.Problem(api.BuildChanged, err)
	})
}
