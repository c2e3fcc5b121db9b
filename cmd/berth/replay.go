package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/replay"
	"github.com/berth/berth/internal/replay/report"
	"github.com/berth/berth/internal/trace"
	"github.com/berth/berth/queues"
)

// replayProgressGap is the time between two lines of progress.
const replayProgressGap = 2 * time.Second

// replayFiles are the paths that berth replay reads and writes.
type replayFiles struct{ trace, nodes, queues, outcomes, html string }

func newReplayCommand() *cobra.Command {
	var files replayFiles
	cmd := &cobra.Command{
		Use:   "replay TRACE",
		Short: "Run a log of jobs through Berth in simulated time",
		Long: `Run a log of GPU jobs through Berth's engine in simulated time, and print the
waits beside those under first fit and strict order. No cluster is needed.

TRACE is one of:
  - a CSV with the columns job,submit_s,run_s,pods,gpus_per_pod, and optionally
    gpu_model,queue,user,limit_s;
  - the output of sacct --allocations --parsable2 --format
    JobID,Submit,Elapsed,Timelimit,AllocTRES,ReqTRES,Account,User;
  - a file in the Standard Workload Format, whose name ends in .swf.

The cluster is a CSV with the columns count,gpus and optionally gpu_model.`,
		Example: `  berth replay march.csv
  berth replay march.csv --nodes ten-more.csv --queues queues.yaml --html march.html`,
		Args: oneArgument("trace file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			files.trace = args[0]
			files.nodes = cmp.Or(files.nodes, strings.TrimSuffix(files.trace, filepath.Ext(files.trace))+".nodes.csv")
			return runReplay(cmd, files)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&files.nodes, "nodes", "", "read the cluster from `FILE` (default NAME.nodes.csv beside the trace)")
	flags.StringVar(&files.queues, "queues", "", "read a queues.yaml from `FILE` (default one queue at Berth's defaults)")
	flags.StringVar(&files.outcomes, "outcomes", "", "write each job's starts and lost work to `FILE`, as CSV")
	flags.StringVar(&files.html, "html", "", "write the report with charts over time to `FILE`")
	return cmd
}

func runReplay(cmd *cobra.Command, files replayFiles) error {
	if err := files.checkOutputs(); err != nil {
		return err
	}
	r, err := files.read(cmd)
	if err != nil {
		return err
	}
	lastLine := time.Now()
	berth, err := replay.Berth(cmd.Context(), r.Input, func(finished int) {
		if time.Since(lastLine) >= replayProgressGap {
			lastLine = time.Now()
			cmd.PrintErrf("replayed %d of %d jobs (%d%%)\n", finished, len(r.Jobs), 100*finished/len(r.Jobs))
		}
	})
	if err != nil {
		return err
	}
	r.Results = []replay.Result{berth, replay.FirstFit(r.Input), replay.StrictOrder(r.Input)}
	return errors.Join(r.WriteText(cmd.OutOrStdout()), writeReplayFile(files.outcomes, r.WriteOutcomes), writeReplayFile(files.html, r.WriteHTML))
}

// checkOutputs finds a mistaken path before the replay, which may take long.
func (f replayFiles) checkOutputs() error {
	if f.html != "" && filepath.Clean(f.html) == filepath.Clean(f.outcomes) {
		return errors.New("--html and --outcomes name the same file")
	}
	for _, output := range []string{f.outcomes, f.html} {
		if _, err := os.Stat(filepath.Dir(output)); err != nil {
			return fmt.Errorf("cannot write %s: %w", output, err)
		}
		target, _ := os.Stat(output)
		for _, input := range []string{f.trace, f.nodes, f.queues} {
			if source, _ := os.Stat(input); os.SameFile(source, target) {
				return fmt.Errorf("writing %s would overwrite an input", output)
			}
		}
	}
	return nil
}

func (f replayFiles) read(cmd *cobra.Command) (report.Report, error) {
	r := report.Report{Name: filepath.Base(f.trace)}
	if _, err := os.Stat(f.trace); err != nil {
		return r, err
	}
	cluster, err := readReplayFile(f.nodes, trace.ReadCluster)
	if errors.Is(err, fs.ErrNotExist) {
		return r, fmt.Errorf("%w: list the cluster there, or in --nodes FILE, as a CSV with the columns count,gpus", err)
	} else if err != nil {
		return r, err
	}
	log, err := readReplayFile(f.trace, func(file io.Reader) (*trace.Trace, error) { return trace.Read(f.trace, file, cluster) })
	if err != nil {
		return r, err
	}
	r.Cluster, r.Jobs, r.Skipped = cluster, log.Jobs, log.Skipped
	if f.queues == "" {
		return r, nil
	}
	if r.Queues, err = readReplayFile(f.queues, parseQueues); err != nil {
		return r, err
	}
	for _, warning := range r.Warnings() {
		cmd.PrintErrln("warning:", warning)
	}
	return r, nil
}

func parseQueues(file io.Reader) (*queues.Config, error) {
	text, err := readQueueFile(file)
	if err != nil {
		return nil, err
	}
	return queues.Parse(text)
}

func readReplayFile[T any](name string, read func(io.Reader) (T, error)) (content T, err error) {
	file, err := os.Open(name)
	if err != nil {
		return content, err
	}
	defer file.Close()
	if content, err = read(file); err != nil {
		return content, fmt.Errorf("%s: %w", name, err)
	}
	return content, nil
}

// writeReplayFile does nothing for a file that was not asked for.
func writeReplayFile(name string, write func(io.Writer) error) error {
	if name == "" {
		return nil
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return os.WriteFile(name, content.Bytes(), 0o644)
}
