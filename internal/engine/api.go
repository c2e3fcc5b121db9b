package engine

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// BarrierLimit is the longest that a bind call is held open.
	// kube-scheduler's httpTimeout must be above it.
	BarrierLimit = 10 * time.Minute

	// Never, as Config.PlaceholderPodsAfter, turns placeholder pods off.
	Never time.Duration = -1

	// Gate is the scheduling gate that Berth lifts when a pod's turn comes.
	Gate = "berth.dev/turn"

	// TimeoutReason is the status reason of a pod that FailPod fails.
	TimeoutReason = "ResourceReservationTimeout"

	// WakeAnnotation changes to make kube-scheduler try a pod again.
	WakeAnnotation = "berth.dev/wake"

	// NominatedAnnotation tells Berth's nominations from kube-scheduler's.
	NominatedAnnotation = "berth.dev/nominated"

	// ReservedAnnotation is on a node for as long as MarkNode has it marked.
	ReservedAnnotation = "berth.dev/reserved"
)

// Config is what the operator chooses.
type Config struct {
	// Namespace is Berth's own.
	Namespace string
	// SchedulerNames are the profiles whose pods are in gangs and queues.
	SchedulerNames []string
	// PlaceholderPodsAfter is how long a placeholder goes without a pod.
	PlaceholderPodsAfter time.Duration
	// MarkReservedNodes keeps autoscalers from removing reserved nodes.
	MarkReservedNodes bool
	// TrustUserInfo takes the user from YuniKorn's annotation.
	TrustUserInfo bool
	// DaemonSetNamespaces, unless empty, are the only ones whose DaemonSets are in no queue.
	DaemonSetNamespaces []string
}

// PodRef names one pod, and no later pod of the same name.
type PodRef struct {
	Namespace, Name string
	UID             types.UID
}

func (r PodRef) String() string { return r.Namespace + "/" + r.Name }

// FilterRequest offers a pod the nodes that passed kube-scheduler's filters.
type FilterRequest struct {
	// Pod is kube-scheduler's copy, which may be ahead of the informer's.
	Pod   *Pod
	Nodes []string
}

// FilterResult is the subset of the offered nodes that the pod may use.
type FilterResult struct {
	Nodes []string
	// Reason is set when Nodes is empty. No eviction would cure it.
	Reason string
}

// CallID tells bind calls apart. The caller never uses one twice, nor zero.
type CallID uint64

// BindRequest is one call of the bind hook.
type BindRequest struct {
	Call CallID
	Pod  PodRef
	Node string
}
