package rollout

import (
	"maps"

	"example.com/controlplane/internal/spec"
)

// Baseline is the old backend's share of 4xx at an earlier time. The canary is compared with it once the canary has all the traffic.
type Baseline struct {
	Requests     int64 `json:"requests"`
	ClientErrors int64 `json:"client_errors"`
}

// minBurstRequests is how many requests one observation needs to tell a burst of 4xx from chance.
const minBurstRequests = 30

func clientErrorsOver(limit, sureLimit float64) rule {
	return rule{
		index:     clientErrorRule,
		outcome:   "got a 4xx",
		count:     Side.clientErrors,
		limit:     limit,
		sureLimit: sureLimit,
		over:      more4xx,
		worse:     more4xx,
	}
}

// ruleAgainstLive returns the rule for 4xx while both sides have traffic. It goes by the old backend's figures in the step
// so far, and in the newest observation: a burst of 4xx on both sides must raise the limit at once.
func (c *comparison) ruleAgainstLive(increase spec.Increase, newestCanary, newestLive Side) rule {
	usual := c.liveAgainst(c.canary.clientErrors(), c.live.clientErrors())
	highest := usual.highestRate()
	if newest := c.liveAgainst(newestCanary.clientErrors(), newestLive.clientErrors()); newest.all >= minBurstRequests {
		highest = max(highest, newest.rate())
	}
	return clientErrorsOver(usual.rate()+float64(increase), highest+float64(increase))
}

// ruleAgainstBaseline returns the rule for 4xx when the canary has all the traffic. The result is false if the baseline
// has no request. A baseline does not grow, so the canary gets the benefit of the doubt about the baseline's true share.
func ruleAgainstBaseline(increase spec.Increase, baseline Baseline) (rule, bool) {
	usual := count{bad: baseline.ClientErrors, all: baseline.Requests}
	limit := min(1, usual.highestRate()+float64(increase))

	against := clientErrorsOver(limit, limit)
	against.baseline = &baseline
	return against, baseline.Requests > 0
}

// baselineIn returns the old backend's figures in a group: from the last step in which the old backend had
// enough requests there, or else since the group's proxies started.
func (r *Rollout) baselineIn(group string, o GroupObservation) Baseline {
	if baseline, ok := r.Baselines[group]; ok {
		return baseline
	}
	return Baseline{Requests: o.LiveLifetime.Requests, ClientErrors: o.LiveLifetime.ClientErrors}
}

// keepBaseline records the old backend's figures in a group's current step, if they are enough to compare with later.
func (r *Rollout) keepBaseline(group string, live Side) {
	if live.Requests < int64(r.Guard.MinRequests) {
		return
	}

	baselines := map[string]Baseline{}
	maps.Copy(baselines, r.Baselines) // Earlier states of the rollout share the old map.
	baselines[group] = Baseline{Requests: live.Requests, ClientErrors: live.ClientErrors}
	r.Baselines = baselines
}
