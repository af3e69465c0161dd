package control_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// zone is a simulated DNS whose answers last for an hour, so only a release has a name looked up again.
type zone struct{ answers sync.Map }

// Besides an address, a name can be set to one of these.
const (
	serverFails = "fails"
	serverHangs = "hangs"
	noSuchName  = ""
)

const recreated = "10.0.9.9:80"

func (z *zone) set(backend, answer string) { z.answers.Store(backend+".test:80", answer) }

func (z *zone) newLookup(backend spec.Backend) discovery.Lookup {
	return func(ctx context.Context) ([]discovery.Instance, time.Duration, error) {
		answer, _ := z.answers.Load(backend.DNS)
		time.Sleep(10 * time.Millisecond)
		switch answer {
		case serverHangs:
			<-ctx.Done()
			return nil, time.Hour, ctx.Err()
		case serverFails:
			return nil, time.Hour, errors.New("SERVFAIL")
		case noSuchName:
			return nil, time.Hour, nil
		}
		return []discovery.Instance{{Address: answer.(string)}}, time.Hour, nil
	}
}

// runWithZone runs a test in which the sides of the book are found by name.
func runWithZone(t *testing.T, config string, test func(*testing.T, *sim.Site, *zone)) {
	t.Helper()
	byName := strings.NewReplacer(`static: ["10.0.1.1:80"]`, `dns: "blue.test:80"`, `static: ["10.0.2.1:80"]`, `dns: "green.test:80"`)
	synctest.Test(t, func(t *testing.T) {
		z := new(zone)
		z.set("blue", sim.Blue)
		z.set("green", sim.Green)
		s := sim.New(t)
		s.Options.Discovery.NewLookup = z.newLookup
		s.Start()
		s.Connect("a", "default")
		s.MustApply(byName.Replace(config))
		time.Sleep(time.Second)
		test(t, s, z)
		s.Stop()
		time.Sleep(time.Second) // A lookup that is under way ends.
	})
}

func served(s *sim.Site, backend string) (addresses []string) {
	for _, endpoint := range s.Head().Pools["book_"+backend].Endpoints {
		addresses = append(addresses, endpoint.Address)
	}
	return addresses
}

func TestABackendIsLookedUpBeforeItGetsTraffic(t *testing.T) {
	runWithZone(t, edition2+sim.Book, func(t *testing.T, s *sim.Site, z *zone) {
		z.set("green", recreated)
		s.MustSwitch("book", "green")
		assert.Equal(t, []string{recreated}, served(s, "green"))
		assert.Zero(t, s.Network.Probes(sim.Green), "probes of the old address")

		z.set("blue", "10.0.9.10:80")
		_, err := s.Rollback("book", sim.Wait)
		require.NoError(t, err)
		assert.Equal(t, []string{"10.0.9.10:80"}, served(s, "blue"))

		z.set("green", "10.0.9.11:80")
		startRollout(s, api.StartRollout{Steps: []int{10, 100}})
		assert.Equal(t, []string{"10.0.9.11:80"}, served(s, "green"))
	})
}

func TestABackendThatMovesDuringItsTrialIsTriedAgain(t *testing.T) {
	runWithZone(t, edition2+sim.Book, func(t *testing.T, s *sim.Site, z *zone) {
		s.Network.Break(sim.Green, sim.Hangs)
		time.AfterFunc(time.Second, func() { z.set("green", recreated) })
		s.MustSwitch("book", "green")
		assert.Equal(t, []string{recreated}, served(s, "green"))
	})
}

