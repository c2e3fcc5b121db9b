package sim

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/engine"
)

// kubelets run the pods of every node.
type kubelets struct{ w *world }

func (k kubelets) isCutOff(p *pod) bool {
	n := k.w.api.nodes.get(p.node)
	return n != nil && n.unreachable
}

// isStuck reports whether a pod that is told to stop stays Terminating.
func (k kubelets) isStuck(p *pod) bool { return p.job.hangs && !k.w.repaired || k.isCutOff(p) }

// evictFromLostNode plays the taint manager, whose deletion no kubelet confirms.
func (k kubelets) evictFromLostNode(p *pod) {
	w := k.w
	w.expected++
	w.after(w.span(5*time.Second, 30*time.Second), func() {
		w.expected--
		w.api.delete(p.PodRef)
	})
}

// admit starts a pod that has just been bound, or fails it if it overfills its
// node. A pod on a node that is gone is left to the garbage collector.
func (k kubelets) admit(p *pod) {
	w := k.w
	switch n := w.api.nodes.get(p.node); {
	case n == nil:
		k.collect(p)
	case p.ended():
	case n.unreachable:
		k.evictFromLostNode(p)
	case !p.size.fitsIn(w.api.free(n).plus(p.size)):
		w.seen["pod overfills its node"]++
		k.end(p.PodRef, v1.PodFailed, "OutOfResources")
	default:
		w.after(w.delay(), func() { k.start(p.PodRef) })
	}
}

func (k kubelets) start(ref engine.PodRef) {
	w, p := k.w, k.w.api.pod(ref)
	if p == nil || !p.runs() || k.isCutOff(p) {
		return
	}
	if !p.isPlaceholder() {
		w.lastProgress = w.now
	}
	w.api.update(ref, func(p *pod) { p.phase, p.started = v1.PodRunning, w.now })
	if p.role.runtime > 0 {
		w.after(p.role.runtime+w.span(0, p.job.jitter), func() { k.finish(ref) })
	}
}

func (k kubelets) finish(ref engine.PodRef) {
	if p := k.w.api.pod(ref); p != nil && p.runs() && !k.isCutOff(p) {
		k.end(ref, v1.PodSucceeded, "")
	}
}

func (k kubelets) end(ref engine.PodRef, phase v1.PodPhase, reason string) {
	if p := k.w.api.pod(ref); p != nil && !p.ended() {
		k.w.api.update(ref, func(p *pod) { p.phase, p.reason = phase, reason })
	}
}

// stop ends a terminating pod within its grace period. Its phase depends on
// how its process answers the signal.
func (k kubelets) stop(p *pod) {
	w := k.w
	w.after(w.span(0, p.job.grace), func() {
		if k.isStuck(p) {
			w.seen["pod is stuck Terminating"]++
			return
		}
		k.end(p.PodRef, pick(w.dice, v1.PodFailed, v1.PodSucceeded), "")
		w.after(w.delay(), func() { w.api.remove(p.PodRef) })
	})
}

func (k kubelets) collect(p *pod) {
	k.w.after(k.w.span(time.Second, 40*time.Second), func() { k.w.api.remove(p.PodRef) })
}
