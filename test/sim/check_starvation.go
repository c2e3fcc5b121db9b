package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/engine"
)

const (
	// stakeWithin is how long the first in line may take to keep room from others.
	stakeWithin = 5 * time.Second
	// startWithin is how long it may take to start once the room is there.
	startWithin = 20 * time.Second
	// stuckWithin is how long past its grace period a pod may be expected to go.
	stuckWithin = time.Minute
)

// turn is a job's time as first in line.
type turn struct {
	job   *job
	since instant
	// cleared is when the last pod that was there before it had ended.
	cleared instant
	// hadQuota is set once one generation of pods has ended, and freed its quota.
	hadQuota bool
	// reservers were ahead of it until its turn began, and had reserved nodes by then.
	reservers []*job
}

// checkTurns is P6 in a busy cluster: the first in line starts once the pods
// that were there before it have ended, however much younger work there is.
func (a *auditor) checkTurns() {
	w := a.w
	waiting := where(w.api.pods.values, func(p *pod) bool { return p.waits() && !p.isPlaceholder() })
	wereAhead := map[*job][]*job{}
	for _, j := range w.jobs {
		ahead := func(p *pod) bool { return p.job != j && a.mayOvertake(p, j) }
		// A stake lapses at the timeout, and Berth may choose nodes that hidden needs rule out.
		mayLapse := w.now >= j.earliestTimeout() || j.hasHiddenNeeds()
		switch t := a.turns.get(j); {
		case j.queue == "" || mayLapse || !hosts(waiting, j) || slices.ContainsFunc(waiting, ahead) || !w.mayAsk(j):
			a.turns.set(j, nil)
		case t == nil:
			a.turns.set(j, &turn{job: j, since: w.now, reservers: where(a.wereAhead[j], a.reserves)})
		default:
			a.checkTurn(t)
		}
		if hosts(waiting, j) && j.queue != "" {
			wereAhead[j] = gangsOf(where(waiting, ahead))
		}
	}
	a.wereAhead = wereAhead
}

func (a *auditor) reserves(j *job) bool {
	return slices.ContainsFunc(a.w.berth.judge.previous.Nodes, func(n engine.NodeView) bool { return jobNameIn(n.ReservedFor) == j.name })
}

func (a *auditor) checkTurn(t *turn) {
	w := a.w
	earlier := a.podsBefore(t)
	for _, p := range earlier {
		stuck := p.terminating() && w.now > p.deleted+stuckWithin
		if stuck && t.since < p.deleted+stuckWithin {
			t.since = w.now // it may have waited for this pod until now
		}
		if !stuck {
			return
		}
	}
	switch {
	case w.now < t.since+stakeWithin || !w.couldStart(t.job, earlier):
	case t.cleared == 0:
		t.cleared = w.now
		w.seen["first in line outlasts those before it"]++
	case w.now < t.cleared+startWithin+a.graceOwedBy(t.job):
	case w.excuses(loanIsForgiven, a.mustWaitForBorrower(t.job)):
		a.turns.set(t.job, nil)
	case !t.hadQuota && len(w.berth.judge.queues.limitsOn(t.job)) > 0:
		*t = turn{job: t.job, since: w.now, hadQuota: true} // nodes are reserved only now
	default:
		w.fail(promptness, "%s has been first in line since %.3f, and all that ran then had ended by %.3f, but it starves", t.job.name, t.since.Seconds(), t.cleared.Seconds())
	}
}

func (a *auditor) podsBefore(t *turn) []*pod {
	return where(a.w.api.pods.values, func(p *pod) bool { return p.takesRoom() && !p.isPlaceholder() && p.bound <= t.since+stakeWithin })
}

// noteOvertaking ends the turns of those that a newly bound pod had a right to pass.
func (a *auditor) noteOvertaking(p *pod) {
	for _, t := range slices.Clone(a.turns.values) {
		if p.job == t.job || a.mayOvertake(p, t.job) || a.backfills(p, t) || a.w.excuses(reservedInTurn, slices.Contains(t.reservers, p.job)) {
			a.turns.set(t.job, nil)
		}
	}
}

