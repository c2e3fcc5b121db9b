package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
)

const (
	recallWasLost  excuse = "Berth was killed before it had stored a recall"
	lenderWasUpset excuse = "a lender lost to another the room that it had recalled"
	lenderYielded  excuse = "a guarantee reclaimed the room that a lender had recalled"
	loanIsForgiven excuse = "a borrower has a disruption budget, or will not go"
)

// loanRecord is what Berth has done with one job that borrows.
type loanRecord struct {
	job *job
	// lenders are the jobs that its bindings have named.
	lenders []*job
	// recalled are the victims of its one recall, which by made.
	recalled []*pod
	by       *judge
}

// recall is a lender that has evicted, and must start by a time.
type recall struct {
	lender  *job
	victims []*pod
	due     instant
}

func (h *history) loansOf(j *job) *loanRecord {
	if h.loans.get(j) == nil {
		h.loans.set(j, &loanRecord{job: j})
	}
	return h.loans.get(j)
}

// checkLoan: only a job that retries is lent room.
func (j *judge) checkLoan(p *pod, binding engine.BindPod) {
	stamp := gang.ReadStamp(p.UID, binding.Annotations[gang.StampAnnotation])
	if stamp == nil || stamp.Lender == "" {
		return
	}
	j.w.seen["pod borrows"]++
	j.w.require(p.job.retries, evictions, "%v borrows, and nothing would replace it", p)
	record := j.w.history.loansOf(p.job)
	record.lenders = append(record.lenders, j.find(engine.PodRef{UID: stamp.Lender}).job)
}

// isRecalled reports whether Berth's log says that a pod is evicted to end a loan.
func isRecalled(victim *pod, s *step) bool {
	return evictionLog(victim, s).message == "recalling a loan"
}

// checkRecall: a lender evicts only its own borrowers, and no job twice. Trying
// the same pods again, after a refusal, is the same recall.
func (j *judge) checkRecall(lender *job, victims []*pod) {
	w := j.w
	w.seen["Berth recalls a loan"]++
	for _, victim := range victims {
		record := w.history.loansOf(victim.job)
		isItsLender := func(other *job) bool { return other.name == lender.name }
		w.require(slices.ContainsFunc(record.lenders, isItsLender), evictions, "%v is recalled by %s, from which it has not borrowed", victim, lender.name)
		w.require(j.budgets.get(victim.job.name) == nil, evictions, "%v is recalled despite its disruption budget", victim)
		if len(record.recalled) > 0 && !hasPod(record.recalled, victim) {
			wasLost := record.by != j && !strings.Contains(j.storedRecalls, `"`+string(victim.job.uid)+`"`)
			w.require(w.excuses(recallWasLost, wasLost), evictions, "%v is recalled, and %v were before", victim, record.recalled)
		}
	}
	for _, victim := range victims {
		record := w.history.loansOf(victim.job)
		record.recalled, record.by = withPod(record.recalled, victim), j
	}
}

// expectStart takes all the victims of a lender, those of its other grounds too.
func (a *auditor) expectStart(lender *job, victims []*pod) {
	if a.isCalm() && !lender.hasHiddenNeeds() {
		longest := slices.MaxFunc(victims, func(p, q *pod) int { return int(p.job.grace - q.job.grace) })
		a.recalls = append(a.recalls, recall{lender, victims, a.w.now + longest.job.grace + startWithin})
	}
}

// checkRecalls: no recall without a start.
func (a *auditor) checkRecalls() {
	w := a.w
	for _, r := range slices.Clone(a.recalls) {
		if w.now < r.due {
			continue
		}
		a.recalls = slices.DeleteFunc(a.recalls, func(other recall) bool { return other.lender == r.lender })
		if !r.lender.over && !w.excuses(loanIsForgiven, slices.ContainsFunc(r.victims, a.outstays)) {
			w.fail(evictions, "%v were recalled for %s, which has not started", r.victims, r.lender.name)
		}
	}
}

func (a *auditor) outstays(p *pod) bool { return p.job.protected > 0 || a.w.kubelets.isStuck(p) }

// noteStart settles the recalls of a pod's job, and of those that it may have
// taken the room from.
func (a *auditor) noteStart(p *pod) {
	a.recalls = slices.DeleteFunc(a.recalls, func(r recall) bool {
		if p.job == r.lender {
			a.w.seen["lender starts after a recall"]++
			return true
		}
		goesFirst := p.job.queue == "" || p.job.priority > r.lender.priority || p.job.isGang() && p.job.began < a.w.now-time.Second
		return a.w.excuses(lenderWasUpset, goesFirst) || a.w.excuses(lenderYielded, a.reclaimsFrom(r.lender, p))
	})
}

// reclaimsFrom reports whether a newly bound pod's guarantee gave it a right to a lender's room.
func (a *auditor) reclaimsFrom(lender *job, p *pod) bool {
	others := where(a.w.api.pods.values, func(other *pod) bool { return other.UID != p.UID })
	used := func(q queue) size { return usedIn(q, others) }
	return preemption{file: a.w.berth.judge.queues, taker: p.job, request: p.size, used: used}.reclaims(lender)
}

// graceOwedBy returns how much later than on idle room a job may start: the
// longest grace period among its borrowers.
func (a *auditor) graceOwedBy(lender *job) time.Duration {
	var longest time.Duration
	for _, record := range a.w.history.loans.values {
		if slices.Contains(record.lenders, lender) {
			longest = max(longest, record.job.grace)
		}
	}
	return longest
}

// mustWaitForBorrower reports whether a job's loan can no longer be recalled.
func (a *auditor) mustWaitForBorrower(lender *job) bool {
	return slices.ContainsFunc(a.w.api.pods.values, func(p *pod) bool {
		return p.takesRoom() && a.outstays(p) && slices.Contains(a.w.history.loansOf(p.job).lenders, lender)
	})
}
