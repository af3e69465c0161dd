package control_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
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

func maintenanceOn(s *sim.Site, services, message string, options api.Options) (release.Release, error) {
	p := api.StartMaintenance{Message: message, EndMaintenance: api.EndMaintenance{Service: services, Options: options}}
	return s.Traffic.StartMaintenance(s.T.Context(), sim.Admin, p)
}

func mustMaintenanceOn(s *sim.Site, services, message string) release.Release {
	s.T.Helper()
	made, err := maintenanceOn(s, services, message, sim.Wait)
	require.NoError(s.T, err)
	return made
}

func maintenanceOff(s *sim.Site, services string, options api.Options) (release.Release, error) {
	return s.Traffic.EndMaintenance(s.T.Context(), sim.Admin, api.EndMaintenance{Service: services, Options: options})
}

func pageWith(message string) string { return spec.PageWithMessage(message).Digest() }

func TestMaintenanceIsProvenWithADeadBackendAndDoesNotEndOntoOne(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.Network.Break(sim.Blue, sim.Dead)
		probes := s.Network.Probes(sim.Blue)
		assert.Equal(t, release.Proven, mustMaintenanceOn(s, "book", "soon").Status)
		assert.Equal(t, probes, s.Network.Probes(sim.Blue))
		assert.Empty(t, s.Service("book").MaintenanceProblem)

		failed, err := maintenanceOff(s, "book", sim.Wait)
		require.Error(t, err)
		assert.Equal(t, release.Failed, failed.Status)
		s.Eventually("the page is back", func() bool { return s.Release("v3").Recovery.State == release.Restored })
		assert.Equal(t, pageWith("soon"), s.Proxy("a").MaintenancePage("book"))
	})
}

func TestPromiseATrialKeepsUsersOnThePageWhileTheBackendIsBroken(t *testing.T) {
	sim.Run(t, "edition: 2"+sim.Book, two, func(t *testing.T, s *sim.Site) {
		mustMaintenanceOn(s, "book", "")
		s.Network.Break(sim.Blue, sim.Answers500)
		_, err := maintenanceOff(s, "book", sim.Wait)
		assert.Contains(t, s.Problem(api.NotReady, err).Detail, "blue of book failed its trial")
		assert.Equal(t, "v2", s.Head().Version())

		assert.Contains(t, s.MustSwitch("book", "green").Warnings[0], "book is in maintenance, so its users stay on the page")
		ended, err := maintenanceOff(s, "book", sim.Wait)
		require.NoError(t, err)
		assert.Equal(t, release.Proven, ended.Status)
		assert.Nil(t, s.Service("book").Maintenance)
		assert.Empty(t, s.Head().Maintenance.Pages)
	})
}

func TestANackUndoesMaintenanceToThePageBefore(t *testing.T) {
	sim.Run(t, sim.Book+sim.Shop, two, func(t *testing.T, s *sim.Site) {
		mustMaintenanceOn(s, "book", "first")
		s.Proxy("b").RejectChanged(snapshot.RDS)
		rejected, err := maintenanceOn(s, "book,shop", "second", sim.Wait)
		require.Error(t, err)
		assert.Equal(t, release.Rejected, rejected.Status)

		s.Eventually("it is undone", func() bool { return s.Release("v3").Recovery.State == release.Restored })
		assert.Equal(t, pageWith("first"), s.Proxy("a").MaintenancePage("book"))
		assert.Empty(t, s.Proxy("a").MaintenancePage("shop"))
		assert.Equal(t, "(maintenance on for book; off for shop)", s.Release("v4").DescribeMaintenance())
	})
}

func TestTheStatusSaysThatAProxyLacksAChangeOfMaintenance(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		s.Proxy("b").Freeze(true)
		_, err := maintenanceOn(s, "book", "", sim.Wait)
		require.Error(t, err)
		assert.Contains(t, s.Service("book").MaintenanceProblem, "have not accepted v2, so their users may still reach a backend")

		s.Proxy("b").Freeze(false)
		s.Eventually("b has the page", func() bool { return s.Service("book").MaintenanceProblem == "" })
		s.Proxy("b").Freeze(true)
		_, err = maintenanceOff(s, "book", api.Options{})
		require.NoError(t, err)
		assert.Contains(t, s.Service("book").MaintenanceProblem, "may still get the maintenance page")
	})
}

func TestMaintenanceOutlastsOtherReleasesAndIsStoredOnce(t *testing.T) {
	sim.Run(t, sim.Book+sim.Shop, two, func(t *testing.T, s *sim.Site) {
		var writes atomic.Int32
		s.Store.OnWrite(func(keys []string) error {
			if slices.Contains(keys, "maintenance") {
				writes.Add(1)
			}
			return nil
		})
		mustMaintenanceOn(s, "book,shop", "soon")
		s.MustSwitch("book", "green")
		_, err := s.Rollback("book", sim.Wait)
		require.NoError(t, err)
		s.MustApply(sim.Book + sim.Shop + "    retries: 1\n")
		assert.False(t, mustMaintenanceOn(s, "book", "soon").Changed)
		assert.EqualValues(t, 1, writes.Load())
		assert.Len(t, s.Head().Maintenance.Pages, 1)

		s.Crash()
		s.Start()
		assert.Equal(t, "v2", s.Service("shop").Maintenance.Version)
		assert.Equal(t, map[string]float64{"book": 1, "shop": 1}, gaugesOf(s, "service_maintenance"))
		skip := sim.Wait
		skip.SkipUnchanged = true
		repeated, err := maintenanceOn(s, "book,shop", "soon", skip)
		require.NoError(t, err)
		assert.Equal(t, "v2", repeated.Version)

		removal := s.MustApply(sim.Book)
		_, err = s.Traffic.Rollback(t.Context(), sim.Admin, api.Rollback{Of: removal.Version, Options: sim.Wait})
		require.NoError(t, err)
		assert.NotNil(t, s.Service("shop").Maintenance, "the undo of a removal must not open the service")
		s.MustApply(sim.Book)
		s.MustApply(sim.Book + sim.Shop)
		assert.Nil(t, s.Service("shop").Maintenance, "this is a new service")

		undone, err := s.Traffic.Rollback(t.Context(), sim.Admin, api.Rollback{Of: "v2", Options: sim.Wait})
		require.NoError(t, err)
		assert.Contains(t, undone.Warnings[0], "leaves the maintenance of shop as it is")
		assert.Nil(t, s.Service("book").Maintenance)
	})
}

