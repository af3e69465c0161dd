package rollout

import (
	"slices"
	"time"
)

// maxInterventions is how many a rollout keeps: the newest.
const maxInterventions = 50

// Intervention is something that a caller told a rollout to do.
type Intervention struct {
	At     time.Time `json:"at"`
	Verb   string    `json:"verb" enum:"pause,resume,promote,abort"`
	Actor  string    `json:"actor"`
	Reason string    `json:"reason,omitempty"`
	Step   int       `json:"step" doc:"The step that the rollout was at."`
}

// Record returns the rollout with one more intervention, at its current step.
func (r Rollout) Record(intervention Intervention) Rollout {
	intervention.Step = r.Step
	kept := r.Interventions[max(0, len(r.Interventions)-maxInterventions+1):]
	r.Interventions = append(slices.Clip(kept), intervention)
	return r
}
