package sim

import (
	"slices"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
)

// standstill outlasts the delay of preemption, and any back-off.
const standstill = 3 * time.Minute

// checkStandstill: where no pod has moved for minutes, no job waits that could
// start, by itself or by evictions that the rules allow.
func (a *auditor) checkStandstill() {
	w := a.w
	if w.now < max(a.lastMove, a.calmFrom)+standstill || a.lastStill > a.lastMove {
		return
	}
	a.lastStill = w.now
	books := w.berth.engine.Snapshot()
	for _, j := range where(w.waitingJobs(), func(j *job) bool { return j.queue != "" && w.mayAsk(j) }) {
		w.seen["job waits at a standstill"]++
		search := victimSearch{w: w, job: j, needs: nextNeeds(j, w.api.podsOf(j))}
		if _, due := search.find(); !due || w.excuses(hiddenNeeds, j.hasHiddenNeeds()) {
			continue
		}
		search.besideNominees = true
		if _, due := search.find(); w.excuses(keptForNominee, !due) {
			continue
		}
		search.books = books
		victims, due := search.find()
		w.require(w.excuses(keptForAnother, !due), evictions, "%s has waited at a standstill for %v, and could start by evicting %v", j.name, standstill, victims)
	}
}

// victimSearch tries every lawful set of victims for a job.
type victimSearch struct {
	w     *world
	job   *job
	needs []need
	// books, if set, tell what is kept for others.
	books engine.Snapshot
	// besideNominees leaves out what kube-scheduler keeps for its own preemptors.
	besideNominees bool
}

func (s victimSearch) find() (victims []*pod, found bool) {
	choices := s.choices()
	var all []*pod
	for _, choice := range choices {
		all = append(all, slices.Concat(choice...)...)
	}
	if !s.fitsWithout(all) {
		return nil, false
	}
	return s.choose(choices, nil)
}

// choices has, for each job that may lose pods, each set that it could lose.
func (s victimSearch) choices() (choices [][][]*pod) {
	w := s.w
	if s.job.neverPreempts || !w.berth.judge.queues.preemption {
		return nil
	}
	for _, victim := range w.jobs {
		pods := where(w.api.podsOf(victim), (*pod).runs)
		c := s.caseFor(where(w.api.pods.values, func(p *pod) bool { return p.job != s.job }))
		hasGrounds := c.outranks(victim) || c.reclaims(victim)
		if victim == s.job || len(pods) == 0 || victim.kind == daemon || victim.protected > 0 || !hasGrounds && !s.isYieldedTo(victim) {
			continue
		}
		spare := len(pods)
		if victim.isGang() {
			spare = 0
			if len(victim.roles) == 1 {
				spare = len(pods) - victim.minimum()
			}
		}
		if sets := subsets(pods, min(spare, len(pods)-1)); hasGrounds {
			choices = append(choices, append(sets, pods))
		} else {
			choices = append(choices, sets)
		}
	}
	return choices
}

// subsets returns those of up to most pods. Pods on one node count as alike.
func subsets(pods []*pod, most int) [][]*pod {
	if len(pods) == 0 || most <= 0 {
		return [][]*pod{nil}
	}
	alike := where(pods, func(p *pod) bool { return p.node == pods[0].node })
	rest := where(pods, func(p *pod) bool { return p.node != pods[0].node })
	var all [][]*pod
	for n := range min(most, len(alike)) + 1 {
		for _, others := range subsets(rest, most-n) {
			all = append(all, slices.Concat(alike[:n], others))
		}
	}
	return all
}

func (s victimSearch) choose(choices [][][]*pod, victims []*pod) ([]*pod, bool) {
	if len(choices) == 0 {
		return victims, s.isLawful(victims) && s.fitsWithout(victims)
	}
	for _, more := range choices[0] {
		if all, found := s.choose(choices[1:], slices.Concat(victims, more)); found {
			return all, true
		}
	}
	return nil, false
}