func TestARolloutDoesNotBakeBehindThePage(t *testing.T) {
	sim.Run(t, sim.Book, two, func(t *testing.T, s *sim.Site) {
		mustMaintenanceOn(s, "book", "")
		_, err := s.Rollouts.Start(t.Context(), sim.Admin, api.StartRollout{Backend: "green", Steps: []int{10, 100}, Bake: new(spec.Duration(time.Second))})
		require.NoError(t, err)
		time.Sleep(10 * time.Second)
		open := s.Service("book").Rollout
		require.NotNil(t, open)
		assert.Equal(t, rollout.Inconclusive, open.Phase)
		assert.Contains(t, open.Reason, "book is in maintenance")

		_, err = maintenanceOff(s, "book", sim.Wait)
		require.NoError(t, err)
		s.Eventually("the rollout is done", func() bool { return s.Service("book").Rollout == nil })
		assert.Equal(t, "green", s.Service("book").Live)
	})
}

func TestMaintenanceIsNotVerifiedByAnotherServicesProbe(t *testing.T) {
	sim.Run(t, sim.Book+strings.Replace(sim.Shop, "    verify: {path: /shop}\n", "", 1), two, func(t *testing.T, s *sim.Site) {
		_, err := maintenanceOn(s, "shop", "", api.Options{Waiting: api.Waiting{Wait: release.Verified}})
		s.Problem(api.StageNotEnabled, err)

		made := mustMaintenanceOn(s, "shop", "")
		assert.Equal(t, release.Converged, made.Status)
		assert.Contains(t, made.Warnings[0], "no request shows what the users of shop get")
	})
}

func TestBadMaintenanceChangesNothing(t *testing.T) {
	config := sim.Book + "    routes:\n"
	for i := range 70 {
		config += fmt.Sprintf("      - {match: {prefix: /%d}, retries: 1}\n", i)
	}
	config += "  apex: {hosts: [apex.test], redirect: {host: book.test}}\n"
	sim.Run(t, config, two, func(t *testing.T, s *sim.Site) {
		of := func(services string) api.EndMaintenance { return api.EndMaintenance{Service: services} }
		for want, p := range map[string]api.StartMaintenance{
			"not both":            {Page: "a", Message: "b"},
			"64 KiB for page":     {Page: strings.Repeat("a", api.MaxPage+1)},
			"1000 bytes":          {Message: strings.Repeat("a", api.MaxMessage+1)},
			"use a smaller page":  {Page: strings.Repeat("a", api.MaxPage)},
			"page must be text":   {Page: "\xff"},
			"one line":            {Message: "a\r\nb: c"},
			"whole seconds":       {RetryAfter: spec.Duration(1500 * time.Millisecond)},
			"apex has no backend": {EndMaintenance: of("book,apex")},
			"there is no service": {EndMaintenance: of("book,bok")},
			"names book twice":    {EndMaintenance: of("book,book")},
		} {
			_, err := s.Traffic.StartMaintenance(t.Context(), sim.Admin, p)
			assert.ErrorContains(t, err, want)
		}
		_, err := s.Traffic.StartMaintenance(t.Context(), api.Grant{Name: "ci", Role: api.Releaser, Services: []string{"apex"}}, api.StartMaintenance{})
		s.Problem(api.Forbidden, err)
		assert.Equal(t, "v1", s.Head().Version())
	})
}

func TestAFreezeCanLetOnlyRollbacksAndAbortsPass(t *testing.T) {
	sim.Run(t, sim.Book+sim.Shop, two, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("book", "green")
		start := api.StartRollout{Backend: "green", Target: api.Target{Service: "shop"}, Steps: []int{10, 100}}
		started, err := s.Rollouts.Start(t.Context(), sim.Admin, start)
		require.NoError(t, err)
		_, err = s.Freezer.Freeze(sim.Admin, api.Reason{AllowRollback: true})
		require.NoError(t, err)

		_, err = s.Switch("book", "blue", sim.Wait)
		s.Problem(api.Frozen, err)
		_, err = maintenanceOn(s, "book", "", sim.Wait)
		s.Problem(api.Frozen, err)
		_, err = s.Rollouts.Steer(t.Context(), sim.Admin, started.ID, control.Promote, api.SteerRollout{})
		s.Problem(api.Frozen, err)

		assert.True(t, s.Service("book").CanRollBack)
		_, err = s.Rollback("book", sim.Wait)
		require.NoError(t, err)
		_, err = s.Rollouts.Steer(t.Context(), sim.Admin, started.ID, control.Abort, api.SteerRollout{})
		require.NoError(t, err)
		assert.Equal(t, spec.Weights{"blue": 100, "green": 0}, s.Service("shop").Weights)
	})
}
