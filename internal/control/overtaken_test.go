package control_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/release"
)

func TestAReleaseClaimsNothingForAServiceThatWasSetAgainBeforeItsProof(t *testing.T) {
	type call func(s *sim.Site, services string, options api.Options) (release.Release, error)
	toGreen := func(s *sim.Site, services string, options api.Options) (release.Release, error) {
		return s.Switch(services, "green", options)
	}
	closeSite := func(s *sim.Site, services string, options api.Options) (release.Release, error) {
		return maintenanceOn(s, services, "soon", options)
	}

	for name, test := range map[string]struct{ do, undo call }{
		"a switch":    {toGreen, (*sim.Site).Rollback},
		"maintenance": {closeSite, maintenanceOff},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, sim.Book+sim.Shop, one, func(t *testing.T, s *sim.Site) {
				s.Proxy("a").Freeze(true)
				outcome := make(chan error)
				go func() {
					_, err := test.do(s, "book,shop", sim.Wait)
					outcome <- err
				}()
				time.Sleep(time.Second)
				_, err := test.undo(s, "book", api.Options{})
				require.NoError(t, err)
				s.Proxy("a").Freeze(false)

				problem := s.Problem(api.Superseded, <-outcome)
				assert.Equal(t, []string{"book"}, problem.Release.Overtaken)
				assert.Contains(t, problem.Release.Warnings, "v3 set book again before this release was proven, so its proof does not cover book")

				repeat := sim.Wait
				repeat.SkipUnchanged = true
				made, err := test.do(s, "shop", repeat)
				require.NoError(t, err)
				assert.Equal(t, "v2", made.Version, "it still speaks for the other service")
				assert.NotContains(t, made.Maintenance, "book")
			})
		})
	}
}
