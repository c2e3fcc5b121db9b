package extender

import (
	"github.com/berth/berth/internal/core/model"
	"github.com/berth/berth/internal/engine"
)

// These let a program outside this module implement [Scheduler].
type (
	// FilterRequest offers a pod the nodes that passed kube-scheduler's filters.
	FilterRequest = engine.FilterRequest
	// FilterResult is the subset of the offered nodes that the pod may use.
	FilterResult = engine.FilterResult
	// Pod is what Berth reads of a pod.
	Pod = engine.Pod
	// PodRef names one pod, and no later pod of the same name.
	PodRef = engine.PodRef
)

// These are the types of a [Pod]'s fields.
type (
	// Controller is a pod's controlling owner.
	Controller = model.Controller
	// Labels are a pod's labels.
	Labels = model.Labels
	// PlaceholderRef names the gang and the task group of a placeholder pod.
	PlaceholderRef = model.PlaceholderRef
)
