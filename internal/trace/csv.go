package trace

import "strings"

// csvColumns are those that a trace must have.
var csvColumns = []string{"job", "submit_s", "run_s", "pods", "gpus_per_pod"}

func (t *Trace) readCSV(rows *table) error {
	if err := rows.require(csvColumns...); err != nil {
		return err
	}
	return rows.each(func(r *row) {
		job := Job{
			ID:         r.text("job"),
			Submit:     r.seconds("submit_s"),
			Run:        r.seconds("run_s"),
			Pods:       r.count("pods", maxPods),
			GPUsPerPod: r.count("gpus_per_pod", maxGPUs),
			Queue:      r.text("queue"),
			User:       r.text("user"),
		}
		if r.text("limit_s") != "" {
			job.Limit = r.seconds("limit_s")
		}
		for model := range strings.SplitSeq(r.text("gpu_model"), "|") {
			if model = strings.TrimSpace(model); model != "" {
				job.Models = append(job.Models, model)
			}
		}
		if job.GPUs() == 0 {
			t.Skipped++
			return
		}
		r.fail(t.add(job))
	})
}
