package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/replay"
	"github.com/berth/berth/internal/trace"
)

// waits are in minutes, shortest first. A job waits until its last start, so an
// attempt that was evicted counts as waiting.
type waits []float64

func (r Report) waitsOf(result replay.Result, jobs []int) waits {
	var w waits
	for _, i := range jobs {
		if outcome := result.Outcomes[i]; outcome.Refusal == "" {
			w = append(w, (outcome.LastStart - r.Jobs[i].Submit).Minutes())
		}
	}
	slices.Sort(w)
	return w
}

func (w waits) median() float64 { return w[len(w)/2] }
func (w waits) p99() float64    { return w[len(w)*99/100] }
func (w waits) worst() float64  { return w[len(w)-1] }

func (w waits) mean() float64 {
	sum := 0.0
	for _, minutes := range w {
		sum += minutes
	}
	return sum / float64(max(1, len(w)))
}

func (w waits) format(measure func(waits) float64) string {
	if len(w) == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f", measure(w))
}

func (r Report) jobsWhere(counts func(trace.Job) bool) []int {
	var jobs []int
	for i, job := range r.Jobs {
		if counts(job) {
			jobs = append(jobs, i)
		}
	}
	return jobs
}

// largeFrom returns the GPUs from which a job is large: more than a usual node's
// 8, or else as many as the largest job has.
func (r Report) largeFrom() int {
	most := 0
	for _, job := range r.Jobs {
		most = max(most, job.GPUs())
	}
	return min(most, 9)
}

// periods divides the span into equal parts.
type periods struct {
	from, length time.Duration
	count        int
}

func (r Report) periods(count int) periods {
	from, to := r.Span()
	return periods{from, max(1, (to-from)/time.Duration(count)), count}
}

func (p periods) indexOf(at time.Duration) int { return min(int((at-p.from)/p.length), p.count-1) }

// utilisation returns the share of the GPUs that did work which was not lost, in
// each of some equal periods.
func (r Report) utilisation(result replay.Result, count int) []float64 {
	p, shares := r.periods(count), make([]float64, count)
	capacity := float64(r.Cluster.GPUs()) * p.length.Seconds()
	for i, outcome := range result.Outcomes {
		if outcome.Refusal != "" {
			continue
		}
		start, end := outcome.LastStart, outcome.LastStart+r.Jobs[i].Run
		for k := p.indexOf(start); k <= p.indexOf(end); k++ {
			from := p.from + time.Duration(k)*p.length
			overlap := max(0, min(end, from+p.length)-max(start, from))
			shares[k] += overlap.Seconds() * float64(r.Jobs[i].GPUs()) / capacity
		}
	}
	return shares
}

// idleReserved returns the mean share of the GPUs that were free but reserved.
func (r Report) idleReserved(result replay.Result) float64 {
	idle := 0
	for _, sample := range result.Samples {
		idle += sample.IdleReserved
	}
	return float64(idle) / float64(max(1, len(result.Samples))*r.Cluster.GPUs())
}

// lostWork returns the GPU time lost to evictions, as a share of the work done.
func (r Report) lostWork(result replay.Result) float64 {
	var lost, work float64
	for i, outcome := range result.Outcomes {
		if lost += outcome.Lost; outcome.Refusal == "" {
			work += r.Jobs[i].Run.Seconds() * float64(r.Jobs[i].GPUs())
		}
	}
	return lost / max(1, work)
}

func evictedJobs(result replay.Result) int {
	count := 0
	for _, outcome := range result.Outcomes {
		count += min(1, outcome.EvictedPods)
	}
	return count
}
