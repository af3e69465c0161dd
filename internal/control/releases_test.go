package control_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

var (
	one     = []string{"a"}
	two     = []string{"a", "b"}
	errDisk = errors.New("the disk is full")
)

// waiting returns options that wait for the last stage, after an edit.
func waiting(edit func(*api.Options)) api.Options {
	options := sim.Wait
	edit(&options)
	return options
}

var hold = waiting(func(o *api.Options) { o.OnFailure = release.Hold })

func TestASwitchIsProvenOnEveryProxy(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		made := s.MustSwitch("book", "green")
		assert.Equal(t, release.Proven, made.Status)
		assert.Equal(t, release.Counts{Targets: 2, Sent: 2, Acked: 2, Active: 2, Verified: 2}, made.Counts)
		assert.Equal(t, []string{"service book: move the traffic from blue to green"}, made.Changes)
		assert.Equal(t, []string{"book", "green"}, []string{made.Service, made.Backend})
		assert.Equal(t, "blue", s.Service("book").RollbackTo)

		back, err := s.Rollback("book", sim.Wait)
		require.NoError(t, err)
		assert.Equal(t, "v2", *back.RollbackOf)
		again, err := s.Rollback("book", sim.Wait)
		require.NoError(t, err)
		assert.False(t, again.Changed, "a second rollback never flips back")
	})
}

func TestARefusalUsesNoVersion(t *testing.T) {
	config := sim.Book + sim.Shop + "  empty: {prefix: /e, initial: blue, backends: {blue: {static: '10.9.9.9:80'}, green: {registry: none}}}\n"
	sim.Run(t, config, one, func(t *testing.T, s *sim.Site) {
		book := api.Target{Service: "book"}
		for code, params := range map[api.Code]api.Switch{
			api.MissingService:  {Backend: "green"},
			api.UnknownService:  {Backend: "green", Target: api.Target{Service: "cart"}},
			api.MissingBackend:  {Backend: "shop"},
			api.UnknownBackend:  {Backend: "red", Target: book},
			api.Stale:           {Backend: "green", Target: api.Target{Service: "book", IfLive: "green"}},
			api.BadRequest:      {Backend: "green", Target: book, Options: api.Options{IfGeneration: "newest"}},
			api.NotReady:        {Backend: "green", Target: api.Target{Service: "empty"}},
			api.StageNotEnabled: {Backend: "blue", Target: api.Target{Service: "empty"}, Options: api.Options{Waiting: api.Waiting{Wait: release.Verified}}},
		} {
			_, err := s.Traffic.Switch(t.Context(), sim.Admin, params)
			s.Problem(code, err)
		}
		_, err := s.Switch("book", "green", api.Options{IfGeneration: "v7"})
		s.Problem(api.Stale, err)
		_, err = s.Rollback("book", api.Options{})
		s.Problem(api.CannotRollBack, err)

		limited := api.Grant{Name: "ci", Role: api.Releaser, Services: []string{"shop"}}
		_, err = s.Traffic.Switch(t.Context(), limited, api.Switch{Backend: "green", Target: book})
		s.Problem(api.Forbidden, err)

		preview, err := s.Switch("book", "green", api.Options{DryRun: true})
		require.NoError(t, err)
		assert.Equal(t, release.DryRun, preview.Status)
		assert.Equal(t, "v1", s.Release("latest").Version)

		forced, err := s.Switch("empty", "green", api.Options{Force: true})
		require.NoError(t, err)
		assert.Contains(t, forced.Warnings[0], "has no ready instance")
	})
}

func TestAFreezeRefusesReleasesAcrossARestart(t *testing.T) {
	sim.Run(t, sim.Book, one, func(t *testing.T, s *sim.Site) {
		_, err := s.Freezer.Freeze(sim.Admin, api.Reason{Reason: "the sale"})
		require.NoError(t, err)
		s.Crash()
		s.Start()

		_, err = s.Switch("book", "green", api.Options{Force: true})
		assert.Contains(t, s.Problem(api.Frozen, err).Detail, "the sale")
		assert.False(t, s.MustApply(sim.Book).Changed, "an unchanged apply passes")

		_, err = s.Freezer.Unfreeze(sim.Admin)
		require.NoError(t, err)
		assert.Equal(t, "v2", s.MustSwitch("book", "green").Version)
	})
}

func TestAnIdempotencyKeyMakesOneRelease(t *testing.T) {
	sim.Run(t, sim.Book, one, func(t *testing.T, s *sim.Site) {
		keyed := waiting(func(o *api.Options) { o.IdempotencyKey = "build-7" })
		first, err := s.Switch("book", "green", keyed)
		require.NoError(t, err)
		s.MustSwitch("book", "blue")

		repeat, err := s.Switch("book", "green", keyed)
		require.NoError(t, err)
		assert.Equal(t, first.ID, repeat.ID)
		assert.Equal(t, "blue", s.Service("book").Live)
		_, err = s.Switch("book", "blue", keyed)
		s.Problem(api.KeyReused, err)
	})
}

