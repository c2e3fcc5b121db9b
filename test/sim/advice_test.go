package sim

import (
	"cmp"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/engine"
)

var (
	adviceSeeds = flag.Uint64("sim.advice-seeds", 100, "TestAdviceStartsTheJob runs this many seeds")
	adviceSeed  = flag.Uint64("sim.advice-seed", 0, "TestAdviceStartsTheJob runs only this seed, and prints its trace")
)

const soundAdvice rule = "advice"

// Each seed fills a cluster with jobs that never end, asks why one waits, and
// does what the answer says and nothing else. The job must then start.
func TestAdviceStartsTheJob(t *testing.T) {
	if *adviceSeed != 0 {
		w := newWorld(*adviceSeed, os.Stdout)
		if err := w.play(w.tryAdvice); err != nil {
			t.Fatal(err)
		}
		return
	}
	seen := map[string]int{}
	for seed := uint64(1); seed <= *adviceSeeds; seed++ {
		w := newWorld(seed, nil)
		if err := w.play(w.tryAdvice); err != nil {
			t.Errorf("-sim.advice-seed %d: %v", seed, err)
		}
		for what, times := range w.seen {
			seen[what] += times
		}
	}
	for _, step := range []string{"is followed", "stops a holder", "withdraws a job ahead", "raises a max", "raises a limit", "raises a count", "repairs a node", "adds nodes"} {
		if t.Logf("%6d advice %s", seen["advice "+step], step); seen["advice "+step] == 0 {
			t.Errorf("no advice %s", step)
		}
	}
}

func (w *world) tryAdvice() {
	w.stepLimit = 100_000
	w.chooseOptions()
	w.setUp()
	for number := range w.between(4, 14) {
		if s := w.randomSpec(number); s.queue != "" && !s.impostor {
			w.submit(endless(s))
		}
		if w.chance(0.2) {
			pick(w.dice, w.cordonNode, w.cordonNode, w.taintNode, w.cutOffNode)()
		}
		w.runUntil(w.now + w.span(0, 10*time.Second))
	}
	w.runUntil(w.now + 2*time.Minute) // for preemptions, and the eviction of pods from lost nodes
	waiting := where(w.jobs, func(j *job) bool {
		pods := w.api.podsOf(j)
		return slices.ContainsFunc(pods, (*pod).waits) && !slices.ContainsFunc(pods, (*pod).takesRoom)
	})
	if len(waiting) == 0 {
		return
	}
	j := pick(w.dice, waiting...)
	why, _ := w.berth.engine.Explain(userNamespace, where(w.api.podsOf(j), (*pod).waits)[0].Name)
	w.log("user", "asks about %s: %+v", j.name, why)
	w.require(why.Remedy != "", soundAdvice, "%s waits, and there is no advice: %s", j.name, why.Reason)
	w.follow(j, why)
	for until := w.now + 2*time.Minute; !slices.ContainsFunc(w.api.podsOf(j), (*pod).runs); w.runUntil(w.now + time.Second) {
		if w.now >= until {
			now, _ := w.berth.engine.Explain(userNamespace, j.name)
			w.fail(soundAdvice, "%s was told to %s, and still waits: %s", j.name, why.Remedy, now.Remedy)
		}
	}
	w.seen["advice is followed"]++
}

// endless leaves out what would let a job end by itself, and the needs that Berth cannot see.
func endless(s spec) spec {
	s.volumeRack, s.deadline, s.timeout, s.onTimeout, s.hangs = "", 0, 0, "", false
	for _, r := range s.roles {
		r.runtime = 0
	}
	return s
}

// follow takes the steps in the order given, and either way that the advice
// offers: to raise every bound, or to stop every holder.
func (w *world) follow(j *job, why engine.Explanation) {
	for _, repair := range why.Repairs {
		w.repairNode(repair)
	}
	for _, pods := range why.Unplaced {
		w.seen["advice adds nodes"]++
		for _, rack := range racksFor(j) {
			for range pods.Pods {
				w.addNode(rack, cmp.Or(j.pool, "blue"), amount(pods.Size))
			}
		}
	}
	raisesAll, file := w.chance(0.5), w.api.queueFile().clone()
	for _, b := range where(why.Bounds, func(b engine.Bound) bool { return raisesAll || b.Never }) {
		w.raise(file, b)
	}
	w.setQueues(file)
	for _, ahead := range why.Ahead {
		w.stopByName(ahead.Application, "withdraws a job ahead")
	}
	w.runUntil(w.now + 5*time.Second)
	for _, h := range where(why.Holders, func(h engine.Holder) bool { return !raisesAll || len(h.Nodes) > 0 }) {
		w.stopByName(h.Application, "stops a holder")
	}
}

// racksFor has both racks for a job that keeps to one, as the advice does not say which.
func racksFor(j *job) []string {
	if j.oneRack {
		return []string{"rack1", "rack2"}
	}
	return []string{"rack1"}
}

// stopByName ends the job of an application, or removes a pod that is stuck outside any.
func (w *world) stopByName(application, step string) {
	w.seen["advice "+step]++
	name := strings.TrimPrefix(application, userNamespace+"/")
	for _, p := range where(w.api.pods.values, func(p *pod) bool { return !p.isPlaceholder() && (p.job.name == name || p.Name == name) }) {
		if p.terminating() && w.now > p.deleted {
			w.api.remove(p.PodRef)
		} else if !p.job.over {
			p.job.end("is stopped on advice")
		}
	}
}

func (w *world) raise(file *queueFile, b engine.Bound) {
	q := file.queue(b.Queue)
	most, count, step := &q.max, &q.maxApps, "raises a max"
	if b.Holder != "" {
		most, count, step = &q.perUser, &q.appsPerUser, "raises a limit"
	}
	switch b.Resource {
	case "":
		*count, step = *count+int(b.Missing), "raises a count"
	case v1.ResourceCPU:
		most.cpu += int(b.Missing / 1000)
	default:
		most.gpu += int(b.Missing)
	}
	w.seen["advice "+step]++
}

func (w *world) repairNode(repair engine.Repair) {
	w.seen["advice repairs a node"]++
	w.api.updateNode(repair.Node, func(n *node) {
		switch repair.Fault {
		case "cordoned":
			n.cordoned = false
		case "not ready":
			n.unreachable = false
		default:
			n.tainted = false
		}
	})
}
