// Package trace reads logs of GPU jobs, and the clusters that they ran on, for
// berth replay. docs/replay.md describes the formats.
package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of the input. docs/replay.md states them.
const (
	maxBytes   = 256 << 20
	maxJobs    = 1_000_000
	maxNodes   = 20_000
	maxPods    = 10_000
	maxGPUs    = 10_000 // in a node or a pod
	maxSeconds = 100 * 365 * 24 * 3600
	maxRun     = 5 * 365 * 24 * time.Hour
)

// Job is a set of equal pods that start together.
type Job struct {
	ID          string
	Submit, Run time.Duration
	// Limit is the run time that the job declared, or zero.
	Limit            time.Duration
	Pods, GPUsPerPod int
	// Models are the GPU models that it accepts. With none, it accepts any.
	Models      []string
	Queue, User string
}

// GPUs returns what the whole job needs.
func (j Job) GPUs() int { return j.Pods * j.GPUsPerPod }

// Trace is a log's jobs, in the order of the file.
type Trace struct {
	Jobs []Job
	// Skipped counts the records of jobs that never ran or had no GPUs.
	Skipped int
}

// Read reads a trace. A name that ends in .swf means the Standard Workload
// Format; the header tells CSV from the output of sacct. Jobs that give only
// a count of GPUs are split into pods that fit the cluster's nodes.
func Read(name string, r io.Reader, cluster Cluster) (*Trace, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	t := &Trace{}
	if strings.EqualFold(filepath.Ext(name), ".swf") {
		err = t.readSWF(text, cluster)
	} else {
		err = t.readTable(text, cluster)
	}
	switch {
	case err != nil:
		return nil, err
	case len(t.Jobs) == 0:
		return nil, errors.New("it has no job that ran on GPUs")
	}
	return t, nil
}

func (t *Trace) readTable(text string, cluster Cluster) error {
	rows, err := openTable(text, "submit_s", "run_s", "submit")
	if errors.Is(err, errNoHeader) {
		return fmt.Errorf("%w: it needs the columns %s, or the output of %s", err, strings.Join(csvColumns, ","), sacctCommand)
	} else if err != nil {
		return err
	}
	if rows.has("submit_s", "run_s") {
		return t.readCSV(rows)
	}
	return t.readSacct(rows, cluster)
}

// add takes a job that was read. One that outran its limit ends there, as a
// pod does.
func (t *Trace) add(job Job) error {
	switch {
	case len(t.Jobs) == maxJobs:
		return fmt.Errorf("the trace has more than the limit of %d jobs", maxJobs)
	case job.Pods > maxPods:
		return fmt.Errorf("the job has %d pods, and the limit is %d", job.Pods, maxPods)
	case job.Run > maxRun:
		return errors.New("the job runs for longer than the limit of 5 years")
	}
	if job.Limit > 0 {
		job.Run = min(job.Run, job.Limit)
	}
	t.Jobs = append(t.Jobs, job)
	return nil
}

// packings has advice for each kind of file that is not text, by its first bytes.
var packings = map[string]string{
	"\x1f\x8b":         "it is compressed; unpack it with gunzip",
	"BZh":              "it is compressed; unpack it with bunzip2",
	"\xfd7zXZ":         "it is compressed; unpack it with unxz",
	"\x28\xb5\x2f\xfd": "it is compressed; unpack it with unzstd",
	"PK\x03\x04":       "it is a zip archive or a workbook; unpack it, or save it as CSV",
}

func readText(r io.Reader) (string, error) {
	buffered := bufio.NewReader(r)
	start, err := buffered.Peek(8)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	for magic, advice := range packings {
		if strings.HasPrefix(string(start), magic) {
			return "", errors.New(advice)
		}
	}
	decoded := transform.NewReader(buffered, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, maxBytes+1))
	if len(text) > maxBytes {
		return "", fmt.Errorf("it is larger than the limit of %d MiB", maxBytes>>20)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), err
}
