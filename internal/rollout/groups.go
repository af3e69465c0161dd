package rollout

import (
	"cmp"
	"fmt"

	"example.com/controlplane/internal/spec"
)

// GroupObservation is what the proxies of one group have reported.
type GroupObservation struct {
	Canary, Live spec.Metrics // Since the last call of [Next].
	LiveLifetime spec.Metrics // The old backend's, since those proxies started.
}

// groupsVerdict is the guard's judgement of the groups that have the canary. Each text is "" if it applies to no group.
type groupsVerdict struct {
	failure    string // Why the canary has failed.
	suspicion  string // Why the step must not pass yet.
	uncompared string // Where the canary's 4xx have nothing to be compared with.
}

// judgeGroups judges the canary in each group by itself, so that the requests of other groups cannot hide a fault.
// A group's evidence lasts for as long as its weight does, and so for an earlier wave over all later steps.
func (r *Rollout) judgeGroups(o Observation) groupsVerdict {
	var v groupsVerdict
	groups := make(map[string]comparison, len(o.Groups)) // Earlier states of the rollout share the old map.
	for _, name := range spec.Names(o.Groups) {
		c := r.groups[name]
		if weight := r.WeightIn(name); c.weight != weight {
			c = comparison{weight: weight}
		}

		own := r.judgeGroup(name, &c, o)
		groups[name] = c

		v.failure = cmp.Or(v.failure, own.failure)
		v.suspicion = cmp.Or(v.suspicion, own.suspicion)
		v.uncompared = cmp.Or(v.uncompared, own.uncompared)
	}

	r.groups = groups
	return v
}

func (r *Rollout) judgeGroup(name string, c *comparison, o Observation) groupsVerdict {
	seen := o.Groups[name]
	canary := sideOf(seen.Canary, r.Guard.MaxP99)
	live := sideOf(seen.Live, r.Guard.MaxP99)
	c.canary = c.canary.plus(canary)
	c.live = c.live.plus(live)

	var v groupsVerdict
	usualCut := count{bad: seen.LiveLifetime.Cut, all: seen.LiveLifetime.Started}.rate()
	rules := fixedRules(*r.Guard, max(o.UsualCut, usualCut))

	switch increase := r.Guard.Max4xxIncrease; {
	case !increase.IsLimit():
	case c.weight < 100:
		rules = append(rules, c.ruleAgainstLive(increase, canary, live))
		r.keepBaseline(name, c.live)
	default:
		if rule, known := ruleAgainstBaseline(increase, r.baselineIn(name, seen)); known {
			rules = append(rules, rule)
		} else {
			v.uncompared = fmt.Sprintf("4xx were not compared in the group %s, where no request to %s is known", name, r.From)
		}
	}

	inGroup := func(rule rule) string { return fmt.Sprintf("in the group %s, %s", name, r.describe(*c, rule)) }
	if rule, failed := c.test(rules, canary, live); failed {
		v.failure = inGroup(rule)
		return v
	}

	// A small group is often over a limit by chance, so that alone does not hold the step.
	for _, rule := range rules {
		if rule.exceededBy(c.canary) && c.checks[rule.index].canaryOver.odds() >= suspectThreshold {
			v.suspicion = overLimitPrefix + inGroup(rule)
			break
		}
	}
	return v
}

// clearWaveGroups drops the figures of the current wave's groups. Their evidence stays, and fades by itself.
func (r *Rollout) clearWaveGroups() {
	groups := make(map[string]comparison, len(r.groups))
	for name, c := range r.groups {
		if r.Covers(name) {
			c.canary = Side{}
			c.live = Side{}
		}
		groups[name] = c
	}
	r.groups = groups
}
