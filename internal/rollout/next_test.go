package rollout

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/controlplane/internal/spec"
)

// simulation is a service with simulated traffic, which is looked at once a second.
type simulation struct {
	random       *rand.Rand
	perSecond    int
	canary, live float64 // The chance that a request fails.
	with4xx      bool    // The failures are 4xx, and the guard allows five points more of those.
}

func begin(t require.TestingT, plan Plan, groups ...string) Rollout {
	plan, err := plan.Complete(groups)
	require.NoError(t, err)
	return Rollout{Kind: Gradual, Backend: "green", From: "blue", Plan: plan}.Take(1).Made("v2")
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

func TestAStepPassesOnlyAfterItsWholeBakeTimeWasObserved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bake := time.Duration(rapid.IntRange(0, 6).Draw(t, "bake")) * time.Second
		waves := rapid.SampledFrom([][]string{nil, {"a"}, {"b", "a"}}).Draw(t, "waves")
		r, now := begin(t, Plan{Steps: []int{10, 50}, Bake: spec.Duration(bake), Waves: waves}, "a", "b"), time.Unix(0, 0)
		var observed time.Duration
		for wasProven := false; !r.Phase.Final(); {
			gap := rapid.SampledFrom([]time.Duration{time.Second, 2 * time.Second, time.Second, time.Hour}).Draw(t, "gap")
			now = now.Add(gap)
			o := rapid.SampledFrom([]Observation{
				{Proof: Proven}, {Proof: Proven}, {Proof: Proven}, {}, {Proof: Proven, Blind: "lost"}, {Proof: Proven, Obstacle: "frozen"},
			}).Draw(t, "seen")
			o.Through = now
			if wasProven && o.Proof == Proven && o.Blind == "" && gap < time.Hour {
				observed += gap
			}
			next, action := Next(r, o, now)
			require.NotEqual(t, RollBack, action)
			wasProven = o.Proof == Proven
			if action == Advance || next.Phase == Done {
				require.True(t, wasProven && o.Blind == "" && observed >= bake, "it passed after %s", observed)
				require.Equal(t, min(r.Step+1, r.Last()), next.Step)
				for _, group := range []string{"a", "b"} {
					share := func(r Rollout) uint32 {
						return spec.Traffic{Weights: spec.Weights{"blue": 100}, Split: new(r.Split())}.In(group)["green"]
					}
					require.GreaterOrEqual(t, share(next), share(r))
					require.True(t, next.Covers(group) || share(next) == share(r), "another wave has moved")
				}
				observed, wasProven = 0, false
			}
			r = next
		}
	})
}
