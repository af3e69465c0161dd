package rollout

import (
	"slices"
	"strings"
)

// watchPassed begins the reason of a watch whose guard has passed the switch.
const watchPassed = "the watch is over; "

// StepState is how one step stands. The current step has the rollout's [Rollout.Standing].
type StepState string

// The states of the steps before and after the current one.
const (
	StepPassed  StepState = "passed"
	StepSkipped StepState = "skipped" // A promotion cut it short or left it out, or the rollout ended before it.
	StepToCome  StepState = "to_come"
	StepUnknown StepState = "unknown" // The rollout was promoted, and does not say at which step.
)

// WaveStatus is the steps of one wave.
type WaveStatus struct {
	Wave  string       `json:"wave,omitempty"`
	Steps []StepStatus `json:"steps"`
}

// StepStatus is one step of one wave.
type StepStatus struct {
	Step    int       `json:"step" doc:"Counted from 1, over all waves."`
	Weight  int       `json:"weight" doc:"0 is the shadow."`
	State   StepState `json:"state" doc:"passed, skipped, to_come or unknown; for the current step, a phase."`
	Current bool      `json:"current,omitempty"`
	Pauses  bool      `json:"pauses,omitempty" doc:"It waits for resume after it has passed."`
}

// Standing is the phase to show. A watch is done when its time is over, whatever it has seen; without a pass, it is inconclusive.
func (r Rollout) Standing() Phase {
	if r.Kind == Watch && r.Phase == Done && !strings.HasPrefix(r.Reason, watchPassed) {
		return Inconclusive
	}
	return r.Phase
}

// WaveStatuses returns how each step stands, in the order of the waves.
func (r Rollout) WaveStatuses() []WaveStatus {
	var waves []WaveStatus
	step := 0
	for _, name := range r.wavesOrAll() {
		wave := WaveStatus{Wave: name}
		for _, weight := range r.Steps {
			step++
			wave.Steps = append(wave.Steps, StepStatus{
				Step:    step,
				Weight:  weight,
				State:   r.stateOf(step),
				Current: step == r.Step,
				Pauses:  slices.Contains(r.PauseAt, weight),
			})
		}
		waves = append(waves, wave)
	}
	return waves
}

func (r Rollout) stateOf(step int) StepState {
	switch {
	case step == r.Step:
		return StepState(r.Standing())
	case step > r.Step && r.Phase.Underway():
		return StepToCome
	case step > r.Step:
		return StepSkipped
	case !r.Promoted:
		return StepPassed
	}

	promotion := slices.IndexFunc(r.Interventions, func(i Intervention) bool { return i.Verb == "promote" })
	switch {
	case promotion < 0:
		return StepUnknown
	case step < r.Interventions[promotion].Step:
		return StepPassed
	}
	return StepSkipped
}
