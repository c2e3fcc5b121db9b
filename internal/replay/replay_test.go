package replay

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/trace"
	"github.com/berth/berth/queues"
)

func nodes(count int) trace.Cluster { return slices.Repeat(trace.Cluster{{GPUs: 8}}, count) }

// jobAt takes minutes.
func jobAt(submit, run, pods, gpus int) trace.Job {
	return trace.Job{Submit: time.Duration(submit) * time.Minute, Run: time.Duration(run) * time.Minute, Pods: pods, GPUsPerPod: gpus}
}

func inQueue(queue string, job trace.Job) trace.Job {
	job.Queue = queue
	return job
}

func parseQueues(t *testing.T, leaves string) *queues.Config {
	t.Helper()
	config, err := queues.Parse([]byte(`partitions: [{queues: [{name: root, submitacl: "*", queues: [` + leaves + `]}]}]`))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func berth(t testing.TB, in Input) Result {
	t.Helper()
	result, err := Berth(t.Context(), in, func(int) {})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// expectStarts takes minutes, and -1 for a job that never ran.
func expectStarts(t *testing.T, result Result, want ...int) {
	t.Helper()
	var got []int
	for _, outcome := range result.Outcomes {
		if outcome.Refusal != "" {
			got = append(got, -1)
		} else {
			got = append(got, int(outcome.LastStart.Round(time.Minute).Minutes()))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("starts under %s (-want +got):\n%s", result.Scheduler, diff)
	}
}

// A gang needs the whole cluster. Of the two jobs behind it, the second declares
// that it will end before the gang could start.
func TestSchedulersOrderJobs(t *testing.T) {
	in := Input{Cluster: nodes(2), Jobs: []trace.Job{jobAt(1, 10, 1, 1), jobAt(2, 10, 2, 8), jobAt(3, 30, 1, 1), jobAt(4, 2, 1, 1)}}
	in.Jobs[0].Limit, in.Jobs[3].Limit = 11*time.Minute, 3*time.Minute
	expectStarts(t, StrictOrder(in), 1, 11, 21, 21)
	expectStarts(t, FirstFit(in), 1, 33, 3, 4)
	lent := berth(t, in)
	expectStarts(t, lent, 1, 12, 22, 4)
	if want := (Outcome{FirstStart: 3 * time.Minute, LastStart: 21*time.Minute + gracePeriod, Lost: 510, EvictedPods: 1}); lent.Outcomes[2] != want {
		t.Errorf("the borrower's outcome is %+v, want %+v", lent.Outcomes[2], want)
	}

	in.Queues = parseQueues(t, "{name: default, properties: {berth.dev/lending: disabled}}")
	result := berth(t, in)
	expectStarts(t, result, 1, 11, 21, 4)
	if last := result.Samples[len(result.Samples)-1]; last.IdleReserved != 15 {
		t.Errorf("just before the last job comes, %d reserved GPUs are idle, want 15", last.IdleReserved)
	}
}

func TestJobsKeepToTheirModelsInAnyOrderOfRows(t *testing.T) {
	in := Input{
		Cluster: trace.Cluster{{GPUs: 8, Model: "Tesla T4"}, {GPUs: 8, Model: "A100"}},
		Jobs:    []trace.Job{jobAt(1, 10, 1, 8), jobAt(0, 10, 1, 8), jobAt(0, 10, 1, 1), jobAt(0, 10, 3, 8)},
	}
	in.Jobs[0].Models, in.Jobs[1].Models, in.Jobs[2].Models = []string{"a100"}, []string{"H100", "A100"}, []string{"H100"}
	for _, result := range []Result{berth(t, in), FirstFit(in), StrictOrder(in)} {
		expectStarts(t, result, 10, 0, -1, -1)
	}
}

func TestAnEvictedJobStartsOver(t *testing.T) {
	in := Input{
		Cluster: nodes(2),
		Queues:  parseQueues(t, "{name: owner, resources: {guaranteed: {nvidia.com/gpu: 8}}}, {name: guest}"),
		Jobs:    []trace.Job{inQueue("guest", jobAt(0, 60, 2, 8)), inQueue("owner", jobAt(10, 5, 1, 8))},
	}
	// The owner waits 30 s before it evicts, and 30 s for the pods to go.
	want := []Outcome{
		{LastStart: 16 * time.Minute, Lost: 16 * 11 * 60, EvictedPods: 2},
		{FirstStart: 11 * time.Minute, LastStart: 11 * time.Minute},
	}
	if diff := cmp.Diff(want, berth(t, in).Outcomes); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestJobsThatQueuesRefuseSayWhy(t *testing.T) {
	in := Input{
		Cluster: nodes(2),
		Queues:  parseQueues(t, "{name: small, resources: {max: {nvidia.com/gpu: 8}}}"),
		Jobs:    []trace.Job{inQueue("small", jobAt(0, 1, 2, 8)), inQueue("lost", jobAt(0, 1, 1, 1)), inQueue("root.small", jobAt(5, 1, 1, 8))},
	}
	result := berth(t, in)
	expectStarts(t, result, -1, -1, 5)
	for i, want := range []string{"root.small", "root.lost"} {
		if got := result.Outcomes[i].Refusal; !strings.Contains(got, want) {
			t.Errorf("job %d was refused with %q, which does not name %s", i, got, want)
		}
	}
}

// Whatever Berth decides before a job ends cannot depend on when it will.
func TestTheEngineCannotSeeRunTimes(t *testing.T) {
	const cut = 48 * time.Hour
	in := Input{Cluster: exampleCluster, Jobs: madeUpJobs(exampleJobs, exampleCluster)}
	before, lengthened := berth(t, in), 0
	for i, outcome := range before.Outcomes {
		if outcome.FirstStart+in.Jobs[i].Run > cut {
			in.Jobs[i].Run += time.Duration(1+i%7) * time.Hour
			lengthened++
		}
	}
	compared := 0
	for i, outcome := range berth(t, in).Outcomes {
		if was := before.Outcomes[i].FirstStart; min(was, outcome.FirstStart) < cut {
			if compared++; outcome.FirstStart != was {
				t.Errorf("job %d started at %v, and at %v with other run times", i, was, outcome.FirstStart)
			}
		}
	}
	if compared < 100 || lengthened < 100 {
		t.Errorf("compared only %d jobs, and lengthened %d", compared, lengthened)
	}
}

// These are the aims of the defaults, on jobs that no rule was tried out on.
func TestWaitsAreShortAndBounded(t *testing.T) {
	in := Input{Cluster: nodes(20), Jobs: madeUpJobs(1500, nodes(20))}
	waits := func(result Result) (mean, worstLarge time.Duration) {
		for i, outcome := range result.Outcomes {
			wait := outcome.LastStart - in.Jobs[i].Submit
			if mean += wait / time.Duration(len(in.Jobs)); in.Jobs[i].GPUs() > 8 {
				worstLarge = max(worstLarge, wait)
			}
		}
		return mean, worstLarge
	}
	mean, worst := waits(berth(t, in))
	if firstFit, _ := waits(FirstFit(in)); mean > firstFit*5/4+5*time.Minute {
		t.Errorf("the mean wait is %v, and %v under first fit", mean, firstFit)
	}
	if _, strict := waits(StrictOrder(in)); worst > strict*11/10 {
		t.Errorf("a large job waits up to %v, and %v under strict order", worst, strict)
	}
}

func TestAReplayCanBeInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	in := Input{Cluster: nodes(1), Jobs: []trace.Job{jobAt(0, 1, 1, 1), jobAt(60, 1, 1, 1)}}
	if _, err := Berth(ctx, in, func(int) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it cancelled", err)
	}
}

func BenchmarkReplay(b *testing.B) {
	in := Input{Cluster: nodes(100), Jobs: madeUpJobs(15_000, nodes(100))}
	b.Run("Berth", func(b *testing.B) {
		for b.Loop() {
			berth(b, in)
		}
	})
	b.Run("first fit", func(b *testing.B) {
		for b.Loop() {
			FirstFit(in)
		}
	})
}

func TestQuotasByModelHold(t *testing.T) {
	for name, test := range map[string]struct{ models, onNodes, warning string }{
		"the nodes' own name": {onNodes: "A100"},
		"a short name":        {models: "names: {A100: NVIDIA-A100-PCIe}", onNodes: "NVIDIA A100 PCIe"},
		"another label":       {models: "label: pool", onNodes: "A100"},
		"no such node":        {onNodes: "a100", warning: "no node has the model of nvidia.com/gpu@A100; the nodes have T4, a100"},
	} {
		t.Run(name, func(t *testing.T) {
			config, err := queues.Parse([]byte(`partitions: [{models: {` + test.models + `}, queues: [{name: root, submitacl: "*",
  queues: [{name: default, resources: {max: {nvidia.com/gpu@A100: 4}}}]}]}]`))
			if err != nil {
				t.Fatal(err)
			}
			job := jobAt(0, 10, 1, 4)
			job.Models = []string{strings.ToUpper(test.onNodes)}
			in := Input{Queues: config, Cluster: trace.Cluster{{GPUs: 8, Model: test.onNodes}, {GPUs: 8, Model: "T4"}}, Jobs: []trace.Job{job, job}}
			if got := strings.Join(in.Warnings(), "\n"); !strings.HasPrefix(got, test.warning) || test.warning == "" && got != "" {
				t.Errorf("the warnings are %q, want %q", got, test.warning)
			}
			if test.warning == "" {
				expectStarts(t, berth(t, in), 0, 10)
			}
		})
	}
}

func TestModelsThatNoLabelCanHoldStayApart(t *testing.T) {
	in := Input{
		Cluster: trace.Cluster{{GPUs: 8, Model: "昇腾"}, {GPUs: 8, Model: "寒武纪"}},
		Jobs:    []trace.Job{jobAt(0, 10, 1, 8), jobAt(1, 10, 2, 4), jobAt(2, 10, 2, 4)},
	}
	in.Jobs[0].Models, in.Jobs[1].Models, in.Jobs[2].Models = []string{"昇腾"}, []string{"昇腾"}, []string{"寒武纪"}
	expectStarts(t, berth(t, in), 0, 10, 2)
}

func TestJobsOfOneSecondArriveInTheTracesOrder(t *testing.T) {
	small, big := jobAt(0, 60, 1, 8), jobAt(0, 1500, 2, 8)
	expectStarts(t, berth(t, Input{Cluster: nodes(2), Jobs: []trace.Job{small, big}}), 0, 60)
	expectStarts(t, berth(t, Input{Cluster: nodes(2), Jobs: []trace.Job{big, small}}), 0, 1500)

	// Those that have to wait keep that order, also where job-10 sorts before job-2.
	line := Input{Cluster: nodes(2), Jobs: slices.Repeat([]trace.Job{jobAt(0, 1, 2, 8)}, 12)}
	expectStarts(t, berth(t, line), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
}
