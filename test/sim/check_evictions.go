package sim

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/engine"
)

// checkEvictions holds Berth's own preemption to its rules. Each eviction must
// be lawful for the very application that Berth says it is for.
func (j *judge) checkEvictions(s *step) {
	if len(s.evicted) == 0 {
		return
	}
	var takers table[string, []*pod]
	for _, victim := range s.evicted {
		if j.evictsAsDegraded(victim, s) {
			continue
		}
		taker := takerOf(victim, s)
		if taker == "" || j.finishesGang(victim) && j.w.jobNamed(taker) == nil {
			j.w.require(j.w.excuses(finishesGang, j.finishesGang(victim)), evictions, "%v is evicted for nobody", victim)
			continue
		}
		if takers.get(taker) == nil {
			takers.set(taker, new([]*pod))
		}
		*takers.get(taker) = append(*takers.get(taker), victim)
		if b := j.budgets.get(victim.job.name); b != nil {
			taken := count(namesakes(s.evicted, victim.job), func(p *pod) bool { return p.started != 0 && p.runs() })
			j.w.require(taken <= b.allowed, evictions, "%d pods are evicted, but the %v", taken, b)
		}
	}
	for _, victims := range takers.values {
		j.checkPreemption(takerOf((*victims)[0], s), *victims, s)
	}
	for _, gang := range gangsOf(s.evicted) {
		j.checkWholeEviction(gang, namesakes(s.after, gang))
	}
}

// takerOf reads in Berth's log which application a pod is evicted for.
func takerOf(victim *pod, s *step) string { return evictionLog(victim, s).taker }

type evictionLine struct{ message, taker string }

func evictionLog(victim *pod, s *step) evictionLine {
	var line evictionLine
	for _, effect := range s.effects {
		switch e := effect.(type) {
		case engine.Log:
			fields := map[string]string{}
			for _, f := range e.Fields {
				fields[f.Key] = f.Value
			}
			if fields["for"] != "" && jobNameIn(fields["application"]) == victim.job.name {
				line = evictionLine{e.Message, fields["for"]}
			}
		case engine.EvictPod:
			if e.Pod == victim.PodRef {
				return line
			}
		}
	}
	return evictionLine{}
}

// jobNameIn takes an application's name, which is its job's or its one pod's.
func jobNameIn(application string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(application, userNamespace+"/"), "-")
	return name
}

func (w *world) jobNamed(application string) *job {
	return first(w.jobs, func(j *job) bool { return j.name == jobNameIn(application) })
}

// finishesGang reports whether a pod's gang has already lost a member to
// preemption. What is left is of no use, so it goes even if the grounds have gone.
func (j *judge) finishesGang(victim *pod) bool {
	went := func(p *pod) bool {
		return p.job.name == victim.job.name && p.UID != victim.UID && j.yielded[p.UID]
	}
	return victim.job.isGang() && slices.ContainsFunc(slices.AppendSeq(slices.Clone(j.pods.values), maps.Values(j.gone)), went)
}

func (j *judge) checkPreemption(application string, victims []*pod, s *step) {
	w := j.w
	w.seen["Berth preempts"]++
	w.require(j.queues.preemption, evictions, "%v are evicted with preemption off", victims)
	asker := askerAmong(where(slices.Concat(s.before, j.offered.values), func(p *pod) bool {
		return p.job.name == jobNameIn(application) && p.waits() && !p.isPlaceholder()
	}))
	w.require(asker != nil && asker.job.queue != "" && !asker.job.neverPreempts, evictions, "%v are evicted for %s, which has no pod that may preempt", victims, application)
	taker := asker.job
	c := j.caseFor(asker, victims, s)
	recalled := where(victims, func(p *pod) bool { return isRecalled(p, s) })
	if len(recalled) > 0 {
		j.checkRecall(taker, recalled)
		w.audit.expectStart(taker, victims)
	}
	for _, victim := range where(victims, func(p *pod) bool { return !hasPod(recalled, p) }) {
		w.require(!j.isRequired(victim), evictions, "%v is evicted, and its DaemonSet will put it back", victim)
		w.require(j.hasGrounds(c, victim.job, s), evictions, "%v is evicted for %s, which has no right to its room", victim, taker.name)
		w.require(c.spares(victim.job), evictions, "%v is evicted for %s, which takes its queue below its guarantee", victim, taker.name)
		w.audit.preempted(victim, taker)
	}
	j.checkNeeded(c, s)
	j.takers = append(where(j.takers, func(other *job) bool { return other != taker && !other.over }), taker)
}

