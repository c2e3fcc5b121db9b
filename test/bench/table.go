package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// figure is one thing that is measured.
type figure struct {
	title    string
	decimals int
}

var (
	rate         = figure{"Pods a second", 0}
	latency      = figure{"Milliseconds", 0}
	startUp      = figure{"Seconds until ready", 1}
	firstBinding = figure{"Seconds to the first binding", 1}
	writesPerPod = figure{"Writes per pod", 2}
	gatedPods    = figure{"Gated pods", 0}
	failedRounds = figure{"Failed gang rounds", 0}
	cpuTime      = figure{"Berth's CPU seconds", 2}
	cpuPerPod    = figure{"Berth's CPU ms per pod", 2}
	peakMemory   = figure{"Berth's peak MiB", 0}

	figures = []figure{rate, latency, startUp, firstBinding, writesPerPod, gatedPods, failedRounds, cpuTime, cpuPerPod, peakMemory}
)

// sample is what one round measured.
type sample map[figure]float64

type row struct {
	contender
	samples []sample
}

// values returns a figure from each round that has it.
func (r row) values(f figure) (values []float64) {
	for _, s := range r.samples {
		if value, ok := s[f]; ok {
			values = append(values, value)
		}
	}
	return values
}

func (r row) summary(f figure) string { return summarize(r.values(f), f.decimals) }

// ratioTo divides round by round, so that each ratio is of two measurements
// that were made close together.
func (r row) ratioTo(base row, f figure) string {
	ratios, divisors := r.values(f), base.values(f)
	for round := range ratios {
		ratios[round] /= divisors[round]
	}
	return summarize(ratios, 2)
}

// summarize gives the median, and the range if there is one to see.
func summarize(values []float64, decimals int) string {
	if len(values) == 0 {
		return ""
	}
	sorted := slices.Sorted(slices.Values(values))
	format := func(value float64) string { return fmt.Sprintf("%.*f", decimals, value) }
	low, high := format(sorted[0]), format(sorted[len(sorted)-1])
	if low == high {
		return low
	}
	median := (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
	return fmt.Sprintf("%s (%s–%s)", format(median), low, high)
}

type column struct {
	title string
	cell  func(row) string
}

// columns has each figure that some row measured, and after the headline its
// ratio to each baseline.
func columns(headline figure, rows []row) []column {
	all := []column{{"", func(r row) string { return r.name }}}
	for _, f := range figures {
		if slices.ContainsFunc(rows, func(r row) bool { return r.summary(f) != "" }) {
			all = append(all, column{f.title, func(r row) string { return r.summary(f) }})
		}
		for _, base := range rows {
			if f == headline && base.baseline != "" {
				all = append(all, column{"× " + base.baseline, func(r row) string { return r.ratioTo(base, f) }})
			}
		}
	}
	return all
}

func writeTable(out io.Writer, c benchCase, rows []row) {
	all := columns(c.headline, rows)
	line := func(cell func(column) string) {
		for _, col := range all {
			fmt.Fprintf(out, "| %s ", cell(col))
		}
		fmt.Fprintln(out, "|")
	}
	fmt.Fprintf(out, "\n### %s: %s\n\n", c.name, c.title)
	line(func(col column) string { return col.title })
	fmt.Fprintf(out, "|---|%s\n", strings.Repeat("--:|", len(all)-1))
	for _, r := range rows {
		line(func(col column) string { return col.cell(r) })
	}
}
