package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// Each rollout's observation reads the release anew, and its verdict can come between two of those reads.
func TestASetEndsInOneRound(t *testing.T) {
	step := Rollout{Kind: Gradual, Plan: Plan{Steps: []int{100}}}.Take(1).Made("v2")
	promoted := step
	promoted.Promoted = true
	rollingBack := step.Enter(RollingBack, "it failed")

	for _, test := range []struct {
		r     Rollout
		later Proof
	}{{promoted, Proven}, {rollingBack, Proven}, {rollingBack, Disproven}} {
		next, _ := NextTogether([]Rollout{test.r, test.r}, []Observation{{Proof: Unproven}, {Proof: test.later}}, time.Now())
		assert.Equal(t, next[0].Phase, next[1].Phase)
	}
}
