// Package effect has what the core can ask of the world, and the outbox in
// which one step's effects collect. It carries nothing out.
package effect

import (
	"errors"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/core/model"
)

// Effect is something the engine wants done. Effects may run concurrently,
// except that the writes to any one object keep their order. Unless its
// comment asks for Engine.Done, the caller retries an effect until it succeeds
// or its object is gone.
type Effect interface{ effect() }

// ErrRefused marks an outcome, given to Engine.Done, in which the API server
// is known to have changed nothing.
var ErrRefused = errors.New("refused by the API server")

// CallID tells bind calls apart. The caller never uses one twice, nor zero.
type CallID uint64

// AnswerBind ends a bind call: with success if Error is empty.
type AnswerBind struct {
	Call  CallID
	Error string
}

// BindPod creates a Binding. Report to Done only a known outcome: nil if the
// pod is on Node, an error if this Binding did not and will not take effect.
// The room stays taken meanwhile, so keep trying while the outcome is unknown.
type BindPod struct {
	Pod         model.PodRef
	Node        string
	Annotations map[string]string
}

// PatchPod changes a pod's annotations, where an empty value removes the key.
// With Nominate, the same write sets status.nominatedNodeName to Node, or
// clears it. A nomination for a pod that has been bound is dropped.
type PatchPod struct {
	Pod         model.PodRef
	Annotations map[string]string
	Nominate    bool
	Node        string
}

// LiftGate removes model.Gate from a pod.
type LiftGate struct{ Pod model.PodRef }

// FailPod sets an unbound pod's phase to Failed, with TimeoutReason.
type FailPod struct {
	Pod     model.PodRef
	Message string
}

// EvictPod asks the Eviction API once. Report to Done; a pod that is already
// gone is a success.
type EvictPod struct{ Pod model.PodRef }

// CreatePlaceholderPod creates a pod in Berth's namespace, and marks it
// Unschedulable if it has no node. Try once and report to Done.
type CreatePlaceholderPod struct{ gang.PlaceholderPod }

// DeletePlaceholderPod deletes a pod of Berth's namespace with no grace
// period. Try once and report to Done; a pod that is already gone is a success.
type DeletePlaceholderPod struct{ Name string }

// MarkNode sets or removes model.ReservedAnnotation, and with it the annotations that
// stop Cluster Autoscaler and Karpenter from removing the node. Those that
// someone else had set are left alone.
type MarkNode struct {
	Node     string
	Reserved bool
}

// SaveQueues stores the text that Engine.RestoreQueues takes.
type SaveQueues struct{ Text string }

// SaveRecalls stores the text that Engine.RestoreRecalls takes.
type SaveRecalls struct{ Text string }

// RecordEvent writes an event on a pod. It is less urgent than other effects.
type RecordEvent struct {
	Pod             model.PodRef
	Warning         bool
	Reason, Message string
	// WhileWaiting events are moot once the pod is bound or gone.
	WhileWaiting bool
}

// Log is a line for the operator.
type Log struct {
	Message string
	Fields  []Field
}

// Field is one detail of a Log.
type Field struct{ Key, Value string }

func (AnswerBind) effect()           {}
func (BindPod) effect()              {}
func (PatchPod) effect()             {}
func (LiftGate) effect()             {}
func (FailPod) effect()              {}
func (EvictPod) effect()             {}
func (CreatePlaceholderPod) effect() {}
func (DeletePlaceholderPod) effect() {}
func (MarkNode) effect()             {}
func (SaveQueues) effect()           {}
func (SaveRecalls) effect()          {}
func (RecordEvent) effect()          {}
func (Log) effect()                  {}
