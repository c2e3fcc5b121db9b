package sim

import (
	"slices"
	"strings"
)

// checkDraining is the first half of P5: a draining queue starts no
// application that was submitted after Berth heard of it.
func (j *judge) checkDraining(s *step) {
	for _, p := range s.bound {
		if since := j.w.history.drainingSince[p.job.queue]; since != 0 {
			j.w.seen["pod binds in a draining queue"]++
			j.w.require(p.job.named <= since, draining, "%v is bound in %s, which was draining before its job began", p, p.job.queue)
		}
	}
}

// forgetEmptiedQueues: a removed queue goes once it is empty. A controller that
// comes back finds it without its settings.
func (j *judge) forgetEmptiedQueues(s *step) {
	if !j.w.berth.started {
		return
	}
	for i, q := range j.queues.queues {
		bare := queue{path: q.path, removed: true}
		if !q.removed || q == bare || queueView(s.snapshot, q.path).Path != "" {
			continue
		}
		if !slices.ContainsFunc(s.after, func(p *pod) bool { return q.contains(p.job.queue) && j.isCharged(p) }) {
			j.w.seen["removed queue empties"]++
			j.queues = j.queues.clone()
			j.queues.queues[i], j.w.history.queues = bare, j.queues
		}
	}
}

// checkDrainingRefusal is the second half: a running application goes on.
func (j *judge) checkDrainingRefusal(p *pod, reason string) {
	if !strings.Contains(reason, "draining") {
		return
	}
	j.w.seen["draining queue refuses"]++
	j.w.require(j.queues.drains(p.job.queue), draining, "%v is refused, though its queue is active: %s", p, reason)
	for _, peer := range j.known() {
		j.w.require(peer.job != p.job || peer.UID == p.UID || !peer.runs(), draining, "%v is refused while %v runs: %s", p, peer, reason)
	}
}
