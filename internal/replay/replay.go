// Package replay runs a trace of jobs through the real engine in simulated
// time, and through two ideal schedulers to compare it with.
//
// Around the engine stand small models of the Job controller (jobs.go) and of
// kube-scheduler (scheduler.go). The engine sees only the pods and the hook
// calls that it would see in a cluster, so it cannot know a job's run time.
package replay

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/trace"
	"github.com/berth/berth/queues"
)

// Input is what to replay.
type Input struct {
	Jobs    []trace.Job
	Cluster trace.Cluster
	// Queues is nil for one queue at Berth's defaults.
	Queues *queues.Config
}

// Outcome is what became of one job.
type Outcome struct {
	// Refusal says why the job never ran to its end, or is empty.
	Refusal               string
	FirstStart, LastStart time.Duration
	// Lost is the GPU time of the attempts that were evicted, in seconds.
	Lost        float64
	EvictedPods int
	// Asked is set if the job had to wait and was asked about. Estimate is the start that it was given, or zero.
	Asked    bool
	Estimate time.Duration
}

// Sample is the state of the cluster at one moment.
type Sample struct {
	At time.Duration
	// IdleReserved counts the GPUs that are free but kept for a waiting job.
	IdleReserved int
	// Lost is the GPU time that evictions have cost so far, in seconds.
	Lost float64
}

// Result is one scheduler's run.
type Result struct {
	Scheduler string
	// Outcomes are in the order of Input.Jobs.
	Outcomes []Outcome
	// Samples are evenly spaced over Input.Span. The ideal schedulers, which
	// neither reserve nor evict, have none.
	Samples []Sample
}

const tooLarge = "the cluster is too small for it, or lacks its GPU model"

// Berth replays the jobs through the engine. It calls progress with the number
// of jobs that have finished.
func Berth(ctx context.Context, in Input, progress func(finished int)) (Result, error) {
	w := newWorld(in)
	for steps := 0; w.step(); steps++ {
		if steps%1024 == 0 {
			if err := ctx.Err(); err != nil {
				return Result{}, err
			}
			progress(w.finished)
		}
	}
	w.explainUnfinished()
	return w.result, nil
}

// Span returns the period over which use is measured: from the first submission
// to the last, since a cluster that only drains says little. If all the jobs come
// at once, it is as long as the longest of them.
func (in Input) Span() (from, to time.Duration) {
	from, to = in.Jobs[0].Submit, in.Jobs[0].Submit
	longest := time.Second
	for _, job := range in.Jobs {
		from, to, longest = min(from, job.Submit), max(to, job.Submit), max(longest, job.Run)
	}
	if from == to {
		to += longest
	}
	return from, to
}

// arrivals returns the indexes of the jobs that the empty cluster could hold, in
// order of submission, and outcomes in which the others are refused. Under
// strict order, one such job would stop all the rest.
func (in Input) arrivals() ([]int, []Outcome) {
	var order []int
	outcomes := make([]Outcome, len(in.Jobs))
	for i, job := range in.Jobs {
		if fitsEmpty(job, in.Cluster) {
			order = append(order, i)
		} else {
			outcomes[i].Refusal = tooLarge
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(in.Jobs[a].Submit, in.Jobs[b].Submit) })
	return order, outcomes
}

func fitsEmpty(job trace.Job, cluster trace.Cluster) bool {
	slots := 0
	for _, node := range cluster {
		if job.Accepts(node) {
			slots += node.GPUs / job.GPUsPerPod
		}
		if slots >= job.Pods {
			return true
		}
	}
	return false
}
