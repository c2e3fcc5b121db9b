package workload

import (
	"cmp"
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/queues"
)

// Readiness is whether a request's members could use room if they had it.
type Readiness uint8

const (
	// Ready requests lack only room or quota.
	Ready Readiness = iota
	// Blocked requests have a member that kube-scheduler turns away for another cause.
	Blocked
	// Incomplete requests have members still to come, whose shape is a guess.
	Incomplete
)

// Request is what takes a turn: a gang's placeholders, or the one placeholder
// of a single pod, which is any pod that is not part of a gang's minimum.
type Request struct {
	App *App
	// Single is nil for a gang's request.
	Single *Pod
	model.Age
	// Since is when it began to wait.
	Since        time.Time
	Placeholders model.ByAge[*Placeholder]
	// Version counts the changes in what it wants.
	Version uint64
	// wants is nil until asked for.
	wants  *Wants
	Models ModelChooser

	// ReadMembers sets these. Runtime is 0 unless every member has a time limit.
	Priority      int32
	Runtime       time.Duration
	NeverPreempts bool
	Readiness     Readiness

	// EndsAt, unless zero, is when their workloads' deadlines will have ended them all.
	EndsAt time.Time

	// InLine is set while it is in the pending queue.
	InLine bool
	// EvictingUntil is set while the room that Berth's victims free is kept for
	// it, and PromisedUntil after kube-scheduler has evicted for it.
	EvictingUntil, PromisedUntil time.Time
	// Indivisible keeps a started gang from taking room piece by piece.
	Indivisible bool
	// PlaceholderPodsAfter delays the next placeholder pod, after one has failed.
	PlaceholderPodsAfter time.Time

	Round
	BackOff

	Lent Loans

	review          clock.Alarm
	touched, closed bool
}

func newRequest(first *Pod) *Request {
	r := &Request{App: first.App, Age: first.set.Controllers.placeInLine(first), Since: first.set.Clock.Now()}
	r.Models.request, r.Lent.lender = r, r
	if first.set.Recovering {
		r.Since = clock.Earlier(first.Created, r.Since)
	}
	return r
}

// requestAlone lets a pod take its own turn. It stays out of the pending queue
// until it has been turned away, so a pod that fits costs that queue nothing.
func (p *Pod) requestAlone() {
	if _, fault := p.set.DeclarationOf(p.Pod.Pod); p.Placeholder != nil || fault != "" && p.App.Class != Foreign {
		return
	}
	r := newRequest(p)
	r.Single, r.Heard = p, p.Asked
	if p.set.Recovering && p.Nominated != "" && p.Nominated != p.SteeredTo {
		r.Promise()
	}
	if p.OwnerPod() != "" {
		// Its owner cannot finish without it, so it must not wait behind
		// younger work that waits for the owner's room.
		r.Age = p.App.Age
	}
	p.Placeholder = r.Open(nil, p.Shape)
	p.Placeholder.Member, p.Placeholder.slice = p, p.Slice()
	r.Touch()
}

func (r *Request) close() {
	for len(r.Placeholders) > 0 {
		r.Placeholders[len(r.Placeholders)-1].End(gang.Released)
	}
	r.App.set.Observer.RequestClosed(r)
	r.App.set.backingOff.Remove(r)
	r.closed, r.Lent.made = true, nil
}

// Closed reports whether the request is over.
func (r *Request) Closed() bool { return r.closed }

// IsGang reports whether the request is a gang's.
func (r *Request) IsGang() bool { return r.Single == nil }

// HasStarted reports whether the request is for members of a gang that has started.
func (r *Request) HasStarted() bool { return r.IsGang() && r.App.Gang.HasStarted() }

// IsForming reports whether the request is that of a gang that has not started.
func (r *Request) IsForming() bool { return r.IsGang() && r.App.Gang.Phase == Forming }

// IsTentative reports whether it has something that it could still be made to give back whole.
func (r *Request) IsTentative() bool {
	if r.HasStarted() || len(r.Placeholders) == 0 {
		return false
	}
	return !r.Placeholders[0].Charged().IsZero() && !r.Placeholders[0].IsBinding()
}

// IsEvicting reports whether it waits for its victims to end.
func (r *Request) IsEvicting() bool { return !r.EvictingUntil.IsZero() }

// IsAhead reports whether it goes before all queues: it is in none, or it was promised room.
func (r *Request) IsAhead() bool { return r.IsEvicting() || isAheadAnyway(r) }

// isAheadAnyway reports whether a request goes before all queues even if it is not evicting.
func isAheadAnyway(r *Request) bool {
	return r.App.Class != Queued || r.HasStarted() || r.IsPromised()
}

