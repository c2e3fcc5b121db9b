package report

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/replay"
	"github.com/berth/berth/internal/trace"
)

// sample spans 100 minutes on 16 GPUs. The first two jobs use 8×50 and 16×20
// GPU-minutes of those 1,600, and the last starts as they end.
func sample() Report {
	const m = time.Minute
	return Report{
		Name:    "<b>.csv",
		Skipped: 2,
		Input: replay.Input{Cluster: trace.Cluster{{GPUs: 8}, {GPUs: 8}}, Jobs: []trace.Job{
			{ID: "=1+1", Run: 50 * m, Pods: 1, GPUsPerPod: 8, Queue: "<script>"},
			{ID: "gang", Submit: 20 * m, Run: 20 * m, Pods: 2, GPUsPerPod: 8, Queue: "red\x1b[31m"},
			{ID: "huge", Submit: 30 * m, Run: m, Pods: 8, GPUsPerPod: 8},
			{ID: "last", Submit: 100 * m, Run: 80 * m, Pods: 1, GPUsPerPod: 1},
		}},
		Results: []replay.Result{{
			Scheduler: "Berth",
			Outcomes: []replay.Outcome{
				{LastStart: 30 * m, Lost: 2400, EvictedPods: 1},
				{FirstStart: 80 * m, LastStart: 80 * m},
				{Refusal: "too large"},
				{FirstStart: 100 * m, LastStart: 100 * m},
			},
			Samples: []replay.Sample{{At: 25 * m, IdleReserved: 8}, {At: 75 * m, Lost: 2400}},
		}},
	}
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var text strings.Builder
	if err := write(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestText(t *testing.T) {
	const want = `4 jobs over 1.7 hours, on 2 nodes with 16 GPUs. Left out: 2 that never ran or had no GPUs.

Overall, with waits in minutes
Measure               Berth
Mean wait             30
Median wait           30
99th percentile       60
Worst wait, 9+ GPUs   60
Utilisation           45.0%
Idle reserved room    25.0%
Lost work             5.0%
Jobs evicted          1

Waits by size, in minutes: mean / worst
GPUs     Jobs   Berth
1        1      0 / 0
5-8      1      30 / 30
9-32     1      60 / 60
33-128   1      - / -

Waits by queue, in minutes: mean / worst
Queue         Jobs   Berth
(none)        2      0 / 0
<script>      1      30 / 30
red\x1b[31m   1      60 / 60

Jobs that never ran under Berth, and are not in its waits
Reason      Jobs   First
too large   1      huge
`
	if diff := cmp.Diff(want, written(t, sample().WriteText)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestHeadlineFitsASmallTrace(t *testing.T) {
	for run, want := range map[time.Duration]string{
		time.Second:      "1 second",
		90 * time.Second: "1.5 minutes",
		time.Hour:        "1 hour",
		60 * time.Hour:   "2.5 days",
	} {
		r := Report{Input: replay.Input{Cluster: trace.Cluster{{GPUs: 1}}, Jobs: []trace.Job{{Run: run}}}}
		if got, want := r.headline(), "1 job over "+want+", on 1 node with 1 GPU."; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOutcomes(t *testing.T) {
	const want = `job,first_start_s,last_start_s,lost_gpu_s,evicted_pods
'=1+1,0,1800,2400,1
gang,4800,4800,0,0
huge,,,0,0
last,6000,6000,0,0
`
	if diff := cmp.Diff(want, written(t, sample().WriteOutcomes)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestHTML(t *testing.T) {
	page := written(t, sample().WriteHTML)
	// The mean waits are 30, 60 and 0 minutes, in periods 0, 20 and 99.
	for _, want := range []string{"Replay of &lt;b&gt;.csv", "<td>&lt;script&gt;</td>", `points="2.8,85.0 114.8,0.0 557.2,170.0 "`} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
	for _, unwanted := range []string{"<script", "NaN", "Inf"} {
		if strings.Contains(page, unwanted) {
			t.Errorf("the page has %s", unwanted)
		}
	}
}
