package main

import (
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/queuefile"
)

const replayDocs = "../../docs/replay.md"

var rewriteReplayDocs = flag.Bool("rewrite-replay-docs", false, "put the example's output in docs/replay.md")

func rewriteExample(t *testing.T, out string) {
	const command = "$ berth replay docs/examples/week.csv\n"
	text, err := os.ReadFile(replayDocs)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(string(text), command)
	_, after, _ := strings.Cut(rest, "```")
	if err := os.WriteFile(replayDocs, []byte(before+command+out+"```"+after), 0o644); err != nil {
		t.Fatal(err)
	}
}

func runReplayCommand(args ...string) (string, error) {
	var out strings.Builder
	root := newRootCommand("berth")
	root.SetArgs(append([]string{"replay"}, args...))
	root.SetOut(&out)
	root.SetErr(&strings.Builder{})
	err := root.Execute()
	return out.String(), err
}

func TestReplayPrintsWhatTheDocsShow(t *testing.T) {
	outcomes, page := filepath.Join(t.TempDir(), "outcomes.csv"), filepath.Join(t.TempDir(), "week.html")
	out, err := runReplayCommand("../../docs/examples/week.csv", "--outcomes", outcomes, "--html", page)
	if err != nil {
		t.Fatal(err)
	}
	if *rewriteReplayDocs {
		rewriteExample(t, out)
	}
	for name, want := range map[string]string{replayDocs: out, outcomes: "\n600,", page: "<h1>Replay of week.csv</h1>"} {
		if text, err := os.ReadFile(name); err != nil || !strings.Contains(string(text), want) {
			t.Errorf("%s (%v) lacks this; for the docs, run with -rewrite-replay-docs:\n%s", name, err, want)
		}
	}
	withQueues, err := runReplayCommand("../../docs/examples/week.csv", "--queues", "../../docs/examples/week.queues.yaml")
	if err != nil || withQueues == out || strings.Contains(withQueues, "never ran") {
		t.Errorf("the example's queues should run every job, with other waits: %v\n%s", err, withQueues)
	}
}

func TestReplayWarnsOfAModelThatNoNodeHas(t *testing.T) {
	packed, err := queuefile.Gzip([]byte(`partitions: [{queues: [{name: root, submitacl: "*", queues: [{name: a, resources: {max: {nvidia.com/gpu@B200: 1}}}]}]}]`))
	file := filepath.Join(t.TempDir(), "queues.yaml.gz")
	if err = errors.Join(err, os.WriteFile(file, packed, 0o600)); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	root := newRootCommand("berth")
	root.SetArgs([]string{"replay", "../../docs/examples/week.csv", "--queues", file})
	root.SetOut(io.Discard)
	root.SetErr(&out)
	if err := root.Execute(); err != nil || !strings.Contains(out.String(), "warning: no node has the model of nvidia.com/gpu@B200") {
		t.Errorf("got %v and %q", err, out.String())
	}
}

func TestReplayNamesBadInput(t *testing.T) {
	t.Chdir(t.TempDir())
	const header = "job,submit_s,run_s,pods,gpus_per_pod\n"
	for name, text := range map[string]string{"a.csv": header + "a,0,1,1,1\n", "b.csv": header + "b,0,x,1,1\n", "a.nodes.csv": "count,gpus\n1,8\n"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for args, want := range map[string]string{
		"c.csv":                            "c.csv: no such file",
		"b.csv":                            "open b.nodes.csv: no such file or directory: list the cluster there, or in --nodes FILE",
		"b.csv --nodes a.nodes.csv":        `b.csv: line 2: run_s: "x" is not a number`,
		"a.csv --queues b.csv":             "b.csv: line 1",
		"a.csv --outcomes ./a.csv":         "writing ./a.csv would overwrite an input",
		"a.csv --html missing/a.html":      "cannot write missing/a.html",
		"a.csv --html out --outcomes out/": "--html and --outcomes name the same file",
	} {
		if _, err := runReplayCommand(strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", args, err, want)
		}
	}
}