// HasOwnerPod reports whether it is for a pod that another pod controls, as a Spark executor is.
func (r *Request) HasOwnerPod() bool { return !r.IsGang() && r.Single.OwnerPod() != "" }

// Lifetime is unknown: a reservation is not expected to end by any time.
func (r *Request) Lifetime() ledger.Lifetime { return ledger.Lifetime{} }

// Timeout returns how long its gang or pod says that it will wait.
func (r *Request) Timeout() time.Duration {
	if r.IsGang() {
		return cmp.Or(r.App.Gang.Policy.Timeout, gang.DefaultTimeout)
	}
	return cmp.Or(r.Single.Membership.Policy.Timeout, gang.DefaultTimeout)
}

// Touch marks the request for review. A gang's is reviewed with its application.
func (r *Request) Touch() {
	switch set := r.App.set; {
	case r.closed:
	case r.IsGang():
		r.App.Touch()
	case !r.touched:
		r.touched = true
		set.touchedRequests = append(set.touchedRequests, r)
	}
}

// TouchSoon is Touch for what happens once to each member of a gang.
func (r *Request) TouchSoon() {
	if r.IsGang() {
		r.App.TouchSoon()
	} else {
		r.Touch()
	}
}

// Recheck notes that the reason of each pod that waits on the request may have changed.
func (r *Request) Recheck() {
	if r.IsGang() {
		r.App.Recheck()
	} else {
		r.Single.Recheck()
	}
}

// ReviewBy has the request reviewed by a time, unless that is unset or has come.
func (r *Request) ReviewBy(at time.Time) {
	if !at.IsZero() {
		r.App.set.Clock.NoLaterThan(at, &r.review, r.Touch)
	}
}

// ReadMembers works out what the request's members say about it.
func (r *Request) ReadMembers() {
	r.Readiness, r.Runtime, r.EndsAt = Ready, 0, r.lastEnd()
	first, bounded := true, true
	for _, ph := range r.Placeholders {
		p := ph.Member
		if p == nil {
			if bounded = false; ph.IsGuess() && !r.HasStarted() {
				r.Readiness = Incomplete
			}
			continue
		}
		if first {
			r.Priority, r.NeverPreempts, first = p.Priority, false, false
		}
		if p.IsBlocked() {
			r.Readiness = max(r.Readiness, Blocked)
		}
		r.Priority, r.NeverPreempts = min(r.Priority, p.Priority), r.NeverPreempts || p.NeverPreempts
		r.Runtime, bounded = max(r.Runtime, p.Runtime), bounded && p.Runtime > 0
	}
	if !bounded {
		r.Runtime = 0
	}
}

// Demand returns the quota that admitting the request would add.
func (r *Request) Demand() resources.Vector {
	var sum resources.Vector
	if r.IsGang() || r.Models.choice != nil {
		sum = r.Wants().uncharged
	} else if ph := r.Single.Placeholder; ph.IsWanted() {
		sum = ph.Shape.Request.Beyond(ph.Charged())
	}
	switch g := r.App.Gang; {
	case g == nil:
		return sum
	case g.IsPadded() || !r.IsGang():
		return sum.Beyond(g.Padding())
	case !g.HasStarted():
		return sum.Max(g.Declaration.Quota.Beyond(r.App.Account.Used()))
	}
	return sum
}

// IsWithinQuota reports whether what the request is charged would be admitted again now.
func (r *Request) IsWithinQuota() bool {
	if g := r.App.Gang; !r.IsGang() && g != nil && g.IsPadded() {
		return true // it draws on quota that its gang already has
	}
	return r.App.set.Ledger.WouldAdmitAgain(r.App.Account, r.Charged())
}

// Charged returns the quota that the request's placeholders have.
func (r *Request) Charged() resources.Vector {
	var sum resources.Vector
	for _, ph := range r.Placeholders {
		sum = sum.Add(ph.Charged())
	}
	return sum
}

// Outranks reports whether r may use room that is reserved for other. No two
// requests outrank each other, or they would take a node back and forth.
//
// Evicting shields a request's own nodes, and wins it no others. It would start
// on those at once, and its victims would have gone for nothing.
func (r *Request) Outranks(other *Request) bool {
	switch {
	case isAheadAnyway(r) != other.IsAhead():
		return isAheadAnyway(r)
	case other.IsEvicting():
		return false
	case r.App.Class != Queued || other.App.Class != Queued:
		return r.Priority > other.Priority
	}
	leaf := r.App.Queue()
	order := queues.ComparePriority(leaf, r.Priority, other.App.Queue(), other.Priority)
	goesByAge := !leaf.SortsFairly() && (!leaf.SortsByHistory() || r.App.UserName == other.App.UserName)
	if order == 0 && leaf == other.App.Queue() && goesByAge && !other.IsAhead() {
		return r.Age < other.Age
	}
	return order > 0
}
