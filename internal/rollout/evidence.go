package rollout

import "math"

// The statistical tests here are e-processes: likelihood ratios that start at 1 or less, and are
// not expected to grow while the backend is healthy. By Ville's inequality, the chance that such a
// ratio ever reaches x is at most 1/x, however often it is read.
const (
	failThreshold = 1000
	passThreshold = 100
	// maxRatio lets the evidence of an outage fade soon after the outage. Lowering a ratio keeps the inequality true.
	maxRatio = failThreshold * failThreshold
	// suspectThreshold is the odds at which one group keeps a step from passing.
	suspectThreshold = 20
	// maxTestable is the highest allowed rate that leaves room for a higher one.
	maxTestable = 0.999
)

// alternatives are the higher rates that a test considers, as multiples of the odds of the allowed rate.
type alternatives [4]float64

var (
	overLimit     = alternatives{2, 5, 25, 500}
	worseThanLive = alternatives{2, 5, 25, 1000}
	// The usual share of 4xx can be large, and then a fault is a small multiple of it.
	more4xx = alternatives{1.2, 2, 10, 500}
)

// evidence tests whether a rate is higher than allowed. It is a mixture over several higher rates,
// and over the observations at which the fault might begin, so that a long healthy run does not hide a late fault.
type evidence struct {
	ratios       [len(alternatives{})]float64
	observations float64
}

// add takes one observation, in which each outcome may be bad with at most the allowed chance.
func (e *evidence) add(c count, allowed float64, factors alternatives) {
	if c.total() == 0 || allowed > maxTestable {
		return
	}

	e.observations++
	beginsNow := 1 / (e.observations * (e.observations + 1)) // Over all observations, these add up to 1.
	for i, factor := range factors {
		higher := factor * allowed / (factor*allowed + 1 - allowed)
		logRatio := math.Log(e.ratios[i]+beginsNow) + c.logLikelihoodRatio(higher, allowed)
		e.ratios[i] = min(maxRatio, math.Exp(logRatio))
	}
}

// sure reports whether the rate is surely higher than allowed.
func (e *evidence) sure() bool { return e.odds() >= failThreshold }

func (e *evidence) odds() float64 {
	var sum float64
	for _, ratio := range e.ratios {
		sum += ratio
	}
	return sum / float64(len(e.ratios))
}

// forget drops the evidence so far. The number of observations stays, which keeps the inequality true.
func (e *evidence) forget() { clear(e.ratios[:]) }

// count is the number of bad outcomes, and of all outcomes.
type count struct{ bad, all int64 }

// total is never less than the bad outcomes. A request can start in one sample, and fail in a later one.
func (c count) total() int64 { return max(c.all, c.bad) }

func (c count) rate() float64 { return float64(c.bad) / float64(max(c.total(), 1)) }

// highestRate is the highest true rate that could well have given the count: the top of Wilson's interval, at 1,000 to 1.
func (c count) highestRate() float64 {
	if c.total() == 0 {
		return 1
	}

	const z = 3.09
	n := float64(c.total())
	rate := c.rate()
	spread := z * math.Sqrt(rate*(1-rate)/n+z*z/(4*n*n))
	return (rate + z*z/(2*n) + spread) / (1 + z*z/n)
}

// logLikelihoodRatio says how much better the chance p explains the count than the chance q does.
func (c count) logLikelihoodRatio(p, q float64) float64 {
	good := c.total() - c.bad
	return float64(c.bad)*math.Log(p/q) + float64(good)*math.Log((1-p)/(1-q))
}

// clearlyBelow reports whether the count rules out a rate of five times the limit.
func (c count) clearlyBelow(limit float64) bool {
	healthy := limit / 4
	faulty := min(5*limit, (1+limit)/2)
	return c.logLikelihoodRatio(healthy, faulty) >= math.Log(passThreshold)
}

// check holds the evidence about one kind of bad outcome.
type check struct {
	canaryOver  evidence // The canary is over the limit.
	liveOver    evidence // The old backend is over the limit.
	canaryWorse evidence // The canary's share of the bad outcomes is larger than its share of the traffic.
}

// add takes one observation. The canary's weight is from 0 to 1.
func (c *check) add(rule rule, canary, live count, weight float64) {
	c.canaryOver.add(canary, rule.sureLimit, rule.over)
	c.liveOver.add(live, rule.sureLimit, rule.over)
	if weight >= 1 {
		return
	}

	// With few requests, the weight is the best guess of the canary's share.
	// With many, the counted share is better, because sticky users can move it away from the weight.
	const priorRequests = 20
	share := (float64(canary.all) + priorRequests*weight) / float64(canary.all+live.all+priorRequests)
	c.canaryWorse.add(count{bad: canary.bad, all: canary.bad + live.bad}, share, rule.worse)
}
