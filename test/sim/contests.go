package sim

import (
	"fmt"
	"time"
)

// A contest is a run in calm weather on a few equal nodes, where jobs want the
// same room. A storm seldom stands still long enough to show that a job starves,
// or that an eviction is due. Each opening leans towards one kind of conflict.
var contests = []func(*arena){
	(*arena).siege, (*arena).stream, (*arena).nestedGuarantees, (*arena).limitedStream, (*arena).oneLargeGang,
	(*arena).siege, (*arena).fences, (*arena).politeRival, (*arena).foreigners, (*arena).lastPlace,
	(*arena).formingGangs, (*arena).lostNode, (*arena).roomThenQuota, (*arena).urgentOwner, (*arena).daemons,
	(*arena).lateExecutors, (*arena).largerExecutors,
}

// arena is the cluster of a contest. Its amounts are CPUs.
type arena struct {
	*world
	nodes, perNode, cpus int
	file                 *queueFile
	// leaves are in random order, so that an opening may cast them by index.
	leaves []string
	named  int
}

func (w *world) contest(opening func(*arena)) {
	a := &arena{world: w, nodes: w.between(2, 4), perNode: w.between(2, 4), file: &queueFile{preemption: true}}
	a.cpus, a.leaves = a.nodes*a.perNode, shuffled(w.dice, append([]string(nil), leafPaths...))
	for range a.nodes {
		w.addNode(pick(w.dice, "rack1", "rack2"), "blue", size{cpu: a.perNode, pods: 110})
	}
	for _, path := range queuePaths {
		a.file.queues = append(a.file.queues, queue{path: path})
	}
	w.log("world", "a contest begins: %+v", w.options)
	opening(a)
	for _, j := range where(w.jobs, func(j *job) bool { return j.roles[0].runtime == 0 }) {
		j.end("is cancelled")
	}
}

// open starts Berth on the queues as the opening has set them.
func (a *arena) open() {
	a.setQueues(a.file)
	a.startBerth()
	a.startScheduler()
}

func (a *arena) guarantee(path string, cpus int) { a.file.queue(path).guaranteed.cpu = cpus }

// service is a job whose pods run until it is cancelled.
func (a *arena) service(queue string, pods, cpus int) spec {
	a.named++
	shape := size{cpu: cpus, pods: 1}
	return spec{
		name: fmt.Sprintf("j%d", a.named), kind: plain, scheduler: ourScheduler, queue: queue, user: "amy",
		roles: []*role{{name: "pod", min: 1, parallelism: pods, completions: pods, size: shape, declared: shape}},
		grace: pick(a.dice, 0, 2*time.Second, 30*time.Second), controlled: true, replacesEarly: a.chance(0.7),
	}
}

func (a *arena) gang(queue string, pods, cpus int) spec {
	s := a.service(queue, pods, cpus)
	s.kind, s.roles[0].min = pick(a.dice, labelled, labelled, declared), pods
	s.usesPodGroup = s.kind == labelled && a.chance(0.3)
	return s
}

func (a *arena) serviceOrGang(queue string, pods, cpus int) spec {
	return pick(a.dice, a.service, a.gang)(queue, pods, cpus)
}

func urgent(s spec) spec {
	s.priority = highPriority
	return s
}

func polite(s spec) spec {
	s.neverPreempts = true
	return s
}

// settleIn submits jobs, and gives each the time to start if it can.
func (a *arena) settleIn(specs ...spec) (last *job) {
	for _, s := range specs {
		last = a.submit(s)
		a.watch(4 * time.Second)
	}
	return last
}

// standStill runs until the auditor has seen a standstill, if one comes.
func (a *arena) standStill() {
	for end := a.now + 3*standstill; a.now < end && a.audit.lastStill <= a.audit.lastMove; {
		a.watch(5 * time.Second)
	}
}

