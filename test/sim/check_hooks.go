package sim

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
)

func (j *judge) filtered(p *pod, offered []string, result engine.FilterResult) {
	j.shown(p)
	for _, name := range result.Nodes {
		j.w.require(slices.Contains(offered, name), contract, "filter gave %v the node %s, which was not offered", p, name)
	}
	if len(result.Nodes) == 0 {
		j.w.require(result.Reason != "", reasons, "filter refused %v without a reason", p)
		j.checkRequiredNodeRefusal(p, result.Reason)
		j.checkDrainingRefusal(p, result.Reason)
	}
}

func (j *judge) preempted(p *pod, candidates, allowed map[string][]types.UID) {
	j.shown(p)
	j.preemption = &preemptCall{p, candidates, allowed}
	for _, name := range slices.Sorted(maps.Keys(allowed)) {
		j.w.require(candidates[name] != nil, contract, "preempt gave %v the node %s, which was no candidate", p, name)
		j.w.require(len(allowed[name]) > 0, contract, "preempt gave %v no victims on %s", p, name)
		for _, victim := range allowed[name] {
			j.yielded[victim] = true
			if v := j.pods.get(victim); v != nil && v.runs() && p.job.kind != daemon {
				j.w.require(!j.isRequired(v), evictions, "%v may preempt %v, which its DaemonSet would put back", p, v)
			}
		}
		for _, c := range j.calls.values {
			atBarrier := !c.hungUp && j.binding.get(c.Pod.UID) == nil && j.pods.get(c.Pod.UID) != nil && j.find(c.Pod).job.isGang()
			j.w.require(!atBarrier || !slices.Contains(allowed[name], c.Pod.UID), evictions, "%v may preempt %v, which is at the barrier", p, c.Pod)
		}
	}
}

// preemptCall is one call of the preempt hook, with the victims on each node.
type preemptCall struct {
	pod                 *pod
	candidates, allowed map[string][]types.UID
}

// checkFences: a priority that a fence hides takes no queue below its guarantee.
func (j *judge) checkFences(call *preemptCall, s *step) {
	taker := call.pod.job
	for _, name := range slices.Sorted(maps.Keys(call.allowed)) {
		victims := where(s.after, func(p *pod) bool {
			return slices.Contains(call.allowed[name], p.UID) && j.stays(p) && p.job.queue != "" && taker.queue != "" && j.queues.order(taker, p.job) <= 0
		})
		for _, victim := range victims {
			j.w.require(j.caseFor(call.pod, victims, s).spares(victim.job), evictions, "%v may preempt %v, which its queue would reclaim", call.pod, victim)
		}
	}
}

// checkPreemptHook: a preemptor goes to one node, so only the gangs that are
// forming there lose their round to it, and none if it may go elsewhere.
func (j *judge) checkPreemptHook(s *step) {
	call := j.preemption
	if call == nil {
		return
	}
	j.checkFences(call, s)
	var failed []*job
	for _, view := range j.previous.Gangs {
		timerMayBeDue := !view.Deadline.IsZero() && !view.Deadline.After(s.snapshot.Time)
		if now := gangView(s.snapshot, view.Name); view.State == gang.Admitted && now.State == gang.Waiting && !timerMayBeDue {
			failed = append(failed, gangsOf(where(s.after, func(p *pod) bool { return p.job.name == view.Name && p.waits() }))...)
		}
	}
	// The call may be Berth's first news of a pod that changes its own gang, or that takes its node by right.
	failed = where(failed, func(g *job) bool {
		return g != call.pod.job && !j.w.excuses(preemptedByAnother, yieldsToOtherThan(call.pod.job, g, s))
	})
	isNewDaemon := call.pod.job.kind == daemon && j.pods.get(call.pod.UID) == nil
	if len(failed) == 0 || isNewDaemon || j.w.berth.alarm == j.w.now {
		return
	}
	j.w.seen["preemptor ends a gang's round"]++
	hostsAll := func(victims []types.UID) bool {
		named := where(s.after, func(p *pod) bool { return slices.Contains(victims, p.UID) })
		return !slices.ContainsFunc(failed, func(g *job) bool { return !hosts(named, g) })
	}
	oneNode := slices.ContainsFunc(slices.Collect(maps.Values(call.candidates)), hostsAll)
	j.w.require(oneNode && len(call.allowed) == 0, evictions, "%v, which may preempt %v, ends the rounds of %v", call.pod, call.allowed, failed)
}

// checkAsked: Berth binds only what kube-scheduler is asking it to bind.
func (j *judge) checkAsked(p *pod, e engine.BindPod) {
	asked := slices.ContainsFunc(j.calls.values, func(c *call) bool { return c.Pod == e.Pod && c.Node == e.Node && !c.hungUp })
	j.w.require(asked, contract, "%v is bound to %s with no open bind call", p, e.Node)
	if earlier := j.binding.get(p.UID); earlier != nil {
		j.w.require(earlier.node == e.Node, contract, "%v is bound to %s while its Binding to %s may land", p, e.Node, earlier.node)
	}
}

// checkCalls: every bind call gets one true answer, in time, and Berth takes no
// binding of its own for a bypass.
func (j *judge) checkCalls(s *step) {
	j.w.require(s.snapshot.Counters.Bypasses == 0, contract, "Berth counts a pod as bound without it")
	for _, effect := range s.effects {
		if answer, ok := effect.(engine.AnswerBind); ok {
			c := j.calls.set(answer.Call, nil)
			j.w.require(c != nil, contract, "bind call %d is answered twice", answer.Call)
			if p := j.w.api.pod(c.Pod); p != nil && answer.Error == "" {
				j.w.require(p.node == c.Node, contract, "bind call %d succeeds, but the pod is %v", c.Call, p)
			}
		}
	}
	for _, c := range j.calls.values {
		if !c.hungUp && j.w.now > c.opened+engine.BarrierLimit {
			j.w.fail(contract, "bind call %d is still open", c.Call)
		}
	}
}

// yieldsToOtherThan reports whether Berth says that it takes a gang's room for some third job.
func yieldsToOtherThan(asker, victim *job, s *step) bool {
	return slices.ContainsFunc(s.effects, func(effect engine.Effect) bool {
		e, isLog := effect.(engine.Log)
		return isLog && e.Message == "preempting" && jobNameIn(e.Fields[0].Value) == victim.name && jobNameIn(e.Fields[1].Value) != asker.name
	})
}
