package workload

import (
	"time"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/podcache"
)

// Track makes a new pod known. Enter completes that.
func (s *Set) Track(cached *podcache.Pod) *Pod {
	p := &Pod{Pod: cached, Stamped: Unstamped, set: s}
	p.Entry.Owner = p
	s.pods[p.UID] = p
	s.DaemonSets.admit(p)
	if !p.IsBound() {
		p.Attempt = &Attempt{QueuedAt: s.Clock.Now(), Nomination: p.SteeredTo}
		s.addWaiting(p)
		s.scarcity.Note(p.Shape)
	}
	return p
}

// Enter puts a tracked pod in its application and, if it is bound, on its node.
func (s *Set) Enter(p *Pod) {
	if p.BelongsInApp() {
		s.join(p)
	}
	if p.IsBound() {
		s.occupy(p)
	}
}

// BelongsInApp reports whether the pod is Berth's to put in a queue.
func (p *Pod) BelongsInApp() bool {
	ignored := p.GatedByOthers || p.IsHeldByOwner() || p.Membership.Leftover || p.isLost()
	return p.set.Config.Serves(p.Pod.Pod) && p.RequiredNode == "" && !ignored
}

// JoinIfForeign takes in a pod of another profile that a hook has been asked about.
func (s *Set) JoinIfForeign(p *Pod) {
	isOrdinary := !p.IsBound() && p.RequiredNode == ""
	if isOrdinary && p.App == nil && !s.Config.Serves(p.Pod.Pod) {
		s.join(p)
	}
}

func (s *Set) addWaiting(p *Pod) {
	if p.Nominated != "" {
		p.nominated.Owner = p
		s.Ledger.BookRoom(&p.nominated, ledger.Nominated, s.Ledger.Open(p.Nominated), p.Size)
		p.nominated.Node().MarkFreed() // who may use the node has changed
	}
	if s.Config.Serves(p.Pod.Pod) {
		s.waiting.Add(p)
		p.Recheck()
	}
	if p.Gated {
		s.gated++
	}
	// A later webhook may send a gated pod to another scheduler. It has no turn to wait for.
	if p.Gated && !p.GateLifted && !s.Config.Serves(p.Pod.Pod) {
		p.GateLifted = true
		s.Out.Emit(effect.LiftGate{Pod: p.PodRef})
	}
	p.Require()
}

// removeWaiting takes the record that addWaiting saw.
func (s *Set) removeWaiting(p *Pod, record *model.Pod) {
	s.Ledger.Release(&p.nominated)
	s.waiting.Remove(p)
	if record.Gated {
		s.gated--
	}
	p.unrequire()
}

// Change takes in a pod's new record.
func (s *Set) Change(p *Pod, old *model.Pod) {
	p.noteInference(old)
	if p.App != nil {
		p.App.countGangMentions(old, p.Pod.Pod)
	}
	if p.IsBound() {
		s.changeBound(p, old)
		return
	}
	if old.Gated != p.Gated || old.Nominated != p.Nominated || p.RequiredNode != "" {
		s.removeWaiting(p, old)
		s.addWaiting(p)
	}
	turnedAway := p.Unschedulable && !old.Unschedulable
	// A failure reported within a second belongs to the attempt before.
	if turnedAway && s.Clock.Reached(p.PassedAt.Add(time.Second)) {
		p.PassedAt = time.Time{}
	}
	if turnedAway && p.Stage == Unseen {
		p.Refused = true
	}
	waitsDifferently := old.BlamesClaim != p.BlamesClaim || old.Gated != p.Gated || old.Shape.Key() != p.Shape.Key()
	if r := p.Request(); r != nil && (turnedAway || waitsDifferently) {
		r.TouchSoon()
	}
	p.Recheck()
}

func (s *Set) changeBound(p *Pod, old *model.Pod) {
	if p.App != nil && p.Terminating && !old.Terminating {
		p.App.running--
	}
	p.noteReadiness(old.UnreadySince)
	p.book()
	if p.Terminating && !p.GraceEnds.Equal(old.GraceEnds) {
		s.noteTerminating(p)
	}
}

// Bind turns a waiting pod into a bound one, whoever bound it.
func (s *Set) Bind(p *Pod, old *model.Pod) {
	a, ph := p.App, p.Placeholder
	if p.IsPaired() && a.Gang.Phase == Forming && p.GangID() != "" {
		a.Gang.Start() // a binding that an earlier Berth sent has landed
	}
	s.removeWaiting(p, old)
	if ph != nil {
		ph.Member = nil
	}
	// The pod is charged before its placeholder is refunded, so that the
	// application never looks idle.
	s.occupy(p)
	if a == nil {
		return
	}
	a.countGangMentions(old, p.Pod.Pod)
	p.noteInference(old)
	p.noteReadiness(time.Time{})
	if ph != nil {
		ph.replaced()
	} else {
		a.Touch()
	}
	if a.Account == nil {
		s.Queues.Place(a) // an earlier Berth's binding, whose stamp names the queue
	}
}

// replaced ends a placeholder whose member has taken its room.
func (ph *Placeholder) replaced() {
	r, wasHeld := ph.Request, ph.IsHeld()
	if ph.End(gang.Replaced); ph.Group != nil {
		ph.Group.present++
	}
	if !r.IsGang() {
		r.close()
	}
	if g := r.App.Gang; g != nil && (g.IsCompleting() || g.IsDegraded() || !wasHeld || len(r.Placeholders) == 0) {
		r.App.Touch()
	}
}

func (s *Set) occupy(p *Pod) {
	p.noteStart()
	p.BoundAt, p.Attempt = s.Clock.Now(), nil
	p.book()
	if p.App != nil {
		p.App.noteBound(p)
		s.Controllers.podBound(p)
	}
	if p.RequiredNode == "" {
		if s.running[p.Priority]++; s.running[p.Priority] == 1 {
			s.Observer.PriorityAdded()
		}
	}
	if p.Terminating {
		s.noteTerminating(p)
	}
}

// book enters a bound pod in the ledger, as it now is.
func (p *Pod) book() {
	b := ledger.Booking{Kind: ledger.Running, Node: p.set.Ledger.Open(p.NodeName()), Room: p.Size}
	if p.IsPinned() {
		b.Kind = ledger.Pinned
	} else if p.stuck {
		b.Kind = ledger.Stuck
	}
	if p.App != nil && p.App.Account != nil {
		b.Account, b.Charge = p.App.Account, p.Size
	}
	before := p.Entry.Charge()
	p.set.Ledger.Book(&p.Entry, b)
	p.noteCharge(before)
}

// Remove takes out a pod that has ended.
func (s *Set) Remove(p *Pod, succeeded bool) {
	delete(s.pods, p.UID)
	s.DaemonSets.forget(p)
	s.Controllers.podGone(p)
	if p.IsBound() {
		p.noteEnd(succeeded)
		s.vacate(p)
	} else {
		p.Answer("the pod is gone or has changed")
		s.removeWaiting(p, p.Pod.Pod)
	}
	if p.App != nil {
		p.App.leave(p, succeeded)
	}
}

func (s *Set) vacate(p *Pod) {
	n := p.Host()
	s.Ledger.Release(&p.Entry)
	if p.RequiredNode == "" {
		if s.running[p.Priority]--; s.running[p.Priority] == 0 {
			delete(s.running, p.Priority)
		}
	}
	s.Observer.PodLeft(n)
}