func TestAnAutomaticRollbackLooksUpItsWayBack(t *testing.T) {
	t.Run("a failed probe", func(t *testing.T) {
		runWithZone(t, sim.Book, func(t *testing.T, s *sim.Site, z *zone) {
			z.set("blue", recreated)
			s.Network.Break(sim.Green, sim.Answers500)
			_, err := s.Switch("book", "green", sim.Wait)
			require.Error(t, err)
			s.Eventually("blue is live", func() bool { return s.Head().State().Live("book") == "blue" })
			assert.Equal(t, []string{recreated}, served(s, "blue"))
		})
	})
	t.Run("a guard", func(t *testing.T) {
		runWithZone(t, unprobed, func(t *testing.T, s *sim.Site, z *zone) {
			startRollout(s, api.StartRollout{Steps: []int{100}, Guard: &spec.Guard{}})
			awaitPhase(s, rollout.Baking, 0)
			time.Sleep(5 * time.Second)
			z.set("blue", recreated)
			s.Proxy("a").Serve("book_green", 1000, 1000)
			require.Equal(t, rollout.RolledBack, awaitEnd(s).Phase)
			assert.Equal(t, []string{recreated}, served(s, "blue"))
		})
	})
}

func TestAFailedLookupRefusesASwitch_AndKeepsTheInstances(t *testing.T) {
	for answer, cause := range map[string]string{serverFails: "SERVFAIL", serverHangs: "did not answer in time", noSuchName: "lists 0 of its 1"} {
		t.Run(cause, func(t *testing.T) {
			runWithZone(t, sim.Book+sim.Shop, func(t *testing.T, s *sim.Site, z *zone) {
				z.set("green", answer)
				start := time.Now()
				var switching sync.WaitGroup
				var refusal error
				switching.Go(func() { _, refusal = s.Switch("book", "green", sim.Wait) })
				synctest.Wait()
				s.MustSwitch("shop", "green")
				assert.Less(t, time.Since(start), time.Second, "another service does not wait")

				switching.Wait()
				assert.Less(t, time.Since(start), 6*time.Second)
				assert.Contains(t, s.Problem(api.NotReady, refusal).Detail, cause)
				assert.Equal(t, []string{sim.Green}, served(s, "green"))

				forced, err := s.Switch("book", "green", api.Options{Force: true})
				require.NoError(t, err)
				assert.Contains(t, strings.Join(forced.Warnings, "\n"), "green of book may have other addresses by now")
			})
		})
	}
}

func TestARollbackGoesOnWithoutDNS(t *testing.T) {
	runWithZone(t, sim.Book, func(t *testing.T, s *sim.Site, z *zone) {
		s.MustSwitch("book", "green")
		z.set("blue", serverHangs)
		start := time.Now()
		made, err := s.Rollback("book", sim.Wait)
		require.NoError(t, err)
		assert.Less(t, time.Since(start), 2*time.Second)
		assert.Equal(t, []string{"blue of book may have other addresses by now (its DNS server did not answer in time)"}, made.Warnings)
	})
}

func TestASwitchWarnsOfAWatchThatHasFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := sim.New(t)
		s.Options.Discovery.Watch = func(_ context.Context, _ spec.Backend, report discovery.Report) {
			report([]discovery.Instance{{Address: sim.Green}}, nil)
			report(nil, errors.New("forbidden"))
		}
		s.Start()
		s.Connect("a", "default")
		s.MustApply(strings.Replace(sim.Book, `static: ["10.0.2.1:80"]`, "kubernetes: {service: green}", 1))
		synctest.Wait()
		assert.Equal(t, []string{"green of book may have other addresses by now (forbidden)"}, s.MustSwitch("book", "green").Warnings)
	})
}

// A proxy that lacks the new address sends the probe to the old one, where nothing may answer.
func TestATrialOfANewAddressOutlastsAProxyThatLags(t *testing.T) {
	for lag, probesOldAddress := range map[time.Duration]bool{300 * time.Millisecond: false, 2 * time.Second: true} {
		t.Run(lag.String(), func(t *testing.T) {
			runWithZone(t, edition2+sim.Book, func(t *testing.T, s *sim.Site, z *zone) {
				s.Network.Break(sim.Green, sim.Hangs)
				z.set("green", recreated)
				s.Proxy("a").Freeze(true)
				time.AfterFunc(lag, func() { s.Proxy("a").Freeze(false) })
				s.MustSwitch("book", "green")
				assert.Equal(t, probesOldAddress, s.Network.Probes(sim.Green) > 0)
			})
		})
	}
}
