package sim

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
)

// mishaps are what operators, users and hardware do to a cluster.
func (w *world) mishaps() []func() {
	return []func(){
		w.addRandomNode, w.cordonNode, w.taintNode, w.resizeNode, w.deleteNode, w.cutOffNode,
		w.failPod, w.deletePod, w.deletePlaceholderPod, w.resizePod, w.cancelJob,
		w.changeLimits, w.drainQueue, w.removeQueue, w.restartScheduler,
	}
}

func (w *world) addNode(rack, pool string, capacity size) {
	w.nodeCount++
	n := &node{name: fmt.Sprintf("n%d", w.nodeCount), rack: rack, pool: pool, created: w.now, size: capacity}
	w.log("api", "%v", n)
	w.audit.upset()
	w.api.nodes.put(n)
}

func (w *world) addRandomNode() {
	capacity := size{cpu: pick(w.dice, 4, 4, 6, 8), gpu: pick(w.dice, 0, 2, 4), pods: pick(w.dice, 4, 110, 110)}
	w.addNode(pick(w.dice, "rack1", "rack2"), pick(w.dice, "blue", "green"), capacity)
}

// workers leaves out the nodes that makeLarge adds.
func (w *world) workers() []*node {
	return where(w.api.nodes.values, func(n *node) bool { return n.pool != "" })
}

func (w *world) reachable() []*node {
	return where(w.workers(), func(n *node) bool { return !n.unreachable })
}

func (w *world) changeNode(change func(*node)) {
	w.api.updateNode(pick(w.dice, w.workers()...).name, change)
}

func (w *world) cordonNode() { w.changeNode(func(n *node) { n.cordoned = !n.cordoned }) }
func (w *world) taintNode()  { w.changeNode(func(n *node) { n.tainted = !n.tainted }) }
func (w *world) resizeNode() { w.changeNode(func(n *node) { n.size.cpu = w.between(2, 8) }) }

func (w *world) deleteNode() {
	if len(w.reachable()) <= 2 {
		return
	}
	n := pick(w.dice, w.workers()...)
	w.log("api", "%s is gone", n.name)
	w.audit.upset()
	w.api.nodes.remove(n.name)
	for _, p := range w.api.podsOn(n.name) {
		w.kubelets.collect(p)
	}
	for _, j := range where(w.jobs, func(j *job) bool { return j.node == n.name }) {
		j.end("lost its node")
	}
}

// cutOffNode makes a node unreachable until the cluster is repaired.
func (w *world) cutOffNode() {
	if nodes := w.reachable(); len(nodes) > 1 {
		w.cutOff(pick(w.dice, nodes...).name)
	}
}

func (w *world) cutOff(name string) {
	w.api.updateNode(name, func(n *node) { n.unreachable = true })
	for _, p := range w.api.podsOn(name) {
		w.kubelets.evictFromLostNode(p)
	}
	for _, j := range where(w.jobs, func(j *job) bool { return j.node == name }) {
		j.end("lost its node")
	}
}

func (w *world) withPod(match func(*pod) bool, do func(*pod)) {
	if pods := where(w.api.pods.values, match); len(pods) > 0 {
		do(pick(w.dice, pods...))
	}
}

func (w *world) failPod() {
	w.withPod(func(p *pod) bool { return p.runs() && !w.kubelets.isCutOff(p) }, func(p *pod) { w.kubelets.end(p.PodRef, v1.PodFailed, "Error") })
}

func (w *world) deletePod() {
	w.withPod(func(p *pod) bool { return !p.ended() }, func(p *pod) { w.api.delete(p.PodRef) })
}

func (w *world) deletePlaceholderPod() {
	w.withPod((*pod).isPlaceholder, func(p *pod) { w.api.delete(p.PodRef) })
}

func (w *world) resizePod() {
	w.withPod(func(p *pod) bool { return p.phase == v1.PodRunning && !p.isPlaceholder() }, func(p *pod) {
		growth := size{cpu: pick(w.dice, -1, 1)}
		if n := w.api.nodes.get(p.node); n != nil && growth.fitsIn(w.api.free(n)) && p.size.cpu+growth.cpu > 0 {
			w.api.update(p.PodRef, func(p *pod) { p.size = p.size.plus(growth) })
		}
	})
}

func (w *world) cancelJob() {
	if len(w.jobs) == 0 {
		return
	}
	j := pick(w.dice, w.jobs...)
	j.end("is cancelled")
	if j.node == "" && w.chance(0.5) {
		j.resubmit()
	}
}

var (
	queuePaths = []string{"root.team", "root.team.x", "root.team.y", "root.b", "root.c"}
	leafPaths  = queuePaths[1:]
)

// randomQueues sizes a tree to the cluster's CPUs.
func (w *world) randomQueues() *queueFile {
	cpus := 0
	for _, n := range w.workers() {
		cpus += n.size.cpu
	}
	file := &queueFile{preemption: w.chance(0.7)}
	share := size{cpu: pick(w.dice, 0, max(1, cpus/5))}
	for _, path := range queuePaths {
		q := queue{path: path, guaranteed: share, max: size{cpu: pick(w.dice, 0, w.between(cpus/2, cpus)), gpu: pick(w.dice, 0, 0, 4)}}
		for _, parent := range file.lineage(path) {
			if parent.max.cpu > 0 {
				q.max.cpu = min(q.max.cpu, parent.max.cpu)
			}
		}
		if path == "root.team" {
			q.guaranteed = share.times(2)
		}
		file.queues = append(file.queues, q)
	}
	if w.addRandomLimits(file); w.options.models {
		w.addModelLimits(file)
	}
	return file
}

// addRandomLimits limits one queue in each way, or none.
func (w *world) addRandomLimits(file *queueFile) {
	someQueue := func() *queue { return &file.queues[w.IntN(len(file.queues))] }
	if w.chance(0.3) {
		someQueue().maxApps = w.between(1, 3)
	}
	if q := someQueue(); w.chance(0.3) {
		q.perUser.cpu, q.appsPerUser = w.between(2, 10), pick(w.dice, 0, 0, 1, 2)
	}
	if w.chance(0.2) {
		someQueue().priorityFence = true
	}
}

func (w *world) setQueues(file *queueFile) {
	w.log("api", "%v", file)
	w.audit.upset()
	w.api.queues.put(file)
}

// changeLimits also puts back every queue that was draining.
func (w *world) changeLimits() { w.setQueues(w.withSharing(w.randomQueues())) }

func (w *world) drainQueue() {
	file := w.api.queueFile().clone()
	q := &file.queues[w.IntN(len(file.queues))]
	q.draining = !q.draining
	w.setQueues(file)
}

func (w *world) removeQueue() {
	file := w.api.queueFile().clone()
	gone := queue{path: pick(w.dice, "root.team", "root.team.x", "root.b")}
	for i, q := range file.queues {
		file.queues[i].removed = q.removed || gone.contains(q.path)
	}
	w.setQueues(file)
}
