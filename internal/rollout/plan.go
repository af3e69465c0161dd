package rollout

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/controlplane/internal/spec"
)

// The defaults and limits of a plan.
const (
	DefaultBake = time.Minute
	MaxWaves    = 20
)

// DefaultSteps are the weights of a plan that names none.
var DefaultSteps = []int{10, 50, 100}

// Plan is what a rollout was asked to do.
type Plan struct {
	Steps    []int         `json:"steps" doc:"Each wave takes them all. A first one of 0 is the shadow."`
	Bake     spec.Duration `json:"bake"`
	Shadow   spec.Duration `json:"shadow,omitempty" doc:"The bake time of the shadow step, in which the backend gets only copies of requests."`
	PauseAt  []int         `json:"pause_at,omitempty"`
	Waves    []string      `json:"waves,omitempty" doc:"* stands for the groups that no other wave names."`
	Guard    *spec.Guard   `json:"guard"`
	Deadline spec.Duration `json:"deadline" doc:"That of each step's release."`
	Hold     bool          `json:"hold,omitempty" doc:"A failure ends it where it stands, with no rollback."`
	Force    bool          `json:"force,omitempty"`
	Revision string        `json:"revision,omitempty" doc:"The build that the backend must keep to the end."`
}

// Complete checks a plan against the groups that have proxies for its service.
// It adds the shadow step, the step to 100, and a wave for the groups that the plan leaves out.
func (p Plan) Complete(groups []string) (Plan, error) {
	if len(p.Steps) == 0 {
		p.Steps = DefaultSteps
	}
	if err := checkSteps(p.Steps); err != nil {
		return p, err
	}
	if p.Steps[len(p.Steps)-1] != 100 {
		p.Steps = append(slices.Clip(p.Steps), 100)
	}
	if p.Shadow < 0 {
		return p, errors.New("shadow: must not be negative")
	}
	if p.Shadow > 0 {
		p.Steps = slices.Concat([]int{0}, p.Steps)
	}

	for _, weight := range p.PauseAt {
		if weight == 0 && p.Shadow == 0 {
			return p, fmt.Errorf("pause_at: 0 is none of the steps %v; it is the shadow step, which shadow adds", p.Steps)
		}
		if !slices.Contains(p.Steps, weight) {
			return p, fmt.Errorf("pause_at: %d is none of the steps %v", weight, p.Steps)
		}
	}
	if p.Guard != nil {
		if key, why := p.Guard.Fault(); key != "" {
			return p, fmt.Errorf("guard.%s %s", key, why)
		}
	}

	return p.completeWaves(groups)
}

func checkSteps(steps []int) error {
	for i, weight := range steps {
		if weight < 1 || weight > 100 {
			return fmt.Errorf("steps: %d is not a percentage from 1 to 100", weight)
		}
		if i > 0 && weight <= steps[i-1] {
			return fmt.Errorf("steps must rise, and %d follows %d", weight, steps[i-1])
		}
	}
	return nil
}

func (p Plan) completeWaves(groups []string) (Plan, error) {
	if len(p.Waves) > MaxWaves {
		return p, fmt.Errorf("waves: the limit is %d", MaxWaves)
	}

	p.Waves = slices.Clone(p.Waves)
	for i, typed := range p.Waves {
		group := spec.Spell(typed, groups)
		p.Waves[i] = group

		switch {
		case typed == spec.AnyGroup && i == len(p.Waves)-1: // It is added below, if any group remains.
		case len(groups) == 0:
			return p, errors.New("waves: no proxy that serves this service is known, and so no group is")
		case !slices.Contains(groups, group):
			return p, fmt.Errorf("waves: no known proxy of the group %.100q serves this service; %s", typed, spec.Suggest(typed, groups))
		case slices.Contains(p.Waves[:i], group):
			return p, fmt.Errorf("waves: %s is listed twice", typed)
		}
	}

	p.Waves = slices.DeleteFunc(p.Waves, func(name string) bool { return name == spec.AnyGroup })
	groupsRemain := slices.ContainsFunc(groups, func(group string) bool { return !slices.Contains(p.Waves, group) })
	if len(p.Waves) > 0 && groupsRemain {
		p.Waves = append(p.Waves, spec.AnyGroup)
	}
	return p, nil
}

// Last returns the number of the last step.
func (p Plan) Last() int { return len(p.Steps) * max(1, len(p.Waves)) }

func (p Plan) waveAndWeight(step int) (wave string, weight uint32) {
	if len(p.Waves) > 0 {
		wave = p.Waves[(step-1)/len(p.Steps)]
	}
	return wave, uint32(p.Steps[(step-1)%len(p.Steps)])
}
