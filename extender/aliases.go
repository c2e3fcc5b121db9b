package extender

import (
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/hook"
)

// These let a program outside this module implement [Scheduler].
type (
	// FilterRequest offers a pod the nodes that passed kube-scheduler's filters.
	FilterRequest = hook.FilterRequest
	// FilterResult is the subset of the offered nodes that the pod may use.
	FilterResult = engine.FilterResult
	// Pod is what Berth reads of a pod.
	Pod = hook.Pod
	// PodRef names one pod, and no later pod of the same name.
	PodRef = engine.PodRef
)
