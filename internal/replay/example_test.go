package replay

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/trace"
)

var rewrite = flag.Bool("rewrite", false, "write the example trace again")

const (
	examplePath = "../../docs/examples/week.csv"
	exampleJobs = 600
)

var exampleCluster = nodes(8)

// madeUpJobs are mostly small and short, as in real logs, and ask for nine tenths
// of the cluster.
func madeUpJobs(count int, cluster trace.Cluster) []trace.Job {
	random := rand.New(rand.NewPCG(1, 1))
	sizes := []int{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 4, 4, 4, 8, 8, 16, 32}
	teams := []string{"vision", "vision", "vision", "speech", "speech", "search"}
	jobs, work := make([]trace.Job, count), 0.0
	for i := range jobs {
		gpus, team := sizes[random.IntN(len(sizes))], teams[random.IntN(len(teams))]
		run := time.Duration(60*math.Pow(1440, random.Float64())) * time.Second // a minute to a day
		jobs[i] = trace.Job{
			ID: strconv.Itoa(i + 1), Run: run, Pods: max(1, gpus/8), GPUsPerPod: min(gpus, 8),
			Queue: team, User: team + strconv.Itoa(1+random.IntN(3)),
		}
		work += run.Seconds() * float64(gpus)
	}
	meanGap := work / (0.9 * float64(cluster.GPUs()*count))
	for i := 1; i < count; i++ {
		jobs[i].Submit = jobs[i-1].Submit + time.Duration(meanGap*random.ExpFloat64())*time.Second
	}
	return jobs
}

func TestTheExampleIsGenerated(t *testing.T) {
	var want strings.Builder
	want.WriteString("job,submit_s,run_s,pods,gpus_per_pod,queue,user\n")
	for _, j := range madeUpJobs(exampleJobs, exampleCluster) {
		fmt.Fprintf(&want, "%s,%.0f,%.0f,%d,%d,%s,%s\n", j.ID, j.Submit.Seconds(), j.Run.Seconds(), j.Pods, j.GPUsPerPod, j.Queue, j.User)
	}
	if *rewrite {
		if err := os.WriteFile(examplePath, []byte(want.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(examplePath)
	if diff := cmp.Diff(want.String(), string(got)); err != nil || diff != "" {
		t.Errorf("%v; run with -rewrite (-want +got):\n%s", err, diff)
	}
}