// askerAmong picks the waiting pod that an eviction is judged for. Once a gang's
// pods are scheduled one by one, its smallest may be the one with a right to evict.
func askerAmong(waiting []*pod) *pod {
	switch {
	case len(waiting) == 0:
		return nil
	case waiting[0].job.mayRunSingly():
		return slices.MinFunc(waiting, func(p, q *pod) int { return p.size.cpu - q.size.cpu })
	}
	return waiting[0]
}

// caseFor gives a taker the benefit of the doubt: the least that it may be asking
// for and its side may have, and the most that the victims' side may have.
func (j *judge) caseFor(asker *pod, victims []*pod, s *step) preemption {
	taker := asker.job
	c := preemption{file: j.queues, taker: taker, request: asker.size.least(asker.role.declared), victims: victims}
	if taker.isGang() && taker.named == taker.submitted && taker.began == 0 && !taker.mayRunSingly() && len(taker.roles) == 1 {
		c.request = c.request.times(taker.minimum())
	}
	c.used = func(q queue) size {
		if q.contains(taker.queue) {
			return usedIn(q, where(s.after, j.stays)).plus(usedIn(q, victims))
		}
		return amount(queueView(s.snapshot, q.path).Used).most(amount(queueView(j.previous, q.path).Used)).plus(j.awaitedIn(q, s))
	}
	c.gangSize = func(_ *job, _ []*pod, q queue) size { // other gangs may come first
		return c.used(q).minus(usedIn(q, where(s.after, func(p *pod) bool { return !p.job.isGang() && j.isCharged(p) })))
	}
	return c
}

// awaitedIn is the most that a queue is about to gain by evictions under way.
func (j *judge) awaitedIn(q queue, s *step) (awaited size) {
	for _, taker := range j.takers {
		waiting := where(s.after, func(p *pod) bool { return p.job == taker && p.waits() })
		if q.contains(taker.queue) && len(waiting) > 0 {
			awaited = awaited.plus(total(waiting).most(sizeOfAll(nextNeeds(taker, namesakes(s.after, taker)))))
		}
	}
	return awaited
}

// checkNeeded: the taker could not have done without any one of its victims.
// It leaves out takers for which the best plan is not plain to see.
func (j *judge) checkNeeded(c preemption, s *step) {
	w, taker, victims := j.w, c.taker, c.victims
	isPlain := len(taker.roles) == 1 && taker.roles[0].sliceSize == 0 && !taker.oneRack && !taker.preferRack && !taker.hasHiddenNeeds() && len(j.queues.limitsOn(taker)) == 0
	if !isPlain || !w.audit.isCalm() || taker.named < w.audit.calmFrom {
		return
	}
	waiting := count(s.after, func(p *pod) bool { return p.job == taker && p.waits() })
	needs := slices.Repeat([]need{{taker, taker.roles[0].size}}, max(waiting, taker.minimum()))
	c.request = sizeOfAll(needs)
	for _, spared := range victims {
		goes := func(p *pod) bool {
			return slices.Contains(victims, p) && p != spared && (p.job != spared.job || !p.job.isGang())
		}
		var bins []bin
		for _, n := range j.nodes.values {
			before, after := nodeView(j.previous, n.name), nodeView(s.snapshot, n.name)
			isPromised := slices.ContainsFunc(s.after, func(p *pod) bool { return p.waits() && p.nominated == n.name && p.job != taker })
			if !isReservedAgainst(taker, before) && !isReservedAgainst(taker, after) && !isPromised {
				freed := sum(s.after, func(p *pod) bool { return p.node == n.name && goes(p) })
				bins = append(bins, bin{n, n.size.minus(amount(after.Used)).minus(amount(after.Held)).plus(freed)})
			}
		}
		w.seen["victim is shown to be needed"]++
		isForOneGang := taker.isGang() || waiting == 1
		if isForOneGang && packs(needs, bins, (*spec).runsOn) {
			w.require(w.excuses(paysOnlyQuota, !c.stillReclaims(where(victims, goes))), evictions, "%v is evicted for %s, which fits without that", spared, taker.name)
		}
	}
}

