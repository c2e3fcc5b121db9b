package admission

import (
	"time"

	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// shownPerClass bounds the work of a pass, and how far ahead of free room the
// gates of a backlog are lifted.
const shownPerClass = 100

// showDemand lets autoscalers see requests that lack only room, by lifting their
// gates and through pending placeholder pods. It stops where their queue could
// not take them all, so that no node is bought for work that is over quota.
func (t *turn) showDemand() {
	if !t.waiter.IsGang() && !t.workloads.AnyGated() {
		return
	}
	waiters := t.class.waiters
	for _, w := range waiters[:min(len(waiters), shownPerClass)] {
		if w != t.waiter && !w.IsEvicting() {
			w.Choose(t.waiter.Choice())
		}
		demand := w.Demand()
		fits := w.Readiness != workload.Incomplete && w.App.Account.Check(demand, t.shown) == nil
		if w.show(fits); !fits {
			return
		}
		t.countShown(t.class, w, demand)
	}
}

func (a *Admitter) unshow(c *class, member *waiter) { a.countShown(c, member, c.shown.Negated()) }

func (a *Admitter) countShown(c *class, member *waiter, amount resources.Vector) {
	c.shown = c.shown.Add(amount)
	for q := member.App.Queue(); q != nil && !amount.IsZero(); q = q.Parent() {
		if a.shown[q] = a.shown[q].Add(amount); a.shown[q].IsZero() {
			delete(a.shown, q)
		}
	}
}

func (w *waiter) show(shown bool) {
	if shown == w.shownSince.IsZero() {
		if w.shownSince = w.admitter.Clock.Now(); !shown {
			w.shownSince = time.Time{}
		}
		w.Touch()
	}
}

// ShownSince is set while autoscalers should see what a request lacks.
func (a *Admitter) ShownSince(r *workload.Request) time.Time {
	if w := a.waiters[r]; w != nil {
		return w.shownSince
	}
	return time.Time{}
}

// ShouldGate reports whether a new pod's queue already has more waiting than it
// can start, so that kube-scheduler is better off not seeing the pod yet.
func (a *Admitter) ShouldGate(record *model.Pod) bool {
	takesNoTurn := record.Node != "" || record.DaemonNode != "" || a.Config.IsSystem(record.Namespace)
	if takesNoTurn || !a.Config.Serves(record) {
		return false
	}
	leaf := a.leafFor(record)
	line := a.pending.lines[leaf]
	if leaf == nil || line == nil {
		return false
	}
	return line.overQuota > 0 || a.Ledger.Models().Concern(record.Size) && line.lacksEveryModel(a.Ledger.Offers(record.Shape))
}

// leafFor returns nil for a pod that has no queue, or whose room is held.
func (a *Admitter) leafFor(record *model.Pod) *queues.Queue {
	if app := a.workloads.AppFor(record); app != nil && app.Account != nil {
		if g := app.Gang; g != nil && len(g.Request.Placeholders) > 0 && g.Request.Placeholders[0].IsHeld() {
			return nil
		}
		return app.Queue()
	}
	request, err := a.workloads.Queues.RequestOf(record)
	if err != nil {
		return nil
	}
	return a.workloads.Queues.Tree.Peek(request)
}
