// Package report measures the results of a replay, and writes them as text, as
// a page of charts, and as CSV.
package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/cli"
	"github.com/berth/berth/internal/replay"
	"github.com/berth/berth/internal/trace"
)

// refusalsShown bounds the reasons listed for jobs that never ran.
const refusalsShown = 10

// Report compares schedulers on one input.
type Report struct {
	// Name is the trace's.
	Name string
	replay.Input
	// Skipped counts the records that the trace left out.
	Skipped int
	// Results has Berth's first.
	Results []replay.Result
}

// section is a table whose first row is its header.
type section struct {
	Title string
	Rows  cli.Table
}

func (r Report) headline() string {
	from, to := r.Span()
	line := fmt.Sprintf("%s over %s, on %s with %s.", counted(len(r.Jobs), "job"), period(to-from), counted(len(r.Cluster), "node"), counted(r.Cluster.GPUs(), "GPU"))
	if r.Skipped > 0 {
		line += fmt.Sprintf(" Left out: %d that never ran or had no GPUs.", r.Skipped)
	}
	return line
}

// counted shows at most one decimal.
func counted[N int | float64](amount N, noun string) string {
	number := strings.TrimSuffix(fmt.Sprintf("%.1f", float64(amount)), ".0")
	if number != "1" {
		noun += "s"
	}
	return number + " " + noun
}

// period takes the largest unit of which there is a whole one.
func period(d time.Duration) string {
	switch {
	case d >= 24*time.Hour:
		return counted(d.Hours()/24, "day")
	case d >= time.Hour:
		return counted(d.Hours(), "hour")
	case d >= time.Minute:
		return counted(d.Minutes(), "minute")
	}
	return counted(d.Seconds(), "second")
}

func (r Report) sections() []section {
	sections := []section{
		{"Overall, with waits in minutes", r.overall()},
		{"Waits by size, in minutes: mean / worst", r.waitsBy("GPUs", r.sizeGroups())},
	}
	if groups := r.queueGroups(); len(groups) > 1 || groups[0].name != noQueue {
		sections = append(sections, section{"Waits by queue, in minutes: mean / worst", r.waitsBy("Queue", groups)})
	}
	if rows := r.estimates(); rows != nil {
		sections = append(sections, section{"Expected starts, asked after a minute of waiting", rows})
	}
	if rows := r.refusals(); len(rows) > 1 {
		sections = append(sections, section{"Jobs that never ran under Berth, and are not in its waits", rows})
	}
	return sections
}

// row has a cell for each scheduler after the labels.
func (r Report) row(cell func(replay.Result) string, labels ...string) []string {
	for _, result := range r.Results {
		labels = append(labels, cell(result))
	}
	return labels
}

func schedulerOf(result replay.Result) string { return result.Scheduler }

func (r Report) overall() cli.Table {
	all, large := r.jobsWhere(func(trace.Job) bool { return true }), r.largeFrom()
	largeJobs := r.jobsWhere(func(job trace.Job) bool { return job.GPUs() >= large })
	wait := func(label string, jobs []int, measure func(waits) float64) []string {
		return r.row(func(result replay.Result) string { return r.waitsOf(result, jobs).format(measure) }, label)
	}
	share := func(label string, measure func(replay.Result) float64) []string {
		return r.row(func(result replay.Result) string { return fmt.Sprintf("%.1f%%", 100*measure(result)) }, label)
	}
	return cli.Table{
		r.row(schedulerOf, "Measure"),
		wait("Mean wait", all, waits.mean),
		wait("Median wait", all, waits.median),
		wait("99th percentile", all, waits.p99),
		wait(fmt.Sprintf("Worst wait, %d+ GPUs", large), largeJobs, waits.worst),
		share("Utilisation", func(result replay.Result) float64 { return r.utilisation(result, 1)[0] }),
		share("Idle reserved room", r.idleReserved),
		share("Lost work", r.lostWork),
		r.row(func(result replay.Result) string { return strconv.Itoa(evictedJobs(result)) }, "Jobs evicted"),
	}
}

// group is some of the jobs, by their index.
type group struct {
	name string
	jobs []int
}

func (r Report) waitsBy(label string, groups []group) cli.Table {
	rows := cli.Table{r.row(schedulerOf, label, "Jobs")}
	for _, g := range groups {
		rows = append(rows, r.row(func(result replay.Result) string {
			w := r.waitsOf(result, g.jobs)
			return w.format(waits.mean) + " / " + w.format(waits.worst)
		}, g.name, strconv.Itoa(len(g.jobs))))
	}
	return rows
}

func (r Report) sizeGroups() []group {
	var groups []group
	for _, size := range []struct {
		name        string
		least, most int
	}{{"1", 1, 1}, {"2-4", 2, 4}, {"5-8", 5, 8}, {"9-32", 9, 32}, {"33-128", 33, 128}, {"129+", 129, 1 << 30}} {
		jobs := r.jobsWhere(func(job trace.Job) bool { return size.least <= job.GPUs() && job.GPUs() <= size.most })
		if len(jobs) > 0 {
			groups = append(groups, group{size.name, jobs})
		}
	}
	return groups
}

const noQueue = "(none)"

func (r Report) queueGroups() []group {
	byQueue := map[string][]int{}
	for i, job := range r.Jobs {
		name := cmp.Or(strings.ToLower(job.Queue), noQueue) // as queues match in any case
		byQueue[name] = append(byQueue[name], i)
	}
	return sortedGroups(byQueue)
}

func sortedGroups(byName map[string][]int) []group {
	var groups []group
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		groups = append(groups, group{name, byName[name]})
	}
	return groups
}

func (r Report) refusals() cli.Table {
	byReason := map[string][]int{}
	for i, outcome := range r.Results[0].Outcomes {
		if outcome.Refusal != "" {
			byReason[outcome.Refusal] = append(byReason[outcome.Refusal], i)
		}
	}
	groups := sortedGroups(byReason)
	slices.SortStableFunc(groups, func(a, b group) int { return len(b.jobs) - len(a.jobs) })
	rows, others := cli.Table{{"Reason", "Jobs", "First"}}, 0
	for i, g := range groups {
		if i < refusalsShown {
			rows = append(rows, []string{g.name, strconv.Itoa(len(g.jobs)), r.Jobs[g.jobs[0]].ID})
		} else {
			others += len(g.jobs)
		}
	}
	if others > 0 {
		rows = append(rows, []string{"other reasons", strconv.Itoa(others), ""})
	}
	return rows
}