// checkWholeEviction: a gang keeps its minimum in every group, or goes whole.
func (j *judge) checkWholeEviction(gang *job, members []*pod) {
	staying := where(members, j.stays)
	if len(staying) == 0 || gang.mayRunSingly() {
		return
	}
	for _, g := range gang.groups() {
		lost := slices.ContainsFunc(members, func(p *pod) bool { return g.has(p) && j.evicting[p.UID] })
		left := count(staying, g.has) + j.successes(gang, g, members)
		if lost && left < g.min {
			isDeleted := gang.over && j.lacksOwner(gang)
			j.w.require(j.w.excuses(ownerIsGone, isDeleted), evictions, "gang %s is left with %d members of group %q, below its minimum of %d", gang.name, left, g.name, g.min)
		}
	}
}

// bill is what has been evicted for a job, by Berth and kube-scheduler together.
type bill struct {
	job             *job
	waited, victims []*pod
	// nominees go before the job on its victims' nodes, and have no victims of their own there.
	nominees []*pod
	// forQuota are the victims whose room the job cannot have.
	forQuota []*pod
}

// preempted checks that nobody pays twice: a pod needs no more victims than it
// takes of the smallest to make its room. A gang counts as one victim.
func (a *auditor) preempted(victim *pod, taker *job) {
	w := a.w
	a.checkMinRuntime(victim, taker)
	if victim.job.isGang() && victim.runs() {
		a.broken.set(victim.job, new(w.now))
	}
	if !a.isCalm() || !victim.runs() || victim.isPlaceholder() || w.kubelets.isStuck(victim) || taker.queue == "" || taker.over {
		return
	}
	if a.bills.get(taker) == nil {
		a.bills.set(taker, &bill{job: taker})
	}
	b := a.bills.get(taker)
	for _, p := range where(w.api.podsOf(taker), (*pod).waits) {
		b.waited = withPod(b.waited, p)
	}
	if !victim.job.isGang() || !hosts(b.victims, victim.job) {
		b.victims = withPod(b.victims, victim)
	}
	smallest := slices.MinFunc(b.victims, func(p, q *pod) int { return p.size.cpu - q.size.cpu }).size.cpu
	victimsFor := func(shape size) int { return (shape.cpu+smallest-1)/smallest + shape.gpu }
	enough, forNominees := 0, 0
	for _, r := range taker.roles {
		enough += max(r.min, count(b.waited, func(p *pod) bool { return p.role == r })) * victimsFor(r.size.most(r.declared))
	}
	b.noteNominees(victim.node, w.api.pods.values)
	for _, p := range b.nominees {
		forNominees += victimsFor(p.size)
	}
	if hasPod(b.victims, victim) && a.freesOnlyQuota(victim, taker) {
		b.forQuota = withPod(b.forQuota, victim)
	}
	if len(b.victims) > enough && len(w.berth.judge.queues.limitsOn(taker)) == 0 {
		isExcused := w.excuses(hiddenNeeds, taker.hasHiddenNeeds()) || w.excuses(nomineeFirst, len(b.victims) <= enough+forNominees) ||
			w.excuses(paysOnlyQuota, len(b.victims) <= enough+len(b.forQuota))
		w.require(isExcused, evictions, "%v have been evicted for %s, though %d would do", b.victims, taker.name, enough)
	}
}

