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
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

func startBoth(s *sim.Site, caller api.Grant, params api.StartRollout) (rollout.Rollout, error) {
	params.Backend, params.Service = "green", "shop,book"
	return s.Rollouts.Start(s.T.Context(), caller, params)
}

func rolloutOf(s *sim.Site, service string) rollout.Rollout {
	found, err := s.RolloutLog.Get(s.T.Context(), "latest", api.GetRollout{Service: service})
	require.NoError(s.T, err)
	return found
}

// awaitBoth serves requests until both rollouts are in a phase, and checks at each look that they have the same weights.
func awaitBoth(s *sim.Site, phase rollout.Phase, shopRequests, shopFailures float64) {
	s.T.Helper()
	s.Eventually("both rollouts are "+string(phase), func() bool {
		for _, cluster := range []string{"book_blue", "book_green", "shop_blue"} {
			s.Proxy("a").Serve(cluster, 100, 0)
		}
		s.Proxy("a").Serve("shop_green", shopRequests, shopFailures)
		time.Sleep(500 * time.Millisecond)

		traffic := s.Head().Traffic
		require.Equal(s.T, traffic["book"].In(spec.AnyGroup), traffic["shop"].In(spec.AnyGroup))
		return rolloutOf(s, "book").Phase == phase && rolloutOf(s, "shop").Phase == phase
	})
}

func TestRolloutsOfSeveralServicesWaitForEachOther(t *testing.T) {
	sim.Run(t, sim.Book+sim.Shop, one, func(t *testing.T, s *sim.Site) {
		started, err := startBoth(s, sim.Admin, api.StartRollout{Bake: seconds(2), Guard: &spec.Guard{}, PauseAt: []int{50}})
		require.NoError(t, err)
		assert.Equal(t, []string{"book", "shop"}, started.Together)

		awaitBoth(s, rollout.Inconclusive, 0, 0)
		assert.Contains(t, rolloutOf(s, "book").Reason, "it has passed this step, and waits for shop")
		assert.Equal(t, "v2", s.Head().Version())

		s.Crash()
		s.Start()
		awaitBoth(s, rollout.Paused, 100, 0)
		_, err = s.Rollouts.Steer(t.Context(), sim.Admin, "latest", control.Resume, api.SteerRollout{Service: "shop,book", Reason: "looks good"})
		require.NoError(t, err)
		awaitBoth(s, rollout.Done, 100, 0)

		assert.Equal(t, "green green", lives(s))
		assert.Equal(t, []string{"v2", "v3", "v4"}, rolloutOf(s, "shop").Releases)
		assert.Equal(t, "looks good", rolloutOf(s, "book").Interventions[0].Reason)
	})
}

func TestOneServicesGuardEndsTheRolloutsOfAll(t *testing.T) {
	for name, test := range map[string]struct {
		deadWayBack bool
		phase       rollout.Phase
		onGreen     uint32
	}{
		"all go back":                {phase: rollout.RolledBack},
		"none, if one has no way to": {deadWayBack: true, phase: rollout.Failed, onGreen: 10},
	} {
		t.Run(name, func(t *testing.T) {
			config := strings.Replace(sim.Book, `blue: {static: ["10.0.1.1:80"]}`, "blue: {registry: book-blue}", 1)
			if !test.deadWayBack {
				config = sim.Book
			}
			unproven := strings.NewReplacer("    verify: {path: /}\n", "", "    verify: {path: /shop}\n", "")
			sim.Run(t, unproven.Replace(config+sim.Shop), one, func(t *testing.T, s *sim.Site) {
				_, err := startBoth(s, sim.Admin, api.StartRollout{Bake: seconds(60), Guard: &spec.Guard{}, Force: true})
				require.NoError(t, err)
				awaitBoth(s, test.phase, 100, 50)
				assert.Equal(t, test.onGreen, s.Service("book").Weights["green"])
				assert.True(t, strings.HasPrefix(rolloutOf(s, "book").Reason, "shop: "), rolloutOf(s, "book").Reason)
			})
		})
	}
}

func TestNoCallTakesOneServiceOutOfARolloutOfSeveral(t *testing.T) {
	sim.Run(t, sim.Book+sim.Shop, one, func(t *testing.T, s *sim.Site) {
		limited := api.Grant{Name: "ci", Role: api.Releaser, Services: []string{"book"}}
		_, err := startBoth(s, limited, api.StartRollout{})
		s.Problem(api.Forbidden, err)
		_, err = startBoth(s, sim.Admin, api.StartRollout{})
		require.NoError(t, err)

		_, err = s.Rollouts.Steer(t.Context(), limited, "latest", control.Promote, api.SteerRollout{Service: "book"})
		s.Problem(api.Forbidden, err)
		_, err = s.Traffic.Rollback(t.Context(), limited, api.Rollback{Target: api.Target{Service: "book"}})
		s.Problem(api.Forbidden, err)
		_, err = s.Switch("book", "green", api.Options{Force: true})
		assert.Contains(t, s.Problem(api.RolloutUnderway, err).Detail, "switch book,shop")
		assert.Equal(t, "v2", s.Head().Version())

		back, err := s.Rollback("book", sim.Wait)
		require.NoError(t, err)
		assert.Equal(t, []string{"this also rolls back shop, which is in the same rollout"}, back.Warnings)
		awaitBoth(s, rollout.RolledBack, 0, 0)
		assert.Equal(t, "abort", rolloutOf(s, "shop").Interventions[0].Verb)
	})
}

func TestServicesThatWouldPartAStickyUserAreNotRolledOutTogether(t *testing.T) {
	for _, test := range [][3]string{
		{"sticky: {}", "retries: 1", "differ in sticky;"},
		{"sticky: {header: x-user}", "sticky: {}", "differ in sticky;"},
		{"sticky: {}\n    hosts: [www.a.test]", "sticky: {}\n    hosts: [api.a.test]", "set sticky.domain"},
		{"sticky: {domain: a.test}\n    hosts: [www.a.test]", "sticky: {domain: a.test}\n    hosts: [api.a.test]", ""},
	} {
		sim.Run(t, sim.Book+"    "+test[0]+"\n"+sim.Shop+"    "+test[1]+"\n", one, func(t *testing.T, s *sim.Site) {
			_, err := startBoth(s, sim.Admin, api.StartRollout{DryRun: true})
			if test[2] == "" {
				assert.NoError(t, err)
			} else {
				assert.Contains(t, s.Problem(api.Conflict, err).Detail, test[2])
			}
		})
	}
}
