package fleet

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/verify"
)

// maxAnswers is how many different answers are kept of one instance. One address can have several processes behind it.
const maxAnswers = 4

// buildAnswers holds what each instance has said of its build, in the reply to a probe of any kind. The zero value is ready to use.
type buildAnswers struct {
	mu    sync.Mutex
	sides map[answersKey]map[string][]answer // By address; newest first. A slice is replaced, never edited.
}

type answersKey struct{ service, cluster, header string }

func answersKeyOf(h *head.Head, target side) answersKey {
	return answersKey{target.service, h.Cluster(target.service, target.backend), h.Config.Services[target.service].RevisionHeader()}
}

type answer struct {
	verify.Revision
	at time.Time // When its probe was last sent.
}

func (a *buildAnswers) add(service string, probe verify.Probe, reply verify.Reply, sentAt time.Time) {
	key := answersKey{service, probe.Cluster, probe.Service.RevisionHeader()}
	if key.header == "" || !reply.Outcome.Routed() || reply.Instance == "" {
		return
	}
	if reply.Revision.Name == "" {
		reply.Revision.Problem = release.Scrub(cmp.Or(reply.Revision.Problem, reply.Fault))
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sides == nil {
		a.sides = map[answersKey]map[string][]answer{}
	}
	if a.sides[key] == nil {
		a.sides[key] = map[string][]answer{}
	}

	answers := slices.Concat([]answer{{reply.Revision, sentAt}}, a.sides[key][reply.Instance])
	slices.SortStableFunc(answers, func(a, b answer) int { return b.at.Compare(a.at) })
	var distinct []answer
	for _, next := range answers {
		isRepeat := slices.ContainsFunc(distinct, func(newer answer) bool { return newer.Revision == next.Revision })
		if !isRepeat && len(distinct) < maxAnswers {
			distinct = append(distinct, next)
		}
	}
	a.sides[key][reply.Instance] = distinct
}

// of returns a side's answers by address, newest first.
func (a *buildAnswers) of(key answersKey) map[string][]answer {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.sides[key])
}

// keepOnly drops the answers of all but some instances of some sides. The addresses are in order.
// An instance that returns may have been redeployed.
func (a *buildAnswers) keepOnly(ready map[answersKey][]string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for key, instances := range a.sides {
		maps.DeleteFunc(instances, func(address string, _ []answer) bool {
			_, isReady := slices.BinarySearch(ready[key], address)
			return !isReady
		})
		if len(instances) == 0 {
			delete(a.sides, key)
		}
	}
}

// Reading is a backend's build, with what is needed to decide by it.
type Reading struct {
	release.Build
	Ready   int  // The backend's ready instances.
	Unasked int  // Those of them that no probe has reached.
	Unnamed bool // An instance answered well, and named no build.
}

// summarize makes one build of the answers that pick chooses of each ready instance.
func summarize(target side, ready []string, answers map[string][]answer, pick func([]answer) []answer) Reading {
	reading := Reading{Build: release.Build{Service: target.service, Backend: target.backend}, Ready: len(ready)}
	for _, address := range ready {
		picked := pick(answers[address])
		if len(picked) == 0 {
			reading.Unasked++
			reading.count(address, verify.Revision{Problem: "no probe has brought an answer"})
		}
		for _, answer := range picked {
			reading.count(address, answer.Revision)
			if reading.At.IsZero() || answer.at.Before(reading.At) {
				reading.At = answer.at.UTC()
			}
		}
	}

	switch revisions := reading.Revisions(); {
	case len(revisions) > 1:
		reading.State = release.BuildMixed
	case len(revisions) == 1 && len(reading.Reports) == 1:
		reading.State = release.BuildKnown
		reading.Revision = revisions[0]
	default:
		reading.State = release.BuildUnknown
	}

	slices.SortStableFunc(reading.Reports, func(a, b release.Report) int {
		return cmp.Or(cmp.Compare(a.Problem, b.Problem), cmp.Compare(b.Count, a.Count))
	})
	reading.Reports = reading.Reports[:min(len(reading.Reports), release.MaxReports)]
	return reading
}

func (r *Reading) count(address string, revision verify.Revision) {
	r.Unnamed = r.Unnamed || revision.Unnamed
	i := slices.IndexFunc(r.Reports, func(report release.Report) bool {
		return report.Revision == revision.Name && report.Problem == revision.Problem
	})
	if i < 0 {
		i = len(r.Reports)
		r.Reports = append(r.Reports, release.Report{Revision: revision.Name, Problem: revision.Problem})
	}

	report := &r.Reports[i]
	report.Count++
	if len(report.Instances) < release.MaxReportInstances {
		report.Instances = append(report.Instances, address)
	}
}
