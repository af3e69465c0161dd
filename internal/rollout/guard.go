package rollout

import (
	"fmt"
	"math"
	"time"

	"example.com/controlplane/internal/spec"
)

// Side is what one backend has served. Each try of a request counts.
type Side struct {
	Requests int64 `json:"requests" doc:"Answered, by the backend or by a proxy in its place."`
	Errors   int64 `json:"errors" doc:"Of those: a 5xx, a failing gRPC status, or a try that had to be repeated."`
	Started  int64 `json:"started" doc:"Sent to an instance."`
	Cut      int64 `json:"cut" doc:"Of those: reset, timed out, given up on or hanging."`
	Timed    int64 `json:"timed" doc:"Finished, and so in the latency histogram."`
	Slow     int64 `json:"slow" doc:"Of those: over max_p99."`
}

func sideOf(m spec.Metrics, maxP99 spec.Duration) Side {
	side := Side{Requests: m.Requests, Errors: m.Errors, Started: m.Started, Cut: m.Cut, Timed: m.Latency.AtLeast(0)}
	if maxP99 > 0 {
		side.Slow = m.Latency.AtLeast(time.Duration(maxP99))
	}
	return side
}

func (s Side) plus(other Side) Side {
	s.Requests += other.Requests
	s.Errors += other.Errors
	s.Started += other.Started
	s.Cut += other.Cut
	s.Timed += other.Timed
	s.Slow += other.Slow
	return s
}

// checks has one check for each rule.
type checks [3]check

// rule is a limit on the share of requests that have one kind of bad outcome.
type rule struct {
	outcome string // In words, to follow "requests".
	limit   float64
	count   func(Side) count
}

// rulesOf returns a guard's rules. The rule for errors is the first.
func rulesOf(g spec.Guard, usualCut float64) []rule {
	failed := rule{
		outcome: "failed",
		limit:   g.MaxErrorRate,
		count:   func(s Side) count { return count{bad: s.Errors, all: s.Requests} },
	}
	cut := rule{
		outcome: "were cut short or hang",
		// Some services see this all day, from clients that leave or from streams that the backend ends.
		limit: max(g.MaxErrorRate, min(2*usualCut, 0.99)),
		count: func(s Side) count { return count{bad: s.Cut, all: s.Started} },
	}
	if g.MaxP99 <= 0 {
		return []rule{failed, cut}
	}

	slow := rule{
		outcome: "took over " + g.MaxP99.String(),
		limit:   0.01,
		count:   func(s Side) count { return count{bad: s.Slow, all: s.Timed} },
	}
	return []rule{failed, cut, slow}
}

func (r rule) exceededBy(side Side) bool { return r.count(side).rate() > r.limit }

// verdict is the guard's judgement of a step so far.
type verdict struct {
	failed, passed bool
	sharedOutage   bool   // Both sides have just been over a limit.
	summary        string // The metrics, in words.
	whyNotPassed   string
}

// judge adds an observation's metrics to the step's. The canary fails when it is surely over a limit
// and, while the old backend has a share of the traffic, also surely worse than the old backend.
func (r *Rollout) judge(o Observation) verdict {
	if r.Guard == nil {
		return verdict{passed: true, summary: "no guard is set"}
	}

	canary := sideOf(o.Canary, r.Guard.MaxP99)
	live := sideOf(o.Live, r.Guard.MaxP99)
	r.Canary = r.Canary.plus(canary)
	r.Live = r.Live.plus(live)

	rules := rulesOf(*r.Guard, o.UsualCut)
	for i, rule := range rules {
		check := &r.checks[i]
		check.add(rule.count(canary), rule.count(live), rule.limit, float64(r.Weight)/100)

		canaryToBlame := r.Weight == 100 || check.canaryWorse.sure()
		if check.canaryOver.sure() && canaryToBlame {
			return verdict{failed: true, summary: r.describe(rule)}
		}
	}

	if summary, restarted := r.restartAfterSharedOutage(rules); restarted {
		return verdict{sharedOutage: true, summary: summary, whyNotPassed: summary}
	}

	why := r.whyNotPassed(rules)
	return verdict{passed: why == "", summary: r.describe(rules[0]), whyNotPassed: why}
}

// restartAfterSharedOutage clears the step's metrics and bake time if both sides are over a limit.
// Such metrics say nothing about the canary, and would count against the canary long after the outage.
func (r *Rollout) restartAfterSharedOutage(rules []rule) (summary string, restarted bool) {
	if r.Weight >= 100 {
		return "", false
	}

	for i, rule := range rules {
		liveOver := &r.checks[i].liveOver
		if !liveOver.sure() {
			continue
		}
		liveOver.forget()

		if rule.exceededBy(r.Canary) {
			summary = "both sides are over the limit, so the step's figures and bake time start again: " + r.describe(rule)
			r.clearProgress()
			return summary, true
		}
	}
	return "", false
}

// whyNotPassed returns "" if the step's metrics are good enough.
func (r *Rollout) whyNotPassed(rules []rule) string {
	for _, rule := range rules {
		if rule.exceededBy(r.Canary) {
			return "it is over the limit, but not yet surely at fault: " + r.describe(rule)
		}
	}

	if r.Canary.Requests < int64(r.Guard.MinRequests) {
		return fmt.Sprintf("too little traffic: %s has had %d of the %d requests that min_requests asks for",
			r.Backend, r.Canary.Requests, r.Guard.MinRequests)
	}

	errorRule := rules[0]
	if !errorRule.count(r.Canary).clearlyBelow(errorRule.limit) {
		return "too little traffic to rule out five times the allowed rate: " + r.describe(errorRule)
	}
	return ""
}

func (r *Rollout) describe(rule rule) string {
	canary := rule.count(r.Canary)
	text := fmt.Sprintf("%d of %d requests to %s %s (%s; the limit is %s)",
		canary.bad, canary.total(), r.Backend, rule.outcome, percent(canary.rate()), percent(rule.limit))

	if r.Weight < 100 {
		live := rule.count(r.Live)
		text += fmt.Sprintf(", against %d of %d to %s", live.bad, live.total(), r.From)
	}
	return text
}

func percent(rate float64) string { return fmt.Sprint(math.Round(rate*1e5)/1e3, "%") }
