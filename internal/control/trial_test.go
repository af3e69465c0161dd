package control_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

const edition2 = "edition: 2"

// bookWithInstances gives each side of the book some instances: 10.0.1.N for blue, and 10.0.2.N for green.
func bookWithInstances(count int) string {
	config := sim.Book
	for _, side := range []string{"10.0.1.", "10.0.2."} {
		var addresses []string
		for i := range count {
			addresses = append(addresses, fmt.Sprintf(`"%s%d:80"`, side, i+1))
		}
		config = strings.Replace(config, `"`+side+`1:80"`, strings.Join(addresses, ", "), 1)
	}
	return config
}

func failedAddresses(trial *release.Trial) (addresses []string) {
	for _, failure := range trial.Failures {
		addresses = append(addresses, failure.Address)
	}
	return addresses
}

func TestPromiseNoUserIsTheTest_ABadInstanceRefusesTheSwitch(t *testing.T) {
	for name, fault := range map[string]sim.Fault{
		"500": sim.Answers500, "dead": sim.Dead, "hangs": sim.Hangs, "breaks off": sim.BreaksOff, "flaky": sim.Flaky,
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, edition2+bookWithInstances(10), two, func(t *testing.T, s *sim.Site) {
				s.Network.Break("10.0.2.7:80", fault)
				start := time.Now()
				_, err := s.Switch("book", "green", sim.Wait)
				trial := s.Problem(api.NotReady, err).Trial
				assert.Less(t, time.Since(start), 6*time.Second)
				assert.Equal(t, []string{"10.0.2.7:80"}, failedAddresses(trial))
				assert.Equal(t, 9, trial.Passed)

				_, err = s.Switch("book", "green", api.Options{DryRun: true})
				s.Problem(api.NotReady, err)
				_, err = s.Rollouts.Start(t.Context(), sim.Admin, api.StartRollout{Backend: "green"})
				s.Problem(api.NotReady, err)
				assert.Equal(t, "v1", s.Head().Version(), "no version is used")

				s.Network.Break("10.0.2.7:80", sim.Healthy)
				s.MustSwitch("book", "green")
				stored := s.Release("v2").Trials
				require.Len(t, stored, 1)
				assert.Equal(t, "green of book passed its trial with 10 of 10 instances, through a, b", stored[0].String())
			})
		})
	}
}

func TestAHangingTrialHoldsUpNoOtherService_AndSeesWhatChangedMeanwhile(t *testing.T) {
	sim.Run(t, edition2+sim.Book+sim.Shop, two, func(t *testing.T, s *sim.Site) {
		s.Network.Break(sim.Green, sim.Hangs)
		var trying sync.WaitGroup
		var refusal error
		trying.Go(func() { _, refusal = s.Switch("book", "green", sim.Wait) })
		time.Sleep(time.Second)

		start := time.Now()
		s.MustSwitch("shop", "green")
		assert.Less(t, time.Since(start), time.Second)

		// The hanging instance is replaced by one that answers 500.
		s.Network.Break("10.0.2.2:80", sim.Answers500)
		s.MustApply(edition2 + strings.Replace(sim.Book, sim.Green, "10.0.2.2:80", 1) + sim.Shop)
		trying.Wait()
		assert.Equal(t, []string{"10.0.2.2:80"}, failedAddresses(s.Problem(api.NotReady, refusal).Trial))
	})
}

func TestASwitchThatNoProxyCanTryGoesOnAndSaysSo(t *testing.T) {
	sim.Run(t, edition2+sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.Proxy("a").CutPort(true)
		s.Proxy("b").CutPort(true)
		made, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		assert.Equal(t, release.NotTried, made.Trials[0].Outcome)
		assert.Contains(t, made.Warnings[0], "green of book was not tried first")
	})
}

func TestAProxyThatHasNotReconnectedYetStillTriesTheBackend(t *testing.T) {
	sim.Run(t, edition2+sim.Book, one, func(t *testing.T, s *sim.Site) {
		s.Proxy("a").Disconnect()
		s.Network.Break(sim.Green, sim.Answers500)
		_, err := s.Switch("book", "green", api.Options{})
		assert.Equal(t, []string{sim.Green}, failedAddresses(s.Problem(api.NotReady, err).Trial))

		s.Network.Break(sim.Green, sim.Healthy)
		made, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		assert.Equal(t, release.TrialPassed, made.Trials[0].Outcome)
		assert.Contains(t, made.Warnings[0], "the group default was asked through lost proxies")
	})
}

func TestALostProxyWithAnOldConfigDecidesNoTrial(t *testing.T) {
	for name, config := range map[string]string{
		"routes":    sim.Book + "    timeout: 3s\n",
		"endpoints": strings.Replace(sim.Book, sim.Green, "10.0.2.9:80", 1),
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, edition2+sim.Book, one, func(t *testing.T, s *sim.Site) {
				s.Proxy("a").Disconnect()
				_, err := s.Apply(edition2+config, api.Options{})
				require.NoError(t, err)

				s.Network.Break(sim.Green, sim.Answers500)
				assert.Equal(t, release.NotTried, s.Fleet.Trials.Run(t.Context(), "book", "green", false).Outcome)
			})
		})
	}
}

