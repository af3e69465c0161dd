package control_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/control"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/store"
)

func TestAStoreThatLacksItsHeadOrItsConfigIsRefused(t *testing.T) {
	for _, key := range []string{"head", "config"} {
		sim.Run(t, sim.Book, []string{"a"}, func(t *testing.T, s *sim.Site) {
			s.Stop()
			require.NoError(t, s.Options.Store.Put(store.Batch{key: nil}))

			_, err := control.Open(s.Options)
			assert.ErrorContains(t, err, "is damaged", "it has lost its %s", key)
		})
	}
}
