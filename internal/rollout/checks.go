package rollout

import (
	"fmt"
	"slices"
	"time"
)

// One bad result may be chance. So a check fails a step with its third, and after any needs as many good ones in a row.
const checkRepeats = 3

// Outcome is how one run of a check ended.
type Outcome string

// The outcomes.
const (
	CheckPassed  Outcome = "passed"
	CheckFailed  Outcome = "failed"
	CheckUnknown Outcome = "unknown" // No data, NaN or an error.
)

// CheckResult is one run of one of the guard's checks.
type CheckResult struct {
	Name    string    `json:"name"`
	Outcome Outcome   `json:"outcome" enum:"passed,failed,unknown"`
	Value   *float64  `json:"value" doc:"The query's value that is nearest to failing, or the URL's status; null if there is none."`
	Detail  string    `json:"detail"`
	At      time.Time `json:"at,omitzero" doc:"When the run began."`

	// CoversStep is true if the run began after the step was proven and had its bake time. Only such a run can pass the step.
	CoversStep bool `json:"-"`
}

// CheckStatus is how a check stands in the current step.
type CheckStatus struct {
	CheckResult
	Failures int `json:"failures" doc:"How many runs have failed in this step. The third fails the step."`
	Passes   int `json:"passes" doc:"How many runs have passed since the last that failed."`
}

// add counts a result, unless it has been counted.
func (s CheckStatus) add(result CheckResult) CheckStatus {
	isNew := result.At.After(s.At)
	s.CheckResult = result
	switch {
	case isNew && result.Outcome == CheckFailed:
		s.Failures++
		s.Passes = 0
	case isNew && result.Outcome == CheckPassed:
		s.Passes++
	}
	return s
}

func (s CheckStatus) inDoubt() bool { return s.Failures > 0 && s.Passes < checkRepeats }

func (s CheckStatus) String() string { return fmt.Sprintf("the check %s: %s", s.Name, s.Detail) }

// judgeChecks adds the checks' newest results to the verdict on Envoy's metrics.
func (r *Rollout) judgeChecks(o Observation, v verdict) verdict {
	earlier := r.Checks
	r.Checks = nil
	for _, result := range o.Checks {
		var status CheckStatus
		if i := slices.IndexFunc(earlier, func(s CheckStatus) bool { return s.Name == result.Name }); i >= 0 {
			status = earlier[i]
		}
		r.Checks = append(r.Checks, status.add(result))
	}
	if v.failed {
		return v
	}

	for _, status := range r.Checks {
		if status.Failures >= checkRepeats {
			return verdict{failed: true, summary: fmt.Sprintf("%s has failed the check %s %d times: %s", r.Backend, status.Name, status.Failures, status.Detail)}
		}
	}
	for _, status := range r.Checks {
		switch {
		case status.Outcome == CheckUnknown && status.CoversStep:
			v.passed = false
			v.whyNotPassed = status.String()
			return v
		case status.inDoubt():
			v.awaitsCheck = fmt.Sprintf("%s; it has failed %d of the %d times that end the step", status, status.Failures, checkRepeats)
		case !status.CoversStep && v.awaitsCheck == "":
			v.awaitsCheck = "it waits for the check " + status.Name
		}
	}
	return v
}

func sameChecks(a, b []CheckStatus) bool {
	return slices.EqualFunc(a, b, func(a, b CheckStatus) bool { return a.Name == b.Name && a.At.Equal(b.At) })
}
