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
			w.Models.Choose(t.waiter.Models.Choice())
		}
		demand := w.Demand()
		// A class has one user, whose limits count what the class has shown.
		hasQuota := w.App.Account.Check(demand, t.shown) == nil && w.App.Account.Check(demand.Add(t.class.shown), nil) == nil
		fits := hasQuota && w.Readiness != workload.Incomplete
		if w.show(fits); !fits {
			return
		}
		t.shown.add(t.class, w, demand)
	}
}

// shownDemand is the quota, in each queue, of the requests that autoscalers are shown.
type shownDemand map[*queues.Queue]resources.Vector

func (d shownDemand) remove(c *class, member *waiter) { d.add(c, member, c.shown.Negated()) }

func (d shownDemand) add(c *class, member *waiter, amount resources.Vector) {
	c.shown = c.shown.Add(amount)
	for q := member.App.Queue(); q != nil && !amount.IsZero(); q = q.Parent() {
		if d[q] = d[q].Add(amount); d[q].IsZero() {
			delete(d, q)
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

// ShouldGate reports whether a new pod is rejected, or would wait for quota.
// kube-scheduler and autoscalers are better off not seeing it yet.
func (a *Admitter) ShouldGate(record *model.Pod) bool {
	if !a.Config.MayGate(record) {
		return false
	}
	if app := a.workloads.AppFor(record); app != nil && app.Account != nil {
		return !hasQuotaForMembers(app) && (a.hasBacklog(app.Queue(), record) || app.Account.Check(record.Size, nil) != nil)
	}
	tree := a.workloads.Queues.Tree
	request, err := a.workloads.Queues.RequestOf(record)
	return err != nil || a.hasBacklog(tree.Peek(request), record) || !tree.WouldAdmit(request, record.Size)
}

func hasQuotaForMembers(app *workload.App) bool {
	g := app.Gang
	return g != nil && len(g.Request.Placeholders) > 0 && g.Request.Placeholders[0].IsHeld()
}

func (a *Admitter) hasBacklog(leaf *queues.Queue, record *model.Pod) bool {
	line := a.pending.lines[leaf]
	if leaf == nil || line == nil {
		return false
	}
	return line.overQuota > 0 || a.Ledger.Models().Concern(record.Size) && line.lacksEveryModel(a.Ledger.Offers(record.Shape))
}
