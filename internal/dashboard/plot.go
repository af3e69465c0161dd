package dashboard

import (
	"fmt"
	"math"
	"strings"
	"time"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
)

// The styles of lines, which are classes in style.css. Each has its own dashes as well as its own colour.
const (
	styleFirst  = "first"
	styleSecond = "second"
	styleThird  = "third"
	styleLimit  = "limit"
)

// plot is lines over time, in a square of 100 by 100 that the page stretches. Its labels are HTML, and so keep their size.
type plot struct {
	Title string
	Top   string // The label at the top of the vertical axis.
	End   string // The label at the end of the time axis.
	Lines []line
}

// line is a curve as the page draws it.
type line struct {
	Name  string
	Style string
	Path  string // In SVG's syntax.
	Last  string // The last value.
}

// curve is a series of steps.
type curve struct {
	name  string
	style string
	steps []step
}

// step is a value that holds from the end of the previous step. NaN is a gap.
type step struct {
	until time.Duration
	value float64
}

func (c *curve) add(until time.Duration, value float64) {
	c.steps = append(c.steps, step{until: max(0, until), value: value})
}

// axis is the vertical axis of a plot.
type axis struct {
	title  string
	minTop float64 // The axis reaches at least this value.
	format func(float64) string
}

// newPlot returns nil if no curve has a value. A limit alone does not count.
func newPlot(y axis, curves []curve) *plot {
	top := y.minTop
	end := time.Millisecond
	hasData := false
	for _, c := range curves {
		for _, s := range c.steps {
			end = max(end, s.until)
			if !math.IsNaN(s.value) {
				top = max(top, s.value)
				hasData = hasData || c.style != styleLimit
			}
		}
	}
	if !hasData {
		return nil
	}

	p := &plot{Title: y.title, Top: y.format(top), End: brief(end)}
	for _, c := range curves {
		p.Lines = append(p.Lines, c.draw(end, top, y.format))
	}
	return p
}

func (c *curve) draw(end time.Duration, top float64, format func(float64) string) line {
	var path strings.Builder
	last := "unknown"
	x := 0.0
	penDown := false
	for _, s := range c.steps {
		nextX := 100 * float64(s.until) / float64(end)
		isGap := math.IsNaN(s.value)
		if !isGap {
			command := "M"
			if penDown {
				command = "L"
			}
			y := 100 - 100*s.value/top
			fmt.Fprintf(&path, "%s%.2f %.2fH%.2f", command, x, y, nextX)
			last = format(s.value)
		} else if penDown {
			last = "unknown, last " + last
		}
		x = nextX
		penDown = !isGap
	}
	return line{Name: c.name, Style: c.style, Path: path.String(), Last: last}
}

// convergencePlot shows how many proxies had reached each stage of a release over time.
func convergencePlot(r release.Release, progress release.Progress) *plot {
	var end time.Duration
	for _, points := range progress.Curves {
		lastPoint := points[len(points)-1].At.Sub(r.CreatedAt)
		end = max(end, lastPoint*11/10) // The margin makes the last step visible.
	}

	styles := []string{styleThird, styleSecond, styleFirst}
	var curves []curve
	for i, stage := range []release.Stage{release.Acked, release.Active, release.Verified} {
		if end <= 0 || r.Step(stage).State == release.StepSkipped {
			continue
		}

		c := curve{name: string(stage), style: styles[i]}
		count := 0.0
		for _, point := range progress.Curves[stage] {
			c.add(point.At.Sub(r.CreatedAt), count)
			count = float64(point.Proxies)
		}
		c.add(end, count)
		curves = append(curves, c)
	}
	if len(curves) > 0 {
		curves[len(curves)-1].style = styleFirst // The last stage is the one that counts.
	}

	return newPlot(axis{title: "Proxies converged", minTop: float64(max(1, r.Counts.Targets)), format: formatCount}, curves)
}

// metric is one thing that is plotted for both sides of a rollout.
type metric struct {
	axis
	limit float64 // The guard's limit, or 0 for none.
	value func(weight float64, side rollout.Sample) float64
}

func rolloutPlots(r rollout.Rollout, series rollout.Series) []*plot {
	if len(series.Points) == 0 {
		return nil
	}

	weight := metric{axis: axis{title: "Weight", minTop: 100, format: formatPercent}, value: weightOf}
	errorRate := metric{axis: axis{title: "Error rate", minTop: 1, format: formatPercent}, value: errorRateOf}
	latency := metric{axis: axis{title: "Latency, p99", minTop: float64(10 * time.Millisecond), format: formatLatency}, value: latencyOf}
	if len(r.Waves) > 0 {
		weight.title += ", in each wave in turn"
	}
	if r.Guard != nil {
		errorRate.limit = 100 * r.Guard.MaxErrorRate
		latency.limit = float64(r.Guard.MaxP99)
	}

	var plots []*plot
	for _, m := range []metric{weight, errorRate, latency} {
		if p := m.plot(r, series); p != nil {
			plots = append(plots, p)
		}
	}
	return plots
}

func (m metric) plot(r rollout.Rollout, series rollout.Series) *plot {
	canary := curve{name: r.Backend, style: styleFirst}
	live := curve{name: r.From, style: styleSecond}
	var elapsed time.Duration
	for _, point := range series.Points {
		elapsed = point.At.Sub(r.CreatedAt)
		canary.add(elapsed, m.value(float64(point.Weight), point.Canary))
		live.add(elapsed, m.value(float64(100-point.Weight), point.Live))
	}

	curves := []curve{canary, live}
	if m.limit > 0 {
		guard := curve{name: "guard", style: styleLimit}
		guard.add(elapsed, m.limit)
		curves = append(curves, guard)
		m.minTop = max(m.minTop, 2*m.limit)
	}
	return newPlot(m.axis, curves)
}

func weightOf(weight float64, _ rollout.Sample) float64 {
	return weight
}

// errorRateOf is NaN for a sample with no requests.
func errorRateOf(_ float64, side rollout.Sample) float64 {
	return 100 * float64(side.Errors) / float64(side.Requests)
}

func latencyOf(_ float64, side rollout.Sample) float64 {
	if side.P99 == 0 {
		return math.NaN()
	}
	return float64(side.P99)
}

func formatCount(value float64) string   { return fmt.Sprint(value) }
func formatPercent(value float64) string { return fmt.Sprintf("%.3g%%", value) }
func formatLatency(value float64) string { return brief(time.Duration(value)) }
