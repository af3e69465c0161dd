package dashboard

import (
	"fmt"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/rollout"
)

type rolloutData struct {
	api.RolloutProgress
	Lanes    []lane
	Buttons  []api.Action
	Refusals []steeringRefusal
	Rules    []guardRule
	Plots    []*plot
	Measured bool // The series has requests.
}

// lane is one wave, with its weights and its steps.
type lane struct {
	Name    string // Empty for a rollout without waves.
	Weights *weightBar
	Steps   []rollout.StepStatus
}

// steeringRefusal is one reason for which some verbs would be refused.
type steeringRefusal struct {
	Verbs     []string
	Reason    string
	Forceable bool
}

// guardRule is one of the guard's limits, with both sides' figures in the step.
type guardRule struct{ Name, Canary, Live, Limit string }

func rolloutPage(v visit) (page, error) {
	progress, err := v.client.RolloutProgress(v.Context(), v.PathValue("name"))
	if err != nil {
		return page{}, err
	}
	r := progress.Rollout
	series, err := v.client.Series(v.Context(), r.ID)
	if err != nil {
		return page{}, err
	}

	data := rolloutData{
		RolloutProgress: progress,
		Lanes:           lanesOf(progress),
		Buttons:         offeredActions(progress),
		Refusals:        refusalsOf(progress.Actions),
		Rules:           guardRulesOf(r),
		Plots:           rolloutPlots(r, series),
		Measured:        slices.ContainsFunc(series.Points, hasRequests),
	}
	title := r.Service + ": " + r.From + " to " + r.Backend
	return page{Template: "rollout", Title: title, Section: "Rollouts", Live: true, Data: data}, nil
}

func hasRequests(p rollout.Point) bool {
	return p.Canary != (rollout.Sample{}) || p.Live != (rollout.Sample{})
}

func lanesOf(progress api.RolloutProgress) []lane {
	lanes := make([]lane, len(progress.Waves))
	for i, wave := range progress.Waves {
		lanes[i] = lane{Name: rollout.WaveName(wave.Wave), Steps: wave.Steps}
		if shares := progress.Rollout.Shares; shares != nil {
			lanes[i].Weights = newWeightBar(shares.Waves[i].Weights)
		}
	}
	return lanes
}

// offeredActions returns the verbs that would be accepted, if need be with force.
func offeredActions(progress api.RolloutProgress) []api.Action {
	var offered []api.Action
	for _, action := range progress.Actions {
		if action.Refusal == "" || action.Forceable {
			offered = append(offered, api.Action{Verb: api.Verb(action.Verb), Rollout: progress.Rollout.ID})
		}
	}
	return offered
}

func refusalsOf(actions []api.RolloutAction) []steeringRefusal {
	var refusals []steeringRefusal
	for _, action := range actions {
		same := slices.IndexFunc(refusals, func(r steeringRefusal) bool { return r.Reason == action.Refusal })
		switch {
		case action.Refusal == "":
		case same >= 0:
			refusals[same].Verbs = append(refusals[same].Verbs, action.Verb)
		default:
			refusals = append(refusals, steeringRefusal{Verbs: []string{action.Verb}, Reason: action.Refusal, Forceable: action.Forceable})
		}
	}
	return refusals
}

func guardRulesOf(r rollout.Rollout) []guardRule {
	guard := r.Guard
	if guard == nil {
		return nil
	}

	rule := func(name, limit string, count func(rollout.Side) (bad, all int64)) guardRule {
		return guardRule{Name: name, Limit: limit, Canary: formatCountOf(count(r.Canary)), Live: formatCountOf(count(r.Live))}
	}
	errorLimit := formatPercent(100 * guard.MaxErrorRate)
	clientErrorLimit := "none"
	if guard.Max4xxIncrease.IsLimit() {
		clientErrorLimit = fmt.Sprintf("%s more than %s", formatPercent(100*float64(guard.Max4xxIncrease)), r.From)
	}

	rules := []guardRule{
		rule("Failed", errorLimit, func(s rollout.Side) (int64, int64) { return s.Errors, s.Requests }),
		rule("Cut short or hanging", errorLimit+", or twice the usual share", func(s rollout.Side) (int64, int64) { return s.Cut, s.Started }),
		rule("4xx", clientErrorLimit, func(s rollout.Side) (int64, int64) { return s.ClientErrors, s.Requests }),
	}
	if guard.MaxP99 > 0 {
		rules = append(rules, rule("Slower than "+guard.MaxP99.String(), "1%", func(s rollout.Side) (int64, int64) { return s.Slow, s.Timed }))
	}
	return rules
}

// formatCountOf gives a count with its share, like "3 of 200 (1.5%)".
func formatCountOf(bad, all int64) string {
	all = max(all, bad) // A request can start in one sample, and fail in a later one.
	if all == 0 {
		return "no requests"
	}
	return fmt.Sprintf("%d of %d (%s)", bad, all, formatPercent(percentOf(bad, all)))
}

// FormatValue gives the value of a check.
func (rolloutData) FormatValue(value *float64) string {
	if value == nil {
		return "none"
	}
	return formatValue(*value)
}
