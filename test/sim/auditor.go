package sim

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/engine"
)

// auditor holds Berth to what it must do, where the judge holds it to what it
// must not. It looks at the truth, and so only in calm weather, when Berth has
// had time to hear of it.
type auditor struct {
	w       *world
	enabled bool

	lastWrite instant // of any pod
	lastMove  instant // when a pod last came, went or was bound
	lastUpset instant // when nodes, queues or processes last changed
	calmFrom  instant // when the last message of the storm has arrived

	turns      table[*job, turn]
	wereAhead  map[*job][]*job      // the gangs that could go before each waiting job at the last audit
	places     table[*job, instant] // since when each job has been first to wait for a place under maxapplications
	bills      table[*job, bill]
	broken     table[*job, instant] // when each gang last lost a member to preemption
	recalls    []recall
	events     map[types.UID]string // the last reason written on each waiting pod
	lastStill  instant              // the last standstill that was checked
	lastReplay instant              // the last restart that was tried
}

// watch runs the cluster, and audits it every second.
func (w *world) watch(length time.Duration) {
	for end := w.now + length; w.now < end; {
		w.runUntil(min(end, w.now+time.Second))
		if a := w.audit; a.isCalm() && len(w.jobs) > 0 {
			a.checkTurns()
			a.checkRecalls()
			a.notePlacesAwaited()
			a.checkBrokenGangs()
			a.checkStandstill()
			a.checkRestart()
		}
	}
}

func (a *auditor) isCalm() bool {
	return a.enabled && a.w.weather == calm() && a.w.now >= a.calmFrom && a.w.berth.up() && !a.w.scheduler.stopped
}

// stormEnded allows for the longest back-off that the storm may have caused.
func (a *auditor) stormEnded() {
	a.calmFrom = a.w.now + 30*time.Second
	a.upset()
}

// upset notes a change after which Berth may have to begin again.
func (a *auditor) upset() {
	a.lastUpset, a.lastMove = a.w.now, a.w.now
	a.recalls = nil
	a.turns, a.places, a.bills = table[*job, turn]{}, table[*job, instant]{}, table[*job, bill]{}
}

// podChanged takes nil for a pod that did not, or does not, exist.
func (a *auditor) podChanged(old, p *pod) {
	a.lastWrite = a.w.now
	switch {
	case old != nil && old.isPlaceholder() || p != nil && p.isPlaceholder():
	case old == nil || p == nil || old.ended() != p.ended() || old.terminating() != p.terminating():
		a.lastMove = a.w.now
	case old.size != p.size:
		a.upset()
	case old.node != p.node:
		a.lastMove = a.w.now
		a.noteOvertaking(p)
		a.checkPlaceKept(p)
		a.noteRoomTaken(p)
		a.noteStart(p)
	}
}

func (a *auditor) recorded(event engine.RecordEvent) {
	if a.events == nil {
		a.events = map[types.UID]string{}
	}
	if event.WhileWaiting {
		a.events[event.Pod.UID] = event.Message
	}
}

// waitingJobs have a pod that waits.
func (w *world) waitingJobs() []*job {
	waiting := where(w.api.pods.values, (*pod).waits)
	return where(w.jobs, func(j *job) bool { return hosts(waiting, j) })
}
