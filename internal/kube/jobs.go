package kube

import (
	"maps"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth/berth/internal/engine"
)

// readJob returns nil for an owner that is not a Job. It leaves out the pod
// template, which is most of the object and says nothing about retries.
func readJob(object *unstructured.Unstructured) *engine.Job {
	spec, hasSpec := object.Object["spec"].(map[string]any)
	if !hasSpec || object.GroupVersionKind() != batchv1.SchemeGroupVersion.WithKind("Job") {
		return nil
	}
	spec = maps.Clone(spec)
	delete(spec, "template")
	var job batchv1.Job
	if runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"spec": spec, "status": object.Object["status"]}, &job) != nil {
		return &engine.Job{UID: object.GetUID()}
	}
	job.UID = object.GetUID()
	return new(engine.ReadJob(&job))
}
