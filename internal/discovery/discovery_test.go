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
		saved := checkpointOf(t, first)
		time.Sleep(time.Hour)

		second := open(t, saved)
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

func TestAShortTTLRunsOutBesideALongOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, Checkpoint{})
		lasting := registration(0)
		lasting.TTL = spec.Duration(time.Hour)
		register(t, c, lasting)
		time.Sleep(time.Second) // A sweep finds that nothing expires for an hour.

		register(t, c, registration(1))
		time.Sleep(9 * time.Second)
		register(t, c, lasting)
		assert.Equal(t, 2, served(c))
		time.Sleep(2 * time.Second)
		assert.Equal(t, 1, served(c))
	})
}

// BenchmarkAmongRegisteredInstances has backends of 100 instances each.
func BenchmarkAmongRegisteredInstances(b *testing.B) {
	for _, backends := range []int{10, 100, 500} {
		c := new(world).open(Checkpoint{})
		config := &spec.Config{Services: map[string]spec.Service{}}
		for n := range backends {
			name := fmt.Sprint("s", n)
			config.Services[name] = spec.Service{Backends: map[string]spec.Backend{"only": {Cluster: name, Registry: name}}}
		}
		c.Configure(config)

		setWeight := func(n int, weight uint32) {
			reg := registration(n)
			reg.TTL = spec.Duration(time.Hour)
			reg.Weight = weight
			_, err := c.Register(fmt.Sprint("s", n%backends), reg)
			require.NoError(b, err)
		}
		publish := func() {
			c.Endpoints()
			_, err := c.Checkpoint(func(Shards) error { return nil })
			require.NoError(b, err)
		}
		for n := range 100 * backends {
			setWeight(n, 1)
		}
		publish()

		b.Run(fmt.Sprint("sweep/", 100*backends), func(b *testing.B) {
			for b.Loop() {
				c.sweepOnce(time.Now())
			}
		})
		b.Run(fmt.Sprint("change/", 100*backends), func(b *testing.B) {
			for n := uint32(0); b.Loop(); n++ {
				setWeight(0, 2+n%2)
				publish()
			}
		})
		c.Close()
	}
}
