package dispatch

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/workload"
)

const (
	// BarrierLimit is the longest that a bind call is held open.
	BarrierLimit = 10 * time.Minute
	// stallStep is what each failure adds to the time that a round may stall.
	stallStep = 2 * time.Second
)

// queueProgress is how far kube-scheduler has come through its queue: when it last
// tried a pod for the first time, and since when that pod had been in the queue.
type queueProgress struct{ at, queuedAt time.Time }

// WatchRound fails a round that has made no progress for too long.
func (d *Dispatcher) WatchRound(r *workload.Request) {
	d.limitOpenCalls(r)
	deadline := d.roundDeadline(r)
	if d.Clock.Overdue(deadline) {
		if r.HasStarted() {
			d.retryStragglers(r)
		} else {
			r.FailRound("kube-scheduler found no node for every member")
		}
		deadline = d.roundDeadline(r)
	}
	r.ReviewBy(deadline)
}

// isAwaited reports whether a placeholder keeps room or quota for a pod that
// has yet to reach the barrier.
func isAwaited(ph *workload.Placeholder) bool {
	switch p := ph.Member; {
	case p == nil:
		return ph.IsHeld() && ph.IsGuess() && !ph.Request.HasStarted()
	case p.Call != 0 || p.IsBinding():
		return false
	case ph.IsHeld():
		return ph.Pod == nil
	}
	return ph.Request.IsTentative()
}

// isBindingVolumes reports whether a pod is between filter and bind with volumes
// or devices to bind, which takes long.
func isBindingVolumes(p *workload.Pod) bool {
	return p != nil && p.HasClaims && p.Stage == workload.Filtered && !p.PassedAt.IsZero()
}

// stallOf returns how long a round may go without progress. One on earned room
// outlasts kube-scheduler's back-off from the first try, or the wait was in vain.
func stallOf(r *workload.Request) time.Duration {
	if r.Earned {
		return workload.LongestStall
	}
	return min(workload.StallLimit+stallStep*time.Duration(r.Failures), workload.LongestStall)
}

// roundDeadline is unset if the request awaits nobody.
func (d *Dispatcher) roundDeadline(r *workload.Request) time.Time {
	var awaited, hurried bool
	var lastQueued time.Time
	for _, ph := range r.Placeholders {
		if !isAwaited(ph) {
			continue
		}
		p := ph.Member
		awaited, hurried = true, hurried || !isBindingVolumes(p)
		if p != nil && !p.Dequeued {
			lastQueued = clock.Later(lastQueued, p.QueuedAt)
		}
	}
	switch stall := stallOf(r); {
	case !awaited:
		return time.Time{}
	case !hurried:
		return r.ProgressAt.Add(BarrierLimit)
	case d.queueProgress.queuedAt.Before(lastQueued.Add(time.Second)):
		// kube-scheduler is still busy with pods that came before the member.
		return clock.Later(r.ProgressAt, d.queueProgress.at).Add(stall)
	default:
		return r.ProgressAt.Add(stall)
	}
}

func (d *Dispatcher) limitOpenCalls(r *workload.Request) {
	var next time.Time
	for _, ph := range r.Placeholders {
		p := ph.Member
		if p == nil || p.Call == 0 || p.IsBinding() {
			continue
		}
		if limit := p.CalledAt.Add(BarrierLimit); d.Clock.Reached(limit) {
			p.Answer("it has waited at the barrier for too long")
		} else {
			next = clock.Earlier(next, limit)
		}
	}
	r.ReviewBy(next)
}

// retryStragglers handles a stall after the start, when the gang keeps its room.
func (d *Dispatcher) retryStragglers(r *workload.Request) {
	r.Failures++
	r.NoteProgress()
	for _, ph := range slices.Clone(r.Placeholders) {
		if !isAwaited(ph) {
			continue
		}
		if outcome, expired := ph.Expiry(); expired {
			ph.End(outcome)
			r.Touch()
			continue
		}
		if ph.WasMissed() {
			r.Avoid(ph.Node().Name)
			d.admitter.View(r).Relocate(ph)
		}
		ph.Member.Refused = true
	}
}
