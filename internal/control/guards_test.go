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
	"example.com/controlplane/internal/spec"
)

const guardedInEdition2 = "edition: 2" + unprobed

// serveUntil calls serve once a second, until the rollout is as wanted or has ended.
func serveUntil(s *sim.Site, serve func(rollout.Rollout), wanted func(rollout.Rollout) bool) rollout.Rollout {
	s.T.Helper()
	time.Sleep(time.Millisecond) // No poll then comes at the very moment at which requests are counted.
	s.Eventually("the rollout is as wanted", func() bool {
		serve(latestRollout(s))
		time.Sleep(time.Second)
		r := latestRollout(s)
		return wanted(r) || r.Phase.Final()
	})
	return latestRollout(s)
}

func atStep(step int) func(rollout.Rollout) bool {
	return func(r rollout.Rollout) bool { return r.Step == step }
}

func inPhase(phase rollout.Phase) func(rollout.Rollout) bool {
	return func(r rollout.Rollout) bool { return r.Phase == phase }
}

// serveSplit divides 1,000 requests by a weight, and answers a share of each side's requests with a 404.
func serveSplit(p *sim.Proxy, weight uint32, blue404, green404 float64) {
	toGreen := 10 * float64(weight)
	p.Serve("book_green", toGreen, 0)
	p.AddStat("book_green", "upstream_rq_4xx", toGreen*green404)
	p.Serve("book_blue", 1000-toGreen, 0)
	p.AddStat("book_blue", "upstream_rq_4xx", (1000-toGreen)*blue404)
}

// startSecondWave takes a rollout through the group canary, whose proxy it returns, and into the group of the proxy a.
func startSecondWave(s *sim.Site) *sim.Proxy {
	first := s.Connect("first", "canary")
	startRollout(s, api.StartRollout{Steps: []int{50}, Bake: seconds(20), Waves: []string{"canary"}, Guard: &spec.Guard{}})
	serveUntil(s, func(r rollout.Rollout) { serveSplit(first, r.Weight, 0, 0) }, atStep(3))
	return first
}

func TestAGuardRollsBackForAFaultInAnEarlierWave(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		first := startSecondWave(s)

		r := serveUntil(s, func(r rollout.Rollout) {
			serveSplit(s.Proxy("a"), r.Weight, 0, 0)
			first.Serve("book_green", 2, 2) // Less than 1% of all requests to green.
		}, inPhase(rollout.RolledBack))

		assert.Equal(t, rollout.RolledBack, r.Phase)
		assert.Regexp(t, `in the group canary, \d+ of \d+ requests to green failed`, r.Reason)
	})
}

func TestAGuardRollsBackFor4xxInAnEarlierWave(t *testing.T) {
	sim.Run(t, guardedInEdition2, one, func(t *testing.T, s *sim.Site) {
		first := startSecondWave(s)

		r := serveUntil(s, func(r rollout.Rollout) {
			serveSplit(s.Proxy("a"), r.Weight, 0, 0)
			serveSplit(first, 100, 0, 1)
		}, inPhase(rollout.RolledBack))

		assert.Equal(t, rollout.RolledBack, r.Phase)
		assert.Regexp(t, `in the group canary, \d+ of \d+ requests to green got a 4xx .* to blue before`, r.Reason)
	})
}

func TestALargeGroupDoesNotHideTheFaultOfASmallOneInTheSameWave(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		small := s.Connect("small", "branch")
		startRollout(s, api.StartRollout{Steps: []int{50}, Guard: &spec.Guard{}})

		r := serveUntil(s, func(r rollout.Rollout) {
			serveSplit(s.Proxy("a"), r.Weight, 0, 0)
			small.Serve("book_blue", 2, 0)
			small.Serve("book_green", 2, 2)
		}, inPhase(rollout.RolledBack))

		assert.Equal(t, rollout.RolledBack, r.Phase)
		assert.Equal(t, 1, r.Step)
		assert.Contains(t, r.Reason, "in the group branch")
	})
}

func TestABlindProxyInAnEarlierWaveStopsTheBakeTime(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		first := startSecondWave(s)
		serve := func(r rollout.Rollout) { serveSplit(s.Proxy("a"), r.Weight, 0, 0) }
		serveUntil(s, serve, inPhase(rollout.Baking))

		first.CutAdmin(true)
		r := serveUntil(s, serve, inPhase(rollout.Inconclusive))
		require.Contains(t, r.Reason, "the bake time stands still: the proxy first has no fresh figures")

		first.CutAdmin(false)
		assert.Equal(t, rollout.Done, serveUntil(s, serve, inPhase(rollout.Done)).Phase)
	})
}

