//go:build !race

// These simulations share no memory, and the race detector would make them ten times slower. "make test" runs them without it.

package rollout

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/spec"
)

// simulation is a service with simulated traffic, which is looked at once a second.
type simulation struct {
	random       *rand.Rand
	perSecond    int
	canary, live float64 // The chance that a request fails.
	with4xx      bool    // The failures are 4xx, and the guard allows five points more of those.
}

// run takes a rollout with the default steps, bake time and guard on, for an hour at most.
func (s simulation) run(t *testing.T) Rollout {
	guard := spec.DefaultGuard
	if s.with4xx {
		guard.Max4xxIncrease = 0.05
	}

	r := begin(t, Plan{Bake: spec.Duration(DefaultBake), Guard: &guard})
	now := time.Unix(0, 0)
	for end := now.Add(time.Hour); r.Phase.Underway() && now.Before(end); now = now.Add(time.Second) {
		o := Observation{Proof: Proven, Through: now}
		for range s.perSecond {
			side, chance := &o.Live, s.live
			if s.random.Uint32N(100) < r.Weight {
				side, chance = &o.Canary, s.canary
			}
			side.Started++
			side.Requests++
			failed := s.random.Float64() < chance
			if failed && s.with4xx {
				side.ClientErrors++
			} else if failed {
				side.Errors++
			}
		}
		o.Groups = map[string]GroupObservation{"default": {Canary: o.Canary, Live: o.Live}}
		r, _ = Next(r, o, now)
	}
	return r
}

// outcomes runs 1,000 rollouts, at 5 to 200 requests a second.
func outcomes(t *testing.T, s simulation) map[Phase]int {
	counts := map[Phase]int{}
	for seed := range uint64(1000) {
		s.random = rand.New(rand.NewPCG(seed, 1))
		s.perSecond = []int{5, 20, 50, 200}[seed%4]
		r := s.run(t)
		counts[r.Phase]++
		if r.Step > 1 {
			counts["past the first step"]++
		}
	}
	kind := "errors"
	if s.with4xx {
		kind = "4xx"
	}
	t.Logf("%s: canary %s, live %s: %v", kind, percent(s.canary), percent(s.live), counts)
	return counts
}

func TestSimulatedHealthyRolloutsAreRarelyRolledBack(t *testing.T) {
	t.Parallel()
	counts := outcomes(t, simulation{canary: 0.005, live: 0.005})
	assert.LessOrEqual(t, counts[RollingBack], 10)
	assert.GreaterOrEqual(t, counts[Done], 990)
}

func TestSimulatedRolloutsRightAtTheLimitAreRarelyRolledBack(t *testing.T) {
	t.Parallel()
	assert.LessOrEqual(t, outcomes(t, simulation{canary: 0.01, live: 0.01})[RollingBack], 10)
}

func TestSimulatedRolloutsAtFiveTimesTheLimitAreNeverPromoted(t *testing.T) {
	t.Parallel()
	counts := outcomes(t, simulation{canary: 0.05, live: 0.005})
	assert.Equal(t, 1000, counts[RollingBack])
	assert.LessOrEqual(t, counts["past the first step"], 10)
}

func TestSimulatedRolloutsWithTheSame4xxOnBothSidesAreDone(t *testing.T) {
	t.Parallel()
	for _, share := range []float64{0.02, 0.3, 1} {
		counts := outcomes(t, simulation{canary: share, live: share, with4xx: true})
		assert.LessOrEqual(t, counts[RollingBack], 1)
		assert.GreaterOrEqual(t, counts[Done], 990)
	}
}

func TestSimulatedRolloutsRightAtTheLimitOf4xxAreRarelyRolledBack(t *testing.T) {
	t.Parallel()
	assert.LessOrEqual(t, outcomes(t, simulation{canary: 0.07, live: 0.02, with4xx: true})[RollingBack], 10)
}

func TestSimulatedRolloutsWithTwiceTheAllowedRiseIn4xxAreRarelyDone(t *testing.T) {
	t.Parallel()
	counts := outcomes(t, simulation{canary: 0.12, live: 0.02, with4xx: true})
	assert.LessOrEqual(t, counts[Done], 10)
	assert.GreaterOrEqual(t, counts[RollingBack], 950)
}

func TestSimulatedRolloutsWithFarMore4xxAreNeverDone(t *testing.T) {
	t.Parallel()
	for _, s := range []simulation{{canary: 1, live: 0.02}, {canary: 0.5, live: 0.3}} {
		s.with4xx = true
		counts := outcomes(t, s)
		assert.Zero(t, counts[Done])
		assert.GreaterOrEqual(t, counts[RollingBack], 990)
	}
}
