package release

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Trial is how a backend's instances answered the service's verify through real proxies, while users stayed where they were.
type Trial struct {
	Service string       `json:"service"`
	Backend string       `json:"backend"`
	Outcome TrialOutcome `json:"outcome" enum:"passed,failed,not_tried"`
	At      time.Time    `json:"at" doc:"When it began."`
	Millis  int64        `json:"duration_ms"`

	Ready   int      `json:"ready" doc:"The backend's ready instances."`
	Tried   int      `json:"tried" doc:"Fewer than ready, if a sample was taken."`
	Passed  int      `json:"passed"`
	Proxies []string `json:"proxies,omitempty" doc:"The proxies that were asked."`

	Failures []Failure `json:"failures,omitempty" doc:"The first 100 instances that did not pass."`
	Gaps     []string  `json:"gaps,omitempty" doc:"What was not tried, and why."`
}

// TrialOutcome is the verdict of a trial.
type TrialOutcome string

// The outcomes of a trial.
const (
	TrialPassed TrialOutcome = "passed"
	TrialFailed TrialOutcome = "failed"
	NotTried    TrialOutcome = "not_tried"
)

// Failure is an instance that did not pass its probes.
type Failure struct {
	Address string `json:"address" doc:"Empty if the proxy chose none."`
	Proxy   string `json:"proxy,omitempty"`
	Answer  string `json:"answer"`
}

func (f Failure) String() string {
	if f.Address == "" {
		return f.Answer
	}
	return "at " + f.Address + " " + f.Answer
}

// String says in a sentence, with no full stop, how the trial went.
func (t Trial) String() string {
	side := t.Backend + " of " + t.Service
	switch t.Outcome {
	case NotTried:
		return fmt.Sprintf("%s was not tried first: %s", side, strings.Join(t.Gaps, "; "))
	case TrialFailed:
		return fmt.Sprintf("%s failed its trial, with %d of %d instances passing: %s", side, t.Passed, t.Tried, ListFailures(t.Failures))
	}
	return fmt.Sprintf("%s passed its trial with %d of %d instances, through %s", side, t.Passed, t.Ready, strings.Join(t.Proxies, ", "))
}

// maxListedFailures is how many instances a sentence names.
const maxListedFailures = 10

// ListFailures says what each of the first instances answered. Those with the same answer are named together.
func ListFailures(failures []Failure) string {
	var merged []Failure
	for _, failure := range failures[:min(len(failures), maxListedFailures)] {
		i := slices.IndexFunc(merged, func(other Failure) bool { return other.Answer == failure.Answer })
		switch {
		case i < 0:
			merged = append(merged, failure)
		case failure.Address != "":
			merged[i].Address = strings.TrimPrefix(merged[i].Address+", "+failure.Address, ", ")
		}
	}

	var parts []string
	for _, failure := range merged {
		parts = append(parts, failure.String())
	}
	if len(failures) > maxListedFailures {
		parts = append(parts, "and more")
	}
	return strings.Join(parts, "; ")
}