// mayOvertake reports whether a pod may go before a job that waits.
func (a *auditor) mayOvertake(p *pod, j *job) bool {
	w, other := a.w, p.job
	file := w.berth.judge.queues
	oldest := first(w.api.pods.values, func(p *pod) bool { return p.job == j && p.waits() })
	if oldest == nil || other.queue == "" || other.priority > j.priority || file.order(other, j) > 0 || w.inLineSince(p) <= oldest.created+time.Second {
		return true
	}
	// A gang that runs, and an application that has its place, go on.
	countsApps := slices.ContainsFunc(file.limitsOn(j), func(l limit) bool { return l.apps > 0 })
	if other.kind == driven || other.began != 0 && other.began < w.now-time.Second && (other.isGang() || countsApps) {
		return true
	}
	// Another queue goes first if it has the lower share, which it cannot have beside none.
	side := file.side(j.queue, other.queue)
	if order := file.sharingIn(j.queue); len(side) == 0 {
		return order.fair && j.began != 0 || order.byHistory && other.user != j.user
	}
	sortsByHistory := file.sharingIn(side[0].path[:strings.LastIndexByte(side[0].path, '.')]).byHistory
	return sortsByHistory || usedIn(side[0], w.api.pods.values) != size{}
}

// inLineSince is a pod's creation, or that of a recalled pod whose place it has.
func (w *world) inLineSince(p *pod) instant {
	since := p.created
	if record := w.history.loans.get(p.job); record != nil {
		for _, recalled := range record.recalled {
			since = min(since, recalled.created)
		}
	}
	return since
}

// backfills reports whether a pod is sure to end before some pod that the job waits for is.
func (a *auditor) backfills(p *pod, t *turn) bool {
	latestEnd := func(p *pod) instant { return max(p.bound, p.started) + p.job.deadline + p.job.grace }
	return p.job.deadline > 0 && slices.ContainsFunc(a.podsBefore(t), func(earlier *pod) bool {
		return max(earlier.deleted, latestEnd(earlier))+stakeWithin >= latestEnd(p)
	})
}

// lacksPlace reports whether a count of applications keeps a job out, beside some pods.
func (w *world) lacksPlace(j *job, running []*pod) bool {
	charged := where(running, w.berth.judge.isCharged)
	return slices.ContainsFunc(w.berth.judge.queues.limitsOn(j), func(l limit) bool { return !l.hasPlaceFor(j, charged) })
}

// notePlacesAwaited follows the jobs that are first in their queue, would fit if
// nothing ran, and have had to wait for a place under maxapplications.
func (a *auditor) notePlacesAwaited() {
	w, pods := a.w, a.w.api.pods.values
	for _, j := range where(w.jobs, func(j *job) bool { return j.began == 0 }) {
		since, lacks := a.places.get(j), w.lacksPlace(j, pods)
		if since == nil && !lacks {
			continue
		}
		ahead := func(p *pod) bool { return p.waits() && p.job != j && !p.isPlaceholder() && a.mayOvertake(p, j) }
		lasting := where(pods, func(p *pod) bool { return p.terminating() || p.job.kind == daemon })
		isFirst := hosts(pods, j) && w.now < j.earliestTimeout() && !j.hasHiddenNeeds() && !slices.ContainsFunc(pods, ahead) && w.couldStart(j, lasting)
		switch {
		case !isFirst || since != nil && !lacks && w.now < *since+stakeWithin:
			a.places.set(j, nil)
		case since == nil:
			a.places.set(j, new(w.now))
		}
	}
}

// checkPlaceKept: the place that frees is kept for such a job while it goes on to
// wait for room. A pod is about to be bound.
func (a *auditor) checkPlaceKept(p *pod) {
	w := a.w
	for _, j := range w.jobs {
		since := a.places.get(j)
		if since == nil || j.began != 0 || w.now < *since+stakeWithin || w.lacksPlace(j, w.api.pods.values) {
			continue
		}
		if a.mayOvertake(p, j) {
			a.places.set(j, nil)
		} else if w.lacksPlace(j, append(slices.Clone(w.api.pods.values), p)) {
			w.fail(promptness, "%v takes the place that %s has waited for since %.3f", p, j.name, since.Seconds())
		}
	}
}
