package release

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Build is what the ready instances of a backend have reported in the service's revision header.
type Build struct {
	Service  string     `json:"service"`
	Backend  string     `json:"backend"`
	State    BuildState `json:"state" enum:"known,mixed,unknown" doc:"It is known only if every ready instance has reported the same revision."`
	Revision string     `json:"revision,omitempty" doc:"Absent unless it is known."`
	At       time.Time  `json:"at,omitzero" doc:"When the oldest of the answers was asked for. Absent if there is none."`
	Reports  []Report   `json:"reports,omitempty" doc:"The 20 most common answers, those with a revision first."`
}

// BuildState says how far a backend's instances agree on their build.
type BuildState string

// The states of a build.
const (
	BuildKnown   BuildState = "known"
	BuildMixed   BuildState = "mixed"
	BuildUnknown BuildState = "unknown"
)

// Report is one answer, and the instances that gave it.
type Report struct {
	Revision  string   `json:"revision,omitempty"`
	Problem   string   `json:"problem,omitempty" doc:"Why there is no revision."`
	Count     int      `json:"count"`
	Instances []string `json:"instances" doc:"The first 10."`
}

// The limits of a [Build].
const (
	MaxReports         = 20
	MaxReportInstances = 10
)

func (r Report) String() string {
	instances := strings.Join(r.Instances, ", ")
	if more := r.Count - len(r.Instances); more > 0 {
		instances += fmt.Sprintf(" and %d more", more)
	}
	if r.Revision == "" {
		return fmt.Sprintf("unknown at %s (%s)", instances, r.Problem)
	}
	return fmt.Sprintf("%q at %s", r.Revision, instances)
}

// Revisions returns those that were reported, in order.
func (b Build) Revisions() []string {
	var revisions []string
	for _, report := range b.Reports {
		if report.Revision != "" {
			revisions = append(revisions, report.Revision)
		}
	}
	slices.Sort(revisions)
	return revisions
}

// Is reports whether every ready instance has reported a revision.
func (b Build) Is(revision string) bool { return b.State == BuildKnown && b.Revision == revision }

// HasOtherThan reports whether an instance has reported a revision that is none of these.
func (b Build) HasOtherThan(revisions ...string) bool {
	return slices.ContainsFunc(b.Revisions(), func(revision string) bool { return !slices.Contains(revisions, revision) })
}

// Except names the instances that have not reported one of some revisions, with their answers.
func (b Build) Except(revisions ...string) string {
	if len(b.Reports) == 0 {
		return "it has no ready instance"
	}
	var parts []string
	for _, report := range b.Reports {
		if !slices.Contains(revisions, report.Revision) {
			parts = append(parts, report.String())
		}
	}
	return strings.Join(parts, "; ")
}

// String gives the revision in quotes, or says why there is no single one.
func (b Build) String() string {
	switch {
	case b.State == BuildKnown:
		return strconv.Quote(b.Revision)
	case len(b.Reports) == 1:
		return fmt.Sprintf("unknown (%s)", b.Reports[0].Problem)
	}
	return fmt.Sprintf("%s: %s", b.State, b.Except())
}

// Age says how old the answers were at a time, like "3s". It is empty if there are none.
func (b Build) Age(at time.Time) string {
	if b.At.IsZero() {
		return ""
	}
	return max(0, at.Sub(b.At)).Round(time.Second).String()
}

// Before says what the backend ran, and how long before a release that was seen.
func (b Build) Before(released time.Time) string {
	text := fmt.Sprintf("%s of %s is %s", b.Backend, b.Service, b)
	if age := b.Age(released); age != "" {
		text += ", seen " + age + " before"
	}
	return text
}

// ListRevisions puts revisions into quotes, since a backend chose them.
func ListRevisions(revisions []string) string {
	quoted := make([]string, len(revisions))
	for i, revision := range revisions {
		quoted[i] = strconv.Quote(revision)
	}
	return strings.Join(quoted, " and ")
}
