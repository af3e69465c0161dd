// Package rollout decides how a rollout goes on. It is pure: [Next] gets the
// time and all that was observed, and says what to publish.
package rollout

import (
	"fmt"
	"slices"
	"time"

	"example.com/controlplane/internal/spec"
)

// Rollout is a gradual move of one service's traffic, and how far it has come.
type Rollout struct {
	ID      string `json:"id"`
	Kind    Kind   `json:"kind" enum:"rollout,watch" doc:"A watch is a service's guard on a plain switch."`
	Service string `json:"service"`
	Backend string `json:"backend"`
	From    string `json:"from" doc:"The backend that was live, and that a rollback goes to."`
	// A rollout of several services is a set: one of these for each, with the same releases.
	Together []string `json:"together,omitempty" doc:"All the services that move with it, if there are several. Each has a rollout of its own."`
	Set      string   `json:"set,omitempty" doc:"With together: the id of the first service's rollout."`
	Plan

	Phase     Phase               `json:"phase" enum:"proving,baking,paused,inconclusive,blocked,rolling_back,done,rolled_back,failed,dry_run"`
	Reason    string              `json:"reason" doc:"Why it is in this phase."`
	Step      int                 `json:"step" doc:"Counted from 1, over all waves."`
	Weight    uint32              `json:"weight" doc:"The backend's published share in the current wave, in percent."`
	Traffic   string              `json:"traffic,omitempty" doc:"Where the service's traffic is, in words; once the rollout has ended, where it was then."`
	Shares    *Shares             `json:"shares,omitempty" doc:"The same as traffic, in figures."`
	Wave      string              `json:"wave,omitempty"`
	Releases  []string            `json:"releases" doc:"Those that it has made, oldest first."`
	Baked     spec.Duration       `json:"baked" doc:"How much of this step's bake time has been observed."`
	Canary    Side                `json:"canary" doc:"The backend's figures in this step."`
	Live      Side                `json:"live" doc:"Those of the old backend, over the same time."`
	Baselines map[string]Baseline `json:"baselines,omitempty" doc:"By proxy group: the old backend's 4xx in the last step that gave it enough requests."`
	Checks    []CheckStatus       `json:"checks,omitempty" doc:"The guard's own checks, in this step."`
	Paused    bool                `json:"paused,omitempty"`
	Stopped   bool                `json:"stopped,omitempty" doc:"This step has had its pause_at."`
	Promoted  bool                `json:"promoted,omitempty"`

	CountsCopies bool `json:"counts_copies,omitempty" doc:"The step follows a shadow, and its figures may still include copies. They will start again."`

	Interventions []Intervention `json:"interventions,omitempty" doc:"Who paused, resumed, promoted or aborted it; the newest 50, oldest first."`

	Actor     string    `json:"actor"`
	Note      string    `json:"note,omitempty" doc:"The reason that its caller gave."`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`

	// The rest is not stored. After a restart the evidence is gathered again, and the downtime is not bake time.
	checks       checks // Of the current wave as a whole.
	groups       map[string]comparison
	observedAt   time.Time // The last observation in which the step was proven.
	countedUntil time.Time // Baked covers the time up to here.
	copiesEnd    time.Time // With CountsCopies: no copy is counted after this, if it is known.
}

// Kind is what began a rollout.
type Kind string

// The kinds.
const (
	Gradual Kind = "rollout"
	Watch   Kind = "watch"
)

// Phase is where a rollout stands.
type Phase string

// The phases.
const (
	Proving      Phase = "proving" // The step's release is not proven yet.
	Baking       Phase = "baking"
	Paused       Phase = "paused"
	Inconclusive Phase = "inconclusive" // The metrics neither pass the step nor fail it.
	Blocked      Phase = "blocked"      // The step has passed, and the next cannot be published.
	RollingBack  Phase = "rolling_back"
	Done         Phase = "done"
	RolledBack   Phase = "rolled_back"
	Failed       Phase = "failed" // It ended some other way. Traffic says where the traffic is.
	DryRun       Phase = "dry_run"
)

// Final reports whether nothing can change the rollout any more.
func (p Phase) Final() bool { return p == Done || p == RolledBack || p == Failed || p == DryRun }

// Underway reports whether the rollout may still move traffic.
func (p Phase) Underway() bool { return !p.Final() && p != RollingBack }

// Release returns the version of its newest release.
func (r Rollout) Release() string { return r.Releases[len(r.Releases)-1] }

// SameTo reports whether a later state looks the same to a reader, and so need not be stored.
func (r Rollout) SameTo(later Rollout) bool {
	shown := func(r Rollout) [11]any {
		return [...]any{r.ID, r.Phase, r.Reason, r.Traffic, len(r.Releases), r.Baked, r.Canary, r.Live, r.Paused, r.Stopped, r.Promoted}
	}
	return shown(r) == shown(later) && r.CountsCopies == later.CountsCopies &&
		slices.Equal(r.Interventions, later.Interventions) && sameChecks(r.Checks, later.Checks)
}

// Take returns the rollout at the start of a step, which has no release yet.
func (r Rollout) Take(step int) Rollout {
	followsShadow := r.InShadow() || r.CountsCopies
	r.Step = step
	r.Wave, r.Weight = r.waveAndWeight(step)
	r.CountsCopies = followsShadow && !r.InShadow()
	r.copiesEnd = time.Time{}
	r.Phase = Proving
	r.Reason = "the step is published"

	r.clearProgress()
	r.Stopped = false
	r.checks = checks{}
	r.observedAt = time.Time{}
	return r
}

// clearProgress starts the step's bake time and metrics again.
func (r *Rollout) clearProgress() {
	r.Baked = 0
	r.Canary = Side{}
	r.Live = Side{}
	r.Checks = nil
}

// Made returns the rollout with one more release: the one that publishes its current step or its rollback.
func (r Rollout) Made(version string) Rollout {
	r.Releases = append(slices.Clip(r.Releases), version)
	return r
}

// Enter returns the rollout in another phase.
func (r Rollout) Enter(phase Phase, format string, args ...any) Rollout {
	r.Phase = phase
	r.Reason = fmt.Sprintf(format, args...)
	if phase == RollingBack || phase == RolledBack {
		r.Weight = 0
	}
	r.Paused = r.Paused && phase.Underway()
	return r
}

// Split returns the traffic of its step.
func (r Rollout) Split() spec.Split {
	split := spec.Split{Backend: r.Backend, Weight: r.Weight}
	if r.InShadow() {
		split.Mirror = &spec.Mirror{HangAfter: r.Guard.HangAfter}
	}
	wave := slices.Index(r.Waves, r.Wave)
	if wave < 0 {
		return split
	}

	split.Groups = map[string]uint32{}
	for _, passed := range r.Waves[:wave] {
		split.Groups[passed] = 100
	}
	if wave < len(r.Waves)-1 { // The last wave keeps split.Weight, and so also covers the groups that no wave names.
		split.Groups[r.Wave] = r.Weight
		split.Weight = 0
		if split.Mirror != nil {
			split.Mirror.Group = r.Wave
		}
	}
	return split
}

// WeightIn returns the backend's share on the proxies of a group, in the current step.
func (r Rollout) WeightIn(group string) uint32 {
	split := r.Split()
	if weight, named := split.Groups[group]; named {
		return weight
	}
	return split.Weight
}

// Covers reports whether the proxies of a group are in the current wave.
func (r Rollout) Covers(group string) bool {
	if len(r.Waves) == 0 || group == r.Wave {
		return true
	}
	inLastWave := r.Wave == r.Waves[len(r.Waves)-1]
	return inLastWave && !slices.Contains(r.Waves, group)
}

// Position says in words which step it is at.
func (r Rollout) Position() string {
	text := fmt.Sprintf("step %d of %d", r.Step, r.Last())
	if r.InShadow() {
		text += ", the shadow"
	}
	switch r.Wave {
	case "":
		return text
	case spec.AnyGroup:
		return text + ", in the remaining groups"
	}
	return text + ", in the group " + r.Wave
}