// challenge brings waves of random jobs and mishaps to a full cluster.
func (a *arena) challenge(waves int) {
	a.standStill()
	for range waves {
		if a.chance(0.4) {
			pick(a.dice, a.cancelWaitingJob, a.failPod, a.deletePod, a.berth.kill, a.cordonNode)()
			a.watch(15 * time.Second)
		}
		for range a.between(1, 2) {
			s := a.serviceOrGang(pick(a.dice, a.leaves...), a.between(1, max(1, a.cpus/3)), pick(a.dice, 1, 1, 2))
			s.priority, s.neverPreempts = pick[int32](a.dice, 0, highPriority), a.chance(0.2)
			a.submit(s)
			a.watch(a.span(time.Second, 10*time.Second))
		}
		a.standStill()
	}
}

func (a *arena) cancelWaitingJob() {
	if waiting := a.waitingJobs(); len(waiting) > 0 {
		waiting[0].end("is cancelled")
	}
}

// siege fills the cluster with any jobs, under any guarantees.
func (a *arena) siege() {
	for _, path := range leafPaths {
		a.guarantee(path, pick(a.dice, 0, 1, a.cpus/4, a.cpus/2))
		a.file.queue(path).priorityFence = a.chance(0.15)
	}
	if a.chance(0.5) {
		a.guarantee("root.team", a.file.queue("root.team.x").guaranteed.cpu+a.file.queue("root.team.y").guaranteed.cpu+a.between(0, 2))
	}
	a.open()
	for left := a.cpus; left > 0; {
		pods := a.between(1, left)
		s := a.serviceOrGang(pick(a.dice, a.leaves[:2]...), pods, 1)
		if s.isGang() && a.chance(0.3) {
			s.roles[0].min = a.between(1, pods)
		}
		a.settleIn(s)
		left -= pods
	}
	a.challenge(a.between(2, 3))
}

// nestedGuarantees has a queue whose sibling and whose parent's sibling both borrow.
func (a *arena) nestedGuarantees() {
	own, siblings := a.between(2, a.cpus/2), a.between(0, 1)
	borrowed := a.between(1, own-1)
	a.guarantee("root.team", own+siblings)
	a.guarantee("root.team.x", own)
	a.guarantee("root.team.y", siblings)
	a.open()
	sibling := a.settleIn(a.service("root.team.y", siblings+borrowed, 1))
	a.settleIn(a.service("root.b", a.cpus-siblings-borrowed, 1))
	if a.chance(0.5) {
		// The sibling must still pay for the parent's guarantee, though its room there is of no use.
		a.api.updateNode(pick(a.dice, a.api.podsOf(sibling)...).node, func(n *node) { n.cordoned = true })
	}
	a.settleIn(a.gang("root.team.x", own, 1))
	a.challenge(1)
}

// oneLargeGang fills the cluster with one gang, whose queue has a tiny guarantee or none.
func (a *arena) oneLargeGang() {
	owner := a.service(a.leaves[1], 1, 1)
	if a.chance(0.5) {
		a.guarantee(a.leaves[0], 1)
		a.guarantee(a.leaves[1], a.cpus/2)
	} else {
		owner = urgent(owner)
	}
	a.open()
	a.settleIn(a.gang(a.leaves[0], a.cpus, 1), owner)
	a.challenge(1)
}

// fences has a borrower of high priority, behind a fence.
func (a *arena) fences() {
	for _, path := range a.leaves[:2] {
		a.guarantee(path, a.cpus/2)
	}
	for i := range a.file.queues {
		a.file.queues[i].priorityFence = true
	}
	a.open()
	a.settleIn(urgent(a.service(a.leaves[0], a.cpus, 1)), a.serviceOrGang(a.leaves[1], a.between(1, a.cpus/2), 1))
	a.challenge(1)
}

// politeRival puts a job that never preempts in line before one that does, and then takes it away.
func (a *arena) politeRival() {
	rival, keen := polite(a.service(a.leaves[1], 1, 1)), a.service(a.leaves[1], 1, 1)
	everyNode := polite(a.gang(a.leaves[1], a.nodes, a.perNode))
	switch a.guarantee(a.leaves[1], 2); a.IntN(3) {
	case 0:
		rival = everyNode
	case 1:
		rival, keen = everyNode, urgent(a.gang(a.leaves[2], a.between(1, 2), 1))
		rival.priority = 2 * highPriority
	}
	a.open()
	a.settleIn(a.service(a.leaves[0], a.cpus, 1), rival, keen)
	a.standStill()
	a.cancelWaitingJob()
	a.watch(time.Second)
	a.challenge(1)
}

