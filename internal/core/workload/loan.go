package workload

import (
	"iter"
	"slices"

	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/resources"
)

// Loan lets one pod, or one whole gang, use room or quota that is kept for a
// waiting request. It is open until that request starts, and until then the
// request may recall it. After that the borrower is like any other work.
type Loan struct {
	lender *Request // nil once the loan is forgiven
	// The borrower is one of these two.
	pod  *Pod
	gang *Gang
}

// Borrow records on whose room or quota the request is admitted, which may be nobody's.
func (r *Request) Borrow(lender *Request) {
	if r.IsGang() {
		r.App.Gang.Borrow(lender)
	} else {
		r.Single.Borrow(lender)
	}
}

// Borrow replaces the pod's own loan.
func (p *Pod) Borrow(lender *Request) { p.loan = p.App.openLoan(Loan{lender: lender, pod: p}) }

// Borrow replaces the gang's loan.
func (g *Gang) Borrow(lender *Request) { g.loan = g.App.openLoan(Loan{lender: lender, gang: g}) }

func (a *App) openLoan(terms Loan) *Loan {
	if terms.lender == nil {
		return nil
	}
	loan := new(terms)
	a.lastLender, loan.lender.Lent.made = loan.lender, append(loan.lender.Lent.Open(), loan)
	return loan
}

// Forgive ends the loan early, so that the borrower cannot be recalled.
func (l *Loan) Forgive() { l.lender = nil }

// openTo returns the lender of a loan that is open, or else nil.
func (l *Loan) openTo() *Request {
	if l == nil || !mayRecall(l.lender) {
		return nil
	}
	return l.lender
}

// mayRecall is true until the lender starts or ends.
func mayRecall(lender *Request) bool {
	return lender != nil && !lender.closed && (!lender.IsGang() || lender.IsForming())
}

// Lender returns the request that may recall the pod, or nil.
func (p *Pod) Lender() *Request {
	if p.loan == nil && p.App != nil && p.App.Gang != nil {
		return p.App.Gang.loan.openTo()
	}
	return p.loan.openTo()
}

// Lender returns the request that may take back what this one holds, or nil.
func (r *Request) Lender() *Request {
	if r.IsGang() {
		return r.App.Gang.loan.openTo()
	}
	return r.Single.Lender()
}

// Lender returns the request that the application last borrowed from, until that starts.
func (a *App) Lender() *Request {
	if mayRecall(a.lastLender) {
		return a.lastLender
	}
	return nil
}

// Loans is what one request has lent.
type Loans struct {
	lender *Request
	// made may include some that have ended.
	made []*Loan
}

// Open returns the loans that could still be recalled.
func (ls *Loans) Open() []*Loan {
	if len(ls.made) > 0 {
		ls.made = slices.DeleteFunc(ls.made, func(l *Loan) bool { return l.lender == nil || !l.hasBorrower() })
	}
	if !mayRecall(ls.lender) {
		return nil
	}
	return ls.made
}

// Any reports whether a loan is open.
func (ls *Loans) Any() bool { return len(ls.Open()) > 0 }

func (l *Loan) hasBorrower() bool {
	if l.gang != nil {
		return l.gang.loan == l && l.gang.App.Gang == l.gang
	}
	return l.pod.loan == l && l.pod.set.pods[l.pod.UID] == l.pod
}

// Pods returns the borrower's pods, bound or not.
func (l *Loan) Pods() []*Pod {
	if l.gang != nil {
		return l.gang.App.Pods
	}
	return []*Pod{l.pod}
}

// Bookings yields the room and quota that the borrower has.
func (l *Loan) Bookings() iter.Seq[ledger.Booking] {
	return func(yield func(ledger.Booking) bool) {
		for _, p := range l.Pods() {
			booking := p.Entry.Booking()
			if p.Request() != nil {
				booking = p.Placeholder.Booking()
			}
			if !yield(booking) {
				return
			}
		}
		if l.gang == nil {
			return
		}
		for _, ph := range l.gang.Request.Placeholders {
			if ph.Member == nil && !yield(ph.Booking()) {
				return
			}
		}
	}
}

// On returns the room that the borrowers have on a node.
func (ls *Loans) On(n *ledger.Node) resources.Vector {
	var lent resources.Vector
	if len(ls.made) == 0 {
		return lent
	}
	for entry := range n.Entries(ledger.Running, ledger.Held) {
		var lender *Request
		switch owner := entry.Owner.(type) {
		case *Pod:
			lender = owner.Lender()
		case *Placeholder:
			lender = owner.Request.Lender()
		}
		if lender == ls.lender {
			lent = lent.Add(entry.Room())
		}
	}
	return lent
}
