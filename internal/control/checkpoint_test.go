package control_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/spec"
)

// registryFleet is a config whose services each have two backends, with the names r0, r1 and so on in the registry.
func registryFleet(services int) string {
	var config strings.Builder
	config.WriteString("listeners: [{name: main, address: \":8080\"}]\nservices:\n")
	for n := range services {
		const line = "  s%d: {prefix: /s%[1]d, initial: blue, backends: {blue: {registry: r%d}, green: {registry: r%d}}}\n"
		fmt.Fprintf(&config, line, n, 2*n, 2*n+1)
	}
	return config.String()
}

// registerNumber registers instance n under one of some names. Its id and its run do not compress.
func registerNumber(s *sim.Site, n, names int, ready bool) error {
	noise := sha256.Sum256(fmt.Append(nil, n))
	params := api.Register{
		Address: fmt.Sprintf("10.1.%d.%d:8080", n/256, n%256),
		Run:     fmt.Sprintf("%x", noise[:16]),
		TTL:     new(spec.Duration(api.MaxTTL)),
		Ready:   &ready,
	}
	_, err := s.Registry.Register(s.T.Context(), sim.Admin, fmt.Sprint("r", n%names), instanceID(n), params)
	return err
}

func instanceID(n int) string {
	return fmt.Sprintf("web-%.5x", sha256.Sum256(fmt.Append(nil, "id", n)))
}

func restartAsReplica(s *sim.Site) {
	s.Stop()
	s.Options.Replicated = true
	s.Start()
}

func TestOneInstancesChangeAmongTenThousandWritesAtMostTenKB(t *testing.T) {
	t.Parallel()
	const instances, backends = 10_000, 100
	sim.Run(t, registryFleet(backends/2), one, func(t *testing.T, s *sim.Site) {
		for n := range instances {
			require.NoError(t, registerNumber(s, n, backends, true))
		}
		restartAsReplica(s)
		_, err := s.Switch("s0", "green", api.Options{}) // The next change is the first in its generation, so it commits the head too.
		require.NoError(t, err)
		time.Sleep(2 * time.Second)

		cost := func(change func() error) int {
			before := s.Store.BytesWritten()
			require.NoError(t, change())
			time.Sleep(1100 * time.Millisecond)
			return s.Store.BytesWritten() - before
		}
		revision := s.Head().Revision
		costs := map[string]int{
			"join":    cost(func() error { return registerNumber(s, instances, backends, true) }),
			"unready": cost(func() error { return registerNumber(s, 1, backends, false) }),
			"leave": cost(func() error {
				_, err := s.Registry.Deregister(t.Context(), sim.Admin, "r2", instanceID(2), api.AwaitAck{})
				return err
			}),
		}
		t.Log(costs)
		assert.Equal(t, revision+1, s.Head().Revision)
		for change, bytes := range costs {
			assert.Positive(t, bytes, change)
			assert.LessOrEqual(t, bytes, 10_000, change)
		}

		assert.Zero(t, cost(func() error { return registerNumber(s, 3, backends, true) }), "the first heartbeat to this leader")
		assert.Zero(t, cost(func() error { return registerNumber(s, 3, backends, true) }), "a later heartbeat")
	})
}

func TestPromiseACheckpointOfManyBackendsIsStoredWholeOrNotAtAll(t *testing.T) {
	const backends = 150 // More than a batch has keys.
	sim.Run(t, registryFleet(backends/2), one, func(t *testing.T, s *sim.Site) {
		time.Sleep(2 * time.Second)
		writesLeft := 1
		s.Store.OnWrite(func(keys []string) error {
			if !strings.HasPrefix(keys[0], "local/endpoints") {
				return nil
			}
			if writesLeft--; writesLeft < 0 {
				return errDisk
			}
			return nil
		})
		time.Sleep(500 * time.Millisecond) // Between two checkpoints.
		for n := range 4 * backends {
			require.NoError(t, registerNumber(s, n, backends, true))
		}
		time.Sleep(time.Second)
		synctest.Wait()
		before := s.Head()

		s.Crash()
		s.Start()
		require.Len(t, s.Head().Pools, backends)
		for cluster, pool := range s.Head().Pools {
			require.Len(t, pool.Endpoints, 4, cluster)
			require.Equal(t, before.Pools[cluster].Endpoints, pool.Endpoints, cluster)
		}
	})
}
