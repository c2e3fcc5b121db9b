package workload

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/ledger"
)

const (
	// StallLimit is how long a first round may go without progress. LongestStall
	// is the most that later ones get, and covers kube-scheduler's default back-off.
	StallLimit, LongestStall = 5 * time.Second, 12 * time.Second

	firstBackOff, longestBackOff = 2 * time.Second, 2 * time.Minute
	// A request whose evictions were in vain evicts nobody for this long.
	firstEvictionPause, longestEvictionPause = time.Minute, 256 * time.Minute
	longestReservationPause                  = 256 * LongestStall
)

// Round is the time from admission until the members have been bound.
type Round struct {
	ProgressAt time.Time
	// Absent counts the members that the barrier still waits for.
	Absent int
	// Heard is set once kube-scheduler has asked about any member.
	Heard bool
	// evictedOn are the nodes of the last plan for which others were evicted.
	// Their room counts as paid for until paidUntil.
	evictedOn []*ledger.Node
	paidUntil time.Time
	// Earned is set if its room or quota was long waited for, drained or evicted for.
	Earned bool
}

// BackOff keeps a request that kube-scheduler cannot place from blocking others.
type BackOff struct {
	Failures int
	FailedAt time.Time
	Failure  string
	// RetryAt is set while the request stays out of the pending queue.
	RetryAt time.Time
	// Avoided are planned nodes that kube-scheduler did not offer.
	Avoided map[string]bool

	NoReservationUntil, NoEvictionUntil time.Time
}

// NoteEviction records that others are being evicted for room on some nodes.
func (r *Round) NoteEviction(nodes []*ledger.Node, goneBy time.Time) {
	r.evictedOn, r.paidUntil = slices.Clone(nodes), goneBy
}

// HasPaidFor reports whether others have lately been evicted for room on the node.
func (r *Round) HasPaidFor(n *ledger.Node, now time.Time) bool {
	return !now.After(r.paidUntil) && slices.Contains(r.evictedOn, n)
}

// NoteProgress restarts the clock by which a round stalls.
func (r *Request) NoteProgress() { r.ProgressAt = r.App.set.Clock.Now() }

// BeginRound is called when the request has been given room or quota.
func (r *Request) BeginRound() {
	r.NoteProgress()
	r.Heard = false
	for _, ph := range r.Placeholders {
		if p := ph.Member; p != nil && p.Call == 0 && !p.IsBinding() {
			// The last wake may have ended in an attempt that never came to filter.
			p.Refused = p.Refused || p.Unschedulable && p.Stage == Unseen
			p.Stage, p.Wakes, p.Missed = Unseen, 0, nil
		}
	}
	r.Touch()
}

// Withdraw gives back everything that the request holds. It stays wanted.
func (r *Request) Withdraw(why string) {
	if g := r.App.Gang; r.IsGang() {
		if g.Unpad(); g.HasStarted() {
			g.Phase = Forming
		}
	}
	GiveBack(r.Placeholders, why)
	r.Borrow(nil)
	r.Touch()
}

// FailRound withdraws the request, and has it back off.
func (r *Request) FailRound(why string) {
	set := r.App.set
	if len(r.evictedOn) > 0 {
		// Room was not what it lacked.
		r.evictedOn, r.NoEvictionUntil = nil, set.Clock.In(clock.BackOff(firstEvictionPause, r.Failures, longestEvictionPause))
	}
	if r.IsGang() {
		set.Out.Counters.FailedRounds++
		set.Out.Log("round failed", "application", r.App.String(), "reason", why)
	}
	for _, ph := range r.Placeholders {
		if ph.WasMissed() {
			r.Avoid(ph.Node().Name)
		}
	}
	r.Withdraw(why)
	if r.Readiness == Incomplete {
		r.App.Gang.AwaitsAll = true
		return
	}
	if r.BeginBackOff(why); r.Failures > 1 {
		// Draining nodes for it again would most likely be in vain.
		r.NoReservationUntil = set.Clock.In(clock.BackOff(LongestStall, r.Failures-2, min(r.Timeout(), longestReservationPause)))
	}
}

// WasMissed reports whether filter was last called for its member without its node.
func (ph *Placeholder) WasMissed() bool { return ph.IsReplacing() && ph.Member.Missed == ph.Node() }

// Avoid has later plans prefer other nodes.
func (b *BackOff) Avoid(node string) {
	if b.Avoided == nil {
		b.Avoided = map[string]bool{}
	}
	b.Avoided[node] = true
}

// BeginBackOff keeps the request out of the pending queue, for longer each time.
func (r *Request) BeginBackOff(why string) {
	set := r.App.set
	r.FailedAt, r.Failure = set.Clock.Now(), why
	r.RetryAt = set.Clock.In(clock.BackOff(firstBackOff, r.Failures, longestBackOff))
	r.Failures++
	// kube-scheduler tries a single pod again by itself, unless Berth refused it.
	if r.IsGang() || len(r.Single.Denied) > 0 {
		set.backingOff.Add(r)
	}
	r.Touch()
}

// WatchBackOff ends a back-off that is over.
func (r *Request) WatchBackOff() {
	if set := r.App.set; set.Clock.Overdue(r.RetryAt) {
		r.RetryAt = time.Time{}
		set.backingOff.Remove(r)
	}
	r.ReviewBy(r.RetryAt)
}

// IsBackingOff reports whether the request stays out of the pending queue for now.
func (b *BackOff) IsBackingOff() bool { return !b.RetryAt.IsZero() }

// RetryBy cuts a back-off short.
func (r *Request) RetryBy(at time.Time) {
	if at.Before(r.RetryAt) {
		r.RetryAt = at
		r.Touch()
	}
}

// BackingOff returns the requests whose back-off new room could cut short.
func (s *Set) BackingOff() []*Request { return s.backingOff }