func TestSkipUnchangedAnswersWithTheReleaseThatMadeItSo_UnlessThatFailed(t *testing.T) {
	sim.Run(t, sim.Book, one, func(t *testing.T, s *sim.Site) {
		skip := waiting(func(o *api.Options) { o.SkipUnchanged = true })
		s.Network.Break(sim.Green, sim.Answers500)
		_, err := s.Switch("book", "green", hold)
		s.Problem(api.Failed, err)

		s.Network.Break(sim.Green, sim.Healthy)
		retried, err := s.Switch("book", "green", skip)
		require.NoError(t, err)
		assert.Equal(t, "v3", retried.Version)

		s.MustSwitch("book", "blue")
		same, err := s.Switch("book", "blue", skip)
		require.NoError(t, err)
		assert.Equal(t, "v4", same.Version)
		assert.False(t, same.Changed)
	})
}

func TestPromiseWhatIsServedWasStoredFirst_AFailedCommitPublishesNothing(t *testing.T) {
	sim.Run(t, sim.Book, one, func(t *testing.T, s *sim.Site) {
		before, _ := s.Source.Cache().Set()
		s.Store.OnWrite(func([]string) error { return errDisk })
		_, err := s.Switch("book", "green", sim.Wait)
		require.ErrorContains(t, err, errDisk.Error())
		after, _ := s.Source.Cache().Set()
		assert.Same(t, before, after)

		s.Store.OnWrite(nil)
		assert.Equal(t, "v2", s.MustSwitch("book", "green").Version)
	})
}

func TestPromiseNoClaimWithoutEvidence_ASilentProxy(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.Proxy("b").Freeze(true)
		made, err := s.Switch("book", "green", sim.Wait)
		assert.Contains(t, s.Problem(api.TimedOut, err).Detail, "The proxy b was sent the release and has not replied")
		assert.Equal(t, release.Acked, *made.FirstMissing)

		s.Proxy("b").Freeze(false)
		s.Eventually("late evidence completes it", func() bool { return s.Release("v2").Status == release.Proven })
		assert.True(t, s.Release("v2").Late)
	})
}

func TestARestartResumesAnOpenRelease(t *testing.T) {
	sim.Run(t, sim.Book, one, func(t *testing.T, s *sim.Site) {
		s.Proxy("a").Freeze(true)
		s.Network.Break(sim.Green, sim.Answers500)
		_, err := s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		s.Crash()

		s.Proxy("a").Freeze(false)
		s.Start()
		s.Eventually("it is rolled back", func() bool { return s.Release("latest").Status == release.Proven })
		assert.Equal(t, release.Restored, s.Release("v2").Recovery.State)
		assert.Equal(t, "blue", s.Service("book").Live)
	})
}

func TestAnApplyIsUndoneByItsVersion_UnlessItsChangeHasChangedAgain(t *testing.T) {
	sim.Run(t, sim.Book, one, func(t *testing.T, s *sim.Site) {
		undo := func(version string) error {
			_, err := s.Traffic.Rollback(t.Context(), sim.Admin, api.Rollback{Of: version, Options: sim.Wait})
			return err
		}
		assert.Contains(t, s.Problem(api.CannotRollBack, undo("v1")).Detail, "the first config")
		s.MustApply(sim.Book + "    retries: 1\n")
		s.MustApply(sim.Book + "    retries: 2\n")
		assert.Contains(t, s.Problem(api.CannotRollBack, undo("v2")).Detail, "has changed again: service book")

		require.NoError(t, undo("v3"))
		config, err := s.Configs.Get()
		require.NoError(t, err)
		assert.EqualValues(t, 1, config.Services["book"].Retries)
		assert.Contains(t, s.Problem(api.CannotRollBack, undo("v4")).Detail, "is a rollback")

		s.MustSwitch("book", "green")
		s.MustSwitch("book", "blue")
		assert.Contains(t, s.Problem(api.CannotRollBack, undo("v5")).Detail, "has moved since")
		require.NoError(t, undo("v6"))
		assert.Equal(t, "green", s.Service("book").Live)
	})
}

