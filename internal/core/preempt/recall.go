package preempt

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/queues"
)

// MayRecall reports whether the pod could be evicted at any moment, and would
// then run again. A disruption budget that allows it now may not later, so any
// budget rules that out.
func (e *Evictor) MayRecall(p *workload.Pod) bool {
	controllers := e.workloads.Controllers
	wouldBeSecondRecall := controllers.WasRecalled(p) && !p.Recalled
	return controllers.Replaces(p) && !wouldBeSecondRecall && !e.Protects(p) && !e.hasBudget(p)
}

func (ps *Protections) hasBudget(p *workload.Pod) bool {
	return slices.ContainsFunc(ps.budgets[p.Namespace], func(b *budget) bool { return b.selector.Matches(labels.Set(p.Labels.Map())) })
}

// borrowerAt returns the victim that takes back what a running pod has borrowed
// from the request, or nil.
func (s *search) borrowerAt(p *workload.Pod) *Victim {
	t := s.targets.of(p.App)
	if p.App.Gang == nil {
		return recalled(s.newVictim(t, sparePod, []*workload.Pod{p}))
	}
	return recalled(s.wholeVictim(t))
}

// borrowerOf is borrowerAt for room that is only held.
func (s *search) borrowerOf(r *workload.Request) *Victim {
	if r.HasStarted() {
		return recalled(s.wholeVictim(s.targets.of(r.App)))
	}
	return recalled(s.holdsOf(r))
}

func recalled(v *Victim) *Victim {
	if v != nil {
		v.isRecall = true
	}
	return v
}

func (s *search) hasLent(lender *workload.Request) bool { return s.grounds.Loan && lender == s.request }

// recall evicts a borrower, whose controller then borrows no more.
func (e *Evictor) recall(v *Victim, by *workload.Request) {
	for _, p := range v.pods {
		e.workloads.Controllers.NoteRecall(p.Pod.Pod, p.Age)
		p.Recalled = true
	}
	e.Out.Log("recalling a loan", "application", v.String(), "for", by.App.String())
	e.carryOut(v, &eviction{by: by, isRecall: true, reason: "Preempted", message: "recalled: it borrowed from " + by.App.DescribeIn(v.namespace()) + ", which can now start"})
}

func (s *search) onlyRecalls() bool { return s.grounds == Grounds{Loan: true} }

// couldCure reports whether victims may be taken for a shortage of quota. A
// user's limit is no ground to evict, but a borrower may be using it.
func (s *search) couldCure(shortage *queues.Shortage) bool {
	return shortage.Kind == queues.OverMax || s.onlyRecalls() && shortage.Resource != ""
}

// sharesWithReserver reports whether the request may have what another's
// reservation leaves of a node, as it could have if it had lent nothing.
func (s *search) sharesWithReserver(n *ledger.Node) bool {
	owner := reserverOf(n)
	return s.onlyRecalls() && owner != nil && !owner.IsAhead() && !s.request.Avoided[n.Name] && !s.mayUse(n)
}