// foreigners fills the cluster with the pods of another scheduler.
func (a *arena) foreigners() {
	a.open()
	s := a.service("", a.cpus, 1)
	s.scheduler = pick(a.dice, otherProfile, otherScheduler)
	a.submit(s)
	a.watch(30 * time.Second)
	a.settleIn(urgent(a.gang(a.leaves[0], a.between(1, a.nodes), a.between(1, 2))))
	a.challenge(1)
}

// urgentOwner has two grounds to evict, and so two preemptors.
func (a *arena) urgentOwner() {
	a.guarantee(a.leaves[1], a.cpus/2)
	a.open()
	borrower := a.service(a.leaves[0], a.cpus, 1)
	borrower.grace = pick(a.dice, 2*time.Second, 30*time.Second)
	a.settleIn(borrower, urgent(a.service(a.leaves[1], a.cpus/2, 1)))
	a.challenge(1)
}

// formingGangs brings an urgent pod while gangs wait for their volumes on every node.
func (a *arena) formingGangs() {
	a.open()
	a.settleIn(a.service(a.leaves[0], a.between(0, 1), a.perNode))
	for range a.nodes {
		s := a.gang(a.leaves[1], a.perNode, 1)
		s.provisioning = 3 * time.Second
		a.submit(s)
		a.watch(300 * time.Millisecond)
	}
	a.settleIn(urgent(a.service(a.leaves[2], 1, a.perNode)))
	a.challenge(1)
}

// lostNode cuts off a member of a job that fills its queue.
func (a *arena) lostNode() {
	pods := a.nodes - 1
	a.file.queue(a.leaves[0]).max.cpu = pods * a.perNode
	a.open()
	s := a.serviceOrGang(a.leaves[0], pods, a.perNode)
	s.replacesEarly, s.grace = true, 30*time.Second
	if pods > 1 && a.chance(0.6) {
		s = a.gang(a.leaves[0], pods, a.perNode)
		s.replacesEarly, s.grace = false, 2*time.Second // its room is kept for a replacement that does not come
	}
	a.cutOff(pick(a.dice, a.api.podsOf(a.settleIn(s))...).node)
	a.watch(time.Minute)
	a.challenge(1)
}

// roomThenQuota has a gang wait a moment for room, and then for quota.
func (a *arena) roomThenQuota() {
	a.file.queue(a.leaves[0]).max.cpu = 2
	a.open()
	blocker := a.settleIn(a.service(a.leaves[1], a.cpus-1, 1))
	s := a.gang(a.leaves[0], 2, 1)
	s.timeout, s.onTimeout = pick(a.dice, 30*time.Second, 2*time.Minute), pick(a.dice, "retry", "fail", "run")
	a.submit(s)
	a.watch(time.Second)
	a.settleIn(a.service(a.leaves[0], 1, 1))
	blocker.end("is cancelled")
	a.challenge(1)
}

// daemons has a DaemonSet hold a host port on each node, which an urgent pod wants.
func (a *arena) daemons() {
	a.open()
	for _, n := range a.workers() {
		s := a.service("", 1, 1)
		s.kind, s.node, s.hostPort = daemon, n.name, true
		a.submit(s)
	}
	a.watch(time.Second)
	rival := urgent(a.service(a.leaves[1], 1, 1))
	rival.hostPort = true
	a.settleIn(a.service(a.leaves[0], a.between(0, a.cpus-a.nodes), 1), rival)
	a.challenge(1)
}

// driver is a job whose first pod creates some executors of one CPU.
func (a *arena) driver(queue string, executors int) spec {
	s := a.service(queue, executors, 1)
	driver := a.service("", 1, 1).roles[0]
	s.roles[0].runtime, driver.name = time.Minute, "driver"
	s.kind, s.roles, s.controlled = driven, []*role{driver, s.roles[0]}, false
	return s
}

