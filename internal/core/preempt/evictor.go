package preempt

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/clock"
	"github.com/berth/berth/internal/core/effect"
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/core/workload"
)

// evictionRetry spaces the retries that finish evicting a whole gang, for
// evictionPatience at most.
const evictionRetry, evictionPatience = 2 * time.Second, time.Minute

// Evictor chooses victims, and sees their evictions through.
type Evictor struct {
	*workload.Env
	Protections
	// Ended is told when all of a victim's evictions have their results. If the
	// victim is spared, the request has evicted in vain.
	Ended func(by *workload.Request, spared bool)
	// Matured is told when work that a search has passed over has had its minimum run time.
	Matured  func()
	maturing clock.Alarm

	workloads *workload.Set
	inFlight  map[types.UID]flight
	// holdsInDoubt are started gangs, which keep their held room until their eviction has begun.
	holdsInDoubt map[*eviction]*workload.Gang
}

// eviction is one victim's, shared by its pods.
type eviction struct {
	by *workload.Request // nil if kube-scheduler began it
	// reason and message are those of the event on each pod.
	reason, message string
	since           time.Time
	isRecall        bool
	// pending counts the pods whose eviction has no result yet, and begun is
	// set once any has gone through.
	pending int
	begun   bool
	refused []*workload.Pod
}

type flight struct {
	pod *workload.Pod
	*eviction
}

// NewEvictor returns an Evictor with nothing under way.
func NewEvictor(workloads *workload.Set) *Evictor {
	return &Evictor{
		Env: workloads.Env, workloads: workloads, Ended: func(*workload.Request, bool) {}, Matured: func() {},
		inFlight: map[types.UID]flight{}, holdsInDoubt: map[*eviction]*workload.Gang{},
	}
}

// IsUndecided reports whether a search would count holds that are already promised to another.
func (e *Evictor) IsUndecided() bool { return len(e.holdsInDoubt) > 0 }

// Evict takes a victim's holds, and asks for the eviction of its pods.
func (e *Evictor) Evict(v *Victim, by *workload.Request) {
	if v.isRecall {
		e.recall(v, by)
		return
	}
	why := "which has higher priority"
	if v.isSurplus {
		why = "whose minimum goes before the members above another gang's"
	} else if by.Priority <= v.priority {
		why = "whose queue " + by.App.QueuePath() + " is below its guarantee"
		if !by.App.MayBeNamedIn(v.namespace()) {
			why = "whose queue is below its guarantee"
		}
	}
	e.Out.Log("preempting", "application", v.String(), "for", by.App.String())
	e.carryOut(v, &eviction{by: by, reason: "Preempted", message: fmt.Sprintf("preempted for %s, %s", by.App.DescribeIn(v.namespace()), why)})
}

// FinishPreemption evicts what is left of a gang that kube-scheduler has broken.
func (e *Evictor) FinishPreemption(a *workload.App) {
	lost := a.Preempted
	if a.Preempted = nil; len(lost) == 0 || a.Class != workload.Queued || !slices.ContainsFunc(a.Pods, (*workload.Pod).Stays) {
		return
	}
	// kube-scheduler meant to take all of an indivisible group, and no setting binds it.
	t, allowed := Impact{}.of(a), e.workloads.Queues.Tree.PreemptionEnabled() && a.Queue().MayEvictFrom(a.Queue())
	if !allowed && !t.indivisible || !slices.ContainsFunc(lost, t.isBrokenWithout) {
		return
	}
	switch v := e.wholeVictim(t); {
	case v == nil:
		a.Preempted = lost
		e.Clock.After(evictionRetry, a.Touch)
	case disruptions{}.affords(v.disruptions):
		e.Out.Log("evicting the rest of a gang", "application", a.String())
		e.carryOut(v, &eviction{reason: "Preempted", message: "kube-scheduler preempted pod " + lost[0].Name + ", without which gang " + a.Name + " cannot run"})
	}
}

func (e *Evictor) carryOut(v *Victim, shared *eviction) {
	shared.since = e.Clock.Now()
	for _, r := range v.requests {
		g := r.App.Gang
		if !r.HasStarted() || g.Phase != workload.Running && len(v.pods) == 0 {
			r.Withdraw(shared.message)
			continue
		}
		g.Evicted, e.holdsInDoubt[shared] = true, g
		r.App.Touch()
		if holdsNothing := len(r.Placeholders) == 0 && !g.IsPadded(); holdsNothing || len(v.pods) == 0 {
			e.takeHolds(shared)
		}
	}
	for _, p := range v.pods {
		p.Evicted, p.EvictedFor = true, shared.by
		e.Ledger.ExpectGone(&p.Entry, e.Clock.In(p.Grace))
		e.ask(p, shared)
	}
}

func (v *Victim) String() string {
	if v.app == nil {
		return v.pods[0].String()
	}
	return v.app.String()
}

// takeHolds leaves the placeholders wanted, in case the rest of the gang is spared.
func (e *Evictor) takeHolds(shared *eviction) {
	if g := e.holdsInDoubt[shared]; g != nil && g.App.Gang == g {
		g.Unpad()
		workload.GiveBack(g.Request.Placeholders, shared.message)
		g.App.Touch()
	}
	delete(e.holdsInDoubt, shared)
}

func (e *Evictor) ask(p *workload.Pod, shared *eviction) {
	shared.pending++
	e.inFlight[p.UID] = flight{p, shared}
	e.Out.Emit(effect.EvictPod{Pod: p.PodRef})
}

func (e *Evictor) isStillThere(p *workload.Pod) bool {
	return !p.Terminating && e.workloads.Pod(p.UID) == p
}

// Done takes the outcome of an eviction. Once part of a gang has gone it keeps
// trying, as what is left is of no use. If nothing has, the victim is spared.
func (e *Evictor) Done(evict effect.EvictPod, err error) {
	p, shared := e.inFlight[evict.Pod.UID].pod, e.inFlight[evict.Pod.UID].eviction
	if p == nil {
		return
	}
	delete(e.inFlight, p.UID)
	if shared.pending--; err == nil || !e.isStillThere(p) {
		shared.begun = true
		e.takeHolds(shared)
		if e.Out.Counters.Evictions++; shared.isRecall {
			e.Out.Counters.Recalls++
		}
		e.Out.Warn(p.PodRef, shared.reason, shared.message)
	} else {
		shared.refused = append(shared.refused, p)
		e.Out.Log("eviction refused", "pod", p.String(), "error", err.Error())
	}
	if shared.pending > 0 {
		return
	}
	worthRetrying := shared.begun && !e.Clock.Reached(shared.since.Add(evictionPatience))
	spared := len(shared.refused) > 0 && !worthRetrying
	if spared {
		e.spare(shared)
	} else if len(shared.refused) > 0 {
		e.Clock.After(evictionRetry, func() { e.askAgain(shared) })
	}
	e.Ended(shared.by, spared)
}

func (e *Evictor) askAgain(shared *eviction) {
	for len(shared.refused) > 0 {
		if p := model.Shift(&shared.refused); e.isStillThere(p) {
			e.ask(p, shared)
		}
	}
}

func (e *Evictor) spare(shared *eviction) {
	delete(e.holdsInDoubt, shared)
	for _, p := range shared.refused {
		if !e.isStillThere(p) {
			continue
		}
		p.Evicted, p.EvictedFor = false, nil
		e.Ledger.ExpectGone(&p.Entry, time.Time{})
		if p.App != nil && p.App.Gang != nil {
			p.App.Gang.Evicted = false
			p.App.Touch()
		}
	}
}
