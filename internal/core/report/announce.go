package report

import (
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/workload"
)

// HasNews reports whether Announce could have anything to do.
func (r *Reporter) HasNews() bool { return r.workloads.AnyToRecheck() || r.admitter.AnyReworded() }

// Announce writes an event for each waiting pod whose reason is new, and was the
// same at the last call. It does not rely on filter, which kube-scheduler never
// calls in a full cluster.
func (r *Reporter) Announce() {
	r.admitter.RecheckReworded()
	// The reason is worded once for all the pods of a class.
	byHead := map[*workload.Request]string{}
	for _, p := range r.workloads.TakeToRecheck() {
		request := p.Request()
		if request == nil || !request.InLine || p.Placeholder.IsHeld() {
			r.announce(p, r.Reason(p))
			continue
		}
		head := r.admitter.View(request).Head()
		if byHead[head] == "" {
			byHead[head] = r.Reason(p)
		}
		r.announce(p, byHead[head])
	}
}

func (r *Reporter) announce(p *workload.Pod, reason string) {
	settled := reason == p.Reason
	switch p.Reason = reason; {
	case reason == "" && p.Call != 0:
		p.Recheck() // its round may turn slow
	case reason == "" || reason == p.Told:
	case !settled:
		p.Recheck()
	default:
		p.Told = reason
		kind := "Waiting"
		if p.App != nil && p.App.Account == nil {
			kind = "Rejected"
		}
		r.Out.Emit(effect.RecordEvent{Pod: p.PodRef, Warning: true, Reason: kind, Message: reason, WhileWaiting: true})
	}
}
