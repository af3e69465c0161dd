package discovery

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/controlplane/internal/spec"
)

type unanswered struct{ error }

func (unanswered) Unanswered() bool { return true }
func (u unanswered) Unwrap() error  { return u.error }

var (
	errRefused = unanswered{syscall.ECONNREFUSED}
	errNoFiles = unanswered{syscall.EMFILE}
	errTimeout = unanswered{context.DeadlineExceeded}
	err503     = errors.New("the backend answered 503")
)

// side is a backend of registered instances, with simulated checks.
type side struct {
	*Catalog
	health   spec.Health
	size     int
	idle     atomic.Bool
	results  sync.Map // By address: the error of the readiness check.
	liveness sync.Map // Likewise.
}

func newSide(t *testing.T, size int, health spec.Health) *side {
	health.By = spec.ByControlPlane
	health.Interval = spec.Duration(2 * time.Second)
	s := &side{health: health, size: size}
	s.open(t, Checkpoint{})
	for n := range size {
		reg := registration(n)
		reg.TTL = spec.Duration(time.Hour)
		register(t, s.Catalog, reg)
		s.run(300 * time.Millisecond) // The checks of the instances take turns.
	}
	require.Equal(t, size, s.Status("registered").Ready)
	return s
}

func (s *side) open(t *testing.T, from Checkpoint) {
	s.Catalog = Open(Options{
		Log:        slog.New(slog.DiscardHandler),
		Check:      s.check,
		HasTraffic: func(service, backend string) bool { return service == "s" && backend == "a" && !s.idle.Load() },
	}, from)
	t.Cleanup(s.Close)
	backends := map[string]spec.Backend{"a": {Cluster: "registered", Registry: "web"}}
	s.Configure(&spec.Config{Services: map[string]spec.Service{"s": {Hosts: []string{"*"}, Health: &s.health, Backends: backends}}})
}

func (s *side) check(ctx context.Context, _ spec.Service, address string, liveness bool) error {
	results := &s.results
	if liveness {
		results = &s.liveness
	}
	result, _ := results.Load(address)
	err, _ := result.(error)

	takes := time.Millisecond
	if errors.Is(err, context.DeadlineExceeded) {
		takes = 2 * time.Second
	}
	select {
	case <-ctx.Done():
	case <-time.After(takes):
	}
	return err
}

func (s *side) set(n int, err error) { s.results.Store(registration(n).Address, err) }

func (s *side) setAll(err error) {
	for n := range s.size {
		s.set(n, err)
	}
}

// run lets time pass, and returns the fewest instances that were served meanwhile.
func (s *side) run(duration time.Duration) int {
	fewest := served(s.Catalog)
	end := time.After(duration)
	for {
		select {
		case <-s.Changed():
			fewest = min(fewest, served(s.Catalog))
		case <-end:
			return min(fewest, served(s.Catalog))
		}
	}
}

var usualHealth = spec.Health{Failures: 2, Successes: 2}

func TestAnOutageOfTheServersOwnNeverShrinksASide(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		size := rapid.IntRange(1, 6).Draw(r, "size")
		health := spec.Health{Failures: rapid.Uint32Range(1, 3).Draw(r, "failures"), Successes: rapid.Uint32Range(1, 3).Draw(r, "successes")}
		cause := rapid.SampledFrom([]error{errRefused, errNoFiles, errTimeout}).Draw(r, "cause")
		before := time.Duration(rapid.IntRange(0, 2000).Draw(r, "before")) * time.Millisecond
		outage := time.Duration(rapid.IntRange(15_000, 20_000).Draw(r, "outage")) * time.Millisecond

		var during, after Status
		var fewest int
		synctest.Test(t, func(t *testing.T) {
			s := newSide(t, size, health)
			s.run(before)
			s.setAll(cause)
			fewest = s.run(outage)
			during = s.Status("registered")
			s.setAll(nil)
			fewest = min(fewest, s.run(15*time.Second))
			after = s.Status("registered")
		})

		require.Equal(r, size, fewest)
		require.Zero(r, during.Ready)
		require.NotZero(r, during.StaleSince)
		require.Contains(r, during.Cause, cause.Error())
		require.Equal(r, Status{Ready: size, Listed: size}, after)
	})
}

func TestAnInstanceThatFailsAloneStillLeaves(t *testing.T) {
	for _, cause := range []error{errRefused, err503} {
		synctest.Test(t, func(t *testing.T) {
			s := newSide(t, 3, usualHealth)
			s.set(1, cause)
			assert.Equal(t, 2, s.run(4100*time.Millisecond), "it leaves with its second failure")
			assert.Empty(t, s.Status("registered").Cause)
		})
	}
}

func TestRunningOutOfFilesIsNeverHeldAgainstAnInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSide(t, 3, usualHealth)
		s.set(1, errNoFiles)
		assert.Equal(t, 3, s.run(time.Minute))
		assert.Equal(t, 2, s.Status("registered").Ready)
	})
}

func TestWhatEndsTheKeepingOfAnInstance(t *testing.T) {
	for name, c := range map[string]struct {
		event func(*testing.T, *side)
		left  int
	}{
		"it deregisters":         {func(_ *testing.T, s *side) { s.Deregister("web", "0") }, 2},
		"its side loses traffic": {func(_ *testing.T, s *side) { s.idle.Store(true) }, 0},
		"all answer 503":         {func(_ *testing.T, s *side) { s.setAll(err503) }, 0},
		"only another is back":   {func(_ *testing.T, s *side) { s.set(0, nil) }, 1},
		"it says it is unready": {func(t *testing.T, s *side) {
			reg := registration(0)
			reg.TTL = spec.Duration(time.Hour)
			reg.Unready = "it says that it is not ready"
			register(t, s.Catalog, reg)
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newSide(t, 3, usualHealth)
				s.setAll(errRefused)
				require.Equal(t, 3, s.run(10*time.Second))
				c.event(t, s)
				assert.Equal(t, c.left, s.run(10*time.Second))
			})
		})
	}
}

func TestOnlyInstancesThatWereReadyAreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSide(t, 3, usualHealth)
		s.set(0, errRefused)
		s.run(10 * time.Second)
		s.setAll(errRefused)
		s.set(3, errRefused)
		register(t, s.Catalog, registration(3))
		s.run(8 * time.Second)

		pools, _ := s.Endpoints()
		assert.Equal(t, []spec.Endpoint{{Address: "10.0.0.1:80", Weight: 1}, {Address: "10.0.0.2:80", Weight: 1}}, pools["registered"].Endpoints)
	})
}

func TestAnAnswerToTheLivenessCheckShowsThatTheServerIsNotCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSide(t, 1, spec.Health{Failures: 2, Successes: 2, LivePath: "/live"})
		s.set(0, errTimeout)
		assert.Zero(t, s.run(10*time.Second))
	})
}

func TestAKeptSetOutlastsARestart(t *testing.T) {
	for _, outageBefore := range []time.Duration{0, 10 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s := newSide(t, 3, usualHealth)
			s.setAll(errTimeout)
			s.run(outageBefore)
			saved := checkpointOf(t, s.Catalog)
			s.Close()

			s.open(t, saved)
			if outageBefore > 0 {
				assert.Zero(t, s.Status("registered").Ready)
			}
			assert.Equal(t, 3, s.run(time.Minute))
			assert.Zero(t, s.Status("registered").Ready)

			s.setAll(nil)
			assert.Equal(t, 3, s.run(time.Minute))
			assert.Equal(t, 3, s.Status("registered").Ready)
		})
	}
}
