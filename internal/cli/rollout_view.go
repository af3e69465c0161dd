package cli

import (
	"fmt"
	"strings"
	"time"

	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

func (p *progress) rollout(r rollout.Rollout) {
	var view output
	view.rollout(r)
	if !p.draw(view.text.String()) {
		p.log(headline(r), headline(r)+": "+r.Explain())
	}
}

func headline(r rollout.Rollout) string {
	switch {
	case r.Kind == rollout.Watch:
		return fmt.Sprintf("%s: the watch on %s is %s", r.Service, r.Backend, r.Phase)
	case r.Phase.Underway():
		return fmt.Sprintf("%s: %s at %d%% (%s), %s", r.Subject(), r.Backend, r.Weight, r.Position(), r.Phase)
	}
	return fmt.Sprintf("%s: %s to %s, %s", r.Subject(), r.From, r.Backend, r.Phase)
}

func (o *output) rollout(r rollout.Rollout) {
	o.linef("%s", headline(r))
	if r.Reason != "" {
		o.linef("  %s", r.Reason)
	}
	if r.Traffic != "" {
		o.linef("  traffic: %s", r.Traffic)
	}
	o.linef("  steps: %s, with %s of bake time each", formatSteps(r), r.Bake)
	if r.Shadow > 0 {
		o.linef("  shadow: for %s, %s gets only copies of requests", r.Shadow, r.Backend)
	}
	if r.Revision != "" {
		o.linef("  revision: %q", r.Revision)
	}
	if len(r.Waves) > 0 {
		o.linef("  waves: %s", strings.Join(r.Waves, ", "))
	}
	if len(r.Waves) > 0 && r.Shares != nil {
		for _, share := range r.Shares.Waves {
			o.linef("    in %s: %s", rollout.WaveName(share.Wave), share)
		}
	}
	if r.Phase.Underway() && r.StepBake() > 0 {
		const width = 20
		filled := int(width * r.Baked / r.StepBake())
		bar := strings.Repeat("#", filled) + strings.Repeat(".", width-filled)
		o.linef("  baked: [%s] %s", bar, time.Duration(r.Baked).Round(time.Second))
	}
	if r.Phase == rollout.DryRun {
		return
	}
	o.linef("  releases: %s (%s %s)", strings.Join(r.Releases, " "), r.Kind, r.ID)
	for _, i := range r.Interventions {
		o.linef("  %s: %s", formatTime(i.At), strings.TrimSuffix(fmt.Sprintf("%s by %s: %s", i.Verb, i.Actor, i.Reason), ": "))
	}
	if r.Guard == nil {
		return
	}
	for _, check := range r.Checks {
		o.linef("  check %s, %s: %s", check.Name, check.Outcome, check.Detail)
	}
	if len(r.Together) > 0 {
		o.linef(`  These are the figures of %s. "controlplane rollout status SERVICE" shows another's.`, r.Service)
	}
	table(o, "THIS_STEP REQUESTS ERRORS 4XX CUT SLOW", []string{r.Backend, r.From}, func(backend string) []string {
		side := r.Canary
		if backend == r.From {
			side = r.Live
		}
		slow := ""
		if r.Guard.MaxP99 > 0 {
			slow = fmt.Sprint(side.Slow)
		}
		return []string{backend, fmt.Sprint(side.Requests), fmt.Sprint(side.Errors), fmt.Sprint(side.ClientErrors), fmt.Sprint(side.Cut), slow}
	})
}

// steering says who may approve a rollout that is under way, and what the caller can do with it.
func (s session) steering(r rollout.Rollout) {
	if !r.Phase.Underway() {
		return
	}
	progress, err := s.client.RolloutProgress(s.ctx, r.ID)
	if err != nil {
		return // An older server lacks the route, and the rollout itself has been shown.
	}

	for _, service := range spec.Names(progress.Approvers) {
		s.linef("  approvers of %s: %s", service, strings.Join(progress.Approvers[service], ", "))
	}
	var verbs []string
	for _, action := range progress.Actions {
		if action.Refusal == "" {
			verbs = append(verbs, action.Verb)
		} else if action.Forceable {
			verbs = append(verbs, action.Verb+" --force")
		}
	}
	if len(verbs) > 0 {
		s.linef("  you may: %s", strings.Join(verbs, ", "))
	}
}

// formatSteps lists the steps, with the current step in brackets.
func formatSteps(r rollout.Rollout) string {
	hasCurrent := r.Phase.Underway()
	steps := make([]string, len(r.Steps))
	for i, weight := range r.Steps {
		steps[i] = fmt.Sprint(weight, "%")
		if weight == 0 {
			steps[i] = "shadow"
		}
		isCurrent := i == (r.Step-1)%len(steps) // Each wave goes through all the steps.
		if hasCurrent && isCurrent {
			steps[i] = "[" + steps[i] + "]"
		}
	}
	return strings.Join(steps, " ")
}
