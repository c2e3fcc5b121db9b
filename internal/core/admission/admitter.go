// Package admission owns whose turn it is: the pending queue and its order, the
// reservations and set-aside quota that keep a request from starving, backfill,
// and the decision to preempt.
//
// It gives a request room by holding its placeholders on nodes, and repairs
// that room when a node or a member changes. It assumes that applications have
// been reviewed before a pass, and knows nothing of kube-scheduler's calls.
package admission

import (
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/fit"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/preempt"
	"github.com/berth/berth/internal/core/workload"
)

// Admitter decides which requests get room and quota.
type Admitter struct {
	*workload.Env
	workloads *workload.Set
	evictor   *preempt.Evictor
	// Wake has kube-scheduler try a pod again.
	Wake func(*workload.Pod)

	pending             *pendingQueue
	waiters             map[*workload.Request]*waiter
	reservers, promised model.ByAge[*waiter]
	aside               setAside
	shown               shownDemand

	// roomByShape has an entry, by key, for each shape that has been refused room.
	roomByShape map[string]*fit.RoomFor
	// freed are the nodes that have gained room since the last pass.
	freed []*ledger.Node
	// cursor is the node at which the next search for free room begins.
	cursor string

	passes, revision, victimsRevision uint64
	capacityChanges                   clock.Pacer
}

// waiter is a request that has had to wait, with what it keeps from others meanwhile.
type waiter struct {
	*workload.Request
	admitter *Admitter
	class    *class // nil unless it is in line
	// joinedAt is the last pass before it joined.
	joinedAt uint64
	// shownSince is set while autoscalers should see what it lacks.
	shownSince time.Time

	protection
	reservation
	preemption
	lending
	choosing
	growth
}

// New returns an Admitter with nobody waiting.
func New(workloads *workload.Set, evictor *preempt.Evictor) *Admitter {
	a := &Admitter{
		Env: workloads.Env, workloads: workloads, evictor: evictor, pending: newPendingQueue(workloads.Clock),
		waiters: map[*workload.Request]*waiter{}, shown: shownDemand{}, roomByShape: map[string]*fit.RoomFor{},
	}
	workloads.Observer, evictor.Ended, evictor.Matured = a, a.evictionEnded, a.VictimsChanged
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
		a.promised.Remove(w)
		delete(a.waiters, r)
	}
}

// Review puts a request in line or takes it out, as its state now calls for.
func (a *Admitter) Review(r *workload.Request) {
	if a.waiters[r] != nil || r.IsPromised() {
		w := a.waiterFor(r)
		if r.IsPromised() {
			a.promised.Add(w)
		}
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
	w.shownSince, w.growIn = time.Time{}, nil
}

// QueuesChanged has every request join the line again, under the new rules.
func (a *Admitter) QueuesChanged() {
	var inLine model.ByAge[*waiter]
	for _, class := range slices.SortedFunc(maps.Values(a.pending.classes), bySerial) {
		for _, w := range class.waiters {
			inLine.Add(w)
		}
	}
	for _, w := range inLine {
		w.dequeue()
		w.Touch()
	}
	a.VictimsChanged()
}

// MayPass reports whether a single pod may go without taking a turn. The last
// pass has already kept, by reservations and quota set aside, whatever those in
// line are owed.
func (a *Admitter) MayPass(r *workload.Request) bool {
	if r.IsGang() || r.InLine {
		return false
	}
	r.Models.Choose(nil) // its nodes will decide the model
	return a.aside.shortageOf(r) == nil
}
