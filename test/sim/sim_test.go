package sim

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var (
	firstSeed = flag.Uint64("sim.from", 1, "the first seed of TestSeeds")
	stepGoal  = flag.Int("sim.steps", 0, "TestSeeds runs more seeds until the engine has taken this many steps")
	failLimit = flag.Int("sim.failures", 3, "TestSeeds stops after this many failures")
	seedCount = flag.Int("sim.seeds", fixedSeeds, "TestSeeds runs at least this many seeds")
	brief     = flag.Bool("sim.brief", false, "TestSeeds prints no trace of a failure")
	replay    = flag.Uint64("sim.seed", 0, "TestSeeds runs only this seed, and prints its whole trace")
)

const fixedSeeds = 240

// campaign hands out seeds, and adds up their runs.
type campaign struct {
	sync.Mutex
	runs, steps, failures int
	seen                  map[string]int
}

func (c *campaign) next() (seed uint64, ok bool) {
	c.Lock()
	defer c.Unlock()
	if c.runs >= *seedCount && c.steps >= *stepGoal || c.failures >= *failLimit {
		return 0, false
	}
	c.runs++
	return *firstSeed + uint64(c.runs) - 1, true
}

func (c *campaign) add(w *world, err error) {
	c.Lock()
	defer c.Unlock()
	c.steps += w.steps
	for what, times := range w.seen {
		c.seen[what] += times
	}
	if err != nil {
		c.failures++
	}
}

func TestSeeds(t *testing.T) {
	if *replay != 0 {
		if _, err := simulate(*replay, os.Stdout); err != nil {
			t.Fatal(err)
		}
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // the heap is tiny, and a snapshot a step is garbage
	all := campaign{seen: map[string]int{}}
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed, ok := all.next(); ok; seed, ok = all.next() {
				all.add(runSeed(t, seed))
				if seed%3 == 0 {
					all.add(runSeed(t, loanSeeds+seed))
				}
				if seed%5 == 0 {
					all.add(runSeed(t, sharingSeeds+seed))
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d seeds, %d steps", all.runs, all.steps)
	for _, what := range slices.Sorted(maps.Keys(all.seen)) {
		t.Logf("%9d %s", all.seen[what], what)
	}
	if !t.Failed() {
		checkCoverage(t, all.seen)
	}
}

func runSeed(t *testing.T, seed uint64) (*world, error) {
	hung := time.AfterFunc(5*time.Minute, func() { panic(fmt.Sprintf("seed %d: the engine does not return", seed)) })
	defer hung.Stop()
	w, err := simulate(seed, nil)
	if err != nil {
		if *brief {
			t.Errorf("seed %d: %v", seed, err)
			return w, err
		}
		lines := traceOf(seed)
		t.Errorf("seed %d: %v\nreplay: go test ./test/sim -run TestSeeds -sim.seed %d\n%s",
			seed, err, seed, strings.Join(lines[max(0, len(lines)-40):], "\n"))
	}
	return w, err
}

func traceOf(seed uint64) []string {
	var trace strings.Builder
	_, _ = simulate(seed, &trace)
	return strings.Split(trace.String(), "\n")
}

// checkCoverage keeps the checks from passing because nothing happened.
func checkCoverage(t *testing.T, seen map[string]int) {
	for _, what := range []string{
		"gang starts", "step with room owed", "job cannot start", "job is complete", "job timed out",
		"draining queue refuses", "pod binds in a draining queue", "kube-scheduler preempts",
		"Berth is killed", "attempt dies after filter", "bind call hangs up", "write fails", "Berth nominates a node",
		"effect.CreatePlaceholderPod", "effect.EvictPod", "effect.LiftGate", "effect.MarkNode", "effect.PatchPod",
		"pod is stuck Terminating", "first in line outlasts those before it", "job waits at a standstill", "reason is verified", "restart is compared",
		"inferred gang's member binds", "owner is gone before its pods", "gang is degraded", "degraded gang is evicted",
		"pod borrows", "Berth recalls a loan", "lender starts after a recall",
		"member yields to a minimum", "urgent work evicts in a full queue", "victim has had its minimum run time", "history decides the order",
		"Berth preempts", "victim is shown to be needed", "gang has lost a member to preemption", "preemptor ends a gang's round",
		"excuse: " + string(paysOnlyQuota),
	} {
		if seen[what] == 0 {
			t.Errorf("no run had %q", what)
		}
	}
}

// A trace has every input and every effect of the engine.
func TestSeedReplaysExactly(t *testing.T) {
	for seed := uint64(1); seed <= 10; seed++ {
		if diff := cmp.Diff(traceOf(seed), traceOf(seed)); diff != "" {
			t.Fatalf("two runs of seed %d differ:\n%s", seed, diff)
		}
	}
}
