package engine

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/core/dispatch"
	"github.com/berth/berth/internal/core/workload"
)

// Filter says which of the offered nodes a pod may use.
func (e *Engine) Filter(request FilterRequest) FilterResult {
	e.dispatcher.TrustOffer(request.Pod, request.Nodes)
	p := e.podFor(request.Pod)
	if result, answered := dispatch.FilterOutOfTurn(p, request.Nodes); answered {
		return result
	}
	e.dispatcher.NoteAttempt(p)
	e.settle()
	usable := e.dispatcher.PassThrough(p, request.Nodes)
	if len(usable) == 0 {
		e.settle() // it may have joined the line, and been admitted at once
		usable = e.dispatcher.Steer(p, request.Nodes)
	}
	if len(usable) == 0 {
		e.dispatcher.NoteRefused(p, request.Nodes)
		return FilterResult{Reason: e.refusalFor(p)}
	}
	e.dispatcher.NotePassed(p)
	return FilterResult{Nodes: usable}
}

// Prioritize scores nodes from 0 to 10, or returns nil to leave the choice to kube-scheduler.
func (e *Engine) Prioritize(uid types.UID, nodes []string) []int64 {
	return e.dispatcher.Prioritize(e.workloads.Pod(uid), nodes)
}

// Bind takes a bind call. An AnswerBind effect ends it, now or later: the call
// stays open at the barrier until reviewRequest finds that the pod may go.
func (e *Engine) Bind(request BindRequest) {
	e.settle()
	p := e.workloads.Pod(request.Pod.UID)
	if answered := e.dispatcher.BindOutOfTurn(p, request); answered {
		return
	}
	e.podFor(p.Pod.Pod)
	if refusal, arrived := e.dispatcher.Arrive(p, request); !arrived {
		e.env.Out.Emit(AnswerBind{Call: request.Call, Error: cmp.Or(refusal, e.refusalFor(p))})
	}
}

// CancelBind records that kube-scheduler has given up on a call.
func (e *Engine) CancelBind(request BindRequest) { e.dispatcher.CancelBind(request) }

// Preempt reviews the victims that kube-scheduler has chosen on each node, and
// returns the nodes on which it may go ahead.
func (e *Engine) Preempt(record *Pod, candidates map[string][]types.UID) map[string][]types.UID {
	e.dispatcher.TrustOffer(record, slices.Sorted(maps.Keys(candidates)))
	hook := dispatch.PreemptHook{Dispatcher: e.dispatcher, PlaceholderPods: e.placeholderPods, Protections: &e.evictor.Protections}
	return hook.Review(e.podFor(record), candidates)
}

// ShouldPark reports whether a new pod is rejected or would wait for quota, so
// that the webhook should gate it.
func (e *Engine) ShouldPark(record *Pod) bool { return e.admitter.ShouldGate(record) }

// podFor returns the pod that a hook call names, or nil if it is gone.
func (c *core) podFor(record *Pod) *workload.Pod {
	if !c.env.Config.IsPlaceholderPod(record) {
		c.cache.Mention(record)
	}
	p := c.workloads.Pod(record.UID)
	if p != nil {
		c.workloads.JoinIfForeign(p)
		c.settle()
	}
	return p
}

func (c *core) refusalFor(p *workload.Pod) string {
	c.settle()
	return cmp.Or(c.reporter.Reason(p), "waiting for the node on which its room is held")
}
