package engine

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/resources"
)

// pod is a live pod and its place in the books.
//
//	seen ─► waiting ─► paired with a placeholder ─► bind call held ─► binding ─► bound ─► gone
//
// The informer may skip any of these steps, and may lag behind both the hooks
// and the result of a binding. So a pod that was seen bound stays bound.
type pod struct {
	*Pod
	age
	app   *app   // nil for required-node pods and those of other schedulers
	group *group // nil unless it is in a task group of a gang
	// requiredNode is set for a DaemonSet's pod that is exempt from queues.
	requiredNode string

	node    *node // nil until it is bound
	boundAt time.Time
	// goneBy is set once it is on its way out.
	goneBy time.Time
	// overstays is set once it is so late that it is no longer expected to go.
	overstays bool
	charge    resources.Vector
	// stamped is the gang's revision on the pod, or unstamped.
	stamped  int
	eviction *eviction
	// hearsay is set while only kube-scheduler has told of the pod.
	hearsay bool
	// dismissed marks a placeholder pod on its way out.
	dismissed bool
	// toldOfRefusal is set once it has heard that its gang gets no placeholder pods.
	toldOfRefusal bool

	*attempt // nil once it is bound
}

const unstamped = -1

// attempt is how far a waiting pod has come.
type attempt struct {
	placeholder *placeholder
	stage       stage
	call        *heldCall
	bindingTo   *node

	// refused means that kube-scheduler may not try again until it is woken.
	refused bool
	// asked is set once kube-scheduler has, or may have, called filter for it.
	asked bool
	// passedAt is when filter last gave it nodes, unless that attempt has failed.
	passedAt time.Time
	// denied are some of the nodes that it was last offered and refused.
	denied []string
	// preempting is set once kube-scheduler has been allowed to evict for it.
	preempting bool
	// vacated is a node that it was then offered while Berth still saw it full.
	vacated *node
	// missed is the placeholder's node, if filter was last called without it.
	missed     *node
	wakes      int
	wokenAt    time.Time
	queuedAt   time.Time
	dequeued   bool
	nomination string
	gateLifted bool
	failing    bool

	reason, told string
}

func (p *pod) isBound() bool   { return p.node != nil }
func (p *pod) isBinding() bool { return !p.isBound() && p.bindingTo != nil }
func (p *pod) isLeaving() bool { return p.terminating || p.dismissed }
func (p *pod) isDoomed() bool  { return p.isLeaving() || p.eviction != nil }
func (p *pod) stays() bool     { return p.isBound() && !p.isDoomed() }
func (p *pod) isRunning() bool { return p.isBound() && !p.isLeaving() }

// pinned reports whether the pod stays for as long as its node does.
func (p *pod) pinned() bool { return p.requiredNode != "" || p.mirror }

// isStuck reports whether kube-scheduler turned a waiting pod away for a volume
// or device claim, which room would not cure. Only its message tells of that.
// Any other cause shows when the pod has room and filter is still not called.
func (p *pod) isStuck() bool { return p.unschedulable && p.hasClaims && p.blamesClaim && !p.asked }

// SetPod records a pod of any scheduler, in any phase.
func (e *Engine) SetPod(record *Pod) {
	p := e.pods[record.UID]
	switch {
	case !e.started():
		e.listed[record.UID] = record
	case e.isStandIn(record):
		e.standInSeen(record)
	case record.ended():
		e.podEnded(record.UID, record.succeeded)
	case p == nil:
		e.addPod(record)
	default:
		p.hearsay = false
		e.updatePod(p, record)
		e.reviewExemption(e.pods[record.UID])
		if p.requiredNode != "" {
			e.reviewPretenders()
		}
	}
}

// DeletePod records that a pod is gone.
func (e *Engine) DeletePod(uid types.UID) {
	if !e.started() {
		delete(e.listed, uid)
		return
	}
	e.standInDeleted(uid)
	e.podEnded(uid, false)
}

