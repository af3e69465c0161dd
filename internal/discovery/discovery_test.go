package discovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/controlplane/internal/spec"
)

func answers() *rapid.Generator[[]Instance] {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Instance {
		addresses := []string{"10.0.0.1:80", "[::ffff:10.0.0.1]:80", "10.0.0.2:80", "10.0.0.3:80", "[::1]:80", "host:80"}
		return Instance{Address: rapid.SampledFrom(addresses).Draw(t, "address")}
	}), 0, 5)
}

func TestPromiseStaleBeatsEmpty_OnlyTimeEmptiesAListing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l listing
		for range 20 {
			before, err := l.instances, rapid.SampledFrom([]error{nil, nil, errors.New("down")}).Draw(t, "error")
			l.update(answers().Draw(t, "answer"), err)
			require.True(t, len(l.instances) > 0 || len(before) == 0)
			require.Equal(t, l.cause == "", l.staleSince.IsZero())
			if l.cause != "" {
				require.Equal(t, before, l.instances)
			}
			for n, i := range l.instances { // Envoy or gRPC would reject any other.
				address, _ := ParseAddress(i.Address)
				require.True(t, address == i.Address && i.Weight > 0 && (n == 0 || l.instances[n-1].Address < address))
			}
			if err != nil {
				require.False(t, l.acceptSuspect(time.Now(), 0), "a failure is never taken for a scale to zero")
			}
		}
	})
}

func TestAVerdictChangesOnlyAfterItsThreshold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		health := &spec.Health{Failures: rapid.Uint32Range(1, 4).Draw(t, "failures"), Successes: rapid.Uint32Range(1, 4).Draw(t, "successes")}
		results, state, up := rapid.SliceOf(rapid.Bool()).Draw(t, "results"), healthState{}, false
		for n, passed := range results {
			state.record(map[bool]error{false: errors.New("down")}[passed], health)
			needed := int(map[bool]uint32{true: health.Successes, false: health.Failures}[passed])
			if first := slices.Index(results, true) == n; first || n+1 >= needed && !slices.Contains(results[n+1-needed:n+1], !passed) {
				up = passed
			}
			require.Equal(t, up, state.up)
		}
	})
}

func open(t *testing.T, from Checkpoint) *Catalog {
	hang := func(ctx context.Context, _ spec.Backend, _ Report) { <-ctx.Done() }
	c := Open(Options{EmptyGracePeriod: DefaultEmptyGracePeriod, Log: slog.New(slog.DiscardHandler), Watch: hang}, from)
	t.Cleanup(c.Close)
	c.Configure(&spec.Config{Services: map[string]spec.Service{"s": {Backends: map[string]spec.Backend{
		"a": {Cluster: "registered", Registry: "web"}, "b": {Cluster: "hanging", DNS: "app.test:80"},
	}}}})
	return c
}

func registration(n int) Registration {
	instance := Instance{ID: fmt.Sprint(n), Address: fmt.Sprintf("10.0.%d.%d:80", n/256, n%256)}
	return Registration{Instance: instance, TTL: spec.Duration(10 * time.Second)}
}

func served(c *Catalog) int {
	pools, _ := c.Endpoints()
	return len(pools["registered"].Endpoints)
}

func TestAfterARestartInstancesGetOneTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := open(t, Checkpoint{})
		for n := range 3 {
			register(t, first, registration(n))
		}
		saved, _ := first.Checkpoint(0)
		time.Sleep(time.Hour)

		second := open(t, *saved)
		time.Sleep(9 * time.Second)
		register(t, second, registration(0))
		assert.Equal(t, 3, served(second))
		time.Sleep(2 * time.Second)
		assert.Equal(t, 1, served(second))
	})
}

func TestAFullRegistryTakesHeartbeatsAndNoNewInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, Checkpoint{})
		for n := range spec.MaxInstances {
			register(t, c, registration(n))
		}
		revision := c.Revision()
		_, err := c.Register("other", registration(spec.MaxInstances))
		assert.ErrorIs(t, err, ErrFull)
		register(t, c, registration(7))
		assert.Equal(t, revision, c.Revision(), "a heartbeat causes no push")
	})
}

func register(t require.TestingT, c *Catalog, reg Registration) {
	_, err := c.Register("web", reg)
	require.NoError(t, err)
}
