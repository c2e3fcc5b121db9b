package admission

import (
	"time"

	"github.com/berth/berth/internal/core/workload"
)

// startTimeout is called when a gang is first in line.
func (w *waiter) startTimeout() {
	if g := w.App.Gang; g.Retries() {
		g.StartClock(w.patience())
	} else {
		g.StartClock(w.Timeout())
	}
}

// WatchTimeout times out a gang that has not started by its deadline.
func (a *Admitter) WatchTimeout(g *workload.Gang) {
	if g.Phase != workload.Forming {
		return
	}
	if !a.Clock.Overdue(g.Deadline) {
		g.Request.ReviewBy(g.Deadline)
		return
	}
	w := a.waiterFor(g.Request)
	if g.Retries() && w.isDraining() {
		w.extendProtection()
		g.Deadline = w.lapsesAt
		return
	}
	if postponed := w.postponeTimeout(); postponed {
		return
	}
	g.TimeOut()
	w.lapse()
	w.shownSince, w.growth = time.Time{}, growth{}
}