func TestAGuardComparesTheSides4xx(t *testing.T) {
	for name, c := range map[string]struct {
		config      string
		blue, green float64
		phase       rollout.Phase
	}{
		"only the canary answers 404":  {config: guardedInEdition2, green: 1, phase: rollout.RolledBack},
		"with the service's own guard": {config: guardedInEdition2 + "    guard: {}\n", green: 1, phase: rollout.RolledBack},
		"both sides answer some 404":   {config: guardedInEdition2, blue: 0.4, green: 0.4, phase: rollout.Done},
		"both sides answer only 404":   {config: guardedInEdition2, blue: 1, green: 1, phase: rollout.Done},
		"the rise is within the limit": {config: guardedInEdition2, blue: 0.1, green: 0.13, phase: rollout.Done},
		"the rule is off":              {config: guardedInEdition2 + "    guard: {max_4xx_increase: off}\n", green: 1, phase: rollout.Done},
		"there is no edition":          {config: unprobed, green: 1, phase: rollout.Done},
		"the key needs no edition":     {config: unprobed + "    guard: {max_4xx_increase: 2%}\n", green: 0.1, phase: rollout.RolledBack},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, c.config, one, func(t *testing.T, s *sim.Site) {
				startRollout(s, api.StartRollout{Bake: seconds(10), Guard: &spec.Guard{}})
				r := serveUntil(s, func(r rollout.Rollout) { serveSplit(s.Proxy("a"), r.Weight, c.blue, c.green) }, inPhase(c.phase))
				assert.Equal(t, c.phase, r.Phase, r.Reason)
			})
		})
	}
}

func TestTheLastStepCompares4xxWithTheStepBefore_ThroughARestart(t *testing.T) {
	for green, phase := range map[float64]rollout.Phase{0.3: rollout.Done, 0.6: rollout.RolledBack} {
		sim.Run(t, guardedInEdition2, one, func(t *testing.T, s *sim.Site) {
			s.Proxy("a").Serve("book_blue", 1e6, 0) // Long ago, there were no 4xx.
			startRollout(s, api.StartRollout{Steps: []int{50}, Bake: seconds(10), Guard: &spec.Guard{}})
			serveUntil(s, func(r rollout.Rollout) { serveSplit(s.Proxy("a"), r.Weight, 0.3, 0.3) }, atStep(2))
			s.Crash()
			s.Start()

			r := serveUntil(s, func(rollout.Rollout) { serveSplit(s.Proxy("a"), 100, 0, green) }, inPhase(phase))
			assert.Equal(t, phase, r.Phase, r.Reason)
		})
	}
}

func TestAWatchCompares4xxWithTheOldSidesPast_OrSaysThatItCannot(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*sim.Proxy)
		phase  rollout.Phase
		reason string
	}{
		"blue had none":     {before: func(p *sim.Proxy) { serveSplit(p, 0, 0, 0) }, phase: rollout.RolledBack, reason: "0 of 1000 to blue before"},
		"blue had the same": {before: func(p *sim.Proxy) { serveSplit(p, 0, 0.5, 0) }, phase: rollout.Done, reason: "the watch is over; "},
		"blue had no users": {before: func(*sim.Proxy) {}, phase: rollout.Done, reason: "4xx were not compared"},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, guardedInEdition2+"    guard: {watch: 10s}\n", one, func(t *testing.T, s *sim.Site) {
				c.before(s.Proxy("a"))
				s.MustSwitch("book", "green")
				r := serveUntil(s, func(rollout.Rollout) { serveSplit(s.Proxy("a"), 100, 0, 0.5) }, inPhase(c.phase))
				assert.Equal(t, c.phase, r.Phase)
				assert.Contains(t, r.Reason, c.reason)
			})
		})
	}
}

func TestProbesDoNotCountAsUsers(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		startRollout(s, api.StartRollout{Bake: seconds(10), Guard: &spec.Guard{}})
		r := serveUntil(s, func(rollout.Rollout) {
			s.Proxy("a").Serve("book_green", 100, 0)
			s.Proxy("a").AddStat("book_green", "controlplane_probe.upstream_rq_completed", 100)
		}, inPhase(rollout.Inconclusive))
		assert.Contains(t, r.Reason, "green has had 0 of the 100 requests")
	})
}

func TestAStepDoesNotPassMaxP99WithNoLatencies(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		startRollout(s, api.StartRollout{Bake: seconds(5), Guard: &spec.Guard{MaxP99: *seconds(1)}})
		r := serveUntil(s, func(r rollout.Rollout) { serveSplit(s.Proxy("a"), r.Weight, 0, 0) }, inPhase(rollout.Inconclusive))
		assert.Contains(t, r.Reason, "the latency of only 0 requests")
	})
}

