package dashboard

import (
	"fmt"
	"math"
	"strings"
	"time"

	"example.com/controlplane/internal/release"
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

// band shades the times for which a plot's curves cannot be taken at face value.
type band struct {
	name  string
	style string
	spans []span
}

type span struct{ from, until time.Duration }

func (b *band) add(from, until time.Duration) {
	last := len(b.spans) - 1
	switch {
	case until <= from:
	case last >= 0 && b.spans[last].until == from:
		b.spans[last].until = until
	default:
		b.spans = append(b.spans, span{from: from, until: until})
	}
}

func (b *band) draw(end time.Duration) line {
	var path strings.Builder
	var total time.Duration
	for _, s := range b.spans {
		left := xOf(s.from, end)
		fmt.Fprintf(&path, "M%.2f 0H%.2fV100H%.2fZ", left, xOf(s.until, end), left)
		total += s.until - s.from
	}
	return line{Name: b.name, Style: "band " + b.style, Path: path.String(), Last: brief(total)}
}

func xOf(at, end time.Duration) float64 { return 100 * float64(at) / float64(end) }

// axis is the vertical axis of a plot.
type axis struct {
	title  string
	minTop float64 // The axis reaches at least this value.
	format func(float64) string
}

// newPlot returns nil if no curve has a value. A limit alone does not count.
func newPlot(y axis, curves []curve, bands ...band) *plot {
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
	if top == 0 {
		top = 1
	}

	p := &plot{Title: y.title, Top: y.format(top), End: brief(end)}
	for _, c := range curves {
		p.Lines = append(p.Lines, c.draw(end, top, y.format))
	}
	for _, b := range bands {
		if len(b.spans) > 0 {
			p.Lines = append(p.Lines, b.draw(end))
		}
	}
	return p
}

func (c *curve) draw(end time.Duration, top float64, format func(float64) string) line {
	var path strings.Builder
	last := "unknown"
	x := 0.0
	penDown := false
	for _, s := range c.steps {
		nextX := xOf(s.until, end)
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

func formatCount(value float64) string   { return fmt.Sprint(value) }
func formatPercent(value float64) string { return fmt.Sprintf("%.3g%%", value) }
func formatLatency(value float64) string { return brief(time.Duration(value)) }
func formatValue(value float64) string   { return fmt.Sprintf("%.4g", value) }
