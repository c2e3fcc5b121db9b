package sim

import (
	"cmp"
	"flag"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/resources"
)

var (
	adviceSeeds      = flag.Uint64("sim.advice-seeds", 100, "TestAdviceStartsTheJob runs this many seeds")
	fleetAdviceSeeds = flag.Uint64("sim.fleet-advice-seeds", 15, "TestAdviceOnFleets runs this many seeds of each kind")
	adviceSeed       = flag.Uint64("sim.advice-seed", 0, "the tests of advice run only this seed, and print its trace")
)

const soundAdvice rule = "advice"

// Each seed fills a cluster with jobs that never end, asks why one waits, and
// does what the answer says and nothing else. The job must then start.
func TestAdviceStartsTheJob(t *testing.T) {
	checkAdvice(t, *adviceSeeds, func(*options) {},
		"is followed", "stops a holder", "withdraws a job ahead", "raises a max", "raises a limit", "raises a count", "repairs a node", "adds nodes")
}

func TestAdviceOnFleets(t *testing.T) {
	for _, fleet := range fleets {
		t.Run(fleet.name, func(t *testing.T) {
			var chosen options
			steps := []string{"is followed", "stops a holder", "adds nodes"}
			if fleet.choose(&chosen); chosen.models {
				steps = append(steps, "raises a model's max")
			}
			checkAdvice(t, *fleetAdviceSeeds, fleet.choose, steps...)
		})
	}
}

// checkAdvice plays some seeds, among which each of the steps must be taken.
func checkAdvice(t *testing.T, seeds uint64, choose func(*options), steps ...string) {
	t.Helper()
	first, last, trace := uint64(1), seeds, io.Writer(nil)
	if *adviceSeed != 0 {
		first, last, trace = *adviceSeed, *adviceSeed, os.Stdout
	}
	seen := map[string]int{}
	for seed := first; seed <= last; seed++ {
		w := newWorld(seed, trace)
		if err := w.play(func() { w.tryAdvice(choose) }); err != nil {
			t.Errorf("seed %d: %v\nreplay: go test ./test/sim -run '%s$' -sim.advice-seed %d", seed, err, t.Name(), seed)
		}
		for what, times := range w.seen {
			seen[what] += times
		}
	}
	t.Logf("%6d advice is asked for again", seen["advice is asked for again"])
	for _, step := range steps {
		if t.Logf("%6d advice %s", seen["advice "+step], step); seen["advice "+step] == 0 && trace == nil {
			t.Errorf("no advice %s", step)
		}
	}
}

func (w *world) tryAdvice(choose func(*options)) {
	w.stepLimit = 100_000
	w.chooseOptions()
	choose(&w.options)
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
	asked, running := w.now, where(w.api.pods.values, (*pod).runs)
	why, started := w.askAndFollow(j)
	if !started && w.wasDisplaced(running, asked) {
		w.seen["advice is asked for again"]++
		why, started = w.askAndFollow(j)
	}
	if !started {
		w.fail(soundAdvice, "%s was told to %s, and still waits: %s", j.name, why.Remedy, w.ask(j).Remedy)
	}
	w.seen["advice is followed"]++
}

func (w *world) ask(j *job) engine.Explanation {
	name := j.name
	if pods := where(w.api.podsOf(j), (*pod).waits); len(pods) > 0 {
		name = pods[0].Name
	}
	why, _ := w.berth.engine.Explain(userNamespace, name)
	return why
}

// askAndFollow counts any binding as a start, as the job may be preempted within the second.
func (w *world) askAndFollow(j *job) (why engine.Explanation, started bool) {
	why, asked := w.ask(j), w.now
	w.log("user", "asks about %s: %+v", j.name, why)
	w.require(why.Remedy != "", soundAdvice, "%s waits, and there is no advice: %s", j.name, why.Reason)
	w.follow(j, why)
	for until := w.now + 2*time.Minute; w.now < until; w.runUntil(w.now + time.Second) {
		if slices.ContainsFunc(w.api.podsOf(j), func(p *pod) bool { return p.runs() || p.node != "" && p.bound > asked }) {
			return why, true
		}
	}
	return why, false
}

// wasDisplaced reports whether a job that the advice left alone has since lost a
// running pod, and runs a new one. No answer can name a pod that does not exist yet.
func (w *world) wasDisplaced(running []*pod, asked instant) bool {
	return slices.ContainsFunc(running, func(old *pod) bool {
		isReplacement := func(p *pod) bool { return p.runs() && p.created > asked }
		return !old.isPlaceholder() && !old.job.over && w.api.pod(old.PodRef) == nil && slices.ContainsFunc(w.api.podsOf(old.job), isReplacement)
	})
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
				w.addNode(rack, cmp.Or(j.pool, modelIn(pods.Size), "blue"), amount(pods.Size))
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

// modelIn returns the model that an amount names, if any.
func modelIn(amount resources.Vector) (pool string) {
	for name := range amount.ByModel().All() {
		_, pool = resources.SplitModel(name)
	}
	return pool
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
	switch _, pool := resources.SplitModel(b.Resource); {
	case pool != "":
		q.modelMax[slices.Index(pools[:], pool)] += int(b.Missing)
		step = "raises a model's max"
	case b.Resource == "":
		*count, step = *count+int(b.Missing), "raises a count"
	case b.Resource == v1.ResourceCPU:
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
