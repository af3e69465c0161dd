package control_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/snapshot"
)

var registered = strings.Replace(sim.Book, `green: {static: ["10.0.2.1:80"]}`, "green: {registry: web}", 1)

func register(s *sim.Site, address, wait string) error {
	params := api.Register{Address: address, TTL: seconds(3600), AwaitAck: api.AwaitAck{Wait: wait}}
	_, err := s.Registry.Register(s.T.Context(), sim.Admin, "web", address, params)
	return err
}

func greenEndpoints(s *sim.Site) string {
	endpoints, _ := s.Proxy("a").Holds()[snapshot.EDS].Find("book_green")
	return endpoints.Stamp
}

func TestARegistrationIsAckedByEveryProxy_AndSurvivesACrash(t *testing.T) {
	sim.Run(t, registered, two, func(t *testing.T, s *sim.Site) {
		require.NoError(t, register(s, sim.Green, "acked"))
		assert.Equal(t, sim.Green, greenEndpoints(s))
		assert.Equal(t, "v1", s.Release("latest").Version, "endpoints make no release")
		s.Crash()
		s.Start()
		_, err := s.Registry.AwaitInstance(t.Context(), "10.0.2.1", api.AwaitInstance{Until: api.Serving})
		require.NoError(t, err)

		s.Proxy("b").Freeze(true)
		_, err = s.Registry.Deregister(t.Context(), sim.Admin, "web", sim.Green, api.AwaitAck{Wait: "acked"})
		assert.Contains(t, s.Problem(api.WaitRanOut, err).Detail, "the proxy b has not ACKed")
		s.Proxy("b").Freeze(false)
		_, err = s.Registry.AwaitInstance(t.Context(), sim.Green, api.AwaitInstance{Until: api.Retired})
		require.NoError(t, err)
		assert.Empty(t, greenEndpoints(s))
	})
}

func TestABadRegistrationIsRefused(t *testing.T) {
	sim.Run(t, registered, one, func(t *testing.T, s *sim.Site) {
		s.Problem(api.BadRequest, register(s, "app.internal:80", ""))
		_, err := s.Registry.Register(t.Context(), sim.Admin, "unused", "x", api.Register{Address: sim.Green, AwaitAck: api.AwaitAck{Wait: "acked"}})
		s.Problem(api.Conflict, err)
		limited := api.Grant{Name: "ci", Role: api.Registrar, Services: []string{"shop"}}
		_, err = s.Registry.Register(t.Context(), limited, "web", "x", api.Register{Address: sim.Green})
		s.Problem(api.Forbidden, err)
	})
}

func TestAmongReplicasEndpointsAreStoredBeforeTheyAreServed(t *testing.T) {
	sim.Run(t, registered, one, func(t *testing.T, s *sim.Site) {
		s.Stop()
		s.Options.Replicated = true
		s.Start()
		s.Store.OnWrite(func([]string) error { return errDisk })
		s.Problem(api.OutcomeUnknown, register(s, sim.Green, ""))
		_, err := s.Registry.AwaitInstance(t.Context(), sim.Green, api.AwaitInstance{Until: api.Serving})
		s.Problem(api.WaitRanOut, err)
		assert.Empty(t, greenEndpoints(s))

		s.Store.OnWrite(nil)
		s.Eventually("it is served", func() bool { return greenEndpoints(s) == sim.Green })
	})
}

func TestEndpointsThatCannotBeCommittedAreServedAndLogged_AndCommittedLater(t *testing.T) {
	sim.Run(t, registered+"    retries: 1\n", one, func(t *testing.T, s *sim.Site) {
		s.MustApply(registered) // The next change of the endpoints is the first in its generation.
		s.Store.OnWrite(func(keys []string) error {
			if slices.Contains(keys, "head") {
				return errDisk
			}
			return nil
		})
		require.NoError(t, register(s, sim.Green, "acked"))
		assert.Contains(t, s.Logged(), errDisk.Error())

		s.Store.OnWrite(nil)
		time.Sleep(5 * time.Second)
		stored, err := s.History.Head()
		require.NoError(t, err)
		assert.True(t, stored.SameEndpointGenerations(s.Head()))
	})
}
