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

func sideOf(f spec.Metrics, slow spec.Duration) Side {
	side := Side{Requests: f.Requests, Errors: f.Errors, Started: f.Started, Cut: f.Cut, Timed: f.Latency.AtLeast(0)}
	if slow > 0 {
		side.Slow = f.Latency.AtLeast(time.Duration(slow))
	}
	return side
}

func (s Side) plus(other Side) Side {
	return Side{s.Requests + other.Requests, s.Errors + other.Errors, s.Started + other.Started, s.Cut + other.Cut, s.Timed + other.Timed, s.Slow + other.Slow}
}

// checks has one check for each rule.
type checks [3]check

// rule is one thing that a guard holds against a backend.
type rule struct {
	what  string
	limit float64
	of    func(Side) count
}

func rulesOf(g spec.Guard, usualCut float64) []rule {
	rules := []rule{
		{"failed", g.MaxErrorRate, func(s Side) count { return count{s.Errors, s.Requests} }},
		// Some services see this all day, from clients that leave or from streams that the backend ends.
		{"were cut short or hang", max(g.MaxErrorRate, min(2*usualCut, 0.99)), func(s Side) count { return count{s.Cut, s.Started} }},
	}
	if g.MaxP99 > 0 {
		rules = append(rules, rule{"took over " + g.MaxP99.String(), 0.01, func(s Side) count { return count{s.Slow, s.Timed} }})
	}
	return rules
}

// verdict is what the guard makes of a step so far.
type verdict struct {
	failed, passed bool
	shared         bool   // Both sides have just been over a limit.
	text           string // The figures.
	doubt          string // Why it has not passed.
}

// judge adds an observation's figures to the step's. A backend fails when it is surely over a
// limit and also, while the old backend has a share, surely worse than that.
func (r *Rollout) judge(o Observation) verdict {
	if r.Guard == nil {
		return verdict{passed: true, text: "no guard is set"}
	}
	canary, live := sideOf(o.Canary, r.Guard.MaxP99), sideOf(o.Live, r.Guard.MaxP99)
	r.Canary, r.Live = r.Canary.plus(canary), r.Live.plus(live)
	rules := rulesOf(*r.Guard, o.UsualCut)
	for i, rule := range rules {
		c := &r.checks[i]
		c.weigh(rule.of(canary), rule.of(live), rule.limit, float64(r.Weight)/100)
		if c.canaryOver.sure() && (r.Weight == 100 || c.worse.sure()) {
			return verdict{failed: true, text: r.describe(rule)}
		}
	}
	for i, rule := range rules {
		if c := &r.checks[i]; c.liveOver.sure() && r.Weight < 100 {
			if c.liveOver.stakes = [4]float64{}; rule.of(r.Canary).rate() > rule.limit {
				// What was counted says nothing of the canary, and would hold against it long after the outage.
				text := "both sides are over the limit, so the step's figures and bake time start again: " + r.describe(rule)
				r.Canary, r.Live, r.Baked = Side{}, Side{}, 0
				return verdict{shared: true, text: text, doubt: text}
			}
		}
	}
	doubt := r.doubt(rules)
	return verdict{passed: doubt == "", text: r.describe(rules[0]), doubt: doubt}
}

func (r *Rollout) doubt(rules []rule) string {
	for _, rule := range rules {
		if rule.of(r.Canary).rate() > rule.limit {
			return "it is over the limit, but not yet surely at fault: " + r.describe(rule)
		}
	}
	if least := r.Guard.MinRequests; r.Canary.Requests < int64(least) {
		return fmt.Sprintf("too little traffic: %s has had %d of the %d requests that min_requests asks for", r.Backend, r.Canary.Requests, least)
	}
	if !rules[0].of(r.Canary).clearlyBelow(rules[0].limit) {
		return "too little traffic to rule out five times the allowed rate: " + r.describe(rules[0])
	}
	return ""
}

func (r *Rollout) describe(rule rule) string {
	k, n := rule.of(r.Canary).whole()
	text := fmt.Sprintf("%d of %d requests to %s %s (%s; the limit is %s)", k, n, r.Backend, rule.what, percent(rule.of(r.Canary).rate()), percent(rule.limit))
	if k, n := rule.of(r.Live).whole(); r.Weight < 100 {
		text += fmt.Sprintf(", against %d of %d to %s", k, n, r.From)
	}
	return text
}

func percent(rate float64) string { return fmt.Sprint(math.Round(rate*1e5)/1e3, "%") }
