package rollout

import (
	"fmt"
	"math"

	"example.com/controlplane/internal/spec"
)

// The rules, as indexes of [checks].
const (
	errorRule = iota
	cutRule
	slowRule
	clientErrorRule
	ruleCount
)

// checks has one check for each rule.
type checks [ruleCount]check

// rule is a limit on the share of requests that have one kind of bad outcome.
type rule struct {
	index   int    // Of its check.
	outcome string // In words, to follow "requests".
	count   func(Side) count

	limit     float64 // A canary over this does not pass.
	sureLimit float64 // A canary that is surely over this fails. It is higher than limit where that is only an estimate.
	over      alternatives
	worse     alternatives

	baseline *Baseline // What the limit comes from, if the old backend has no traffic now.
}

func fixedRule(index int, outcome string, limit float64, count func(Side) count) rule {
	return rule{index: index, outcome: outcome, count: count, limit: limit, sureLimit: limit, over: overLimit, worse: worseThanLive}
}

// fixedRules returns the rules whose limits do not depend on the old backend's figures in the step. The rule for errors is the first.
func fixedRules(g spec.Guard, usualCut float64) []rule {
	// Some services have requests cut short all day, by clients that leave or by a backend that ends its streams.
	cutLimit := max(g.MaxErrorRate, min(2*usualCut, 0.99))

	rules := []rule{
		fixedRule(errorRule, "failed", g.MaxErrorRate, Side.failed),
		fixedRule(cutRule, "were cut short or hang", cutLimit, Side.cut),
	}
	if g.MaxP99 > 0 {
		rules = append(rules, fixedRule(slowRule, "took over "+g.MaxP99.String(), 0.01, Side.slow))
	}
	return rules
}

func (r rule) exceededBy(side Side) bool { return r.count(side).rate() > r.limit }

// comparison is the figures of both sides on some proxies, and the evidence in those figures.
type comparison struct {
	weight       uint32 // The canary's share on those proxies. It is 0 in a shadow.
	canary, live Side
	checks       checks
}

// test adds one observation to the evidence, and returns a rule that the canary has failed. The canary fails when it
// is surely over a limit and, while the old backend has a share of the traffic, also surely worse than the old backend.
func (c *comparison) test(rules []rule, canary, live Side) (_ rule, failed bool) {
	for _, rule := range rules {
		check := &c.checks[rule.index]
		own := rule.count(canary)
		check.add(rule, own, c.liveAgainst(own, rule.count(live)), c.canaryShare())

		canaryToBlame := c.weight == 100 || check.canaryWorse.sure()
		if check.canaryOver.sure() && canaryToBlame {
			return rule, true
		}
	}
	return rule{}, false
}

// describe puts the figures of one rule in words.
func (r *Rollout) describe(c comparison, rule rule) string {
	canary := rule.count(c.canary)
	text := fmt.Sprintf("%d of %d %s to %s %s (%s; the limit is %s)",
		canary.bad, canary.total(), requestsAt(c.weight), r.Backend, rule.outcome, percent(canary.rate()), percent(rule.limit))

	switch {
	case rule.baseline != nil:
		text += fmt.Sprintf(", against %d of %d to %s before", rule.baseline.ClientErrors, rule.baseline.Requests, r.From)
	case c.weight < 100:
		live := rule.count(c.live)
		text += fmt.Sprintf(", against %d of %d to %s", live.bad, live.total(), r.From)
	}
	return text
}

func percent(rate float64) string { return fmt.Sprint(math.Round(rate*1e5)/1e3, "%") }