func (e *Engine) podEnded(uid types.UID, succeeded bool) {
	p := e.pods[uid]
	if p == nil {
		return
	}
	e.rememberGone(uid)
	e.removePod(p, succeeded)
	if p.requiredNode != "" {
		e.reviewPretenders()
	}
}

func (e *Engine) serves(record *Pod) bool {
	return slices.Contains(e.config.SchedulerNames, record.scheduler)
}

func (e *Engine) addPod(record *Pod) *pod {
	p := &pod{Pod: record, age: e.nextAge(record.created), stamped: unstamped, requiredNode: e.exemptNode(record)}
	e.pods[record.UID] = p
	if p.requiredNode != record.daemonNode {
		e.pretenders.add(p)
	}
	if record.Node == "" {
		p.attempt = &attempt{queuedAt: e.now, asked: e.recovering, refused: record.unschedulable, nomination: record.steeredTo}
		e.addWaiting(p)
		if p.nomination != "" {
			e.nominees.add(p)
		}
	}
	if e.belongsInApp(p) {
		e.join(p)
	}
	if record.Node != "" {
		e.occupy(p, e.ledger.Open(record.Node))
	}
	return p
}

func (e *Engine) belongsInApp(p *pod) bool {
	return e.serves(p.Pod) && p.requiredNode == "" && !p.gatedByOthers && !p.membership.Leftover && !e.isLost(p.Pod)
}

func (e *Engine) addWaiting(p *pod) {
	e.noteNomination(p)
	if e.serves(p.Pod) {
		e.waiting.add(p)
		e.sweepSoon()
	}
	if p.gated {
		e.gated++
	}
	// A later webhook may send a gated pod to another scheduler. It has no turn to wait for.
	if p.gated && !p.gateLifted && !e.serves(p.Pod) {
		p.gateLifted = true
		e.emit(LiftGate{Pod: p.PodRef})
	}
	if p.requiredNode != "" {
		e.require(p)
	}
}

func (e *Engine) removeWaiting(p *pod) {
	e.dropNomination(p)
	e.waiting.remove(p)
	if p.gated {
		e.gated--
	}
	if p.requiredNode != "" {
		e.unrequire(p)
	}
}

func (e *Engine) updatePod(p *pod, record *Pod) {
	switch {
	case p.isBound():
		if record.Node != "" {
			e.updateBound(p, record)
		}
	case record.Node != "":
		e.seenBound(p, record)
	case !p.isBinding() && !p.asksTheSame(record):
		e.rejoin(p, record)
	default:
		e.updateWaiting(p, record)
	}
}

// seenBound handles a binding that the informer is the first to tell of.
func (e *Engine) seenBound(p *pod, record *Pod) {
	// Each binding of Berth's brings a stamp, and for a gang's member a new one.
	if e.belongsInApp(p) && !p.isBinding() && (record.stamp == "" || record.stamp == p.stamp && gangID(record) != "") {
		e.counters.Bypasses++
		e.lastBypass = e.now
	}
	if p.isPaired() && p.app.gang.isForming() && gangID(record) != "" {
		e.startGang(p.app) // a binding that an earlier Berth sent has landed
	}
	e.confirm(p, e.ledger.Open(record.Node))
	e.updateBound(p, record)
	if p.app != nil && p.app.account == nil {
		e.place(p.app) // an earlier Berth's binding, whose stamp names the queue
	}
}

// rejoin starts a pod over, except that one that filter has refused still has
// to be woken: kube-scheduler may have seen the change before Berth did.
func (e *Engine) rejoin(old *pod, record *Pod) {
	e.removePod(old, false)
	if p := e.addPod(record); old.asked {
		p.asked, p.refused = true, true
		if p.placeholder != nil {
			p.placeholder.claim.heard = true
		}
	}
}

