package engine

import (
	"fmt"
	"slices"
	"time"
)

const (
	// evictionRetry spaces the retries that finish evicting a whole gang, for
	// evictionPatience at most.
	evictionRetry, evictionPatience = 2 * time.Second, time.Minute
)

// eviction is one victim's, shared by its pods.
type eviction struct {
	by      *claim // nil if kube-scheduler began it
	message string
	since   time.Time
	// pending counts the pods whose eviction has no result yet, and begun is
	// set once any has gone through.
	pending int
	begun   bool
	refused []*pod
}

func (e *Engine) evict(v *victim, by *claim) {
	why := "which has higher priority"
	if by.priority <= v.priority {
		why = "whose queue " + by.app.queuePath() + " is below its guarantee"
	}
	message := fmt.Sprintf("preempted for application %s, %s", by.app, why)
	e.log("preempting", Field{"application", v.app.String()}, Field{"for", by.app.String()})
	e.carryOut(v, &eviction{by: by, message: message, since: e.now})
}

func (a *app) notePreempted(p *pod) {
	if p.preempted && p.eviction == nil && p.mentionsGang() {
		a.preempted = append(a.preempted, p)
	}
}

// finishPreemption evicts what is left of a gang that kube-scheduler has broken.
func (e *Engine) finishPreemption(a *app) {
	lost := a.preempted
	if a.preempted = nil; len(lost) == 0 || !slices.ContainsFunc(a.pods, (*pod).stays) {
		return
	}
	// kube-scheduler meant to take all of an indivisible group, and no setting binds it.
	if !a.indivisible && (!e.tree.PreemptionEnabled() || !a.queue().MayEvictFrom(a.queue())) {
		return
	}
	c := crewOf(a)
	if a.unqueued || !slices.ContainsFunc(lost, c.isBrokenWithout) {
		return
	}
	switch v := e.wholeVictim(c); {
	case v == nil:
		a.preempted = lost
		e.after(evictionRetry, func() { e.touchApp(a) })
	case spending{}.affords(v.spending):
		e.log("evicting the rest of a gang", Field{"application", a.String()})
		e.carryOut(v, &eviction{message: "kube-scheduler preempted pod " + lost[0].Name + ", without which gang " + a.name + " cannot run", since: e.now})
	}
}

func (e *Engine) carryOut(v *victim, shared *eviction) {
	for _, c := range v.claims {
		if !c.hasStarted() || !v.app.gang.confirmed && len(v.pods) == 0 {
			e.withdraw(c, shared.message)
			continue
		}
		v.app.gang.evicted = true
		e.holdsInDoubt[shared] = c
		e.touchApp(v.app)
		if len(v.pods) == 0 || len(c.placeholders) == 0 && !v.app.gang.padded {
			e.takeHolds(shared)
		}
	}
	for _, p := range v.pods {
		p.eviction, p.goneBy = shared, e.now.Add(p.grace)
		e.leaving.add(p)
		e.askEviction(p)
	}
}

// takeHolds leaves the placeholders wanted, in case the rest of the gang is spared.
func (e *Engine) takeHolds(shared *eviction) {
	if c := e.holdsInDoubt[shared]; c != nil && c.app.gang != nil && c.app.gang.claim == c {
		e.unpad(c.app)
		e.giveBackAll(c.placeholders, shared.message)
		e.touchApp(c.app)
	}
	delete(e.holdsInDoubt, shared)
}

func (e *Engine) askEviction(p *pod) {
	p.eviction.pending++
	e.evictions[p.UID] = p
	e.emit(EvictPod{Pod: p.PodRef})
}

// evictionDone keeps trying once part of a gang has gone, as what is left is of
// no use. If nothing has, the victim is spared.
func (e *Engine) evictionDone(effect EvictPod, err error) {
	p := e.evictions[effect.Pod.UID]
	if p == nil {
		return
	}
	delete(e.evictions, p.UID)
	shared := p.eviction
	if shared.pending--; err == nil || p.terminating || e.pods[p.UID] != p {
		shared.begun = true
		e.takeHolds(shared)
		e.counters.Evictions++
		e.tell(p, "Preempted", shared.message)
	} else {
		shared.refused = append(shared.refused, p)
		e.log("eviction refused", Field{"pod", p.String()}, Field{"error", err.Error()})
	}
	if shared.pending > 0 {
		return
	}
	e.usageEpoch++ // the rest of its application can be a victim again
	e.passWanted = true
	switch {
	case len(shared.refused) == 0:
	case shared.begun && !e.reached(shared.since.Add(evictionPatience)):
		e.after(evictionRetry, func() {
			for len(shared.refused) > 0 {
				if p := shift(&shared.refused); !p.terminating && e.pods[p.UID] == p {
					e.askEviction(p)
				}
			}
		})
	default:
		e.spare(shared)
	}
}

func (e *Engine) spare(shared *eviction) {
	delete(e.holdsInDoubt, shared)
	for _, p := range shared.refused {
		if p.terminating || e.pods[p.UID] != p {
			continue
		}
		p.eviction, p.goneBy = nil, time.Time{}
		e.leaving.remove(p)
		if p.app != nil && p.app.gang != nil {
			p.app.gang.evicted = false
			e.touchApp(p.app)
		}
	}
	if c := shared.by; c != nil && c.isEvicting() {
		e.stopEvicting(c)
		c.nextSearch = e.now.Add(longestSearchGap / 3)
	}
}
