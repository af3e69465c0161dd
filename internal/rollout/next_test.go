package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/controlplane/internal/spec"
)

func begin(t require.TestingT, plan Plan, groups ...string) Rollout {
	plan, err := plan.Complete(groups)
	require.NoError(t, err)
	return Rollout{Kind: Gradual, Backend: "green", From: "blue", Plan: plan}.Take(1).Made("v2")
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