func (e *Engine) updateWaiting(p *pod, record *Pod) {
	old := p.Pod
	if old.gated != record.gated || old.nominated != record.nominated || p.requiredNode != "" {
		e.removeWaiting(p)
		p.Pod = record
		e.addWaiting(p)
	}
	p.Pod = record
	turnedAway := record.unschedulable && !old.unschedulable
	// A failure reported within a second belongs to the attempt before.
	if turnedAway && e.reached(p.passedAt.Add(time.Second)) {
		p.passedAt = time.Time{}
	}
	if turnedAway && p.stage == pending {
		p.refused = true
	}
	if p.placeholder != nil && (turnedAway || old.blamesClaim != record.blamesClaim || old.gated != record.gated || old.shape.Key() != record.shape.Key()) {
		e.touch(p.placeholder.claim)
	}
}

func (e *Engine) updateBound(p *pod, record *Pod) {
	old := p.Pod
	if p.app != nil {
		p.app.countGangMentions(old, record)
	}
	p.Pod = record
	if old.ready && !record.ready && len(e.budgets[p.Namespace]) > 0 {
		e.usageEpoch++ // its budget may yield it now
		e.passWanted = true
	}
	if !old.request.Equal(record.request) {
		p.node.Used.Set(p, p.request)
		e.chargePod(p)
	}
	if record.terminating && !record.graceEnds.Equal(old.graceEnds) {
		e.noteLeaving(p)
	}
}

// occupy enters a bound pod in the books.
func (e *Engine) occupy(p *pod, n *node) {
	p.node, p.boundAt, p.attempt = n, e.now, nil
	n.Used.Set(p, p.request)
	if p.pinned() {
		e.nodeEpoch++
	}
	if p.requiredNode == "" {
		e.running[p.priority]++
		e.usageEpoch++
	}
	if a := p.app; a != nil {
		a.noteBound(p)
		e.chargePod(p)
		if g := a.gang; g != nil && g.letsPodsGo() && !g.confirmed {
			g.confirmed = true
			e.touchApp(a)
		}
	}
	if p.terminating {
		e.noteLeaving(p)
	}
}

func (e *Engine) chargePod(p *pod) {
	if p.app != nil && p.app.account != nil {
		e.charge(p.app, &p.charge, p.request)
	}
}

func (e *Engine) noteLeaving(p *pod) {
	p.goneBy = p.graceEnds
	e.after(max(0, p.goneBy.Sub(e.now)), func() { e.writeOff(p) })
	e.after(max(0, p.goneBy.Add(stuckAfter).Sub(e.now)), func() {
		if e.pods[p.UID] == p {
			p.overstays, e.passWanted = true, true
			e.nodeEpoch++
		}
	})
	e.usageEpoch++
	e.leaving.add(p)
	if p.app != nil {
		p.app.notePreempted(p)
		e.touchApp(p.app)
	}
}

func (e *Engine) removePod(p *pod, succeeded bool) {
	delete(e.pods, p.UID)
	e.pretenders.remove(p)
	if succeeded && p.isBinding() {
		e.confirm(p, p.bindingTo) // the informer skipped its whole run
	}
	if p.isBound() {
		e.vacate(p)
	} else {
		e.answer(p, "the pod is gone or has changed")
		e.nominees.remove(p)
		e.removeWaiting(p)
	}
	if p.app != nil {
		e.leave(p, succeeded)
	}
}

// vacate gives back a pod's room and quota. Placeholder pods take this path too.
func (e *Engine) vacate(p *pod) {
	p.node.Used.Remove(p)
	e.leaving.remove(p)
	e.usageEpoch++
	if p.pinned() || p.overstays || p.group != nil && p.app.gang.claim.class != nil {
		e.nodeEpoch++
	}
	if p.app != nil {
		e.charge(p.app, &p.charge, resources.Vector{})
	}
	if p.dismissed {
		return
	}
	if p.requiredNode == "" {
		if e.running[p.priority]--; e.running[p.priority] == 0 {
			delete(e.running, p.priority)
		}
	}
	e.rouseFor(p.node)
}
