package sim

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/engine"
)

// afterTimeout is a reason that lasts two seconds, so the last event may be a step behind.
const afterTimeout = "backing off: it timed out"

// checkReason is P7 in an idle cluster: the reason is on the pod, and it is true.
func (w *world) checkReason(p *pod, why engine.Explanation) {
	j := p.job
	if j.queue == "" {
		return
	}
	w.require(why.Waiting && why.Reason != "", reasons, "%v waits, and Berth does not say why: %+v", p, why)
	needs := nextNeeds(j, w.api.podsOf(j))
	bins := w.binsBeside(w.api.pods.values)
	if j.hasHiddenNeeds() && w.excuses(hiddenNeeds, w.seemsToFit(p, bins)) {
		return
	}
	says := func(words string) bool { return strings.Contains(why.Reason, words) }
	var isTrue bool
	switch {
	case says("not holding it back"): // then kube-scheduler's own event must name the cause
		isTrue = p.unscheduled != "" && p.message == notForRoom
	case says("draining") || says("does not exist"):
		isTrue = w.isTurnedAway(j)
	case says(afterTimeout):
		isTrue = cmp.Or(j.onTimeout, "retry") == "retry" && w.now >= j.earliestTimeout()
	case says("members exist"):
		isTrue = w.lacksMembers(j)
	case says("set aside"):
		isTrue = len(w.waitingJobs()) > 1 && why.LacksIn != ""
	case says("@"):
		w.seen["model in a reason is verified"]++
		isTrue = w.namesModelsTruly(j, needs, why)
	case says("queue root"):
		named := func(l limit) bool { return says("queue "+l.path) && l.perUser == says("user ") }
		isTrue = slices.ContainsFunc(w.limitsInTheWay(j, needs, w.api.pods.values), named)
	case says("even if they were empty"):
		staying := where(w.api.pods.values, func(p *pod) bool { return p.job.kind == daemon || p.job == j && p.runs() })
		isTrue = !w.hasRoom(j, needs, w.binsBeside(staying))
	case says("stuck terminating"):
		staying := where(w.api.pods.values, func(p *pod) bool { return p.job.kind == daemon || p.job == j || p.terminating() })
		lacksRoom := !w.hasRoom(j, needs, w.binsBeside(staying)) || w.excuses(keptForNominee, w.lacksRoomBesideNominees(j, staying))
		isTrue = slices.ContainsFunc(staying, (*pod).terminating) && lacksRoom
	case says("for room"):
		isTrue = !w.hasRoom(j, needs, bins) || w.excuses(keptForNominee, w.lacksRoomBesideNominees(j, w.api.pods.values))
	}
	w.seen["reason is verified"]++
	w.require(isTrue, reasons, "%v is told what is not so: %s", p, why.Reason)
	if event := w.audit.events[p.UID]; !says("not holding it back") && !strings.Contains(event+why.Reason, afterTimeout) {
		w.require(event == why.Reason, reasons, "the last event on %v says %q, but the reason is %q", p, event, why.Reason)
	}
}

// seemsToFit reports whether a pod has room, for all that Berth can see. Once its
// gang has timed out to run singly, it needs none for the other members.
func (w *world) seemsToFit(p *pod, bins []bin) bool {
	visible := p.job.withoutHiddenNeeds()
	if p.job.mayRunSingly() && w.hasRoom(visible, []need{{visible, p.size}}, bins) {
		return true
	}
	return w.hasRoom(visible, nextNeeds(visible, w.api.podsOf(p.job)), bins)
}

func (j *job) withoutHiddenNeeds() *job {
	visible := *j
	visible.volumeRack, visible.hostPort = "", false
	return &visible
}