func TestASideThatFailsItsGuardAndStaysIsNoWayBack(t *testing.T) {
	for _, leave := range []string{"switch", "rollout"} {
		sim.Run(t, unprobed+"    guard: {}\n", one, func(t *testing.T, s *sim.Site) {
			startRollout(s, api.StartRollout{Steps: []int{100}, OnFailure: release.Hold})
			awaitPhase(s, rollout.Failed, 50)
			s.Crash()
			s.Start()

			if leave == "switch" {
				s.MustSwitch("book", "blue")
			} else {
				params := api.StartRollout{Backend: "blue", Steps: []int{50}, Bake: seconds(10)}
				_, err := s.Rollouts.Start(t.Context(), sim.Admin, params)
				require.NoError(t, err)
				serveUntil(s, func(rollout.Rollout) { serveSplit(s.Proxy("a"), 50, 0, 0) }, atStep(2))
			}

			r := serveUntil(s, func(rollout.Rollout) { s.Proxy("a").Serve("book_blue", 100, 100) }, inPhase(rollout.Failed))
			assert.Contains(t, r.Reason, "had failed too", leave)
			assert.Equal(t, "blue", s.Service("book").Live, leave)
		})
	}
}

func TestACanaryThatFailsAndStaysDoesNotMarkTheLiveSide(t *testing.T) {
	sim.Run(t, unprobed+"    guard: {}\n", one, func(t *testing.T, s *sim.Site) {
		startRollout(s, api.StartRollout{OnFailure: release.Hold})
		failed := awaitPhase(s, rollout.Failed, 50)
		assert.Contains(t, api.Unreached(failed).Detail, "green has 10% of the traffic, and blue the rest")

		s.MustSwitch("book", "green")
		awaitPhase(s, rollout.RolledBack, 50)
	})
}

func TestARollbackThatALostProxyLacksSaysWhereTheTrafficIs(t *testing.T) {
	sim.Run(t, unprobed, []string{"a", "b"}, func(t *testing.T, s *sim.Site) {
		startRollout(s, api.StartRollout{Guard: &spec.Guard{}})
		awaitPhase(s, rollout.Baking, 0)
		s.Proxy("b").Disconnect()
		awaitPhase(s, rollout.RollingBack, 50)
		time.Sleep(5 * time.Second)

		r := latestRollout(s)
		detail := api.Unreached(r).Detail
		assert.Zero(t, r.Weight)
		assert.NotContains(t, detail, "goes on")
		assert.Contains(t, detail, "v3 gives blue all the traffic, but is not proven: some proxies may still send requests to green")
		assert.Contains(t, strings.ToLower(detail), "lost")

		s.Proxy("b").Reconnect()
		assert.Contains(t, api.Unreached(awaitPhase(s, rollout.RolledBack, 0)).Detail, "blue has all the traffic")
	})
}

func TestARolloutThatASwitchEndedSaysWhereTheTrafficWent(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		startRollout(s, api.StartRollout{})
		_, err := s.Switch("book", "green", api.Options{Force: true})
		require.NoError(t, err)

		r := latestRollout(s)
		assert.EqualValues(t, 100, r.Weight)
		assert.Contains(t, api.Unreached(r).Detail, "v3 then gave green all the traffic")
	})
}

func TestARolloutInWavesSaysWhereEachGroupsTrafficIs(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		startSecondWave(s)
		r := awaitPhase(s, rollout.Baking, 0)
		assert.Contains(t, api.Unreached(r).Detail, "green has 100% of the traffic in canary and 50% in the other groups, and blue the rest")
	})
}

func TestAPauseAndAWatchsEndDoNotHideAnUnprovenRelease(t *testing.T) {
	for verb, start := range map[control.Verb]func(*sim.Site){
		control.Pause: func(s *sim.Site) { startRollout(s, api.StartRollout{}) },
		control.Promote: func(s *sim.Site) {
			_, err := s.Switch("book", "green", api.Options{})
			require.NoError(s.T, err)
		},
	} {
		sim.Run(t, unprobed+"    guard: {}\n", one, func(t *testing.T, s *sim.Site) {
			s.Proxy("a").Freeze(true)
			start(s)
			_, err := steer(s, verb)
			require.NoError(t, err)
			time.Sleep(2 * time.Second)
			assert.Contains(t, api.Unreached(latestRollout(s)).Detail, "but is not proven", verb)
		})
	}
}

func TestTheIdleBackendIsNotFreeWhileItMayHaveUsers(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		problem := func() string { return s.Service("book").IdleProblem }
		s.Connect("first", "canary")
		assert.Empty(t, problem())

		startRollout(s, api.StartRollout{Waves: []string{"canary"}})
		assert.Contains(t, problem(), "green has 10% of the traffic in canary")

		awaitPhase(s, rollout.Baking, 0)
		s.Proxy("first").Freeze(true)
		_, err := steer(s, control.Abort)
		require.NoError(t, err)
		assert.Contains(t, problem(), "some proxies may still send requests to green")

		s.Proxy("first").Freeze(false)
		awaitPhase(s, rollout.RolledBack, 0)
		assert.Empty(t, problem())

		startRollout(s, api.StartRollout{Steps: []int{100}})
		assert.Contains(t, problem(), "users may still be on blue or return to it")
		awaitPhase(s, rollout.Done, 0)
		assert.Empty(t, problem())
	})
}
