package rollout

import (
	"cmp"
	"fmt"
	"time"

	"example.com/controlplane/internal/spec"
)

// Side is what one backend has served. Each try of a request counts, and probes do not.
type Side struct {
	Requests     int64 `json:"requests" doc:"Answered, by the backend or by a proxy in its place."`
	Errors       int64 `json:"errors" doc:"Of those: a 5xx, a failing gRPC status, or a try that had to be repeated."`
	ClientErrors int64 `json:"client_errors" doc:"Of the requests: a 4xx."`
	Started      int64 `json:"started" doc:"Sent to an instance."`
	Cut          int64 `json:"cut" doc:"Of those: reset, timed out, given up on or hanging."`
	Timed        int64 `json:"timed" doc:"Finished, and so in the latency histogram."`
	Slow         int64 `json:"slow" doc:"Of those: over max_p99."`
}

func sideOf(m spec.Metrics, maxP99 spec.Duration) Side {
	side := Side{
		Requests:     m.Requests,
		Errors:       m.Errors,
		ClientErrors: m.ClientErrors,
		Started:      m.Started,
		Cut:          m.Cut,
		Timed:        m.Latency.AtLeast(0),
	}
	if maxP99 > 0 {
		side.Slow = m.Latency.AtLeast(time.Duration(maxP99))
	}
	return side
}

func (s Side) plus(other Side) Side {
	s.Requests += other.Requests
	s.Errors += other.Errors
	s.ClientErrors += other.ClientErrors
	s.Started += other.Started
	s.Cut += other.Cut
	s.Timed += other.Timed
	s.Slow += other.Slow
	return s
}

func (s Side) failed() count       { return count{bad: s.Errors, all: s.Requests} }
func (s Side) clientErrors() count { return count{bad: s.ClientErrors, all: s.Requests} }
func (s Side) cut() count          { return count{bad: s.Cut, all: s.Started} }
func (s Side) slow() count         { return count{bad: s.Slow, all: s.Timed} }

const overLimitPrefix = "it is over the limit, but not yet surely at fault: "

// verdict is the guard's judgement of a step so far.
type verdict struct {
	failed, passed bool
	sharedOutage   bool   // Both sides have just been over a limit.
	summary        string // The metrics, in words.
	whyNotPassed   string
	awaitsCheck    string // Which of the guard's own checks must run again before the step can pass, or "".
}

// judge adds an observation's metrics to the step's. It judges the current wave as a whole, and then each group by itself.
func (r *Rollout) judge(o Observation) verdict {
	if r.Guard == nil {
		return verdict{passed: true, summary: "no guard is set"}
	}

	canary := sideOf(o.Canary, r.Guard.MaxP99)
	live := sideOf(o.Live, r.Guard.MaxP99)
	r.Canary = r.Canary.plus(canary)
	r.Live = r.Live.plus(live)

	wave := r.wave()
	rules := fixedRules(*r.Guard, o.UsualCut)
	if r.Guard.Max4xxIncrease.IsLimit() && r.Weight < 100 { // At 100%, each group is compared with its own baseline.
		rules = append(rules, wave.ruleAgainstLive(r.Guard.Max4xxIncrease, canary, live))
	}

	if rule, failed := wave.test(rules, canary, live); failed {
		summary := r.describe(wave, rule)
		if len(o.Groups) > 1 { // The sum over the groups may be under the limit, and would not explain the verdict.
			summary = cmp.Or(r.judgeGroups(o).failure, summary)
		}
		return verdict{failed: true, summary: summary}
	}
	r.checks = wave.checks

	groups := r.judgeGroups(o)
	if groups.failure != "" {
		return verdict{failed: true, summary: groups.failure}
	}

	if summary, restarted := r.restartAfterSharedOutage(rules); restarted {
		return verdict{sharedOutage: true, summary: summary, whyNotPassed: summary}
	}

	summary := r.describe(wave, rules[errorRule])
	if groups.uncompared != "" {
		summary += "; " + groups.uncompared
	}
	why := cmp.Or(r.whyNotPassed(rules), groups.suspicion)
	return verdict{passed: why == "", summary: summary, whyNotPassed: why}
}

// wave returns the comparison over all proxies of the current wave.
func (r *Rollout) wave() comparison {
	return comparison{weight: r.Weight, canary: r.Canary, live: r.Live, checks: r.checks}
}

// restartAfterSharedOutage clears the step's metrics and bake time if both sides are over a limit.
// Such metrics say nothing about the canary, and would count against the canary long after the outage.
func (r *Rollout) restartAfterSharedOutage(rules []rule) (summary string, restarted bool) {
	if r.Weight >= 100 {
		return "", false
	}

	for _, rule := range rules {
		liveOver := &r.checks[rule.index].liveOver
		if !liveOver.sure() {
			continue
		}
		liveOver.forget()

		if rule.exceededBy(r.Canary) {
			summary = "both sides are over the limit, so the step's figures and bake time start again: " + r.describe(r.wave(), rule)
			r.clearProgress()
			r.clearWaveGroups()
			return summary, true
		}
	}
	return "", false
}

// whyNotPassed returns "" if the step's metrics are good enough.
func (r *Rollout) whyNotPassed(rules []rule) string {
	for _, rule := range rules {
		if rule.exceededBy(r.Canary) {
			return overLimitPrefix + r.describe(r.wave(), rule)
		}
	}

	if r.Canary.Requests < int64(r.Guard.MinRequests) {
		return fmt.Sprintf("too little traffic: %s has had %d of the %d %s that min_requests asks for",
			r.Backend, r.Canary.Requests, r.Guard.MinRequests, requestsAt(r.Weight))
	}

	// The histogram can come later than the counters, and it lacks the requests that are still open.
	if r.Guard.MaxP99 > 0 && r.Canary.Timed < int64(r.Guard.MinRequests) {
		return fmt.Sprintf("too little traffic for max_p99: the latency of only %d requests to %s is known, and min_requests asks for %d",
			r.Canary.Timed, r.Backend, r.Guard.MinRequests)
	}

	if !r.Canary.failed().clearlyBelow(r.Guard.MaxErrorRate) {
		return "too little traffic to rule out five times the allowed rate: " + r.describe(r.wave(), rules[errorRule])
	}
	return ""
}
