package workload

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/podcache"
)

// Unstamped is the Stamped of a pod that has no stamp of its present gang.
const Unstamped = -1

// Pod is a pod's place in its application and in the ledger.
type Pod struct {
	*podcache.Pod
	App   *App   // nil for DaemonSets' pods and those of other schedulers
	Group *Group // nil unless it is in a task group of a gang
	// RequiredNode is set for a DaemonSet's pod that is exempt from queues.
	RequiredNode string
	// Entry is its room once it is bound, or the room that it requires until then.
	Entry   ledger.Entry
	BoundAt time.Time
	// runsSince is BoundAt, unless the pod was running before Berth heard of it.
	runsSince time.Time
	// Stamped is the gang's revision on the pod.
	Stamped int
	// Evicted is set once Berth has chosen the pod as a victim, and EvictedFor is for whom, if anyone.
	Evicted    bool
	EvictedFor *Request
	// OfferedFor is the last pod for which the preempt hook allowed it as a victim.
	OfferedFor *Request
	// Recalled is set once its lender has tried to evict it, and stays if that is refused.
	Recalled bool
	// ToldOfRefusal is set once it has heard that its gang gets no placeholder pods.
	ToldOfRefusal bool
	// stuck is set once it is so long past its grace period that it is no longer expected to go.
	stuck bool
	seat  *seat
	loan  *Loan

	// joinedAs is the inferred id that it had when it joined its application.
	joinedAs string

	*Attempt // nil once it is bound
	set      *Set
}

// Stage is how far a member has come in a round. Only a step forward is progress.
type Stage uint8

const (
	// Unseen pods have yet to be given a node by filter.
	Unseen Stage = iota
	// Filtered pods have been given one.
	Filtered
	// Arrived pods have come to bind.
	Arrived
)

// Attempt is how far a pod that is not bound has come.
type Attempt struct {
	Placeholder *Placeholder
	Stage       Stage
	// Call is its bind call that has no answer yet, or zero.
	Call     effect.CallID
	CalledAt time.Time

	// PassedAt is when filter last gave it nodes, unless that attempt has failed.
	PassedAt time.Time
	// Denied are some of the nodes that it was last offered and refused.
	Denied []string
	// Missed is its placeholder's node, if filter was last called without it.
	Missed *ledger.Node
	// Preempting is set once kube-scheduler has been allowed to evict for it.
	Preempting bool
	// Vacated is a node that it was then offered while Berth still saw it full.
	Vacated *ledger.Node

	// Wakes counts how often it has been woken in this round.
	Wakes   int
	WokenAt time.Time
	// QueuedAt is when it joined kube-scheduler's queue, and Dequeued is set once it has come up there.
	QueuedAt time.Time
	Dequeued bool
	// Nomination is the node that Berth has nominated for it.
	Nomination string
	// nominated is its entry on the node that its status nominates, whoever set that.
	nominated ledger.Entry
	// GateLifted and failing are set once those writes have been asked for.
	GateLifted, failing bool

	// hadVacancy is set once it has been put first in line as a replacement.
	hadVacancy bool

	// Reason is why it waited when last looked at, and Told what its last event said.
	Reason, Told string
	toRecheck    bool
}

// Host returns the node of a bound pod.
func (p *Pod) Host() *ledger.Node {
	if !p.IsBound() {
		return nil
	}
	return p.Entry.Node()
}

// IsRunning reports whether the pod is bound, and not being deleted.
func (p *Pod) IsRunning() bool { return p.IsBound() && !p.Terminating }

// IsLeaving reports whether the pod is being deleted, or Berth is evicting it.
func (p *Pod) IsLeaving() bool { return p.Terminating || p.Evicted }

// Stays reports whether the pod is bound, and not leaving.
func (p *Pod) Stays() bool { return p.IsBound() && !p.IsLeaving() }

// IsPinned reports whether the pod stays for as long as its node does. That
// includes a DaemonSet's pod whose exemption waits for the watch to show its binding.
func (p *Pod) IsPinned() bool {
	return p.RequiredNode != "" || p.Mirror || p.set.DaemonSets.exemptNode(p) != ""
}

// Request returns the request that an unbound pod waits in, or nil.
func (p *Pod) Request() *Request {
	if p.Attempt == nil || p.Placeholder == nil {
		return nil
	}
	return p.Placeholder.Request
}

// IsPaired reports whether the pod waits to replace a placeholder of its gang.
func (p *Pod) IsPaired() bool { return p.Request() != nil && p.Request().IsGang() }

// IsBlocked reports whether kube-scheduler turned a waiting pod away for a volume
// or device claim, which room would not cure. Only its message tells of that.
// Any other cause shows when the pod has room and filter is still not called.
func (p *Pod) IsBlocked() bool {
	blamesItsClaim := p.Unschedulable && p.HasClaims && p.BlamesClaim
	return blamesItsClaim && !p.Asked
}

// Lifetime returns what a bound pod's time limit and controller say of its end.
func (p *Pod) Lifetime() ledger.Lifetime {
	life := ledger.Lifetime{Deadline: p.EndsAt(), Lasting: p.IsService() && !p.Terminating}
	if p.Runtime > 0 {
		life.Deadline = clock.Earlier(life.Deadline, cmp.Or(p.StartedAt, p.BoundAt).Add(p.Runtime))
	}
	return life
}

// Recheck notes that a waiting pod's reason may have changed.
func (p *Pod) Recheck() {
	if p.Attempt != nil && !p.toRecheck && p.set.Config.Serves(p.Pod.Pod) {
		p.toRecheck = true
		p.set.toRecheck = append(p.set.toRecheck, p)
	}
}

// Answer ends the pod's bind call, if it has one open. An empty failure is success.
func (p *Pod) Answer(failure string) {
	if p.Call != 0 {
		p.set.Out.Emit(effect.AnswerBind{Call: p.Call, Error: failure})
		p.Call = 0
	}
}

// Advance records a step forward in the pod's round.
func (p *Pod) Advance(to Stage) {
	if p.Stage < to {
		p.Stage = to
		p.Request().NoteProgress()
	}
}

// TurnBack makes a member start over, as its room has moved or gone.
func (p *Pod) TurnBack(why string) {
	if p.Call != 0 {
		p.Answer(why)
		p.Refused = false // kube-scheduler retries a failed bind by itself
	}
	p.Stage, p.Missed = Unseen, nil
	if r := p.Request(); r != nil {
		r.NoteProgress()
	}
}

// Warn writes an event on the pod. That of a sketch goes nowhere.
func (p *Pod) Warn(reason, message string) { p.set.Out.Warn(p.PodRef, reason, message) }
