package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/spec"
)

// Each letter is a run: p passed, f failed, u unknown. A capital letter is a run that began after the bake time.
func TestAStepPassesOnlyOnALateRunOfEachCheck(t *testing.T) {
	outcomes := map[rune]Outcome{'p': CheckPassed, 'f': CheckFailed, 'u': CheckUnknown}
	for runs, want := range map[string][2]Phase{
		"P":      {Done, Done},
		"ppp":    {Baking, Baking},
		"pU":     {Inconclusive, Done},
		"fPP":    {Baking, Baking},
		"fPPP":   {Done, Done},
		"ff":     {Baking, Baking},
		"fpfpuf": {RolledBack, RolledBack},
	} {
		for i, kind := range []Kind{Gradual, Watch} {
			now := time.Now()
			plan := Plan{Steps: []int{100}, Guard: new(spec.DefaultGuard), Deadline: spec.Duration(time.Hour)}
			r := Rollout{Kind: kind, Plan: plan, CreatedAt: now}.Take(1).Made("v2")

			for _, letter := range runs {
				now = now.Add(time.Second)
				result := CheckResult{Name: "declined", Outcome: outcomes[letter|' '], CoversStep: letter < 'a', At: now}
				for range 2 { // The driver sees each result more than once.
					r, _ = Next(r, Observation{Proof: Proven, Canary: spec.Metrics{Requests: 1000}, Checks: []CheckResult{result}}, now)
				}
			}

			assert.Equal(t, want[i], r.Phase, "%s of a %s: %s", runs, kind, r.Reason)
			if runs == "pU" {
				assert.Contains(t, r.Reason, "the check declined")
			}
		}
	}
}
