// Package model has the plain values that the rest of the core works on: what
// Berth keeps of a pod or a node, the operator's settings, and ages. Nothing
// here changes once it is made, apart from the sets.
package model

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// Gate is the scheduling gate that Berth lifts when a pod's turn comes.
	Gate = "berth.dev/turn"
	// WakeAnnotation changes to make kube-scheduler try a pod again.
	WakeAnnotation = "berth.dev/wake"
	// NominatedAnnotation tells Berth's nominations from kube-scheduler's.
	NominatedAnnotation = "berth.dev/nominated"
	// ReservedAnnotation is on a node for as long as Berth has it marked against scale-down.
	ReservedAnnotation = "berth.dev/reserved"
	// SafeToEvictAnnotation and DoNotDisruptAnnotation say whether Cluster Autoscaler and Karpenter may move a pod.
	SafeToEvictAnnotation, DoNotDisruptAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict", "karpenter.sh/do-not-disrupt"
)

// Config is what the operator chooses.
type Config struct {
	// Namespace is Berth's own.
	Namespace string
	// SchedulerNames are the profiles whose pods are in gangs and queues.
	SchedulerNames []string
	// PlaceholderPodsAfter is how long a placeholder goes without a pod. Negative means for ever.
	PlaceholderPodsAfter time.Duration
	// MarkReservedNodes keeps autoscalers from removing reserved nodes.
	MarkReservedNodes bool
	// GateAllPods has the webhook gate every pod that takes a turn, not only those known to have to wait.
	GateAllPods bool
	// TrustUserInfo takes the user from YuniKorn's annotation.
	TrustUserInfo bool
	// DaemonSetNamespaces, unless empty, are the only ones whose DaemonSets are in no queue.
	DaemonSetNamespaces []string
}

// Serves reports whether a pod names one of Berth's profiles.
func (c *Config) Serves(p *Pod) bool { return slices.Contains(c.SchedulerNames, p.Scheduler) }

// IsSystem reports whether a namespace's pods are in no queue.
func (c *Config) IsSystem(namespace string) bool {
	return namespace == metav1.NamespaceSystem || namespace == c.Namespace
}

// MayGate reports whether a new pod will take a turn, so that Berth would lift its gate.
func (c *Config) MayGate(p *Pod) bool {
	return p.Node == "" && p.DaemonNode == "" && !c.IsSystem(p.Namespace) && c.Serves(p)
}

// IsPlaceholderPod reports whether Berth made the pod, to show a placeholder.
func (c *Config) IsPlaceholderPod(p *Pod) bool {
	return p.PlaceholderOf != nil && p.Namespace == c.Namespace
}