func TestARemovalNeedsPrune_AndItsClustersStayUntilEveryProxyHasLeftThem(t *testing.T) {
	sim.Run(t, sim.Book+sim.Shop, two, func(t *testing.T, s *sim.Site) {
		file := api.File{Data: []byte(sim.Book)}
		diff, err := s.Configs.Diff(file)
		require.NoError(t, err)
		assert.True(t, diff.NeedsPrune)
		_, err = s.Configs.Apply(t.Context(), sim.Admin, api.Apply{File: file})
		s.Problem(api.NeedsPrune, err)
		_, err = s.Apply("services: 7", sim.Wait)
		assert.NotEmpty(t, s.Problem(api.InvalidConfig, err).Problems)

		clusters := func() int { return len(s.Proxy("a").Holds()[snapshot.CDS].Items) }
		s.Proxy("b").Freeze(true)
		_, err = s.Apply(sim.Book, api.Options{})
		require.NoError(t, err)
		time.Sleep(time.Minute)
		assert.Equal(t, 4, clusters())
		s.Proxy("b").Freeze(false)
		s.Eventually("the retired clusters have gone", func() bool { return clusters() == 2 })
	})
}

func TestTheStartFileCountsUntilTheAPIHasTakenOver(t *testing.T) {
	s := sim.New(t)
	s.Start()
	retries := func(config string) uint32 {
		require.NoError(t, s.Configs.ApplyAtStart(api.File{Data: []byte(config)}, false))
		inForce, err := s.Configs.Get()
		require.NoError(t, err)
		return inForce.Services["book"].Retries
	}
	assert.EqualValues(t, 0, retries(sim.Book))
	assert.EqualValues(t, 1, retries(sim.Book+"    retries: 1\n"))

	_, err := s.Apply(sim.Book+"    retries: 1\n", api.Options{})
	require.NoError(t, err)
	assert.EqualValues(t, 1, retries(sim.Book+"    retries: 2\n"))
	assert.Contains(t, s.Logged(), "the config in force stands")
}

func TestTheHistoryKeepsItsRetention_AndWhatTheStateCameFrom(t *testing.T) {
	sim.Run(t, sim.Book+sim.Shop, one, func(t *testing.T, s *sim.Site) {
		s.Stop()
		s.Options.Retention = 2
		s.Start()
		s.MustSwitch("shop", "green")
		for i := range 5 {
			s.MustSwitch("book", []string{"green", "blue"}[i%2])
		}
		s.Eventually("the rest is pruned", func() bool {
			page, err := s.Releases.List(api.ListReleases{})
			require.NoError(t, err)
			var versions []string
			for _, r := range page.Releases {
				versions = append(versions, r.Version)
			}
			return strings.Join(versions, " ") == "v7 v6 v2 v1"
		})
	})
}

func TestEventsComeOnceTheyAreStored(t *testing.T) {
	sim.Run(t, sim.Book, one, func(t *testing.T, s *sim.Site) {
		events, err := s.Events.Subscribe(t.Context())
		require.NoError(t, err)
		_, err = s.Switch("book", "green", api.Options{})
		require.NoError(t, err)
		for event := range events {
			if r, ok := event.Data.(release.Release); ok && r.Status == release.Proven {
				break
			}
		}
		s.Crash()
		s.Proxy("a").Freeze(true)
		s.Start()
		assert.Equal(t, release.Proven, s.Release("v2").Status)
	})
}

func TestMetricsCountTheOutcomes(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("book", "green")
		time.Sleep(time.Second)
		families, err := s.Metrics.Gather()
		require.NoError(t, err)
		values := map[string]float64{}
		for _, family := range families {
			for _, metric := range family.GetMetric() {
				name := family.GetName()
				for _, label := range metric.GetLabel() {
					name += " " + label.GetValue()
				}
				values[name] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
			}
		}
		assert.EqualValues(t, 1, values["controlplane_releases_total switch verified"], fmt.Sprint(values))
		assert.EqualValues(t, 2, values["controlplane_generation"])
		assert.EqualValues(t, 2, values["controlplane_proxies in_sync"])
	})
}

func seconds(n int) *spec.Duration { return new(spec.Duration(time.Duration(n) * time.Second)) }

func TestAReorderOfListenersIsAReleaseThatCanBeUndone(t *testing.T) {
	const first, second = `{name: main, address: ":8080"}`, `{name: other, address: ":8081"}`
	config := func(listeners ...string) string {
		return strings.Replace(unprobed, first, strings.Join(listeners, ", "), 1)
	}
	sim.Run(t, config(first, second), one, func(t *testing.T, s *sim.Site) {
		made := s.MustApply(config(second, first))
		assert.True(t, made.Changed)
		assert.Empty(t, made.Warnings)

		_, err := s.Traffic.Rollback(t.Context(), sim.Admin, api.Rollback{Of: made.Version, Options: sim.Wait})
		require.NoError(t, err)
		assert.Equal(t, "main", s.Head().Config.Listeners[0].Name)
	})
}
