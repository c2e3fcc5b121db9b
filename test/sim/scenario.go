package sim

import (
	"fmt"
	"io"
	"time"

	"github.com/berth/berth/internal/engine"
)

// simulate plays the scenario that a seed stands for: a storm of work and faults
// if it is odd, or else a contest. A calm follows, in which all that can run must
// run, and a repair after which nothing may be left.
func simulate(seed uint64, trace io.Writer) (*world, error) {
	return simulateWith(seed, trace, func(*options) {})
}

// simulateWith is simulate with some options that no seed chooses.
func simulateWith(seed uint64, trace io.Writer, choose func(*options)) (*world, error) {
	w := newWorld(seed, trace)
	w.stepLimit = 100_000
	return w, w.play(func() {
		w.audit.enabled = true
		w.chooseOptions()
		choose(&w.options)
		w.options.jobsRetry = seed >= loanSeeds
		if seed >= sharingSeeds {
			w.chooseSharing()
		}
		choose(&w.options)
		switch {
		case seed%2 == 1:
			w.setUp()
			w.storm()
		case seed >= sharingSeeds:
			w.contest(sharingContests[seed/2%uint64(len(sharingContests))])
		case w.options.jobsRetry:
			w.contest((*arena).loans)
		default:
			w.contest(contests[seed/2%uint64(len(contests))])
		}
		w.settle()
		w.checkWaitingJobs()
		w.repair()
		w.settle()
		w.checkNothingLeft()
	})
}

func (w *world) chooseOptions() {
	w.options.config.PlaceholderPodsAfter = pick(w.dice, 0, 10*time.Second, engine.Never)
	w.options.config.MarkReservedNodes = w.chance(0.5)
	w.options.webhook, w.options.keepsNominations, w.options.skipsBackOff = w.chance(0.3), w.chance(0.5), w.chance(0.7)
	w.options.config.GateAllPods = w.options.webhook && w.options.config.MarkReservedNodes // as under an autoscaler
}

func (w *world) setUp() {
	for range w.between(2, 8) {
		w.addRandomNode()
	}
	if w.chance(0.1) {
		w.makeLarge()
	}
	w.log("world", "%+v", w.options)
	w.changeLimits()
	w.startBerth()
	w.startScheduler()
}

// makeLarge gives the cluster the 100 nodes from which filter gets a sample. No
// pod can use those it adds, so the rest stay contended, and the sample is cut
// to scale.
func (w *world) makeLarge() {
	w.options.sample = w.between(1, 3)
	for i := range 100 {
		w.api.nodes.put(&node{name: fmt.Sprintf("idle%d", i), cordoned: true})
	}
}

func (w *world) storm() {
	w.weather = randomWeather(w.dice)
	w.log("world", "a storm begins: %+v", w.weather)
	length := w.span(30*time.Second, 4*time.Minute)
	for number := range w.between(3, 25) {
		w.after(w.span(0, length), func() { w.submit(w.randomSpec(number)) })
	}
	mishaps := shuffled(w.dice, w.mishaps())
	mishaps = mishaps[:w.between(1, len(mishaps))]
	for range w.between(0, 25) {
		w.after(w.span(0, length), pick(w.dice, mishaps...))
	}
	w.runUntil(w.now + length)
	w.log("world", "the storm ends")
	w.weather = calm()
	w.audit.stormEnded()
}

// repair makes room for every job that the workload can make up.
func (w *world) repair() {
	w.log("world", "the cluster is repaired")
	file := w.api.queueFile().clone()
	for i, q := range file.queues {
		file.queues[i] = queue{path: q.path}
	}
	w.setQueues(file)
	w.repaired = true
	for _, n := range where(w.api.nodes.values, func(n *node) bool { return n.unreachable }) {
		w.api.updateNode(n.name, func(n *node) { n.unreachable = false })
	}
	for _, p := range where(w.api.pods.values, (*pod).terminating) {
		w.kubelets.stop(p)
	}
	if len(w.jobs) == 0 {
		return
	}
	for _, rack := range []string{"rack1", "rack2"} {
		for _, pool := range []string{"blue", "green"} {
			for range 5 {
				w.addNode(rack, pool, size{cpu: 8, gpu: 4, pods: 110})
			}
		}
	}
}
