// Package hook has the arguments of the extender's calls. They are part of the
// public Go API, so they keep the engine's record of a pod out of sight, and free to change.
package hook

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/engine"
)

// Pod is kube-scheduler's copy of a pod.
type Pod struct {
	engine.PodRef
	// Node is empty until the pod is bound.
	Node   string
	record *engine.Pod
}

// FilterRequest offers a pod the nodes that passed kube-scheduler's filters.
type FilterRequest struct {
	Pod   *Pod
	Nodes []string
}

// ReadPod copies what Berth needs out of a pod.
func ReadPod(object *v1.Pod) *Pod {
	record := engine.ReadPod(object)
	return &Pod{record.PodRef, record.Node, record}
}

// RecordOf is not a method, which would be public.
func RecordOf(p *Pod) *engine.Pod { return p.record }
