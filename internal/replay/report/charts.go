package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/berth/berth/internal/replay"
	"github.com/berth/berth/internal/trace"
)

// A chart has a point for each of some equal periods, and these dimensions in
// the units of its SVG.
const (
	chartPeriods            = 100
	chartWidth, chartHeight = 560.0, 170.0
)

//go:embed page.html
var pageText string

var pageTemplate = template.Must(template.New("page").Parse(pageText))

type page struct {
	Name, Headline string
	Results        []replay.Result
	Sections       []section
	Charts         []chart
}

type chart struct {
	Title, Unit    string
	XTicks, YTicks []tick
	// Lines are drawn in order, so Berth's comes last.
	Lines []line
}

type tick struct{ At, Label string }

type line struct {
	// Scheduler is the index of its result, and chooses the colour.
	Scheduler int
	Points    string
}

// series has a value for each period, or NaN where there is none.
type series []float64

// WriteHTML writes one page, which needs no script and no network.
func (r Report) WriteHTML(w io.Writer) error {
	large, berth := r.largeFrom(), r.Results[:1]
	gpus := float64(r.Cluster.GPUs())
	return pageTemplate.Execute(w, page{Name: r.Name, Headline: r.headline(), Results: r.Results, Sections: r.sections(), Charts: []chart{
		r.chart("Mean wait", "minutes, by time of submission", r.Results, r.waitSeries(1, waits.mean)),
		r.chart(fmt.Sprintf("Worst wait, %d+ GPUs", large), "minutes, by time of submission", r.Results, r.waitSeries(large, waits.worst)),
		r.chart("Utilisation", "% of GPUs", r.Results, r.utilisationSeries),
		r.chart("Jobs waiting", "at the start of each period", r.Results, r.backlogSeries),
		r.chart("Idle reserved room", "% of GPUs", berth, r.sampleSeries(func(s replay.Sample) float64 { return 100 * float64(s.IdleReserved) / gpus })),
		r.chart("Lost work", "GPU-hours so far", berth, r.sampleSeries(func(s replay.Sample) float64 { return s.Lost / 3600 })),
	}})
}

func (r Report) waitSeries(leastGPUs int, measure func(waits) float64) func(replay.Result) series {
	p, submitted := r.periods(chartPeriods), make([][]int, chartPeriods)
	for _, i := range r.jobsWhere(func(job trace.Job) bool { return job.GPUs() >= leastGPUs }) {
		k := p.indexOf(r.Jobs[i].Submit)
		submitted[k] = append(submitted[k], i)
	}
	return func(result replay.Result) series {
		values := slices.Repeat(series{math.NaN()}, chartPeriods)
		for k, jobs := range submitted {
			if w := r.waitsOf(result, jobs); len(w) > 0 {
				values[k] = measure(w)
			}
		}
		return values
	}
}

func (r Report) utilisationSeries(result replay.Result) series {
	values := r.utilisation(result, chartPeriods)
	for k, share := range values {
		values[k] = min(100, 100*share)
	}
	return values
}

func (r Report) backlogSeries(result replay.Result) series {
	p, values := r.periods(chartPeriods), make(series, chartPeriods)
	for i, outcome := range result.Outcomes {
		for k := p.indexOf(r.Jobs[i].Submit) + 1; outcome.Refusal == "" && k <= p.indexOf(outcome.LastStart); k++ {
			values[k]++
		}
	}
	return values
}

func (r Report) sampleSeries(measure func(replay.Sample) float64) func(replay.Result) series {
	return func(result replay.Result) series {
		p, sums, counts := r.periods(chartPeriods), make(series, chartPeriods), make(series, chartPeriods)
		for _, sample := range result.Samples {
			sums[p.indexOf(sample.At)] += measure(sample)
			counts[p.indexOf(sample.At)]++
		}
		for k := range sums {
			sums[k] /= counts[k]
		}
		return sums
	}
}

func (r Report) chart(title, unit string, results []replay.Result, seriesOf func(replay.Result) series) chart {
	all, highest := make([]series, len(results)), 1.0
	for i, result := range results {
		all[i] = seriesOf(result)
		for _, value := range all[i] {
			if value > highest {
				highest = value
			}
		}
	}
	step := roundStep(highest / 5)
	top := step * math.Ceil(highest/step)
	c := chart{Title: title, Unit: unit, XTicks: r.timeTicks()}
	for value := 0.0; value < top+step/2; value += step {
		c.YTicks = append(c.YTicks, tick{fmt.Sprintf("%.1f", chartHeight*(1-value/top)), fmt.Sprintf("%.7g", value)})
	}
	for i, values := range slices.Backward(all) {
		c.Lines = append(c.Lines, line{i, values.points(top)})
	}
	return c
}

func (s series) points(top float64) string {
	var points strings.Builder
	for k, value := range s {
		if !math.IsNaN(value) {
			fmt.Fprintf(&points, "%.1f,%.1f ", chartWidth*(float64(k)+0.5)/chartPeriods, chartHeight*(1-value/top))
		}
	}
	return points.String()
}

func (r Report) timeTicks() []tick {
	from, to := r.Span()
	length, unit := (to - from).Hours(), "h"
	if length > 72 {
		length, unit = length/24, "d"
	}
	var ticks []tick
	for at, step := 0.0, roundStep(length/8); at <= length; at += step {
		ticks = append(ticks, tick{fmt.Sprintf("%.1f", chartWidth*at/length), fmt.Sprintf("%.4g %s", at, unit)})
	}
	return ticks
}

// roundStep rounds up to 1, 2 or 5 times a power of ten.
func roundStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}
