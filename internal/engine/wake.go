package engine

import (
	"strconv"
	"time"
)

const (
	// wakeGap keeps a pod that filter refuses again and again from spinning.
	wakeGap = 500 * time.Millisecond
	// patientWakes is how many wakes in a round count as progress: one for
	// its turn and one to steer it.
	patientWakes = 2
	// sampleFrom is the cluster size from which filter gets a sample of the nodes.
	sampleFrom = 100
)

// nudgeMembers gets kube-scheduler to try the members whose turn has come. In
// a quiet cluster it would leave a refused pod alone for five minutes.
func (e *Engine) nudgeMembers(c *claim) {
	for _, ph := range c.placeholders {
		switch p := ph.member; {
		case p == nil || p.call != nil || p.isBinding():
		case p.gated && !p.gateLifted:
			if ph.isHeld() || !c.shownSince.IsZero() {
				p.gateLifted, p.refused = true, false
				e.noteQueued(p)
				e.emit(LiftGate{Pod: p.PodRef})
			}
		case ph.isHeld() && p.refused && ph.standIn == nil:
			if next := p.wokenAt.Add(wakeGap); p.wakes >= patientWakes && !e.reached(next) {
				e.reviewBy(c, next)
			} else {
				e.wake(p)
			}
		}
	}
}

// wake changes an annotation. If the member's node was not in the last sample,
// it also nominates that node, which kube-scheduler then offers first.
func (e *Engine) wake(p *pod) {
	patch := e.wakePatch(p)
	if n := p.placeholder.node; n != nil && p.missed != nil && e.ledger.Len() >= sampleFrom {
		p.nomination = n.Name
		e.nominees.add(p)
		patch.Nominate, patch.Node, patch.Annotations[NominatedAnnotation] = true, n.Name, n.Name
	}
	p.refused, p.wokenAt = false, e.now
	e.noteQueued(p)
	e.emit(patch)
}

func (e *Engine) wakePatch(p *pod) PatchPod {
	e.patches++
	token := strconv.FormatInt(e.now.UnixMilli(), 36) + "." + strconv.FormatUint(e.patches, 36)
	return PatchPod{Pod: p.PodRef, Annotations: map[string]string{WakeAnnotation: token}}
}

func (e *Engine) noteQueued(p *pod) {
	if p.wakes++; p.wakes <= patientWakes {
		p.queuedAt, p.dequeued = e.now, false
		p.placeholder.claim.progressAt = e.now
	}
}

// clearStaleNomination keeps a nomination of Berth's from taking room in
// kube-scheduler's books after the placeholder has gone elsewhere.
func (e *Engine) clearStaleNomination(p *pod) (cleared bool) {
	if ph := p.placeholder; p.isBinding() || ph != nil && ph.isHeld() && (ph.node.Name == p.nomination || p.stage != pending) {
		return false
	}
	// kube-scheduler's own nomination, after a preemption, is not Berth's to clear.
	ours := p.nominated == "" || p.nominated == p.nomination || p.nominated == p.steeredTo
	p.nomination = ""
	e.emit(PatchPod{Pod: p.PodRef, Annotations: map[string]string{NominatedAnnotation: ""}, Nominate: ours})
	return true
}