// largerExecutors starts a driver whose executors then ask for more than it
// declared, when the rest of its queue's quota is taken.
func (a *arena) largerExecutors() {
	a.addNode("rack1", "blue", size{cpu: 4, pods: 110})
	a.file.queue(a.leaves[0]).max.cpu = 4
	a.open()
	other, s := a.service(a.leaves[0], 1, 1), a.driver(a.leaves[0], 1)
	other.roles[0].runtime, s.roles[1].size.cpu = 30*time.Second, 3
	a.settleIn(other, s)
	a.challenge(1)
}

// lateExecutors keeps a driver's executors off the nodes until it has ended.
func (a *arena) lateExecutors() {
	a.addNode("rack1", "blue", size{cpu: a.perNode, pods: 110})
	a.addNode("rack2", "blue", size{cpu: a.perNode, pods: 110})
	a.open()
	s := a.driver(a.leaves[0], a.between(2, 6))
	s.roles[0].runtime = 20 * time.Second
	s.oneRack, s.driverDelay, s.outlivesDriver = true, 10*time.Second, true
	a.settleIn(s)
	for _, cordoned := range []bool{true, false} {
		for _, n := range a.workers() {
			a.api.updateNode(n.name, func(n *node) { n.cordoned = cordoned })
		}
		a.watch(time.Minute)
	}
}

// stream brings a large job into a stream of small ones. A pod that is stuck
// Terminating may make one node look as if it were about to free.
func (a *arena) stream() {
	a.options.skipsBackOff = a.chance(0.25) // as when kube-scheduler is busy
	a.open()
	nodes := a.nodes
	if a.chance(0.7) {
		a.leaveStuck(a.service(a.leaves[2], 1, a.perNode))
		nodes--
	}
	a.flow(a.leaves[0], nodes*a.perNode, a.gang(pick(a.dice, a.leaves[:2]...), a.between(1, nodes), a.perNode))
}

// leaveStuck leaves a job's pods Terminating, well past their grace period.
func (a *arena) leaveStuck(s spec) {
	s.hangs, s.grace = true, 2*time.Second
	a.settleIn(s).end("is cancelled")
	a.watch(2 * stuckWithin)
}

// limitedStream is a stream in which quota is scarce, and room is not.
func (a *arena) limitedStream() {
	cpus := a.between(2, 3)
	q := a.file.queue(pick(a.dice, "root.team", "root.team.x"))
	*pick(a.dice, &q.max.cpu, &q.perUser.cpu) = cpus
	a.open()
	if a.chance(0.3) {
		a.leaveStuck(a.service("root.team.x", 1, 1)) // the large job can never fit
	}
	a.flow("root.team.x", cpus, a.gang("root.team.x", cpus, 1))
}

// lastPlace is a stream of one application at a time, on a node that is too small
// for the large job. The other nodes free later.
func (a *arena) lastPlace() {
	q := a.file.queue(pick(a.dice, "root.team", "root.team.x"))
	*pick(a.dice, &q.maxApps, &q.appsPerUser) = 1
	a.open()
	blocker := a.service("root.b", a.nodes, a.perNode)
	blocker.roles[0].runtime = a.span(time.Minute, 2*time.Minute)
	a.settleIn(blocker)
	a.addNode("rack1", "blue", size{cpu: 1, pods: 110})
	a.flow("root.team.x", 1, a.gang("root.team.x", a.between(1, a.nodes), a.perNode))
}

// flow keeps some CPUs busy with short jobs, and a few more waiting, until a
// large job has had ample time to start.
func (a *arena) flow(queue string, cpus int, large spec) {
	large.roles[0].runtime = 10 * time.Second
	deadlines := a.chance(0.3)
	var late *job
	for begin := a.now; a.now < begin+3*time.Minute && (late == nil || late.began == 0); a.watch(time.Second) {
		for count(a.jobs, func(j *job) bool { return j != late && j.queue == queue }) <= cpus {
			s := a.service(queue, 1, 1)
			s.roles[0].runtime, s.grace = a.span(10*time.Second, 25*time.Second), 0
			if deadlines {
				s.deadline = s.roles[0].runtime + a.span(time.Second, 10*time.Second)
			}
			a.submit(s)
		}
		if late == nil && a.now > begin+10*time.Second {
			late = a.submit(large)
		}
	}
}
