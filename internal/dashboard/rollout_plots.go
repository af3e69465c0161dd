package dashboard

import (
	"math"
	"slices"
	"time"

	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// maxPointDelay is how much longer than the series' interval a point of a running server may cover.
const maxPointDelay = 5 * time.Second

// stretch is a point of a series with its place in time, counted from the rollout's start.
type stretch struct {
	rollout.Point
	from     time.Duration
	observed time.Duration // Nothing is known of the time from "from" to here.
	until    time.Duration
}

// rolloutPlotter draws the series of one rollout.
type rolloutPlotter struct {
	rollout.Rollout
	stretches []stretch
}

// metric is one thing that is plotted for both sides of a rollout.
type metric struct {
	axis
	limit float64 // The guard's limit, or 0 for none.
	value func(rollout.Sample) float64
}

func rolloutPlots(r rollout.Rollout, series rollout.Series) []*plot {
	if len(series.Points) == 0 {
		return nil
	}
	p := rolloutPlotter{Rollout: r, stretches: stretchesOf(r, series)}

	plots := p.weightPlots()
	for _, m := range p.metrics() {
		plots = append(plots, p.metricPlot(m))
	}
	plots = append(plots, p.checkPlots()...)
	return slices.DeleteFunc(plots, func(p *plot) bool { return p == nil })
}

func stretchesOf(r rollout.Rollout, series rollout.Series) []stretch {
	stretches := make([]stretch, len(series.Points))
	var from time.Duration
	for i, point := range series.Points {
		until := max(from, point.At.Sub(r.CreatedAt))
		unobserved := time.Duration(point.Unobserved)

		// Earlier versions stored no unobserved time. Their gaps show as points that cover too much.
		if excess := until - from - time.Duration(series.Interval); unobserved == 0 && excess > max(maxPointDelay, time.Duration(series.Interval)) {
			unobserved = excess
		}
		stretches[i] = stretch{Point: point, from: from, observed: min(until, from+unobserved), until: until}
		from = until
	}
	return stretches
}

// curve returns one value over time, with a gap wherever the server did not watch.
func (p rolloutPlotter) curve(name, style string, value func(rollout.Point) float64) curve {
	c := curve{name: name, style: style}
	for _, s := range p.stretches {
		if s.observed > s.from {
			c.add(s.observed, math.NaN())
		}
		c.add(s.until, value(s.Point))
	}
	return c
}

func (p rolloutPlotter) end() time.Duration { return p.stretches[len(p.stretches)-1].until }

func (p rolloutPlotter) canaryStyle() string { return colourOf(p.Backend) }
func (p rolloutPlotter) liveStyle() string   { return colourOf(p.From) + " old" }

// bands returns the band of the time that was not observed, and one more of the points that have a mark.
func (p rolloutPlotter) bands(markName string, isMarked func(rollout.Point) bool) []band {
	unobserved := band{name: "not observed", style: "unobserved"}
	marked := band{name: markName, style: "doubtful"}
	for _, s := range p.stretches {
		unobserved.add(s.from, s.observed)
		if isMarked(s.Point) {
			marked.add(s.observed, s.until)
		}
	}
	return []band{unobserved, marked}
}

// weightPlots returns a plot for each wave, in their order.
func (p rolloutPlotter) weightPlots() []*plot {
	hasWaves := func(s stretch) bool { return len(s.Waves) > 0 }
	if !slices.ContainsFunc(p.stretches, hasWaves) {
		title := "Published weight"
		final := p.finalWeights(0)
		if len(p.Waves) > 0 { // An earlier version stored the series.
			title += ", in each wave in turn"
			final = nil
		}
		return []*plot{p.weightPlot(title, final, func(point rollout.Point) float64 { return float64(point.Weight) })}
	}

	plots := make([]*plot, len(p.Waves))
	for i, wave := range p.Waves {
		plots[i] = p.weightPlot("Published weight in "+rollout.WaveName(wave), p.finalWeights(i), func(point rollout.Point) float64 {
			if i >= len(point.Waves) {
				return math.NaN()
			}
			return float64(point.Waves[i])
		})
	}
	return plots
}

// finalWeights returns the weights of a wave that the rollout has now, or ended with. The series can be older.
func (p rolloutPlotter) finalWeights(wave int) spec.Weights {
	if p.Shares == nil {
		return nil
	}
	return p.Shares.Waves[wave].Weights
}

func (p rolloutPlotter) weightPlot(title string, final spec.Weights, weight func(rollout.Point) float64) *plot {
	canary := p.curve(p.Backend, p.canaryStyle(), weight)
	live := p.curve(p.From, p.liveStyle(), func(point rollout.Point) float64 { return 100 - weight(point) })
	if final != nil {
		canary.add(p.end(), float64(final[p.Backend]))
		live.add(p.end(), float64(final[p.From]))
	} else if !p.Phase.Underway() {
		canary.add(p.end(), math.NaN())
		live.add(p.end(), math.NaN())
	}

	bands := p.bands("not proven", func(point rollout.Point) bool { return point.Unproven })
	return newPlot(axis{title: title, minTop: 100, format: formatPercent}, []curve{canary, live}, bands...)
}

// metrics returns all that the guard can roll back for. The rarer faults are left out unless they have occurred.
func (p rolloutPlotter) metrics() []metric {
	percent := func(title string, value func(rollout.Sample) float64) metric {
		return metric{axis: axis{title: title, minTop: 1, format: formatPercent}, value: value}
	}
	failed := percent("Error rate", func(s rollout.Sample) float64 { return percentOf(s.Errors, s.Requests) })
	cut := percent("Cut short or hanging", func(s rollout.Sample) float64 { return percentOf(s.Cut, s.Started) })
	clientErrors := percent("4xx", func(s rollout.Sample) float64 { return percentOf(s.ClientErrors, s.Requests) })
	latency := metric{axis: axis{title: "Latency, p99", minTop: float64(10 * time.Millisecond), format: formatLatency}, value: latencyOf}
	if p.Guard != nil {
		failed.limit = 100 * p.Guard.MaxErrorRate
		latency.limit = float64(p.Guard.MaxP99)
	}

	metrics := []metric{failed}
	for _, m := range []metric{cut, clientErrors} {
		if slices.ContainsFunc(p.stretches, func(s stretch) bool { return m.value(s.Canary) > 0 || m.value(s.Live) > 0 }) {
			metrics = append(metrics, m)
		}
	}
	return append(metrics, latency)
}

func (p rolloutPlotter) metricPlot(m metric) *plot {
	canaryName := p.Backend
	if slices.ContainsFunc(p.stretches, func(s stretch) bool { return s.Copies }) {
		canaryName += ", copies included"
	}
	if len(p.Waves) > 0 {
		m.title += ", in each wave in turn"
	}

	curves := []curve{
		p.curve(canaryName, p.canaryStyle(), func(point rollout.Point) float64 { return m.value(point.Canary) }),
		p.curve(p.From, p.liveStyle(), func(point rollout.Point) float64 { return m.value(point.Live) }),
	}
	if m.limit > 0 {
		guard := curve{name: "guard", style: styleLimit}
		guard.add(p.end(), m.limit)
		curves = append(curves, guard)
		m.minTop = max(m.minTop, 2*m.limit)
	}
	return newPlot(m.axis, curves, p.bands("some proxies missing", func(point rollout.Point) bool { return point.Incomplete })...)
}

// checkPlots returns a plot for each of the guard's own checks. A plot starts at 0, so a check with negative values has none.
func (p rolloutPlotter) checkPlots() []*plot {
	names := map[string]bool{}
	for _, s := range p.stretches {
		for name := range s.Checks {
			names[name] = true
		}
	}

	var plots []*plot
	for _, name := range spec.Names(names) {
		values := p.curve(p.Backend, p.canaryStyle(), func(point rollout.Point) float64 {
			if value := point.Checks[name].Value; value != nil {
				return *value
			}
			return math.NaN()
		})
		if slices.ContainsFunc(values.steps, func(s step) bool { return s.value < 0 }) {
			continue
		}
		bands := p.bands("failing", func(point rollout.Point) bool { return point.Checks[name].Outcome == rollout.CheckFailed })
		plots = append(plots, newPlot(axis{title: "The check " + name, format: formatValue}, []curve{values}, bands...))
	}
	return plots
}

// percentOf is NaN if nothing was counted. A request can start in one sample and fail in a later one, so bad may exceed all.
func percentOf(bad, all int64) float64 {
	return 100 * float64(bad) / float64(max(all, bad))
}

func latencyOf(side rollout.Sample) float64 {
	if side.P99 == 0 {
		return math.NaN()
	}
	return float64(side.P99)
}