func (s victimSearch) caseFor(victims []*pod) preemption {
	charged := where(s.w.api.pods.values, s.w.berth.judge.isCharged)
	return preemption{
		file: s.w.berth.judge.queues, taker: s.job, request: sizeOfAll(s.needs), victims: victims,
		used: func(q queue) size { return usedIn(q, charged) },
		gangSize: func(gang *job, lost []*pod, _ queue) size {
			if len(lost) < count(charged, func(p *pod) bool { return p.job == gang && p.runs() }) {
				return lost[0].size // they are spare members
			}
			return total(lost[:min(len(lost), gang.minimum())])
		},
	}
}

// isLawful: priority makes up for a lack of quota only where a queue asks for that,
// and there is no eviction for a user's limit or a count of applications.
func (s victimSearch) isLawful(victims []*pod) bool {
	c, short := s.caseFor(victims), s.w.limitsInTheWay(s.job, s.needs, s.w.api.pods.values)
	if slices.ContainsFunc(short, func(l limit) bool { return l.perUser || l.apps > 0 }) {
		return false
	}
	return !slices.ContainsFunc(victims, func(p *pod) bool {
		isSpare := count(s.w.api.podsOf(p.job), (*pod).runs)-len(namesakes(victims, p.job)) >= p.job.minimum()
		if isSpare && s.isYieldedTo(p.job) {
			return false
		}
		return !c.allows(p.job) || len(short) > 0 && !c.reclaims(p.job) && !c.outranksWithin(short[len(short)-1].path, p.job)
	})
}

// isYieldedTo reports whether the job waits for its minimum, and a victim's spare members yield to that.
func (s victimSearch) isYieldedTo(victim *job) bool {
	return s.job.began == 0 && !s.job.mayRunSingly() && s.caseFor(nil).yields(victim)
}

func (s victimSearch) fitsWithout(victims []*pod) bool {
	w := s.w
	staying := where(w.api.pods.values, func(p *pod) bool { return !slices.Contains(victims, p) })
	bins := w.binsBeside(staying)
	for i, b := range bins {
		if s.besideNominees {
			b.free = b.free.minus(w.keptForNominees(s.job, s.needs, b.name))
		}
		bins[i].free = s.usable(b, workOn(victims, b.name))
	}
	return len(w.limitsInTheWay(s.job, s.needs, staying)) == 0 && !s.quotaIsKept() && w.hasRoomAndModels(s.job, s.needs, bins, w.api.pods.values)
}

// usable is what the job may take of a node's room. None of a node that is held
// or reserved for another is, unless the job goes first. If that other would never
// evict there itself, the job may have what its own victims free.
func (s victimSearch) usable(b bin, freed size) size {
	view := nodeView(s.books, b.name)
	owner := s.w.jobNamed(view.ReservedFor)
	switch {
	case !view.Held.IsZero():
		return size{}
	case view.ReservedFor == "" || owner == s.job:
		return b.free
	case owner == nil || owner.queue == "" || owner.began != 0 && owner.isGang():
		return size{}
	}
	switch order := s.w.berth.judge.queues.order(s.job, owner); {
	case order > 0:
		return b.free
	case order == 0 && owner.neverPreempts:
		return freed.least(b.free)
	}
	return size{}
}

// quotaIsKept reports whether another job may have quota set aside or held
// under one of this job's limits.
func (s victimSearch) quotaIsKept() bool {
	if s.books.Queues == nil {
		return false
	}
	waiting := s.w.waitingJobs()
	return slices.ContainsFunc(s.w.berth.judge.queues.limitsOn(s.job), func(l limit) bool {
		return slices.ContainsFunc(s.w.jobs, func(other *job) bool {
			held, wanted := openPlaceholders(s.books, other)
			holds := held > 0 || wanted > 0 && gangView(s.books, other.name).State == gang.Running
			return other != s.job && l.counts(other) && (holds || slices.Contains(waiting, other))
		})
	})
}
