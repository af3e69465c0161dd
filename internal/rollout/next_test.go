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
}

func begin(t require.TestingT, plan Plan, groups ...string) Rollout {
	plan, err := plan.Complete(groups)
	require.NoError(t, err)
	return Rollout{Kind: Gradual, Backend: "green", From: "blue", Plan: plan}.Take(1).Made("v2")
}

// run takes a rollout with the default steps, bake time and guard on, for an hour at most.
func (s simulation) run(t *testing.T) Rollout {
	r := begin(t, Plan{Bake: spec.Duration(DefaultBake), Guard: &spec.DefaultGuard})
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
			if s.random.Float64() < chance {
				side.Errors++
			}
		}
		r, _ = Next(r, o, now)
	}
	return r
}

// outcomes runs 1,000 rollouts, at 5 to 200 requests a second.
func outcomes(t *testing.T, canary, live float64) map[Phase]int {
	counts := map[Phase]int{}
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 1))
		r := simulation{random: random, perSecond: []int{5, 20, 50, 200}[seed%4], canary: canary, live: live}.run(t)
		counts[r.Phase]++
		if r.Step > 1 {
			counts["past the first step"]++
		}
	}
	t.Logf("canary %s, live %s: %v", percent(canary), percent(live), counts)
	return counts
}

func TestSimulatedHealthyRolloutsAreRarelyRolledBack(t *testing.T) {
	t.Parallel()
	counts := outcomes(t, 0.005, 0.005)
	assert.LessOrEqual(t, counts[RollingBack], 10)
	assert.GreaterOrEqual(t, counts[Done], 990)
}

func TestSimulatedRolloutsRightAtTheLimitAreRarelyRolledBack(t *testing.T) {
	t.Parallel()
	assert.LessOrEqual(t, outcomes(t, 0.01, 0.01)[RollingBack], 10)
}

func TestSimulatedRolloutsAtFiveTimesTheLimitAreNeverPromoted(t *testing.T) {
	t.Parallel()
	counts := outcomes(t, 0.05, 0.005)
	assert.Equal(t, 1000, counts[RollingBack])
	assert.LessOrEqual(t, counts["past the first step"], 10)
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
