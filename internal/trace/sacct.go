package trace

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	sacctCommand    = "sacct --allocations --parsable2 --format JobID,Submit,Elapsed,AllocTRES"
	sacctTimeLayout = "2006-01-02T15:04:05"
)

// sacctDuration is [[days-]hours:]minutes:seconds.
var sacctDuration = regexp.MustCompile(`^(?:(?:(\d{1,4})-)?(\d{1,2}):)?(\d{1,2}):(\d{2})$`)

// readSacct takes each account as a queue, and counts time from the first job.
func (t *Trace) readSacct(rows *table, cluster Cluster) error {
	hasRunTime := rows.has("elapsed", "elapsedraw") || rows.has("start") && rows.has("end")
	if !rows.has("jobid", "jobidraw") || !hasRunTime || !rows.has("alloctres", "reqtres") {
		return fmt.Errorf("line %d: a column is missing: a replay needs at least those of %s", rows.headerLine, sacctCommand)
	}
	perNode := cluster.largestNode()
	err := rows.each(func(r *row) { t.readSacctRecord(r, perNode) })
	if err != nil || len(t.Jobs) == 0 {
		return err
	}
	first := slices.MinFunc(t.Jobs, func(a, b Job) int { return cmp.Compare(a.Submit, b.Submit) }).Submit
	for i := range t.Jobs {
		t.Jobs[i].Submit -= first
	}
	return nil
}

func (t *Trace) readSacctRecord(r *row, perNode int) {
	job := Job{ID: cmp.Or(r.text("jobid"), r.text("jobidraw")), Queue: r.text("account"), User: r.text("user")}
	if strings.Contains(job.ID, ".") {
		return // a step, inside its job's allocation
	}
	requested := r.tres("reqtres")
	allocated := requested
	if _, listed := r.columns["alloctres"]; listed {
		allocated = r.tres("alloctres")
	}
	if allocated.gpus == 0 || isUnset(r.text("start")) {
		t.Skipped++
		return
	}
	// The allocation names the model that the job got, which it may not have needed.
	job.Models = requested.models
	if job.Submit = r.timestamp("submit"); r.text("eligible") != "" && !isUnset(r.text("eligible")) {
		job.Submit = r.timestamp("eligible") // until then it was held, or waited for another job
	}
	job.Run, job.Limit = r.elapsed(), r.timeLimit()
	if nodes := allocated.nodes; nodes > 0 && allocated.gpus%nodes == 0 {
		job.Pods, job.GPUsPerPod = nodes, allocated.gpus/nodes
	} else {
		job.Pods, job.GPUsPerPod = split(allocated.gpus, perNode)
	}
	r.fail(t.add(job))
}

func isUnset(timestamp string) bool { return timestamp == "None" || timestamp == "Unknown" }

// tres is what a replay needs of Slurm's trackable resources.
type tres struct {
	nodes, gpus int
	models      []string
}

// tres reads a list such as cpu=8,gres/gpu:a100=4,gres/gpu=4,node=1.
func (r *row) tres(column string) tres {
	var found tres
	ofAModel := 0
	for entry := range strings.SplitSeq(r.text(column), ",") {
		name, amount, _ := strings.Cut(entry, "=")
		model, isModel := strings.CutPrefix(name, "gres/gpu:")
		if !isModel && name != "gres/gpu" && name != "node" {
			continue
		}
		count, err := strconv.Atoi(amount)
		switch {
		case err != nil || count < 0 || count > maxPods*maxGPUs:
			r.reject(column, "has no count for "+quote(name))
		case isModel:
			found.models, ofAModel = append(found.models, model), ofAModel+count
		case name == "node":
			found.nodes = count
		default:
			found.gpus = count
		}
	}
	found.gpus = cmp.Or(found.gpus, ofAModel)
	return found
}

// timestamp returns the time since 1970.
func (r *row) timestamp(column string) time.Duration {
	text := r.text(column)
	if _, err := strconv.Atoi(text); err == nil {
		return r.seconds(column)
	}
	at, err := time.Parse(sacctTimeLayout, strings.Replace(text, " ", "T", 1))
	if err != nil || at.Unix() < 0 || at.Unix() > maxSeconds {
		r.reject(column, "is not a time such as 2026-01-31T09:00:00, or seconds since 1970")
		return 0
	}
	return at.Sub(time.Unix(0, 0))
}

func (r *row) elapsed() time.Duration {
	switch {
	case r.text("elapsedraw") != "":
		return r.seconds("elapsedraw")
	case r.text("end") == "" || r.text("elapsed") != "":
		return r.duration("elapsed")
	case isUnset(r.text("end")):
		r.reject("end", "gives no run time; add the column Elapsed")
		return 0
	}
	// The clocks may have gone back in between.
	return max(0, r.timestamp("end")-r.timestamp("start"))
}

// timeLimit is zero for UNLIMITED and Partition_Limit.
func (r *row) timeLimit() time.Duration {
	if minutes, err := strconv.Atoi(r.text("timelimitraw")); err == nil {
		return time.Duration(min(max(0, minutes), maxSeconds/60)) * time.Minute
	}
	if strings.Contains(r.text("timelimit"), ":") {
		return r.duration("timelimit")
	}
	return 0
}

func (r *row) duration(column string) time.Duration {
	parts := sacctDuration.FindStringSubmatch(r.text(column))
	if parts == nil {
		r.reject(column, "is not a duration such as 02:30:00 or 1-02:30:00")
		return 0
	}
	var total time.Duration
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		count, _ := strconv.Atoi(parts[i+1]) // a part that is left out is 0
		total += time.Duration(count) * unit
	}
	return total
}
