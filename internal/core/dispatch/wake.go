package dispatch

import (
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
)

const (
	// wakeGap keeps a pod that filter refuses again and again from spinning.
	wakeGap = 500 * time.Millisecond
	// patientWakes is how many wakes in a round count as progress: one for its
	// turn and one to steer it.
	patientWakes = 2
	// sampleFrom is the cluster size from which filter gets a sample of the nodes.
	sampleFrom = 100
)

// WakeMembers gets kube-scheduler to try the members whose turn has come. In a
// quiet cluster it would leave a refused pod alone for five minutes.
func (d *Dispatcher) WakeMembers(r *workload.Request) {
	for _, ph := range r.Placeholders {
		switch p := ph.Member; {
		case p == nil || p.Call != 0 || p.IsBinding():
		case p.Gated && !p.GateLifted:
			if ph.IsHeld() || !d.admitter.ShownSince(r).IsZero() && !needsStandIn(d.Env, ph) {
				p.GateLifted, p.Refused = true, false
				d.noteQueued(p)
				d.Out.Emit(effect.LiftGate{Pod: p.PodRef})
			}
		case !ph.IsHeld() || !p.Refused || ph.Pod != nil:
		case p.Wakes >= patientWakes && !d.Clock.Reached(p.WokenAt.Add(wakeGap)):
			r.ReviewBy(p.WokenAt.Add(wakeGap))
		default:
			d.Wake(p)
		}
	}
}

// Wake changes an annotation. If the member's node was not in the last sample,
// it also nominates that node, which kube-scheduler then offers first.
func (d *Dispatcher) Wake(p *workload.Pod) {
	d.wakes++
	token := strconv.FormatInt(d.Clock.Now().UnixMilli(), 36) + "." + strconv.FormatUint(d.wakes, 36)
	patch := effect.PatchPod{Pod: p.PodRef, Annotations: map[string]string{model.WakeAnnotation: token}}
	if ph := p.Placeholder; ph != nil {
		if ph.IsHeld() && p.Missed != nil && d.Ledger.NodeCount() >= sampleFrom {
			p.Nomination = ph.Node().Name
			d.nominees.Add(p)
			patch.Nominate, patch.Node, patch.Annotations[model.NominatedAnnotation] = true, p.Nomination, p.Nomination
		}
		d.noteQueued(p)
	}
	p.Refused, p.WokenAt = false, d.Clock.Now()
	d.Out.Emit(patch)
}

func (d *Dispatcher) noteQueued(p *workload.Pod) {
	if p.Wakes++; p.Wakes <= patientWakes {
		p.QueuedAt, p.Dequeued = d.Clock.Now(), false
		p.Request().NoteProgress()
	}
}

// PodAdded takes over an earlier Berth's nomination, and wakes a pod that filter
// refused before it was known to be a DaemonSet's.
func (d *Dispatcher) PodAdded(p *workload.Pod) {
	if p.IsBound() {
		return
	}
	if p.Nomination != "" {
		d.nominees.Add(p)
	}
	if p.RequiredNode != "" && p.Asked && !d.workloads.Recovering {
		d.Wake(p)
	}
}

// PodRemoved forgets a pod's nomination.
func (d *Dispatcher) PodRemoved(p *workload.Pod) { d.nominees.Remove(p) }

// HasNominees reports whether ClearStaleNominations could have anything to do.
func (d *Dispatcher) HasNominees() bool { return len(d.nominees) > 0 }

// ClearStaleNominations keeps a nomination of Berth's from taking room in
// kube-scheduler's books after the placeholder has gone elsewhere.
func (d *Dispatcher) ClearStaleNominations() {
	for _, p := range slices.Clone(d.nominees) {
		ph := p.Placeholder
		stillHeld := ph != nil && ph.IsHeld() && (ph.Node().Name == p.Nomination || p.Stage != workload.Unseen)
		if stillHeld || p.IsBinding() {
			continue
		}
		// kube-scheduler's own nomination, after a preemption, is not Berth's to clear.
		ours := slices.Contains([]string{"", p.Nomination, p.SteeredTo}, p.Nominated)
		p.Nomination = ""
		d.nominees.Remove(p)
		d.Out.Emit(effect.PatchPod{Pod: p.PodRef, Annotations: map[string]string{model.NominatedAnnotation: ""}, Nominate: ours})
	}
}
