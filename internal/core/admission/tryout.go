package admission

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/preempt"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/queues"
)

// TryOut is what a request would get if it joined the line now.
type TryOut struct {
	Shortage *queues.Shortage
	// Plan is complete if there is room, or would be without the Victims.
	Plan    fit.Plan
	Victims []*preempt.Victim
	// StartsBy is when it would have waited long enough to evict, and the victims have gone.
	StartsBy time.Time
}

// Starts reports whether it would start at once, at nobody's cost.
func (t TryOut) Starts() bool { return t.Shortage == nil && t.Plan.Missing == 0 && len(t.Victims) == 0 }

func (w *waiter) tryFreeRoom() TryOut {
	return TryOut{Shortage: w.admitter.aside.shortageOf(w.Request), Plan: w.search().OnFreeRoom()}
}

// TryOut changes nothing but the request's choice of models. It leaves loans out.
func (a *Admitter) TryOut(r *workload.Request) TryOut {
	w := &waiter{Request: r, admitter: a}
	choices := w.view().choices()
	if len(choices) == 0 {
		return w.tryEvicting()
	}
	possible := slices.DeleteFunc(slices.Clone(choices), func(choice workload.Choice) bool {
		r.Models.Choose(choice)
		shortage := a.aside.shortageOf(r)
		return shortage != nil && shortage.Never || !w.search().FitsWhenEmpty()
	})
	// As in a turn, free room under any choice comes before victims under any.
	for _, try := range []func() TryOut{w.tryFreeRoom, w.tryEvicting} {
		for _, choice := range possible {
			r.Models.Choose(choice)
			if out := try(); out.Starts() || len(out.Victims) > 0 {
				return out
			}
		}
	}
	r.Models.Choose(append(possible, choices[0])[0])
	return w.tryFreeRoom()
}

func (w *waiter) tryEvicting() TryOut {
	r, a, out := w.Request, w.admitter, w.tryFreeRoom()
	mayEvictFor := out.Shortage == nil || out.Shortage.Kind == queues.OverMax && !out.Shortage.Never
	if out.Starts() || !mayEvictFor || !w.mayPreempt() {
		return out
	}
	leaf := r.App.Queue()
	byPriority := preempt.Grounds{Priority: out.Shortage == nil && a.workloads.RunsBelow(r.Priority)}
	delay := protectAfter
	for _, grounds := range []preempt.Grounds{byPriority, {Priority: byPriority.Priority, Guarantee: leaf.WithinGuarantee(r.Demand())}} {
		if choice, found := a.evictor.Choose(r, w.search(), grounds, a.awaitedQuota()); found && len(choice.Victims) > 0 {
			out.Plan, out.Victims = choice.Plan, choice.Victims
			for _, v := range choice.Victims {
				out.StartsBy = clock.Later(out.StartsBy, a.Clock.In(delay+v.Grace()))
			}
			break
		}
		delay = leaf.PreemptionDelay()
	}
	return out
}