func TestATrialNamesAGroupWhoseProxiesAreAllGone(t *testing.T) {
	sim.Run(t, edition2+sim.Book, one, func(t *testing.T, s *sim.Site) {
		s.Connect("far", "eu").Kill()
		tried := s.Fleet.Trials.Run(t.Context(), "book", "green", false)
		assert.Equal(t, release.TrialPassed, tried.Outcome)
		require.Len(t, tried.Gaps, 1)
		assert.Contains(t, tried.Gaps[0], "no proxy of the group eu could be asked")
	})
}

func TestForceSkipsTheTrial_AndVerifiedStillNamesEachBadInstance(t *testing.T) {
	sim.Run(t, edition2+bookWithInstances(4), two, func(t *testing.T, s *sim.Site) {
		bad := []string{"10.0.2.1:80", "10.0.2.2:80", "10.0.2.4:80"}
		for _, address := range bad {
			s.Network.Break(address, sim.Answers500)
		}
		force := sim.Wait
		force.Force = true
		_, err := s.Switch("book", "green", force)
		failed := s.Problem(api.Failed, err).Release
		assert.Empty(t, failed.Trials)
		for _, address := range bad {
			assert.Contains(t, failed.Hint, address)
		}
		assert.NotContains(t, failed.Hint, "10.0.2.3:80")
		assert.Equal(t, "blue", s.Service("book").Live)
	})
}

func TestWithNoEditionOneBadInstanceFailsTheSwitchAfterwards(t *testing.T) {
	for name, fault := range map[string]sim.Fault{"500": sim.Answers500, "breaks off": sim.BreaksOff, "flaky": sim.Flaky} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, bookWithInstances(10), two, func(t *testing.T, s *sim.Site) {
				s.Network.Break("10.0.2.7:80", fault)
				_, err := s.Switch("book", "green", sim.Wait)
				assert.Contains(t, s.Problem(api.Failed, err).Detail, "10.0.2.7:80")
				assert.Equal(t, "blue", s.Service("book").Live)
			})
		})
	}
}

func TestARollbackByHandIsTriedInEveryEdition(t *testing.T) {
	sim.Run(t, bookWithInstances(4), two, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("book", "green")
		for _, address := range []string{"10.0.1.1:80", "10.0.1.2:80", "10.0.1.3:80"} {
			s.Network.Break(address, sim.Dead)
		}
		_, err := s.Rollback("book", sim.Wait)
		assert.Contains(t, s.Problem(api.NotReady, err).Detail, "under min_capacity")

		s.Network.Break("10.0.1.1:80", sim.Healthy)
		s.Network.Break("10.0.1.2:80", sim.Healthy)
		_, err = s.Rollback("book", sim.Wait)
		failed := s.Problem(api.Failed, err)
		assert.Contains(t, failed.Detail, "10.0.1.3:80")
		assert.Contains(t, failed.Detail, `"controlplane switch book green" returns to the backend that it left`)
		assert.Equal(t, "blue", s.Service("book").Live)

		_, err = s.Fleet.Drains.Await(t.Context(), "book", api.AwaitDrain{})
		assert.Contains(t, s.Problem(api.WaitRanOut, err).Detail, "green of book is the way back")
	})
}

func TestABrokenSideIsUndoneThoughNoAdminAnswers(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.Proxy("a").CutAdmin(true)
		s.Proxy("b").CutAdmin(true)
		s.Network.Break(sim.Green, sim.Answers500)
		_, err := s.Switch("book", "green", sim.Wait)
		s.Problem(api.Failed, err)
		assert.Equal(t, "blue", s.Service("book").Live)
	})
}

func TestAFailureFoundAfterTheDeadlineIsUndone(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.Network.Break(sim.Green, sim.Answers500)
		_, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		s.Crash()
		time.Sleep(time.Hour)
		s.Start()

		s.Eventually("the switch is undone", func() bool { return s.Service("book").Live == "blue" })
		assert.True(t, s.Release("v2").Late)
	})
}

func TestALateFailureIsNotUndoneOnceARepeatWasProven(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		// Only v2 waits for the admin of b.
		s.Proxy("b").CutAdmin(true)
		_, err := s.Switch("book", "green", sim.Wait)
		s.Problem(api.TimedOut, err)
		s.MustApply(strings.Replace(sim.Book, `admin: "http://{peer}:9901", `, "", 1))
		s.MustSwitch("book", "green")

		s.Crash()
		s.Network.Break(sim.Green, sim.Answers500)
		s.Start()
		s.Eventually("v2 has failed", func() bool { return s.Release("v2").Status == release.Failed })
		assert.Equal(t, release.Held, s.Release("v2").Recovery.State)
		assert.Equal(t, "green", s.Service("book").Live, "blue may have been stopped")
	})
}

func TestAnApplyThatSilencesAPortFails(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		_, err := s.Apply(sim.Book+"    retries: 1\n", api.Options{Deadline: spec.Duration(time.Minute)})
		require.NoError(t, err)
		s.Eventually("v2 is proven", func() bool { return s.Release("v2").Status.Succeeded() })

		s.Proxy("b").Freeze(true)
		_, err = s.Apply(sim.Book+"    retries: 2\n", api.Options{})
		require.NoError(t, err)
		s.Proxy("b").CutPort(true)
		s.Proxy("b").Freeze(false)
		s.Eventually("v3 has a verdict", func() bool { return s.Release("v3").Status != release.Pending })
		assert.Equal(t, release.Failed, s.Release("v3").Status)
		assert.EqualValues(t, 1, s.Head().Config.Services["book"].Retries)
	})
}
