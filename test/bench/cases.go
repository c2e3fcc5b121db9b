package main

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/test/sandbox"
)

const (
	gangSize = 20
	// maxShrink leaves every case at least two gangs.
	maxShrink = 50
)

// benchCase is one table of results.
type benchCase struct {
	name, title string
	nodes       int
	headline    figure
	contenders  []contender
	run         func(*round)
}

// contender is one row of a table.
type contender struct {
	name string
	// baseline, if not empty, heads a column of ratios to this row.
	baseline    string
	berth       bool
	doNothing   bool // an extender with Berth's hooks, and so its ceiling
	smallSample bool // of nodes, as in Berth's configuration
	nativeGangs bool
	infers      bool // gangs from their Jobs
	gangSize    int  // 0 for plain pods
	otherPods   int  // that are in the cluster besides those being timed
}

var (
	stock       = contender{name: "kube-scheduler, plain pods", baseline: "default"}
	stockSample = contender{name: "kube-scheduler, plain pods, 100-node sample", baseline: "same sample", smallSample: true}
	doNothing   = contender{name: "A do-nothing extender, plain pods", baseline: "ceiling", doNothing: true}
	berthPlain  = contender{name: "Berth, plain pods", berth: true}
)

func withGangsOf(size int) []contender {
	return []contender{
		stock, stockSample, doNothing,
		{name: "kube-scheduler's own gangs", nativeGangs: true, gangSize: size},
		{name: "kube-scheduler's own gangs, 100-node sample", nativeGangs: true, smallSample: true, gangSize: size},
		{name: "Berth, gangs", berth: true, gangSize: size},
	}
}

// cases are in order of their nodes, so that the cluster only ever grows.
func cases(shrink int) []benchCase {
	few, many, pods := 500/shrink, 5000/shrink, 2000/shrink/gangSize*gangSize
	parked, realistic := 10_000/shrink, 150_000/shrink
	jobs := 10_000 / shrink
	waiting := func(r *round) { r.timeWaiting(pods) }
	arriving := func(r *round) { r.start(); r.timeArriving(pods) }
	describe := func(nodes, pods int, what string) string {
		return fmt.Sprintf("%d nodes, %d %s", nodes, pods, what)
	}
	inGangs := fmt.Sprintf(" in gangs of %d", gangSize)
	return []benchCase{
		{"memory", describe(many, realistic, "running pods of a realistic size, from a mock API server"), 0, peakMemory, []contender{
			{name: fmt.Sprintf("Berth, %d pods", pods), berth: true, otherPods: pods},
			{name: fmt.Sprintf("Berth, %d pods", realistic), berth: true, otherPods: realistic},
		}, func(r *round) { r.timeLoading(many) }},
		{"handoff", fmt.Sprintf("%d quiet nodes, from a pod's end to the binding of what waited for it", few), few, latency, []contender{
			stock, berthPlain, {name: "Berth, a gang of 4", berth: true, gangSize: 4},
		}, (*round).timeHandoff},
		{"gangs-500", describe(few, pods, "waiting pods"+inGangs), few, rate, withGangsOf(gangSize), waiting},
		{"arriving-500", describe(few, pods, "arriving pods"+inGangs), few, rate, withGangsOf(gangSize), arriving},
		{"jobs", describe(few, pods, fmt.Sprintf("arriving pods in Jobs of 2, among %d Jobs", jobs)), few, rate, []contender{
			{name: "Berth, labels by hand", baseline: "by hand", berth: true, gangSize: 2},
			{name: "Berth, inferred", berth: true, gangSize: 2, infers: true},
		}, func(r *round) { r.timeJobs(jobs, pods) }},
		{"gangs", describe(many, pods, "waiting pods"+inGangs), many, rate, append(withGangsOf(gangSize), berthPlain), waiting},
		{"arriving", describe(many, pods, "arriving pods"+inGangs), many, rate, withGangsOf(gangSize), arriving},
		{"big-gang", describe(many, pods, "arriving pods in one gang"), many, rate, []contender{
			stock, {name: "Berth, one gang", berth: true, gangSize: pods},
		}, arriving},
		{"backlog", describe(many, pods, "arriving pods"+inGangs+", beside a full queue, webhook on"), many, rate, []contender{
			{name: "Berth, no backlog", baseline: "no backlog", berth: true, gangSize: gangSize},
			{name: fmt.Sprintf("Berth, backlog of %d", parked), berth: true, gangSize: gangSize, otherPods: parked},
		}, func(r *round) { r.startWithBacklog(); r.timeArriving(pods) }},
	}
}

func caseNames() (names []string) {
	for _, c := range cases(1) {
		names = append(names, c.name)
	}
	return names
}

// timeWaiting times pods that exist before the scheduler starts. The clock runs
// from when it has listed the cluster. The first binding would be too late: with
// gangs interleaved in its queue, most of its work is done by then.
func (r *round) timeWaiting(count int) {
	r.timedPods = count
	r.createAll(r.work(count))
	bindings, writes := r.watchBindings(count), r.podWrites()
	r.start()
	ready := time.Now()
	first, last := bindings()
	began := slices.MinFunc([]time.Time{ready, first}, time.Time.Compare) // readiness is polled
	r.sample[rate] = float64(count) / last.Sub(began).Seconds()
	r.sample[firstBinding] = first.Sub(began).Seconds()
	r.sample[writesPerPod] = (r.settledPodWrites() - writes) / float64(count)
}

// timeArriving times pods from the first one's creation to the last one's binding.
func (r *round) timeArriving(count int) {
	r.timedPods = count
	pods := r.work(count)
	bindings, writes, began := r.watchBindings(count), r.podWrites(), time.Now()
	r.createAll(pods)
	_, last := bindings()
	r.sample[rate] = float64(count) / last.Sub(began).Seconds()
	r.sample[writesPerPod] = (r.settledPodWrites()-writes)/float64(count) - 1 // less its creation
}

func (r *round) timeHandoff() {
	node := nodeName(0)
	blocker := r.Create(sandbox.Pod("blocker", nodeCPU, sandbox.InNamespace("other"), sandbox.OnNode(node)))
	r.start()
	waiters := r.work(max(r.gangSize, 1), func(pod *v1.Pod) { pod.Spec.NodeSelector = map[string]string{v1.LabelHostname: node} })
	bindings := r.watchBindings(len(waiters))
	r.StayUnbound(r.Create(waiters...)...)
	began := time.Now()
	r.Finish(blocker...)
	_, last := bindings()
	r.sample[latency] = last.Sub(began).Seconds() * 1000
}

func (r *round) timeLoading(nodes int) {
	kubeconfig, stop := r.serveMock(nodes, r.otherPods)
	defer stop()
	began := time.Now()
	r.startBerth("--kubeconfig=" + kubeconfig)
	r.sample[startUp] = time.Since(began).Seconds()
}
