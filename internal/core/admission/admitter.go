// Package admission owns whose turn it is: the pending queue and its order, the
// reservations and set-aside quota that keep a request from starving, backfill,
// and the decision to preempt.
//
// It gives a request room by holding its placeholders on nodes, and repairs
// that room when a node or a member changes. It assumes that applications have
// been reviewed before a pass, and knows nothing of kube-scheduler's calls.
package admission

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/preempt"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// Admitter decides which requests get room and quota.
type Admitter struct {
	*workload.Env
	workloads *workload.Set
	evictor   *preempt.Evictor
	// Wake has kube-scheduler try a pod again.
	Wake func(*workload.Pod)

	pending   pendingQueue
	waiters   map[*workload.Request]*waiter
	reservers model.ByAge[*waiter]
	// aside is the quota that the last pass kept for requests in line.
	aside         map[*queues.Queue]resources.Vector
	asideInLimits queues.Aside
	// timing is set if the last pass left a gang in line with its clock running.
	timing bool
	// cursor is the node at which the next search for free room begins.
	cursor string

	passes, roomEpoch uint64
	passWanted        bool
	passAlarm         clock.Alarm
}

// waiter is a request that has had to wait, with what it keeps from others meanwhile.
type waiter struct {
	*workload.Request
	admitter *Admitter
	class    *class // nil unless it is in line
	// joinedAt is the last pass before it joined, and triedAt the last that looked at it.
	joinedAt, triedAt uint64
	// shownSince is set while autoscalers should see what it lacks.
	shownSince time.Time

	protection
	reservation
	preemption
}

// New returns an Admitter with nobody waiting.
func New(workloads *workload.Set, evictor *preempt.Evictor) *Admitter {
	a := &Admitter{Env: workloads.Env, workloads: workloads, evictor: evictor, pending: newPendingQueue(), waiters: map[*workload.Request]*waiter{}}
	workloads.Observer, evictor.Ended = a, a.evictionEnded
	return a
}

func (a *Admitter) waiterFor(r *workload.Request) *waiter {
	if a.waiters[r] == nil {
		a.waiters[r] = &waiter{Request: r, admitter: a}
	}
	return a.waiters[r]
}

// RequestClosed forgets a request.
func (a *Admitter) RequestClosed(r *workload.Request) {
	if w := a.waiters[r]; w != nil {
		w.leaveLine()
		delete(a.waiters, r)
	}
}

// Review puts a request in line or takes it out, as its state now calls for.
func (a *Admitter) Review(r *workload.Request) {
	if a.waiters[r] != nil || r.IsPromised() {
		w := a.waiterFor(r)
		w.watchDeadlines()
		if r.Readiness != workload.Ready && w.role != growing {
			w.dropProtection()
		}
	}
	r.WatchBackOff()
	if a.wantsTurn(r) {
		a.waiterFor(r).enqueue()
	} else if w := a.waiters[r]; w != nil {
		w.leaveLine()
	}
}

func (a *Admitter) wantsTurn(r *workload.Request) bool {
	if r.IsBackingOff() || !slices.ContainsFunc(r.Placeholders, (*workload.Placeholder).IsWanted) {
		return false
	}
	if p := r.Single; p != nil {
		turnedAway := p.Unschedulable || p.Refused || p.Gated
		return turnedAway && !r.IsTentative() && r.Readiness == workload.Ready
	}
	return !r.App.Gang.Evicted && (r.Readiness != workload.Incomplete || a.plansAhead(r))
}

// plansAhead reports whether a gang is planned although members that it has not
// seen are still to come. That spares each of them a refusal and a wake-up.
func (a *Admitter) plansAhead(r *workload.Request) bool {
	until := r.App.LastArrival.Add(workload.StallLimit)
	r.ReviewBy(until)
	return !r.App.Gang.AwaitsAll && !a.Clock.Reached(until)
}

func (w *waiter) leaveLine() {
	w.dequeue()
	w.dropProtection()
	w.shownSince = time.Time{}
}

// PassWanted reports whether a pass could admit anything, or has anything else to do.
func (a *Admitter) PassWanted() bool {
	return a.passWanted || a.Ledger.HasFreed() || a.Ledger.QuotaFreed || a.Ledger.QuotaChanged && a.timing
}

// PassBy asks for a pass by a time in the future.
func (a *Admitter) PassBy(at time.Time) {
	a.Clock.NoLaterThan(at, &a.passAlarm, a.WantPass)
}

// WantPass asks for a pass in this step.
func (a *Admitter) WantPass() { a.passWanted = true }

// QueuesChanged has every request join the line again, under the new rules.
func (a *Admitter) QueuesChanged() {
	for _, w := range a.pending.waiters() {
		w.dequeue()
		w.Touch()
	}
	for _, w := range a.reservers {
		w.offerReservedRoom()
	}
	a.Ledger.UsageEpoch++
	a.passWanted = true
}

// MayPass reports whether a single pod may go without taking a turn. The last
// pass has already kept, by reservations and quota set aside, whatever those in
// line are owed.
func (a *Admitter) MayPass(r *workload.Request) bool {
	return !r.IsGang() && !r.InLine && a.shortageOf(r) == nil
}
