package admission

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/workload"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

const (
	// protectAfter is how long a request waits before it keeps anything from others.
	protectAfter = 2 * time.Second
	// Protection that has lapsed pauses for this part of the timeout, and for
	// shortestPause at least.
	pauseDivisor, shortestPause = 15, 5 * time.Second
	// Patience grows to this many timeouts, of a year at most.
	mostTimeouts, longestTimeout = 256, 365 * 24 * time.Hour
)

// protection is what keeps a request in line from being starved by smaller,
// younger work: reserved nodes, and quota set aside. Unless its nodes are
// draining, it lapses at the timeout, in case what it waits for never ends.
type protection struct {
	// shortIn is the highest queue in which quota is set aside.
	shortIn *queues.Queue
	// shortOf are the limits under which it is.
	shortOf []queues.Limit
	// shortOfPlain is set if the quota that it last lacked was not a model's.
	shortOfPlain bool
	lapsesAt     time.Time
	lapses       int
	// overruled counts the reservations that it has lost to a guarantee.
	overruled int
	// lacked is what its reservation lacked when its patience began.
	lacked float64
}

// patience doubles with each lapse, so that it outlasts any job that ends.
func (w *waiter) patience() time.Duration {
	timeout := min(w.Timeout(), longestTimeout)
	return clock.BackOff(timeout, w.lapses, mostTimeouts*timeout)
}

// protectsFrom returns when a request may begin to keep things from others.
func protectsFrom(r *workload.Request) time.Time {
	if r.IsAhead() {
		return r.NoReservationUntil
	}
	return clock.Later(r.NoReservationUntil, r.Since.Add(max(protectAfter, r.App.Queue().ReserveAfter())))
}

func (w *waiter) mayProtect() bool {
	from := protectsFrom(w.Request)
	w.class.wakeBy(from)
	return w.Readiness == workload.Ready && w.admitter.Clock.Reached(from)
}

func (w *waiter) beginPatience() {
	if w.lapsesAt.IsZero() {
		w.lapsesAt, w.lacked = w.admitter.Clock.In(w.patience()), w.undrained()
		w.ReviewBy(w.lapsesAt)
	}
}

// extendProtection goes on instead of lapsing. Giving up half-drained nodes
// would waste all the time that they have stood idle.
func (w *waiter) extendProtection() {
	w.lapses++
	w.lapsesAt = time.Time{}
	w.beginPatience()
}

func (w *waiter) lapse() {
	w.dropProtection()
	w.noteLapse(w.Models.Choice())
	w.lapses++
	w.NoReservationUntil = clock.Later(w.NoReservationUntil, w.admitter.Clock.In(max(shortestPause, w.Timeout()/pauseDivisor)))
}

func (w *waiter) dropProtection() {
	if w.class != nil && !w.lapsesAt.IsZero() {
		w.class.wake() // it keeps less from others than it did
	}
	w.unreserve()
	if w.IsEvicting() {
		w.Touch() // it is ahead no longer
	}
	w.shortIn, w.shortOf, w.shortOfPlain, w.lapsesAt, w.EvictingUntil = nil, nil, false, time.Time{}, time.Time{}
}

func (w *waiter) watchDeadlines() {
	now := w.admitter.Clock
	switch {
	case !now.Overdue(w.lapsesAt):
	case w.isDraining():
		w.extendProtection()
	default:
		w.lapse()
	}
	if now.Overdue(w.EvictingUntil) {
		w.stopEvicting()
	}
	if now.Overdue(w.PromisedUntil) && (w.view().AwaitsVictims() || workload.KeepsNomination(w.Request)) {
		w.Promise()
	} else if now.Overdue(w.PromisedUntil) {
		if n := w.PromisedNode(); n != nil {
			n.MarkFreed()
		}
		w.PromisedUntil = time.Time{}
		w.admitter.promised.Remove(w)
		w.offerReservedRoom()
	}
	w.ReviewBy(clock.Earlier(w.lapsesAt, clock.Earlier(w.EvictingUntil, w.PromisedUntil)))
}

// claimQuota notes where the request's quota is to be set aside from now on.
func (w *waiter) claimQuota(shortage *queues.Shortage) {
	w.shortOfPlain = !resources.HasModel(shortage.Resource)
	// A model's maximum is met first, and may be above the plain resource's.
	staysAbove := w.Models.Choice() != nil && w.shortIn != nil && w.shortIn.Contains(shortage.Queue)
	if shortage.Kind == queues.OverMax && !w.IsEvicting() && w.mayProtect() && !staysAbove {
		w.shortIn = shortage.Queue
	}
	if limit, ok := shortage.Limit(); ok && !slices.Contains(w.shortOf, limit) && w.mayProtect() {
		w.shortOf = append(w.shortOf, limit)
	}
}

// setQuotaAside goes on once the request has its quota and waits for room, or
// it would lose each in turn while it waited for the other.
func (t *turn) setQuotaAside() {
	w := t.waiter
	for _, limit := range w.shortOf {
		w.beginPatience()
		if kept := t.aside.inLimits.Keep(limit, w.App.Account, w.claim()); kept {
			t.keeps.quota = true
		}
	}
	if w.shortIn == nil {
		return
	}
	w.beginPatience()
	for q := w.App.Queue(); q != nil && w.shortIn.Contains(q); q = q.Parent() {
		if kept := t.aside.keep(q, w); kept {
			t.keeps.quota = true
		}
	}
}

// claim returns the quota to set aside. A request that has lacked only a model's
// keeps nothing else, so that it does not delay the work for other models.
func (w *waiter) claim() resources.Vector {
	if w.shortOfPlain || w.IsEvicting() || w.Models.Choice() == nil {
		return w.Demand()
	}
	return w.Demand().ByModel()
}

// needsStuckQuota reports whether a request would still lack quota once every
// pod that can end has. Setting any aside for it would be in vain.
func (p *pass) needsStuckQuota(w *waiter) bool {
	if p.stuck == nil {
		p.stuck = map[*queues.Account]resources.Vector{}
		for entry := range p.Ledger.Leaving() {
			if b := entry.Booking(); b.Kind == ledger.Stuck && !b.Charge.IsZero() {
				p.stuck[b.Account] = p.stuck[b.Account].Add(b.Charge)
			}
		}
	}
	return len(p.stuck) > 0 && !w.App.Account.FitsBeside(p.stuck, w.Demand())
}
