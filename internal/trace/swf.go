package trace

import (
	"fmt"
	"strings"
)

// swfFields is the length of a record in the Standard Workload Format.
const swfFields = 18

// swfColumns are the positions of the fields that a replay needs.
var swfColumns = map[string]int{
	"job number": 0, "submit time": 1, "run time": 3, "allocated processors": 4,
	"requested processors": 7, "requested time": 8, "status": 10, "user": 11, "group": 12,
}

// readSWF takes each processor as one GPU, and each group as a queue.
func (t *Trace) readSWF(text string, cluster Cluster) error {
	perNode, number := cluster.largestNode(), 0
	for line := range strings.Lines(text) {
		number++
		record, _, _ := strings.Cut(line, ";")
		r := &row{fields: strings.Fields(record), columns: swfColumns}
		switch {
		case len(r.fields) == 0:
		case len(r.fields) < swfFields:
			r.fail(fmt.Errorf("it has %d fields, and the Standard Workload Format has %d", len(r.fields), swfFields))
		default:
			t.readSWFRecord(r, perNode)
		}
		if r.err != nil {
			return fmt.Errorf("line %d: %w", number, r.err)
		}
	}
	return nil
}

// readSWFRecord allows for -1, which stands for an unknown value in any field.
func (t *Trace) readSWFRecord(r *row, perNode int) {
	if status := r.number("status"); status >= 2 && status <= 4 {
		return // one part of a job that also has a record of its own
	}
	processors := "allocated processors"
	if r.number(processors) <= 0 {
		processors = "requested processors"
	}
	if r.number(processors) <= 0 || r.number("run time") < 0 {
		t.Skipped++
		return
	}
	job := Job{ID: r.text("job number"), Submit: r.seconds("submit time"), Run: r.seconds("run time")}
	if r.number("requested time") > 0 {
		job.Limit = r.seconds("requested time")
	}
	if r.number("user") >= 0 {
		job.User = "u" + r.text("user")
	}
	if r.number("group") >= 0 {
		job.Queue = "g" + r.text("group")
	}
	if gpus := r.count(processors, maxPods*maxGPUs); r.err == nil {
		job.Pods, job.GPUsPerPod = split(gpus, perNode)
		r.fail(t.add(job))
	}
}
