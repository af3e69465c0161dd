package dashboard

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

var functions = template.FuncMap{
	"badge": badgeOf,
	"clock": func(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05Z") },
	"after": func(start time.Time, at *time.Time) string { return brief(at.Sub(start)) },
	"brief": func(d spec.Duration) string { return brief(time.Duration(d)) },
	"whole": func(d spec.Duration) int64 { return int64(d) },
	"count": func(r release.Release, step release.Step) string {
		count, perProxy := r.Counts.Of(step.Stage)
		if !perProxy || step.State == release.StepSkipped {
			return ""
		}
		return fmt.Sprintf("%d/%d", count, r.Counts.Due(step.Stage))
	},
	"button":    buttonOf,
	"colour":    colourOf,
	"names":     spec.List,
	"now":       time.Now,
	"revisions": release.ListRevisions,
	"list":      func(items ...string) []string { return items },
}

// badge is a state as a word and a sign, so that its colour only repeats them.
type badge struct{ Text, Tone, Sign string }

func badgeOf(state any) badge {
	text := strings.ReplaceAll(fmt.Sprint(state), "_", " ")
	switch text {
	case "passed", "verified", "converged", "done", "restored", "in sync", "yes", "valid":
		return badge{Text: text, Tone: "good", Sign: "✓"}
	case "failed", "rejected", "nacked", "rejecting", "lost", "rolled back", "none ready", "fault", "failing":
		return badge{Text: text, Tone: "bad", Sign: "✕"}
	case "timed out", "inconclusive", "blocked", "paused", "rolling back", "held", "refused",
		"stale", "behind", "outdated", "missing", "unexpected", "no",
		"warning", "undone", "partly undone", "not renewed", "expires soon":
		return badge{Text: text, Tone: "warn", Sign: "!"}
	case "skipped", "superseded", "left", "no proof", "not checked":
		return badge{Text: text, Tone: "none", Sign: "–"}
	}
	return badge{Text: text, Tone: "busy", Sign: "…"}
}

// brief keeps two or three digits of a duration.
func brief(d time.Duration) string {
	unit := 100 * time.Microsecond
	for unit < time.Second && d >= 100*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}
