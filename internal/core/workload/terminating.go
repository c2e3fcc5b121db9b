package workload

import (
	"slices"

	"github.com/berth/berth/internal/core/ledger"
)

func (s *Set) noteTerminating(p *Pod) {
	s.Ledger.ExpectGone(&p.Entry, p.GraceEnds)
	left := p.GraceEnds.Sub(s.Clock.Now())
	s.Clock.After(max(0, left), p.writeOffIfLost)
	s.Clock.After(max(0, left+ledger.StuckAfter), p.giveUpOn)
	if p.App != nil {
		p.App.notePreempted(p)
		p.App.memberLeft()
	}
}

// giveUpOn stops anything from waiting for a terminating pod's room.
func (p *Pod) giveUpOn() {
	if p.set.pods[p.UID] == p {
		p.stuck = true
		p.book()
	}
}

// isLost reports whether a pod's grace period has passed on a node whose kubelet
// cannot confirm its end. It stays Terminating until that node returns.
func (p *Pod) isLost() bool {
	return p.Terminating && p.set.Clock.Reached(p.GraceEnds) && p.set.Ledger.Node(p.NodeName()).IsUnreachable()
}

// writeOffIfLost takes a lost pod out of its application, as if it had gone.
// Only its room stays taken.
func (p *Pod) writeOffIfLost() {
	if a := p.App; a != nil && p.set.pods[p.UID] == p && p.isLost() {
		p.App = nil
		p.book()
		a.leave(p, false)
		p.Group = nil
	}
}

// WriteOffLostPods is called when a node may have become unreachable.
func (s *Set) WriteOffLostPods(n *ledger.Node) {
	if n.IsUnreachable() {
		for _, p := range slices.Collect(ledger.Owners[*Pod](n, ledger.Running, ledger.Pinned, ledger.Stuck)) {
			p.writeOffIfLost()
		}
	}
}
