package replay

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/trace"
)

const (
	// askAfter is how long a job waits before its user asks when it will start.
	askAfter = time.Minute
	// mostAsked bounds the jobs that may ask, evenly spaced, as an answer is costly.
	mostAsked = 1000
)

// HasLimits reports whether any job declares its run time. Without that, no start can be estimated.
func (in Input) HasLimits() bool {
	return slices.ContainsFunc(in.Jobs, func(job trace.Job) bool { return job.Limit > 0 })
}

func (w *world) askLater(j *job) {
	if !w.asks || j.index%(1+len(w.Jobs)/mostAsked) != 0 {
		return
	}
	w.after(askAfter, func() {
		if j.bound > 0 || j.attempt > 0 {
			return
		}
		why, _ := w.engine.Explain(j.pods[0].Namespace, j.pods[0].Name)
		if j.outcome.Asked = true; !why.Start.By.IsZero() {
			j.outcome.Estimate = why.Start.By.Sub(epoch)
		}
	})
}