// freesOnlyQuota reports whether a victim is in a sibling of the taker's guarantee,
// fills that of a parent, and runs on a node that the taker cannot have.
func (a *auditor) freesOnlyQuota(victim *pod, taker *job) bool {
	j := a.w.berth.judge
	guaranteed := j.queues.guaranteesOver(taker.queue)
	if len(guaranteed) == 0 || guaranteed[len(guaranteed)-1].contains(victim.job.queue) {
		return false
	}
	need := sizeOfAll(nextNeeds(taker, a.w.api.podsOf(taker)))
	isFilled := func(q queue) bool {
		return q.contains(victim.job.queue) && !within(q.guaranteed, amount(queueView(j.previous, q.path).Used), need)
	}
	n := j.nodes.get(victim.node)
	isOutOfReach := n == nil || !taker.runsOn(n) || isReservedAgainst(taker, nodeView(j.previous, victim.node))
	return isOutOfReach && slices.ContainsFunc(guaranteed, isFilled)
}

func isReservedAgainst(j *job, n engine.NodeView) bool {
	return n.ReservedFor != "" && jobNameIn(n.ReservedFor) != j.name
}

func (b *bill) noteNominees(node string, pods []*pod) {
	if slices.ContainsFunc(pods, func(p *pod) bool { return p.node == node && p.takesRoom() && p.terminating() }) {
		return
	}
	for _, p := range pods {
		if p.waits() && p.nominated == node && p.job != b.job && p.job.priority >= b.job.priority {
			b.nominees = withPod(b.nominees, p)
		}
	}
}

// noteRoomTaken tears up the bill of a job whose room may have gone to a pod that
// Berth could not, or must not, keep from it.
func (a *auditor) noteRoomTaken(p *pod) {
	for _, b := range slices.Clone(a.bills.values) {
		other, file := p.job, a.w.berth.judge.queues
		isAhead := other.queue == "" || a.bills.get(other) != nil || other.isGang() && other.began < a.w.now-time.Second || file.order(other, b.job) > 0 || other.priority > b.job.priority
		takesFreedRoom := isAhead && slices.ContainsFunc(b.victims, func(v *pod) bool { return v.node == p.node })
		if other != b.job && (a.w.excuses(roomWasTaken, takesFreedRoom) || a.w.excuses(heldRoomLost, a.mayDisplace(p, b.job))) {
			a.bills.set(b.job, nil)
		}
	}
}

// mayDisplace reports whether a pod that is in no queue has been bound into held
// room, while a gang holds some. That may be on a node where it had no victims.
func (a *auditor) mayDisplace(p *pod, gang *job) bool {
	books := a.w.berth.judge.previous
	held, _ := openPlaceholders(books, gang)
	n := nodeView(books, p.node)
	overfills := !amount(n.Used).plus(amount(n.Held)).plus(p.size).fitsIn(amount(n.Allocatable))
	return p.job.queue == "" && held > 0 && !n.Held.IsZero() && overfills
}

// checkBrokenGangs: a gang that preemption took below its minimum goes whole,
// whoever began it, unless it is made whole again.
func (a *auditor) checkBrokenGangs() {
	const patience = 100 * time.Second
	w := a.w
	for _, j := range w.jobs {
		since := a.broken.get(j)
		if since == nil || w.now < *since+patience {
			continue
		}
		a.broken.set(j, nil)
		pods := w.api.podsOf(j)
		survivors := count(pods, func(p *pod) bool { return p.runs() && p.bound < *since })
		short := count(pods, func(p *pod) bool { return p.runs() || p.succeeded() }) < j.minimum()
		if w.seen["gang has lost a member to preemption"]++; survivors > 0 && short && *since > max(a.calmFrom, a.lastUpset) && !j.mayRunSingly() && w.berth.judge.queues.preemption {
			w.require(w.excuses(budgetHolds, j.protected > 0), evictions, "gang %s lost a member to preemption at %.3f, and %d run on without it", j.name, since.Seconds(), survivors)
		}
	}
}
