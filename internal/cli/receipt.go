package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// shownProxies is how many rows a table has for people. JSON has them all.
const shownProxies = 20

// receipt says what a release did, and how far that is proven.
func (o *output) receipt(r release.Release) {
	o.linef("%s %s: %s", r.Version, r.Status, describeChange(r))
	o.changes(r.Changes, r.Warnings)
	for _, ended := range r.Ends {
		o.linef("  ends: %s", ended)
	}
	for _, trial := range r.Trials {
		if trial.Outcome == release.TrialPassed { // Any other outcome is among the warnings.
			o.linef("  trial: %s", trial)
		}
	}
	for _, build := range r.Builds {
		o.linef("  build: %s", build.Before(r.CreatedAt))
	}
	switch {
	case r.Status == release.DryRun:
		o.linef("Nothing was published.")
	case r.Counts.Targets > 0:
		o.linef("  proxies: %s", stageCounts(r))
	}
	if len(r.Lost) > 0 {
		o.linef("  lost: %s", spec.List(r.Lost))
	}
}

func (o *output) changes(changes, warnings []string) {
	for _, change := range changes {
		o.linef("  %s", change)
	}
	for _, warning := range warnings {
		o.linef("  warning: %s", warning)
	}
}

func describeChange(r release.Release) string {
	text := string(r.Kind)
	if r.RollbackOf != nil {
		text += " of " + *r.RollbackOf
	}
	switch {
	case r.Kind == release.Rollout:
		text += fmt.Sprintf(" step, %s towards %s", r.Service, r.Backend)
	case r.Service != "":
		text += ", " + r.DescribeMoves()
	case r.Maintenance != nil:
		text += " " + r.DescribeMaintenance()
	}
	if !r.Changed {
		text += " (no change)"
	}
	return text
}

// stageCounts counts the proxies at each enabled stage.
func stageCounts(r release.Release) string {
	var parts []string
	for _, step := range r.Stages {
		if count := proxyCount(r, step); count != "" {
			parts = append(parts, fmt.Sprintf("%s %s", count, step.Stage))
		}
	}
	return strings.Join(parts, ", ")
}

// proxyCount is like "3/5". It is empty for a stage that is skipped, or that is not counted per proxy.
func proxyCount(r release.Release, step release.Step) string {
	count, perProxy := r.Counts.Of(step.Stage)
	if !perProxy || step.State == release.StepSkipped {
		return ""
	}
	return fmt.Sprintf("%d/%d", count, r.Counts.Due(step.Stage))
}

func (o *output) stages(r release.Release) {
	table(o, "STAGE STATE PROXIES AFTER", r.Stages, func(step release.Step) []string {
		after := ""
		if step.At != nil {
			after = step.At.Sub(r.CreatedAt).Round(100 * time.Microsecond).String()
		}
		return []string{string(step.Stage), string(step.State), proxyCount(r, step), after}
	})
}

// rows returns each proxy's evidence for a release, worst first.
func (s session) rows(id string) ([]release.Row, error) {
	rows, err := s.client.AllRows(s.ctx, id)
	slices.SortStableFunc(rows, func(a, b release.Row) int {
		return cmp.Compare(slices.Index(release.RowStatuses, a.Status), slices.Index(release.RowStatuses, b.Status))
	})
	return rows, err
}

func (o *output) proxies(r release.Release, rows []release.Row) {
	if len(rows) == 0 {
		return
	}
	table(o, "PROXY GROUP STATUS SENT DETAIL", rows[:min(len(rows), shownProxies)], func(row release.Row) []string {
		var sent []string
		for _, t := range spec.Names(row.Types) {
			if exchange := row.Types[t]; !exchange.Inherited {
				sent = append(sent, fmt.Sprintf("%s#%s", t, exchange.Nonce))
			}
		}
		status := string(row.Status)
		if row.Client {
			status += " (gRPC client)"
		}
		if !row.Target && row.Status != release.RowLeft {
			status += " (joined later)"
		}
		return []string{row.ID, row.Group, status, strings.Join(sent, " "), row.Detail}
	})
	if more := len(rows) - shownProxies; more > 0 {
		o.linef(`and %d more, none of them worse; "controlplane explain %s --json" has all`, more, r.Version)
	}
}
